//! The rules for a task, its effects and its artifacts.

use serde_json::Value;

use super::app::validate_action;
use super::known_service;
use crate::config::{Artifact, Config, Effect, ServiceProtocol, Task, step};
use crate::script::items;
use crate::source::{Checked, Mistake, require, suggest};
use crate::values::is_pointer;

pub(super) fn validate(task: &Task, config: &Config) -> Checked {
    require(
        !task.message.trim().is_empty(),
        &["message"],
        "the message is empty",
        "write what the user asks",
    )?;
    require(!task.model.is_empty(), &["model"], "the model has no step", "add { say = \"...\" }")?;
    step::validate(&task.model).map_err(|mistake| mistake.under(&["model"]))?;
    if let Some(follow_up) = &task.follow_up {
        require(
            !follow_up.contains(&task.message) && !task.message.contains(follow_up.trim()),
            &["follow_up"],
            "the model could not tell this follow-up from the task's message",
            "word it so that neither contains the other",
        )?;
    }
    for (name, entry) in &task.effects {
        validate_effect(entry, task, config).map_err(|mistake| mistake.under(&["effects", name]))?;
    }
    if let Some(meanwhile) = &task.meanwhile {
        validate_action(meanwhile, config).map_err(|mistake| mistake.under(&["meanwhile"]))?;
        require(
            task.tool_after_meanwhile().is_some(),
            &["meanwhile"],
            "`meanwhile` comes before an effect's call, and the task has none",
            "give an effect its `tool`",
        )?;
    }
    for (name, entry) in &task.artifacts {
        validate_artifact(entry, task).map_err(|mistake| mistake.under(&["artifacts", name]))?;
    }
    require(
        task.answer().is_some() || task.delegates() || !task.effects.is_empty() || !task.artifacts.is_empty(),
        &["model"],
        "the task delivers nothing that could be checked",
        "end with { say = \"...\" }, or declare `effects` or `artifacts`",
    )
}

fn validate_effect(effect: &Effect, task: &Task, config: &Config) -> Checked {
    known_service(effect.service.as_ref(), config)?;
    let undo_service = effect.undone_by.as_ref().and_then(|undo| undo.service.as_ref());
    known_service(undo_service, config).map_err(|mistake| mistake.under(&["undone_by"]))?;
    require(
        effect.undone_by.as_ref().is_none_or(|undo| undo.route.is_some() || undo.operation.is_some()),
        &["undone_by"],
        "nothing tells which write is the compensation",
        "give it a `route`, or the name of an MCP tool as its `operation`",
    )?;
    validate_observer(effect, config)?;
    let of_writes = [
        ("operation", effect.operation.is_some()),
        ("expect", !effect.expect.is_empty()),
        ("undone_by", effect.undone_by.is_some() && undo_service.is_none()),
    ];
    for (key, is_set) in of_writes {
        let message = format!("`{key}` describes writes, and no service sees this effect's");
        require(!is_set || effect.service.is_some(), &[key], &message, "add a `service` and a `route`")?;
        let (message, help) =
            ("a table's rows are only counted", "say it in SQL, as a `count` or an invariant");
        require(!is_set || effect.table.is_none(), &[key], message, help)?;
    }
    for (field, wanted) in &effect.expect {
        let is_plain = |value: &Value| !value.is_object() && !value.is_array();
        let values = items(wanted);
        require(
            !values.is_empty() && values.iter().all(is_plain),
            &["expect", field],
            "a field is expected to hold a value, or any of a list of values",
            "name a nested field by its JSON Pointer, as in \"/amount/value\" = 4200",
        )?;
    }
    if let Some(count) = &effect.count {
        validate_action(count, config).map_err(|mistake| mistake.under(&["count"]))?;
    }
    require(
        effect.json.as_ref().is_none_or(|json| effect.count.is_some() && is_pointer(json)),
        &["json"],
        "`json` is a JSON Pointer into the output of `count`",
        "set `count`, and write the pointer like \"/total\"",
    )?;
    let Some(tool) = &effect.tool else {
        return require(effect.key.is_empty(), &["key"], "`key` names arguments of a tool", "add `tool`");
    };
    if !task.calls(tool) {
        let help = suggest(tool, task.moves().filter_map(|step| step.call.as_deref()));
        return Err(Mistake::new(&["tool"], format!("the model never calls `{tool}`"), help));
    }
    for call in task.moves().filter(|step| step.call.as_ref() == Some(tool)) {
        if let Some(at) = effect.key.iter().position(|key| !call.args.contains_key(key)) {
            let key = &effect.key[at];
            let help = suggest(key, call.args.keys().map(String::as_str));
            let message = format!("the call of `{tool}` has no argument `{key}`");
            return Err(Mistake::new(&["key", &at.to_string()], message, help));
        }
    }
    Ok(())
}

/// Something must be able to see the effect. An HTTP service with no `route` is taken for an MCP server.
fn validate_observer(effect: &Effect, config: &Config) -> Checked {
    let protocol = effect.service.as_ref().map(|name| config.services[name].protocol());
    let (is_counted, has_route) = (effect.count.is_some(), effect.route.is_some());
    let is_database = protocol == Some(ServiceProtocol::Postgres);
    let help = "name one with a `postgresql://` upstream as the `service`";
    require(effect.table.is_none() || is_database, &["table"], "only a database has tables", help)?;
    let (is_seen, help) = match protocol {
        None => (is_counted && !has_route, "give it a `service` and a `route`, or a `count`"),
        Some(ServiceProtocol::Http) => {
            (has_route || effect.tool.is_some() || effect.operation.is_some(), "add a `route`")
        }
        Some(ServiceProtocol::Postgres) => (effect.table.is_some(), "add the `table` that gets its rows"),
        Some(ServiceProtocol::Tcp) => (false, "a `tcp://` service is not decoded; give it a `count` instead"),
        Some(ServiceProtocol::Smtp | ServiceProtocol::Stdio) => (true, ""),
    };
    require(is_seen, &[], "nothing could observe this effect", help)?;
    let is_http = protocol == Some(ServiceProtocol::Http);
    require(!has_route || is_http, &["route"], "only an HTTP service has routes", "remove it")
}

fn validate_artifact(artifact: &Artifact, task: &Task) -> Checked {
    if task.written(&artifact.from).is_none() {
        let help = suggest(&artifact.from, task.moves().filter_map(|step| step.write.as_deref()));
        return Err(Mistake::new(&["from"], "the model never writes this file", help));
    }
    require(
        artifact.to.is_some() != artifact.place.is_some(),
        &[],
        "an artifact is delivered to one place",
        "give it either `to = \"PATH\"` or `in = \"output\"`",
    )
}
