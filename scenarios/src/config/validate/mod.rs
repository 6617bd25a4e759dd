//! What a config must get right beyond its shape. A rule that needs only one table is beside its type.

mod app;
mod task;

use serde_json::Value;

use super::{Config, case, service, step};
use crate::source::{Checked, Mistake, at_most, require, suggest};
use crate::{limits, placeholders};

pub(super) fn config(config: &Config) -> Checked {
    at_most(limits::TASKS, config.tasks.len(), "tasks", &["tasks"], "share them out among several configs")?;
    at_most(
        limits::SERVICES,
        config.services.len(),
        "services",
        &["services"],
        "keep those that the tasks use",
    )?;
    app::validate(&config.app).map_err(|mistake| mistake.under(&["app"]))?;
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
    config.provider.validate().map_err(|mistake| mistake.under(&["provider"]))?;
    config.gate.validate(config).map_err(|mistake| mistake.under(&["gate"]))?;
    known_placeholders(&serde_json::to_value(config).unwrap_or_default(), config)
}

/// Other text in braces stays text, but an unknown `{services.x}` or `{user.x}` can only be a typo.
fn known_placeholders(value: &Value, config: &Config) -> Checked {
    match value {
        Value::String(text) => {
            for field in placeholders::names(text).filter_map(|name| name.strip_prefix("user.")) {
                let lacking = config.users.iter().find(|(_, fields)| !fields.contains_key(field));
                if let Some(user) =
                    lacking.map(|(name, _)| name.as_str()).or(config.users.is_empty().then_some("NAME"))
                {
                    let help = format!("add `{field} = \"...\"` under [users.{user}]");
                    return Err(Mistake::new(&[], format!("a user has no `{field}`"), help));
                }
            }
            let mut named = placeholders::names(text).filter_map(|name| name.strip_prefix("services."));
            named.find(|name| !config.services.contains_key(*name)).map_or(Ok(()), |name| {
                let help = suggest(name, config.services.keys().map(String::as_str));
                Err(Mistake::new(&[], format!("there is no [services.{name}]"), help))
            })
        }
        Value::Array(items) => items.iter().try_for_each(|item| known_placeholders(item, config)),
        Value::Object(fields) => fields.iter().try_for_each(|(key, field)| {
            known_placeholders(field, config).map_err(|mistake| mistake.under(&[key]))
        }),
        _ => Ok(()),
    }
}
