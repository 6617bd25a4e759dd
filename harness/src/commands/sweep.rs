use anyhow::Result;
use scenarios::history::Command;

use crate::campaign::{Campaign, FailedRuns};
use crate::cli::SweepArgs;
use crate::plan;
use crate::project::{Project, Subject};

pub async fn sweep(args: SweepArgs) -> Result<u8> {
    let subjects = Subject::all(Project::load(args.config.config.as_deref())?, &args.drill.task)?;
    let failed = FailedRuns::of(Command::Sweep, &args.drill, &args.edit_loop, &subjects, &[])?;
    if args.edit_loop.failed && !failed.concern(&subjects) {
        return super::none_failed(&args.drill);
    }
    let campaign = Campaign::new(Command::Sweep, &args.drill, subjects, "").await?;
    Ok(campaign.narrowed(failed, &args.edit_loop).run(plan::sweep).await?.gate.outcome.exit_code())
}
