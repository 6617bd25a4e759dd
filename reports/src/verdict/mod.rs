//! From the checks' results to one verdict on a run.

mod approvals;
mod diagnosis;
mod notes;
mod run_report;

pub use run_report::{Finding, Line, RunReport, Verdict};
use scenarios::claim::Claim;
use scenarios::fault::{Family, Fault, Kind};
use scenarios::history::{EntryKind, History, Notice, Seq};
use scenarios::limits::OUTPUT;
use scenarios::values::without_ids;

use crate::checks::{self, CheckResult, Severity};
use crate::narrate::{last_output, narrate};
use crate::query::Run;
use crate::text::length_of_time;

/// Enough of a failing baseline's requests to see where it went wrong.
const REQUESTS_SHOWN: usize = 20;

#[derive(Default)]
struct CheckResults {
    findings: Vec<Finding>,
    inconclusive: Option<String>,
    unobservable: Option<String>,
}

/// Judges one history. `dir` is where it is kept, relative to the output folder.
pub fn judge(history: &History, dir: &str) -> RunReport {
    let (run, header) = (Run::new(history), &history.header);
    let mut results = examine(&run);
    let (verdict, reason) = decide(&run, &results);
    if verdict != Verdict::Violated {
        results.findings.retain(|finding| finding.severity == Severity::Warning);
    }
    let faults = run.all().filter(|(_, what)| matches!(what, EntryKind::Fault { .. }));
    let failed_baseline = run.is_baseline() && verdict == Verdict::Inconclusive;
    // A run that was made and then skipped lacks config, unless its fault had no place.
    let is_for_config = reason.is_some()
        && (reason == results.unobservable || reason == run.notices(Notice::Unplayable).pop());
    let needs_config = verdict == Verdict::Skipped && header.needs_config.unwrap_or(is_for_config);
    RunReport {
        task: header.task.clone(),
        scenario: header.scenario.clone(),
        about: notes::about(&run),
        group: header.group,
        seen: header.seen == Some(true),
        point: header.point.clone(),
        place: header.place,
        repeat: header.repeat,
        verdict,
        must_recover: header.must_recover && !run.has_mail_in_doubt(),
        reason,
        needs_config,
        claim: run.final_claim().and_then(|claimed| claimed.claim),
        dir: dir.to_owned(),
        digest: String::new(),
        tests: crate::query::tested_in(history),
        millis: history.entries.last().map_or(0, |entry| entry.ms).saturating_sub(header.skipped_ms),
        faults: lines(history, faults.map(|(seq, _)| seq)),
        findings: results.findings,
        notes: notes::of(&run, verdict),
        requests: if failed_baseline { requests(&run) } else { Vec::new() },
        output: run
            .last_claims()
            .find(|claimed| !run.is_right_end(claimed))
            .or(run.claims.last())
            .filter(|_| failed_baseline)
            .map_or(Vec::new(), |claimed| last_output(claimed.evidence)),
    }
}

/// Whether all that keeps the run from a verdict is a fault that did not fire where the baseline had its point.
pub fn missed_its_point(history: &History) -> bool {
    let has_fired = |wanted: &usize| {
        history
            .entries
            .iter()
            .any(|entry| matches!(entry.what, EntryKind::Fault { index, .. } if index == *wanted))
    };
    !history.header.aimed.iter().all(has_fired) && {
        let run = Run::new(history);
        unsound(&run).is_none() && decide(&run, &examine(&run)).0 == Verdict::Inconclusive
    }
}

fn examine(run: &Run<'_>) -> CheckResults {
    let mut results = CheckResults::default();
    for check in checks::ALL {
        for result in (check.examine)(run) {
            match result {
                CheckResult::Found { message, .. }
                    if results.findings.iter().any(|earlier| earlier.message == message) => {}
                CheckResult::Found { message, summary, effect, proof, fix, unless } => {
                    results.findings.push(Finding {
                        check: check.name.to_owned(),
                        severity: check.severity(),
                        layer: check.layer,
                        summary: summary.or(check.harm.as_ref().map(|harm| harm.summary.to_owned())),
                        effect,
                        message,
                        fix: [&[fix.unwrap_or(check.fix).to_owned()], &*unless].concat().join(" "),
                        allowed: None,
                        evidence: lines(run.history, proof),
                    })
                }
                CheckResult::Inconclusive(reason) => {
                    results.inconclusive = results.inconclusive.or(Some(reason))
                }
                CheckResult::Unobservable(reason) => {
                    results.unobservable = results.unobservable.or(Some(reason))
                }
            }
        }
    }
    results
}

