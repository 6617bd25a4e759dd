use std::sync::Arc;

use anyhow::{Result, bail};
use reports::{Outcome, Verdict};
use scenarios::source::suggest;

use crate::campaign::Campaign;
use crate::cli::DrillArgs;
use crate::demo::{self, CAREFUL, NAIVE};
use crate::output::print;
use crate::project::Subject;

pub async fn demo(args: DrillArgs) -> Result<u8> {
    if let Some(unknown) = args.task.iter().find(|task| ![CAREFUL, NAIVE].contains(&task.as_str())) {
        bail!("the demo has no task `{unknown}`; {}", suggest(unknown, [CAREFUL, NAIVE]));
    }
    let chosen = |task: &&str| args.task.is_empty() || args.task.iter().any(|wanted| wanted == task);
    let mut subjects = Vec::new();
    for task in [CAREFUL, NAIVE].into_iter().filter(chosen) {
        subjects.push(Subject { project: Arc::new(demo::project(task)?), task: task.to_owned() });
    }
    let report =
        Campaign::of_scenarios(&args, subjects, &scenarios::catalogue::all()).await?.run_scenarios().await?;
    let count = |task: &str, verdict| {
        report.runs.iter().filter(|run| run.task == task && run.verdict == verdict).count()
    };
    let careful_fell_short = count(CAREFUL, Verdict::Violated) > 0
        || (report.gate.require.contains(&reports::Require::Recovered)
            && report.runs.iter().any(|run| run.task == CAREFUL && run.falls_short_of_recovery()));
    let (outcome, ending) = if careful_fell_short {
        (Outcome::Failed, "The demo failed: the careful application did not pass.")
    } else if report.unfinished > 0 || report.runs.iter().any(|run| run.verdict == Verdict::Inconclusive) {
        (Outcome::Unproven, "The demo did not get all its answers.")
    } else if !chosen(&NAIVE) || (args.shard.is_some() && count(NAIVE, Verdict::Violated) == 0) {
        (Outcome::Passed, "The careful application has no violation.")
    } else if count(NAIVE, Verdict::Violated) == 0 {
        (Outcome::Failed, "The demo failed: the naive application was not caught.")
    } else if !chosen(&CAREFUL) {
        (Outcome::Passed, "That is the demo's point: the naive application was caught.")
    } else {
        (
            Outcome::Passed,
            "That is the demo's point: the naive application was caught, and the careful one has no violation.",
        )
    };
    print(&format!("{ending}\n"))?;
    Ok(outcome.exit_code())
}
