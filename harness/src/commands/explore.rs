use std::num::NonZeroUsize;

use anyhow::Result;
use scenarios::history::Command;

use crate::campaign::{Budget, Campaign};
use crate::cli::ExploreArgs;
use crate::project::{Project, Subject};

const DEFAULT_RUNS: usize = 200;

pub async fn explore(args: ExploreArgs) -> Result<u8> {
    let subjects = Subject::all(Project::load(args.config.config.as_deref())?, &args.drill.task)?;
    let time = args.time.map(|span| span.0);
    let runs = args.runs.map(NonZeroUsize::get).or(time.is_none().then_some(DEFAULT_RUNS));
    let plan_inputs = format!("{:?}", (runs, time, args.drill.seed.unwrap_or(0)));
    let campaign = Campaign::new(Command::Explore, &args.drill, subjects, &plan_inputs).await?;
    Ok(campaign.explore(Budget { runs, time }).await?.gate.outcome.exit_code())
}
