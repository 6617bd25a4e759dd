//! The mock alone. It plays no user and drives no application; only the drills made through its
//! control routes are judged.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use boundary::Runtime;
use mock_provider::{ProviderServer, refuse_unservable};
use reports::{narrate_alone, printable};
use scenarios::group::Group;
use scenarios::scenario::Scenario;
use scenarios::script::Script;

use crate::app::{trust, vendors};
use crate::cli::ServeArgs;
use crate::control::Control;
use crate::output::print;
use crate::process::scratch::Folder;
use crate::process::signals::interruption;
use crate::project::Project;
use crate::run::script;
use crate::services::{Services, dropping_databases};

pub fn serve(args: &ServeArgs) -> Result<u8> {
    let project = Arc::new(Project::load_for_serving(args.config.config.as_deref())?);
    let scenario = match &args.scenario {
        Some(name) if Group::selected_by(name).is_ok_and(|group| group.is_some()) => {
            bail!(
                "`serve` plays one scenario, and `{name}` is a group; `faultdrill list` shows its scenarios"
            )
        }
        Some(name) => project.scenarios(std::slice::from_ref(name))?.pop().unwrap_or_else(Scenario::baseline),
        None => Scenario::baseline(),
    };
    let scenario = scenario.first_part();
    refuse_unservable(&scenario.faults)?;
    // One lock orders all requests, so a second thread only waits for it: it gained 2% under load.
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(dropping_databases(listen(args, &project, scenario)))
}

async fn listen(args: &ServeArgs, project: &Arc<Project>, scenario: Scenario) -> Result<u8> {
    let (config, interrupted) = (&project.config, interruption()?);
    let mut tasks = if args.task.is_empty() {
        config.tasks.keys().cloned().collect()
    } else {
        project.tasks(&args.task)?
    };
    // A scenario's effect names refer to the first task.
    tasks.sort_by_key(|task| Some(task) != scenario.task.as_ref());
    let runtime = Runtime::new(scenario.faults);
    runtime.with(|state| state.recorder.keep_no_history());
    runtime.observe(|entries| {
        for line in entries.iter().filter_map(|entry| narrate_alone(&entry.what)) {
            writeln!(std::io::stderr(), "{}", printable(&line)).ok();
        }
    });
    let provider = ProviderServer::new(&runtime, Script::default(), args.seed.unwrap_or_else(rand::random));
    provider.allow_web_pages();
    provider.set_control(Arc::new(Control::new(project.clone())?));
    let listener = provider
        .listen(&config.provider, args.port)
        .with_context(|| format!("cannot listen on port {}; choose another with --port", args.port))?;
    let mut values = trust::values(config, &listener.url())?;
    let state =
        config.services.values().any(|service| service.start.is_some()).then(Folder::new).transpose()?;
    state.iter().for_each(|state| values.set("state", state.path().to_string_lossy()));
    let starting = Services::start(config, &project.folder, &values, &provider);
    let Some(services) = interrupted.run_until_cancelled(starting).await else { return Ok(0) };
    let services = services?;
    let values = services.for_app(values);
    let tasks = tasks.into_iter().map(|name| (name.clone(), config.tasks[&name].filled(&values))).collect();
    let script = script::for_tasks(tasks, config, &values, None);
    provider.set_script(script);
    let mut addresses = values.fill("OPENAI_BASE_URL={provider}\n");
    for variable in vendors::added_by(&config.provider.vendors, &values) {
        addresses += &format!("{}={}\n", variable.name, variable.value);
    }
    for name in
        config.services.keys().flat_map(|name| ["", ".messages"].map(|part| format!("services.{name}{part}")))
    {
        addresses.extend(values.get(&name).map(|url| format!("{}={url}\n", printable(&name))));
    }
    for (name, value) in trust::variables(&values) {
        addresses += &format!("{name}={value}\n");
    }
    print(&addresses)?;
    interrupted.cancelled().await;
    services.stop().await;
    Ok(0)
}
