use std::path::PathBuf;

use anyhow::Result;
use reports::printable;
use scenarios::history::Command;

use crate::campaign::Campaign;
use crate::cli::{DrillArgs, ReplayArgs};
use crate::output::print;
use crate::replay::{SavedRun, comparison};

pub async fn replay(args: ReplayArgs) -> Result<u8> {
    let saved = SavedRun::read(&args.run)?;
    let planned = saved.plan(args.config.as_deref(), args.pause)?;
    let drill = DrillArgs {
        out: out(&args),
        task: Vec::new(),
        jobs: None,
        seed: Some(saved.history.header.seed),
        repeat: None,
        shard: None,
        require: args.require,
    };
    let title = format!("Replaying {}: {}", planned.subject.task, reports::judge(&saved.history, "").title());
    print(&format!("{}\n", printable(&title)))?;
    let campaign = Campaign::new(Command::Replay, &drill, vec![planned.subject.clone()], "").await?;
    let report =
        campaign.once(planned, |history| print(&comparison::describe(&saved.history, history))).await?;
    Ok(report.gate.outcome.exit_code())
}

/// A command clears its output folder, which must not delete the run that it replays.
pub fn out(args: &ReplayArgs) -> PathBuf {
    let run = args.run.canonicalize().or_else(|_| std::path::absolute(&args.run)).unwrap_or_default();
    match args.out.join("runs").canonicalize().is_ok_and(|runs| run.starts_with(runs)) {
        true => args.out.join("replay"),
        false => args.out.clone(),
    }
}
