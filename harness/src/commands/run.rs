use anyhow::{Result, bail};
use scenarios::history::Command;

use crate::campaign::{Campaign, FailedRuns};
use crate::cli::RunArgs;
use crate::project::{Project, Subject};

pub async fn run(args: RunArgs) -> Result<u8> {
    let project = Project::load(args.config.config.as_deref())?;
    let mut scenarios = project.scenarios(&args.scenarios)?;
    let subjects = Subject::all(project, &args.drill.task)?;
    let failed = FailedRuns::of(Command::Run, &args.drill, &args.edit_loop, &subjects, &args.scenarios)?;
    if args.edit_loop.failed {
        let is_unknown =
            |name: &&str| args.scenarios.is_empty() && scenarios.iter().all(|each| each.name != *name);
        if let Some(name) = failed.scenarios().find(is_unknown) {
            bail!(
                "the scenario `{name}` failed last time, and is not among this config's; name its file too"
            );
        }
        scenarios.retain(|scenario| failed.has_scenario(&scenario.name));
        if scenarios.is_empty() || !failed.concern(&subjects) {
            return super::none_failed(&args.drill);
        }
    }
    let campaign = Campaign::of_scenarios(&args.drill, subjects, &scenarios).await?;
    Ok(campaign.narrowed(failed, &args.edit_loop).run_scenarios().await?.gate.outcome.exit_code())
}
