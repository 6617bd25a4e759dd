//! Allowances, `must_run`, the worksheet, and the comparison with an earlier report.

use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::group::Group;
use scenarios::history::{EntryKind, Shard};
use scenarios::point::{Point, Role};

use super::builder::{HistoryBuilder, QUESTION, REFUND};
use crate::summary::allowances::{self, AllowanceState};
use crate::summary::worksheet::{Row, Status};
use crate::{
    Comparison, Outcome, Report, ReportContext, Require, RunReport, Scope, Verdict, unallowed_violations,
};

const ALLOW: &str = r#"[[gate.allow]]
scenario = "lost"
check = "duplicate-effect"
reason = "known"
"#;

/// A run of `scenario` in which a write's reply is lost, and the refund is made so often.
fn run(config: &str, scenario: &str, refunds: usize) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(&format!("{REFUND}{config}"));
    run.history.header.scenario = scenario.to_owned();
    let index = run.plan(Kind::LoseAck);
    run.push(EntryKind::Fault {
        index,
        kind: Kind::LoseAck,
        point: Point::request("POST /refunds").role(Role::Effect),
    });
    for _ in 0..refunds {
        run.refund("A-1", None);
    }
    run.claim(Claim::Finished);
    run
}

fn report_of(scope: Scope, sketches: &[HistoryBuilder]) -> Report {
    let mut context = ReportContext::default();
    sketches.iter().for_each(|run| context.note(&run.history));
    Report::new(scope, context, sketches.iter().map(HistoryBuilder::judged).collect())
}

fn report(config: &str, runs: &[(&str, usize)]) -> Report {
    let sketches: Vec<HistoryBuilder> =
        runs.iter().map(|(scenario, refunds)| run(config, scenario, *refunds)).collect();
    report_of(Scope::default(), &sketches)
}

fn row<'a>(report: &'a Report, name: &str) -> &'a Row {
    report.worksheet.iter().find(|row| row.name == name).unwrap()
}

#[test]
fn an_allowance_excuses_only_its_own_scenario_and_check() {
    let allowed = report(ALLOW, &[("lost", 2)]);
    assert_eq!((allowed.gate.outcome, allowed.runs[0].verdict), (Outcome::Passed, Verdict::Violated));
    assert_eq!(allowed.runs[0].findings[0].allowed.as_deref(), Some("known"));
    assert_eq!(report(ALLOW, &[("lost", 2), ("other", 2)]).gate.reason, "1 run found a violation");
    assert_eq!(report(ALLOW, &[("lost", 0)]).gate.outcome, Outcome::Failed);
    assert_eq!(
        report(&ALLOW.replace("\"lost\"", "\"*\""), &[("lost", 2), ("other", 2)]).gate.outcome,
        Outcome::Passed
    );
}

#[test]
fn no_allowance_excuses_the_baseline() {
    let baseline = run(&ALLOW.replace("\"lost\"", "\"*\""), "", 2).into_baseline();
    let mut context = ReportContext::default();
    context.note(&baseline.history);
    let mut runs = [RunReport { scenario: "baseline".to_owned(), ..run("", "lost", 2).judged() }];
    allowances::apply(&context, &mut runs, "2030-01-01".parse().unwrap());
    assert!(runs[0].has_unallowed_violation());
}

#[test]
fn an_allowance_holds_through_its_last_day() {
    let run = run(&format!("{ALLOW}until = 2030-06-30"), "lost", 2);
    let mut context = ReportContext::default();
    context.note(&run.history);
    for (today, state) in [("2030-06-30", AllowanceState::Used), ("2030-07-01", AllowanceState::Expired)] {
        let mut runs = [run.judged()];
        assert_eq!(allowances::apply(&context, &mut runs, today.parse().unwrap())[0].state, state);
        assert_eq!(runs[0].has_unallowed_violation(), state == AllowanceState::Expired);
    }
}

