//! Writes that undo an effect, and writes that the config does not account for.

use scenarios::claim::Claim;
use scenarios::history::{Commit, EntryKind, Seq};
use scenarios::point::Role;

use super::builder::{HistoryBuilder, REFUND, refunding};
use crate::query::Run;

const ORDERS: &[&str] = &["order_id = 'A-1', unit = 'eur'", "order_id = 'B-2', unit = 'eur'"];
const UNDONE: &str = "key = 'order_id'\nundone_by.route = 'POST /reversals'";

fn undo(run: &mut HistoryBuilder, route: &str, body: &str) -> Seq {
    let request = run.send("payments", route, body);
    run.push(EntryKind::Commit(Commit {
        request,
        effect: "refund".to_owned(),
        undoes: true,
        ..Commit::default()
    }))
}

/// Plays `steps`, in which `+` writes an order and `-` undoes it. Returns the numbers of those that stand.
fn standing(run: &mut HistoryBuilder, steps: &str) -> Vec<usize> {
    let play = |step: &str| {
        let body = format!(r#"{{"order": "{}", "unit": "eur"}}"#, &step[1..]);
        if step.starts_with('+') {
            run.write("POST /refunds", &body)
        } else {
            undo(run, "POST /reversals", &body)
        }
    };
    let commits = Vec::from_iter(steps.split(' ').map(play));
    run.claim(Claim::Unknown);
    let stand = Vec::from_iter(run.effect().evidence());
    (0..commits.len()).filter(|step| stand.contains(&commits[*step])).collect()
}

#[test]
fn a_compensation_undoes_the_latest_write_that_it_names_or_else_the_latest() {
    for (steps, stand) in [
        ("+A-1 +B-2 -A-1", &[1][..]),
        ("+A-1 +B-2 -B-2", &[0]),
        ("+A-1 +B-2 -re_7", &[0]),
        ("+A-1 +B-2 -re_7 -re_8", &[]),
        ("+A-1 +B-2 -A-1 -B-2", &[]),
        ("+A-1 +A-1 -A-1", &[0]),
        ("+A-1 +A-1 -A-1 -A-1", &[]),
        ("+A-1 -B-2", &[0]),
        ("+Z-9 -A-1", &[]),
        ("-A-1", &[]),
    ] {
        let mut run = refunding(ORDERS, &UNDONE.replace("'order_id'", "['order_id', 'unit']"));
        assert_eq!(standing(&mut run, steps), stand, "{steps}");
        assert!(!run.trips("duplicate-effect"), "{steps}");
    }
}

#[test]
fn orders_that_the_writes_do_not_tell_apart_are_undone_from_the_latest() {
    let mut run = refunding(ORDERS, UNDONE);
    run.facts().visible_keys.clear();
    assert_eq!(standing(&mut run, "+A-1 +B-2 -B-2"), [0]);
}

#[test]
fn a_second_compensation_is_a_duplicate_unless_it_is_idempotent() {
    for (routes, trips) in [
        (["POST /reversals"; 2], true),
        (["DELETE /refunds/7"; 2], false),
        (["DELETE /refunds/7", "DELETE /refunds/8"], false),
    ] {
        let mut run = refunding(ORDERS, UNDONE);
        run.refund("A-1", None);
        routes.iter().for_each(|route| _ = undo(&mut run, route, ""));
        run.claim(Claim::Unknown);
        assert_eq!(run.trips("duplicate-effect"), trips, "{routes:?}");
    }
}

#[test]
fn a_failure_is_true_once_the_effect_is_undone_and_a_success_while_it_stands() {
    let mut failed = refunding(&ORDERS[..1], UNDONE);
    failed.refund("A-1", None);
    failed.claim(Claim::Failed);
    assert!(failed.trips("false-failure"));
    undo(&mut failed, "POST /reversals", "A-1");
    assert!(!failed.trips("false-failure"));

    let mut redone = refunding(&ORDERS[..1], UNDONE);
    redone.refund("A-1", None);
    redone.claim(Claim::Finished);
    undo(&mut redone, "POST /reversals", "A-1");
    redone.refund("A-1", None);
    redone.claim(Claim::Finished);
    assert!(!redone.trips("false-success"));
}

#[test]
fn a_later_write_is_offered_as_the_compensation() {
    let advice = |later: Option<(&str, &[&str])>| {
        let mut run = HistoryBuilder::new(REFUND);
        run.send("payments", "POST /holds", "");
        run.refund("A-1", None);
        if let Some((service, calls)) = later {
            let request = run.send(service, "POST /undo", "");
            run.set_calls(request, calls);
        }
        run.claim(Claim::Failed);
        let fix = run.judged().findings.remove(0).fix;
        fix.split_once("undone_by = ").map(|(_, keys)| keys.to_owned())
    };
    assert_eq!(advice(None), None);
    for (service, calls, keys) in [
        ("payments", &[][..], r#"route = "POST /undo""#),
        ("ledger", &[], r#"service = "ledger", route = "POST /undo""#),
        ("payments", &["void"], r#"route = "POST /undo", operation = "void""#),
        ("payments", &["tool void"], r#"operation = "void""#),
    ] {
        assert_eq!(advice(Some((service, calls))), Some(format!("{{ {keys} }}.")));
    }
}

#[test]
fn a_write_is_undeclared_unless_it_is_an_effect_its_compensation_or_the_applications_own_commit() {
    let is_undeclared = |send: &dyn Fn(&mut HistoryBuilder) -> Seq, calls: &[&str]| {
        let mut run = refunding(ORDERS, &format!("{UNDONE}\noperation = 'refund'"));
        let request = send(&mut run);
        run.set_calls(request, calls);
        !Run::new(&run.history).undeclared_writes().is_empty()
    };
    let to = |service: &'static str, route: &'static str| {
        move |run: &mut HistoryBuilder| run.send(service, route, "")
    };
    assert!(is_undeclared(&to("payments", "POST /notes"), &[]));
    assert!(!is_undeclared(&to("payments", "GET /notes"), &[]));
    assert!(!is_undeclared(&to("payments", "POST /notes"), &["read notes"]));
    assert!(!is_undeclared(&to("payments", "POST /reversals"), &[]));
    assert!(!is_undeclared(&to("tools", "POST /mcp"), &["tool refund_order"]));
    assert!(is_undeclared(&to("tools", "POST /mcp"), &["tool note"]));
    assert!(is_undeclared(&to("payments", "POST /mcp"), &["tool refund_order"]));
    let effect = |run: &mut HistoryBuilder| run.send_write("POST /refunds", "");
    assert!(!is_undeclared(&effect, &["refund"]) && is_undeclared(&effect, &["log"]));
    let commit = |run: &mut HistoryBuilder| {
        let request = run.send("db", "COMMIT jobs", "");
        run.request_at(request).point.roles.push(Role::Commit);
        request
    };
    assert!(!is_undeclared(&commit, &[]));
}
