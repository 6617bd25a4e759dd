use std::sync::Arc;

use anyhow::Result;

use crate::campaign::{Campaign, Subject};
use crate::cli::RunArgs;
use crate::project::Project;

pub async fn run(args: RunArgs) -> Result<u8> {
    let project = Arc::new(Project::load(args.config.config.as_deref())?);
    let scenarios = project.scenarios(&args.scenarios)?;
    let subject = |task| Subject { project: project.clone(), task };
    let subjects = project.tasks(&args.drill.task)?.into_iter().map(subject).collect();
    let report = Campaign::new(&args.drill)?.run(subjects, &scenarios).await?;
    Ok(report.gate.outcome.exit_code())
}
