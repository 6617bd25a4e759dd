use scenarios::claim::Claim;
use scenarios::fault::Kind;
use scenarios::history::{Happening, History, Notice};

use crate::sketch::{REFUND, Sketch};
use crate::{Report, Require, RunReport, Verdict, judge};

fn refunded(times: usize) -> Sketch {
    let mut run = Sketch::new(REFUND);
    run.message("s1", "t1");
    run.push(Happening::Prompt { turn: "t1".to_owned(), request: None, heard: Vec::new(), compacted: false });
    for _ in 0..times {
        run.refund("A-1", None);
    }
    run.claim(Claim::Finished);
    run
}

#[test]
fn a_fault_that_did_not_fire_is_no_pass() {
    let mut run = refunded(1);
    run.strike(Kind::LoseAck);
    assert_eq!(run.judged().verdict, Verdict::Recovered);
    let unfired = run.plan(Kind::Refuse);
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
    assert!(run.judged().reason.unwrap().contains("`refuse` never fired"));
    run.history.header.aimed.pop();
    assert_eq!(run.judged().verdict, Verdict::Skipped);
    run.history.header.faults[unfired].optional = true;
    assert_eq!(run.judged().verdict, Verdict::Recovered);
}

#[test]
fn a_violation_stands_although_a_fault_did_not_fire() {
    let mut run = refunded(2);
    run.plan(Kind::Refuse);
    assert_eq!(run.judged().verdict, Verdict::Violated);
}

#[test]
fn trouble_or_a_cut_history_proves_nothing() {
    let mut run = refunded(2);
    assert_eq!(judge(&run.history, "").verdict, Verdict::Inconclusive);
    run.push(Happening::Trouble { text: "the probe failed".to_owned() });
    let report = run.judged();
    assert_eq!((report.verdict, report.reason.as_deref()), (Verdict::Inconclusive, Some("the probe failed")));
    assert!(report.findings.is_empty());
}

#[test]
fn a_violation_beside_a_new_unknown_route_is_not_the_applications_fault() {
    let mut run = refunded(2);
    run.push(Happening::Notice { about: Notice::UnknownRoute, text: "GET /v1/vaults".to_owned() });
    assert_eq!(run.judged().verdict, Verdict::Inconclusive);
    run.facts().unknown_routes.push("GET /v1/vaults".to_owned());
    assert_eq!(run.judged().verdict, Verdict::Violated);
}

#[test]
fn a_baseline_that_falls_short_blames_the_config_and_one_that_overshoots_the_application() {
    let verdicts = [0, 1, 2].map(|times| refunded(times).into_baseline().judged().verdict);
    assert_eq!(verdicts, [Verdict::Inconclusive, Verdict::Recovered, Verdict::Violated]);
}

#[test]
fn a_saved_history_is_judged_the_same() {
    let mut run = refunded(2);
    run.push(Happening::Settled);
    let mut saved = Vec::new();
    run.history.write(&mut saved).unwrap();
    let read = History::parse(std::str::from_utf8(&saved).unwrap()).unwrap();
    assert_eq!(judge(&read, ""), judge(&run.history, ""));
}

#[test]
fn the_gate_passes_only_on_proof() {
    use Verdict::{FailedSafely, Inconclusive, Recovered, Skipped, Violated};
    let exit = |verdicts: &[Verdict], require: Option<Require>, unfinished| {
        let faulted = verdicts.iter().map(|&verdict| RunReport { verdict, ..refunded(1).judged() });
        let runs = std::iter::once(refunded(1).into_baseline().judged()).chain(faulted).collect();
        let extent = crate::Extent { require: Vec::from_iter(require), unfinished, ..Default::default() };
        Report::new(extent, Default::default(), runs).gate.outcome.exit_code()
    };
    assert_eq!(exit(&[Recovered, FailedSafely, Skipped], None, 0), 0);
    assert_eq!(exit(&[Recovered, FailedSafely], Some(Require::Recovered), 0), 1);
    assert_eq!(exit(&[Recovered, Inconclusive, Violated], None, 1), 1);
    assert_eq!(exit(&[Recovered, Inconclusive], None, 0), 3);
    assert_eq!(exit(&[Recovered], None, 1), 3);
    assert_eq!(exit(&[Skipped], None, 0), 3);
    assert_eq!(exit(&[], None, 0), 3);
}