#[test]
fn an_expired_allowance_fails_even_unused_and_an_unused_one_is_only_reported() {
    let expired = report(&format!("{ALLOW}until = \"2001-01-01\""), &[("lost", 1)]).gate;
    assert_eq!(expired.outcome, Outcome::Failed);
    assert!(expired.reason.contains("expired after 2001-01-01"), "{}", expired.reason);
    let unused = report(ALLOW, &[("lost", 1)]).gate;
    assert_eq!(unused.outcome, Outcome::Passed);
    assert!(unused.notes[0].contains("is unused"));
}

#[test]
fn a_scenario_that_must_run_fails_the_gate_when_skipped() {
    let outcome = |name: &str| {
        let config = format!("[gate]\nmust_run = [\"{name}\"]");
        let mut skipped = run(&config, "gone", 1);
        skipped.history.header.skipped = Some("no such point".to_owned());
        let gate = report_of(Scope::default(), &[run(&config, "lost", 1), skipped]).gate;
        (gate.outcome, gate.notes.len())
    };
    assert_eq!(outcome("gone"), (Outcome::Failed, 0));
    assert_eq!(outcome("refund/gone"), (Outcome::Failed, 0));
    assert_eq!(outcome("lost"), (Outcome::Passed, 0));
    assert_eq!(outcome("other-task/gone"), (Outcome::Passed, 1));
}

#[test]
fn a_row_needs_an_owner_a_pass_and_no_open_violation() {
    const OWNED: &str =
        "[worksheet.external-effects]\nowner = \"payments\"\n[worksheet.artifacts]\nowner = \"desk\"\n";
    let passing = report(OWNED, &[("lost", 1)]);
    assert_eq!(passing.worksheet.len(), 10);
    assert_eq!(row(&passing, "external-effects").status, Status::Resolved);
    assert_eq!(row(&passing, "artifacts").why, ["no passing evidence"]);
    assert_eq!(row(&passing, "operation-ids").why, ["no owner"]);
    assert_eq!(
        row(&report(OWNED, &[("lost", 2), ("other", 1)]), "external-effects").why,
        ["violated in 1 run", "harmed: The refund happened twice"]
    );
    let allowing = format!("{OWNED}{ALLOW}");
    assert_eq!(
        row(&report(&allowing, &[("lost", 2), ("other", 1)]), "external-effects").status,
        Status::Resolved
    );
    assert_eq!(row(&report(&allowing, &[("lost", 2)]), "external-effects").why, ["no passing evidence"]);
}

#[test]
fn a_config_adds_rows_and_cannot_wave_a_violation_away() {
    let config = "[worksheet]\nledger = { owner = \"finance\", evidence = [\"lost\", \"never\"] }\nexternal-effects.unused = \"none\"\n";
    let passing = report(config, &[("lost", 1), ("other", 1)]);
    let tallies: Vec<String> =
        row(&passing, "ledger").evidence.iter().map(|witness| witness.tally()).collect();
    assert_eq!(tallies, ["1 passed", "not judged"]);
    assert_eq!(row(&passing, "external-effects").status, Status::Unused);
    assert_eq!(row(&report(config, &[("lost", 2)]), "external-effects").status, Status::Unresolved);
}

#[test]
fn a_required_worksheet_is_decided_on_the_whole_and_not_on_a_shard() {
    let whole = Scope { require: vec![Require::Worksheet], ..Scope::default() };
    let mut shard = whole.clone();
    shard.origin.shard = Some(Shard { index: 1, count: 2, plan: String::new() });
    assert_eq!(report_of(whole, &[run("", "lost", 1)]).gate.outcome, Outcome::Failed);
    assert_eq!(report_of(shard, &[run("", "lost", 1)]).gate.outcome, Outcome::Passed);
}

#[test]
fn a_violation_counts_as_fixed_only_when_its_run_was_judged_again() {
    let before = report("", &[("kept", 2), ("mended", 2), ("dropped", 2), ("broken", 1)]);
    let after = report("", &[("kept", 2), ("mended", 1), ("broken", 2)]);
    let comparison = Comparison::between("earlier", &before.runs, &after.runs);
    let lists = comparison
        .lists()
        .map(|(name, list)| (name, list.iter().map(|each| &*each.scenario).collect::<Vec<_>>()));
    assert_eq!(
        lists,
        [
            ("new", vec!["broken"]),
            ("fixed", vec!["mended"]),
            ("not tested again", vec!["dropped"]),
            ("unchanged", vec!["kept"])
        ]
    );
}

