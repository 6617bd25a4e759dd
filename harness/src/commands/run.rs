use anyhow::Result;

use crate::campaign::Campaign;
use crate::cli::RunArgs;
use crate::project::{Project, Subject};

pub async fn run(args: RunArgs) -> Result<u8> {
    let project = Project::load(args.config.config.as_deref())?;
    let scenarios = project.scenarios(&args.scenarios)?;
    let subjects = Subject::all(project, &args.drill.task)?;
    Ok(Campaign::of_scenarios(&args.drill, subjects, &scenarios).await?.gate.outcome.exit_code())
}
