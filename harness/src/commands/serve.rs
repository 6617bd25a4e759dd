//! The mock alone. It plays no user and drives no application, and so judges nothing.

use std::io::Write;

use anyhow::{Context, Result, anyhow, bail};
use mock_provider::{Drill, Provider};
use reports::{narrate_alone, printable};
use scenarios::fault::{Family, Fault, Kind};
use scenarios::placeholders::Placeholders;
use scenarios::point::Role;
use scenarios::scenario::Scenario;
use scenarios::script::Script;
use tempfile::TempDir;

use super::print;
use crate::app::guardian::Guardian;
use crate::campaign::interruption;
use crate::cli::ServeArgs;
use crate::project::Project;
use crate::services::Services;

pub fn serve(args: &ServeArgs) -> Result<u8> {
    let project = Project::load_for_serving(args.config.config.as_deref())?;
    let scenario = match &args.scenario {
        Some(name) => project.scenarios(std::slice::from_ref(name))?.pop().unwrap_or_else(Scenario::baseline),
        None => Scenario::baseline(),
    };
    if let Some((fault, lack)) = scenario.faults.iter().find_map(|fault| Some((fault, lack(fault)?))) {
        bail!("`{}` at {} needs {lack}, and `serve` has none; use `faultdrill run`", fault.kind, fault.at);
    }
    let starts_programs = project.config.services.values().any(|service| service.start.is_some());
    let _guardian = starts_programs.then(Guardian::start).transpose()?;
    // One lock orders all requests, so more threads would only wait for it.
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(listen(args, &project, scenario))
}

fn lack(fault: &Fault) -> Option<&'static str> {
    let at = |role| fault.at.role.contains(&role);
    match fault.kind {
        _ if fault.optional => None,
        kind if kind.family() == Family::User || at(Role::Start) || at(Role::Done) => Some("a user to play"),
        Kind::KillApp | Kind::KillExecutor => Some("a process to kill"),
        _ if at(Role::Webhook) || fault.at.webhook.is_some() => Some("a receiver of webhooks"),
        _ => at(Role::Mcp).then_some("an MCP client"),
    }
}

async fn listen(args: &ServeArgs, project: &Project, scenario: Scenario) -> Result<u8> {
    let (config, interrupted) = (&project.config, interruption()?);
    let mut tasks = if args.task.is_empty() {
        config.tasks.keys().cloned().collect()
    } else {
        project.tasks(&args.task)?
    };
    // A scenario names effects as the first task has them.
    tasks.sort_by_key(|task| Some(task) != scenario.task.as_ref());
    let drill = Drill::new(Script::default(), scenario.faults, args.seed.unwrap_or_else(rand::random));
    drill.with(Provider::serve_for_ever);
    drill.watch(|entries| {
        for line in entries.iter().filter_map(|entry| narrate_alone(&entry.what)) {
            writeln!(std::io::stderr(), "{}", printable(&line)).ok();
        }
    });
    let provider = drill
        .serve_provider_on(args.port)
        .with_context(|| format!("cannot listen on port {}; choose another with --port", args.port))?;
    let mut values = Placeholders::default().with("provider", format!("{}/v1", provider.url()));
    let state = config
        .services
        .values()
        .any(|service| service.start.is_some())
        .then(|| TempDir::with_prefix("faultdrill-"))
        .transpose()?;
    state.iter().for_each(|state| values.set("state", state.path().to_string_lossy()));
    let starting = Services::start(config, &project.folder, &values, &drill);
    let Some(services) = interrupted.run_until_cancelled(starting).await else { return Ok(0) };
    let services = services.map_err(|cause| anyhow!(cause))?;
    let values = services.for_app(values);
    let script = Script {
        tasks: tasks.into_iter().map(|name| (name.clone(), config.tasks[&name].filled(&values))).collect(),
        helpers: config.helpers.iter().map(|(name, helper)| (name.clone(), helper.filled(&values))).collect(),
        tool_error: config.app.tool_error.clone(),
    };
    drill.with(|provider| provider.set_script(script));
    let mut addresses = values.fill("OPENAI_BASE_URL={provider}\n");
    for name in config.services.keys().map(|name| format!("services.{name}")) {
        addresses += &format!("{}={}\n", printable(&name), values.get(&name).unwrap_or_default());
    }
    print(&addresses)?;
    interrupted.cancelled().await;
    services.stop().await;
    Ok(0)
}
