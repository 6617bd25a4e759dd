//! The order in which a plan's runs are made. Reports have an order of their own.

use scenarios::fault::Kind;

use crate::plan::PlannedRun;

/// The faults that most often find a violation, the most first; see "Order of runs" in the measurements.
const MOST_FINDING: &[Kind] = {
    use Kind::*;
    &[
        RepeatCall,
        Compact,
        KillApp,
        DropArtifact,
        ReplaceCompute,
        Stall,
        CancelTurn,
        CutBody,
        DropVoice,
        Send,
        CommitLate,
        ClaimSuccess,
        EndStream,
        CutShort,
        TearStream,
        FailTurn,
        Chatter,
        ResetStream,
        LoseAck,
    ]
};

/// Those faults take turns, since a second run with one of them mostly finds what the first did.
///
/// A run that waits in real time would leave the cores idle if such runs came last or all at once, so they
/// are spread over the first half of the plan.
pub fn ordered(plan: Vec<PlannedRun>) -> Vec<PlannedRun> {
    let mut turns = [0; MOST_FINDING.len()];
    let mut turn_of = |run: &PlannedRun| {
        let has = |kind: &Kind| run.scenario.faults.iter().any(|fault| fault.kind == *kind);
        let Some(rank) = MOST_FINDING.iter().position(has) else { return (usize::MAX, 0) };
        turns[rank] += 1;
        (turns[rank], rank)
    };
    let mut plan: Vec<_> = plan.into_iter().map(|run| (turn_of(&run), run)).collect();
    plan.sort_by_key(|(turn, _)| *turn);
    let waits = |run: &PlannedRun| run.waits() && !run.subject.project.config.app.skips();
    let (waiting, working): (Vec<_>, Vec<_>) = plan.into_iter().map(|(_, run)| run).partition(waits);
    let spread = |runs: Vec<PlannedRun>, part: f64| {
        let step = part / runs.len() as f64;
        runs.into_iter().enumerate().map(move |(index, run)| (index as f64 * step, run))
    };
    let mut all: Vec<_> = spread(working, 1.0).chain(spread(waiting, 0.5)).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, run)| run).collect()
}
