//! What a config must get right beyond its shape. A rule that needs only one table is beside its type.

mod app;
mod placeholders;
mod task;

use super::{Config, case, service, step};
use crate::limits;
use crate::source::{Checked, Mistake, at_most, require, suggest};

pub(super) fn config(config: &Config) -> Checked {
    at_most(limits::TASKS, config.tasks.len(), "tasks", &["tasks"], "share them out among several configs")?;
    at_most(
        limits::SERVICES,
        config.services.len(),
        "services",
        &["services"],
        "keep those that the tasks use",
    )?;
    app::validate(config).map_err(|mistake| mistake.under(&["app"]))?;
    for (name, entry) in &config.services {
        service::validate(entry).map_err(|mistake| mistake.under(&["services", name]))?;
    }
    require(!config.tasks.is_empty(), &["tasks"], "there is no task", "add a [tasks.NAME] table")?;
    for (name, entry) in &config.tasks {
        let checked = task::validate(entry, config).and_then(|()| case::validate(name, entry, config));
        checked.map_err(|mistake| mistake.under(&["tasks", name]))?;
    }
    for (name, helper) in &config.helpers {
        step::validate(&helper.model).map_err(|mistake| mistake.under(&["helpers", name, "model"]))?;
    }
    for (name, invariant) in &config.invariants {
        app::validate_action(&invariant.check, config)
            .map_err(|mistake| mistake.under(&["invariants", name, "check"]))?;
    }
    config.provider.validate().map_err(|mistake| mistake.under(&["provider"]))?;
    config.validate_hosts()?;
    config.gate.validate(config).map_err(|mistake| mistake.under(&["gate"]))?;
    placeholders::validate(config)
}

fn known_service(name: Option<&String>, config: &Config) -> Checked {
    let Some(name) = name.filter(|name| !config.services.contains_key(*name)) else { return Ok(()) };
    let help = suggest(name, config.services.keys().map(String::as_str));
    Err(Mistake::new(&["service"], format!("there is no [services.{name}]"), help))
}
