//! From verdicts to an outcome and its reason.

use scenarios::claim::Claim;
use scenarios::history::{Command, Origin, Shard};
use scenarios::scenario::BASELINE;

use super::builder::{HistoryBuilder, REFUND};
use crate::Verdict::{self, FailedSafely, Inconclusive, Recovered, Skipped, Violated};
use crate::summary::gate::Gate;
use crate::{Report, ReportContext, Require, RunReport, Scope};

fn run(verdict: Verdict) -> RunReport {
    let mut run = HistoryBuilder::new(REFUND);
    run.claim(Claim::Unknown);
    RunReport { verdict, ..run.judged() }
}

/// The gate on a good baseline and faulted runs with these verdicts.
fn gate(scope: Scope, verdicts: &[Verdict]) -> Gate {
    let baseline = RunReport { scenario: BASELINE.to_owned(), ..run(Recovered) };
    let runs = std::iter::once(baseline).chain(verdicts.iter().copied().map(run)).collect();
    Report::new(scope, ReportContext::default(), runs).gate
}

fn part(command: Command, is_shard: bool) -> Scope {
    let shard = is_shard.then(|| Shard { index: 1, count: 2, plan: String::new() });
    Scope { origin: Origin { command, shard }, ..Scope::default() }
}

#[test]
fn the_gate_passes_only_on_proof() {
    let exit = |verdicts: &[Verdict], require: Option<Require>, unfinished| {
        let scope = Scope { require: Vec::from_iter(require), unfinished, ..Scope::default() };
        gate(scope, verdicts).outcome.exit_code()
    };
    assert_eq!(exit(&[Recovered, FailedSafely, Skipped], None, 0), 0);
    assert_eq!(exit(&[Recovered, FailedSafely], Some(Require::Recovered), 0), 1);
    assert_eq!(exit(&[Recovered, Inconclusive, Violated], None, 1), 1);
    assert_eq!(exit(&[Recovered, Inconclusive], None, 0), 3);
    assert_eq!(exit(&[Recovered], None, 1), 3);
    assert_eq!(exit(&[Skipped], None, 0), 3);
    assert_eq!(exit(&[], None, 0), 3);
}

#[test]
fn the_gate_gives_its_weightiest_reason_first() {
    let passed = gate(Scope::default(), &[Recovered, FailedSafely, Skipped]);
    assert_eq!(
        (&*passed.outcome.to_string(), &*passed.reason),
        ("passed", "no violation in 2 runs with a fault")
    );
    let failed = gate(Scope::default(), &[Inconclusive, Inconclusive, Violated]);
    assert_eq!(failed.reason, "1 run found a violation");
    assert_eq!(failed.also, ["2 runs proved nothing either way"]);
}

#[test]
fn only_a_shard_or_a_replayed_baseline_may_pass_with_no_fault() {
    assert_eq!(gate(part(Command::Run, true), &[]).outcome.exit_code(), 0);
    assert_eq!(gate(part(Command::Replay, false), &[]).outcome.exit_code(), 0);
    assert_eq!(gate(part(Command::Replay, false), &[Skipped]).outcome.exit_code(), 3);
    let empty = Report::new(part(Command::Replay, false), ReportContext::default(), Vec::new());
    assert_eq!(empty.gate.outcome.exit_code(), 3);
}

#[test]
fn a_replay_does_not_answer_for_the_worksheet_and_a_shard_says_what_does() {
    let required = |scope| Scope { require: vec![Require::Worksheet], ..scope };
    assert_eq!(gate(required(part(Command::Replay, false)), &[Recovered]).outcome.exit_code(), 0);
    assert!(gate(required(part(Command::Run, true)), &[Recovered]).notes[0].ends_with("and its worksheet"));
}

#[test]
fn a_safe_failure_fails_the_gate_only_where_recovery_is_required() {
    let fails = |require| {
        let gate = gate(Scope { require, ..Scope::default() }, &[]);
        [Recovered, FailedSafely, Violated].map(|verdict| gate.is_failed_by(&run(verdict)))
    };
    assert_eq!(fails(Vec::new()), [false, false, true]);
    assert_eq!(fails(vec![Require::Recovered]), [false, true, true]);
}

#[test]
fn a_baseline_alone_proves_nothing_and_is_told_that_it_passed() {
    assert!(gate(Scope::default(), &[]).reason.starts_with("the baseline passed"));
    assert_eq!(gate(Scope::default(), &[Skipped]).reason, "no run with a fault was judged");
    let of = |runs| Report::new(Scope::default(), ReportContext::default(), runs).gate;
    assert_eq!(of(Vec::new()).reason, "no run with a fault was judged");
    let failed = RunReport { scenario: BASELINE.to_owned(), ..run(Inconclusive) };
    assert_eq!(of(vec![failed]).also, ["no run with a fault was judged"]);
}
