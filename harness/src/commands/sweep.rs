use anyhow::Result;
use scenarios::history::Command;

use crate::campaign::Campaign;
use crate::cli::SweepArgs;
use crate::plan;
use crate::project::{Project, Subject};

pub async fn sweep(args: SweepArgs) -> Result<u8> {
    let subjects = Subject::all(Project::load(args.config.config.as_deref())?, &args.drill.task)?;
    let campaign = Campaign::new(Command::Sweep, &args.drill, subjects, "").await?;
    Ok(campaign.run(plan::sweep).await?.gate.outcome.exit_code())
}
