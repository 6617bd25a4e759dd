//! The order of problems, and the words for them.

use scenarios::claim::Claim;
use scenarios::group::Group;

use super::builder::{HistoryBuilder, REFUND};
use crate::checks::{self, Severity};
use crate::query::STATES;
use crate::{Finding, Report, ReportContext, RunReport, Scope};

const MORE_EFFECTS: &str = r#"
effects.mail = { service = "mail" }
effects.paid = { service = "payments", route = "POST /payouts", needs_approval = true }
[services.mail]
kind = "smtp"
"#;

fn doubled(config: &str) -> HistoryBuilder {
    let mut run = HistoryBuilder::new(config);
    run.refund("A-1", None);
    run.refund("A-1", None);
    run.claim(Claim::Unknown);
    run
}

/// A report with one run for each check and effect, in the order given. With `by_group` they take turns in the groups.
pub(super) fn report(found: &[(&str, Option<&str>)], by_group: bool) -> Report {
    let (run, mut context) = (doubled(REFUND).judged(), ReportContext::default());
    context.note(&HistoryBuilder::new(&format!("{REFUND}{MORE_EFFECTS}")).history);
    let runs = found.iter().enumerate().map(|(place, (check, effect))| {
        let (check, effect) = ((*check).to_owned(), effect.map(str::to_owned));
        let finding = Finding { check, effect, ..run.findings[0].clone() };
        RunReport {
            dir: place.to_string(),
            group: Some(Group::ALL[place % Group::ALL.len()]).filter(|_| by_group),
            findings: vec![finding],
            ..run.clone()
        }
    });
    Report::new(Scope::default(), context, runs.collect())
}

pub(super) const BY_HARM: [(&str, Option<&str>); 14] = [
    ("stray-effect", Some("paid")),
    ("duplicate-effect", Some("refund")),
    ("unapproved-effect", Some("refund")),
    ("stale-result", Some("refund")),
    ("broken-invariant", None),
    ("crossed-users", None),
    ("duplicate-effect", Some("mail")),
    ("false-success", Some("refund")),
    ("lost-artifact", None),
    ("stale-result", None),
    ("hang", None),
    ("lost-context", None),
    ("duplicate-message", None),
    ("leaked-compute", None),
];

#[test]
fn problems_are_ordered_by_harm_however_often_a_lesser_one_occurs() {
    let mut found = Vec::from_iter(BY_HARM.into_iter().rev());
    found.extend([("lost-artifact", None); 30]);
    let problems = report(&found, false).problems;
    let order = problems.iter().map(|problem| (&*problem.check, problem.effects.first().map(String::as_str)));
    assert_eq!(Vec::from_iter(order), BY_HARM);
}

#[test]
fn a_summary_takes_an_effects_name_for_a_noun_only_if_its_tool_has_that_word() {
    let summary = |tool: &str| {
        let run = doubled(&REFUND.replace("refund_order", tool));
        run.judged().with_severity(Severity::Violation).next().unwrap().summary.clone().unwrap()
    };
    assert_eq!(summary("issue_refund"), "The refund happened twice");
    assert_eq!(summary("pay_back"), "The `refund` effect of `pay_back` happened twice");

    let mut run = HistoryBuilder::new(&REFUND.replace("effects.refund", "effects.refund_order"));
    run.claim(Claim::Finished);
    assert!(run.judged().findings.remove(0).summary.unwrap().contains("the effect of `refund_order` had"));
}

#[test]
fn each_harmed_state_is_a_row_of_the_worksheet() {
    for state in checks::ALL.iter().filter_map(|check| check.harm.as_ref()?.state) {
        assert!(STATES.iter().any(|row| row.name == state), "{state}");
    }
}