#[test]
fn an_allowance_counts_the_violations_that_it_names_in_its_own_task() {
    let gate = report(ALLOW, &[("lost", 2), ("lost", 2), ("lost", 1)]).gate;
    assert_eq!(gate.reason, "2 of 3 runs with a fault found violations, and all are allowed");
    let allowed = &gate.allowances[0];
    assert_eq!((allowed.findings, &*allowed.state.to_string()), (2, "used"));
    assert_eq!(allowed.subject(), "`duplicate-effect` in `lost`");

    let for_task = |task| format!("{ALLOW}task = '{task}'\n{QUESTION}").replace("\"lost\"", "\"*\"");
    let own = report(&for_task("refund"), &[("lost", 2)]).gate;
    assert_eq!(own.allowances[0].subject(), "`duplicate-effect` in any scenario of `refund`");
    assert_eq!(report(&for_task("question"), &[("lost", 2)]).gate.outcome, Outcome::Failed);
}

#[test]
fn an_allowance_that_two_tasks_share_is_listed_once() {
    let config = format!("{ALLOW}{}{QUESTION}", ALLOW.replace("lost", "other"));
    let mut second = run(&config, "lost", 1);
    second.history.header.task = "question".to_owned();
    let gate = report_of(Scope::default(), &[run(&config, "other", 2), second]).gate;
    assert_eq!(gate.allowances.iter().map(|allowed| allowed.findings).collect::<Vec<_>>(), [0, 1]);
}

#[test]
fn an_allowance_for_one_effect_leaves_the_violations_of_the_others() {
    for (effect, left) in [("refund", 0), ("mail", 1)] {
        let run = run(
            &format!("effects.mail = {{ count = ['n'], exactly = 0 }}\n{ALLOW}effect = '{effect}'"),
            "lost",
            2,
        );
        assert_eq!(unallowed_violations(&run.judged(), &run.history.header.config).len(), left);
    }
}

#[test]
fn a_group_that_must_run_needs_one_run_and_no_skip_for_want_of_config() {
    let reason = |scope, name: &str, has_run: bool, needs_config| {
        let config = format!("[gate]\nmust_run = ['{name}']");
        let mut runs = [run(&config, "gone", 1), run(&config, "lost", 1)];
        let skipped = &mut runs[0].history.header;
        (skipped.skipped, skipped.needs_config) = (Some("why".to_owned()), Some(needs_config));
        runs[..=usize::from(has_run)]
            .iter_mut()
            .for_each(|run| run.history.header.group = Some(Group::Service));
        let gate = report_of(scope, &runs).gate;
        (gate.outcome == Outcome::Failed).then_some(gate.reason)
    };
    let (whole, mut shard) = (Scope::default, Scope::default());
    shard.origin.shard = Some(Shard { index: 1, count: 2, plan: String::new() });
    let failure = Some("`gone` of `@service` must run, and was skipped for `refund`: why".to_owned());
    assert_eq!(reason(whole(), "@service", true, false), None);
    assert_eq!(reason(whole(), "@service", true, true), failure);
    assert_eq!(reason(whole(), "@service", false, false), failure);
    assert_eq!(reason(shard.clone(), "@service", false, false), None);
    assert!(reason(shard, "gone", false, false).is_some_and(|reason| reason.starts_with("`gone` must run")));
}

#[test]
fn checked_is_unproven_only_while_a_blind_spot_is_open() {
    for (has_undeclared_write, outcome) in [(false, Outcome::Passed), (true, Outcome::Unproven)] {
        let mut run = run("", "lost", 1);
        has_undeclared_write.then(|| run.send("payments", "POST /notes", ""));
        let scope = Scope { require: vec![Require::Checked, Require::Recovered], ..Scope::default() };
        assert_eq!(report_of(scope, &[run]).gate.outcome, outcome);
    }
}