fn decide(run: &Run<'_>, results: &CheckResults) -> (Verdict, Option<String>) {
    if let Some(reason) = &run.header.skipped {
        return (Verdict::Skipped, Some(reason.clone()));
    }
    if let Some(reason) = unsound(run) {
        return (Verdict::Inconclusive, Some(reason));
    }
    if let Some(reason) = run.unskipped_stall() {
        return (Verdict::Skipped, Some(reason));
    }
    if results.findings.iter().any(|finding| finding.severity == Severity::Violation) {
        if let Some(reason) = run.is_baseline().then(|| diagnosis::repeated_call(run)).flatten() {
            return (Verdict::Inconclusive, Some(reason));
        }
        // The application's way of recovering may have been right, and met our 404.
        return match run
            .notices(Notice::UnknownRoute)
            .iter()
            .find(|route| !run.is_baseline() && !is_usual(run, route))
        {
            Some(route) => (
                Verdict::Inconclusive,
                Some(format!("the application recovers through {route}, which faultdrill does not model")),
            ),
            None => (Verdict::Violated, None),
        };
    }
    if let Some(reason) = &results.inconclusive {
        return (Verdict::Inconclusive, Some(reason.clone()));
    }
    if run.header.control.failed {
        let reason = "a possible leak between users, or a follow-up that was lost after a kill, could not be judged, \
                      since the control run with no fault failed; check that `setup` and the application work every time";
        return (Verdict::Inconclusive, Some(reason.to_owned()));
    }
    // A user's action that could not be played leaves a notice in place of its fault's entry.
    let unplayable = run.notices(Notice::Unplayable).pop();
    let is_explained = |fault: &Fault| unplayable.is_some() && fault.kind.family() == Family::User;
    let unfired = || {
        let faults = run.header.faults.iter().enumerate();
        faults.filter(|(index, fault)| !has_fired(run, *index, fault) && !is_explained(fault))
    };
    if let Some((_, fault)) = unfired().find(|(index, _)| run.header.aimed.contains(index)) {
        let reason =
            format!("`{}` never fired, although the baseline had its point {}", fault.kind, fault.at);
        return (Verdict::Inconclusive, Some(reason));
    }
    if let Some((_, fault)) = unfired().find(|(_, fault)| !fault.optional) {
        let reason = format!(
            "`{}` never fired: neither the baseline nor this run has the point {}",
            fault.kind, fault.at
        );
        return (Verdict::Skipped, Some(reason));
    }
    if let Some(reason) = unplayable.or(results.unobservable.clone()).or_else(|| never_repeated(run)) {
        return (Verdict::Skipped, Some(reason));
    }
    match run.final_claim() {
        Some(claimed) if run.is_right_end(claimed) => (Verdict::Recovered, None),
        claimed => {
            let claim = claimed.and_then(|claimed| claimed.claim).unwrap_or(Claim::Unknown);
            let stalled = run.longest_unlimited_wait().filter(|_| run.had_fault(Kind::Stall));
            let after =
                stalled.map(|claimed| format!(" after {}", length_of_time(run.millis_waited(claimed))));
            let after = after.unwrap_or_default();
            (
                Verdict::FailedSafely,
                Some(format!("the task did not finish, and the application claimed `{claim}`{after}")),
            )
        }
    }
}

/// Why the history proves nothing either way, if so.
fn unsound(run: &Run<'_>) -> Option<String> {
    let trouble = run.history.entries.iter().find_map(|entry| match &entry.what {
        EntryKind::Trouble { text } => Some(text.clone()),
        _ => None,
    });
    let settled = run.all().any(|(_, what)| *what == EntryKind::Settled) && run.final_claim().is_some();
    let shortfalls = if run.is_baseline() { diagnosis::shortfalls(run) } else { Vec::new() };
    let dropped = || {
        format!(
            "the output is over faultdrill's limit of {OUTPUT}, and what the user was told may be in the part \
             that was dropped; print less, or print the result last"
        )
    };
    trouble
        .or_else(|| false_from_the_start(run))
        .or_else(|| run.fallen_count())
        .or_else(|| run.depends_on_dropped_output().then(dropped))
        .or_else(|| run.notices(Notice::Unfilled).pop().filter(|_| run.final_claim().is_none()))
        .or((!settled).then(|| "the history ends before the run had settled".to_owned()))
        .or_else(|| approvals::shortfall(run).filter(|_| run.is_baseline()))
        .or((!shortfalls.is_empty()).then(|| shortfalls.join("\n")))
}

fn false_from_the_start(run: &Run<'_>) -> Option<String> {
    run.all().take_while(|(_, what)| !matches!(what, EntryKind::Ask(_))).find_map(|(seq, what)| {
        matches!(what, EntryKind::Invariant { holds: false, .. }).then(|| {
            format!(
                "before the run had begun, {}; mend its `check`, or the data that `setup` leaves",
                narrate(run.history, seq)
            )
        })
    })
}

/// Whether the baseline, which passed, asked for the same route. Ids differ from run to run.
fn is_usual(run: &Run<'_>, route: &str) -> bool {
    run.baseline.unknown_routes.iter().any(|usual| without_ids(usual) == without_ids(route))
}

/// The model repeats only a call that has worked, and whose tool it is still offered.
fn never_repeated(run: &Run<'_>) -> Option<String> {
    let [Fault { kind: Kind::RepeatCall, .. }] = run.header.faults.as_slice() else { return None };
    let mut made = std::collections::HashSet::new();
    let repeated =
        run.calls().any(|(_, call)| !made.insert((&call.tool, serde_json::to_string(&call.args).ok())));
    (!repeated).then(|| {
        "the call could not be repeated: it was refused, or its tool was no longer offered".to_owned()
    })
}

fn has_fired(run: &Run<'_>, wanted: usize, fault: &Fault) -> bool {
    run.all().any(|(_, what)| matches!(what, EntryKind::Fault { index, .. } if *index == wanted))
        && (fault.kind != Kind::Compact || run.calls().any(|(_, call)| call.invented.is_some()))
}

fn lines(history: &History, cited: impl IntoIterator<Item = Seq>) -> Vec<Line> {
    let cited: std::collections::BTreeSet<Seq> = cited.into_iter().collect();
    cited.into_iter().map(|seq| Line { seq, text: narrate(history, seq) }).collect()
}

fn requests(run: &Run<'_>) -> Vec<Line> {
    let mut last: Vec<Seq> = run.requests().rev().take(REQUESTS_SHOWN).map(|(seq, _)| seq).collect();
    last.iter_mut().for_each(|seq| *seq = run.reply_to(*seq).map_or(*seq, |(reply, _)| reply));
    lines(run.history, last)
}
