//! What a config must get right beyond its shape.

use serde_json::Value;
use url::{Host, Url};

use super::{Action, App, Artifact, Config, Effect, Move, Service, Step, Stub, Task};
use crate::placeholders;
use crate::source::{Mistake, suggest};

pub(super) type Checked = Result<(), Mistake>;

pub(super) fn require(holds: bool, path: &[&str], message: &str, help: &str) -> Checked {
    if holds { Ok(()) } else { Err(Mistake::new(path, message, help)) }
}

pub(super) fn config(config: &Config) -> Checked {
    app(&config.app).map_err(|mistake| mistake.under(&["app"]))?;
    for (name, entry) in &config.services {
        service(entry).map_err(|mistake| mistake.under(&["services", name]))?;
    }
    require(!config.tasks.is_empty(), &["tasks"], "there is no task", "add a [tasks.NAME] table")?;
    for (name, entry) in &config.tasks {
        let checked = task(entry, config).and_then(|()| super::case::validate(name, entry, config));
        checked.map_err(|mistake| mistake.under(&["tasks", name]))?;
    }
    for (name, helper) in &config.helpers {
        steps(&helper.model).map_err(|mistake| mistake.under(&["helpers", name, "model"]))?;
    }
    config.provider.validate().map_err(|mistake| mistake.under(&["provider"]))?;
    config.gate.validate(config).map_err(|mistake| mistake.under(&["gate"]))?;
    known_placeholders(&serde_json::to_value(config).unwrap_or_default(), config)
}

fn app(app: &App) -> Checked {
    require(app.attempts != Some(0), &["attempts"], "no attempt would be made", "write 1 or more")?;
    require(!app.deadline().is_zero(), &["deadline"], "the deadline is zero", "write, say, \"30s\"")?;
    super::server::validate(app)?;
    for (key, entry) in app.actions() {
        action(entry, app).map_err(|mistake| mistake.under(&[key]))?;
    }
    app.claims.validate().map_err(|mistake| mistake.under(&["claims"]))
}

fn action(action: &Action, app: &App) -> Checked {
    let mut requests = action.0.iter().filter_map(|operation| operation.http());
    requests
        .try_for_each(|http| super::server::reaches(app, http.path))
        .map_err(|mistake| mistake.under(&["path"]))
}

fn stub(stub: &Stub) -> Checked {
    require(
        stub.json.is_none() || stub.text.is_none(),
        &["text"],
        "a reply has one body",
        "keep either `json` or `text`",
    )?;
    require(
        stub.status.is_none_or(|status| (200..600).contains(&status)),
        &["status"],
        "not the status of a reply",
        "write a number from 200 to 599",
    )
}

fn service(service: &Service) -> Checked {
    require(
        [service.upstream.is_some(), service.start.is_some(), !service.stubs.is_empty()]
            .iter()
            .filter(|set| **set)
            .count()
            < 2,
        &[if service.start.is_some() { "start" } else { "upstream" }],
        "a service has one source",
        "keep one of `upstream`, `start` and `stubs`",
    )?;
    for (index, entry) in service.stubs.iter().enumerate() {
        stub(entry).map_err(|mistake| mistake.under(&["stubs", &index.to_string()]))?;
    }
    if let Some(start) = &service.start {
        let is_command = matches!(start.0.as_slice(), [only] if only.http().is_none());
        require(is_command, &["start"], "`start` is one command", "write a list of arguments")?;
        require(
            start.mentions("port") || super::app::mentions(&service.env, "port"),
            &["start"],
            "the service is not told its port",
            "pass \"{port}\" as an argument, or in this table's `env`",
        )?;
    }
    if let Some(header) = &service.idempotency {
        let is_name =
            !header.is_empty() && header.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        require(is_name, &["idempotency"], "not a header name", "write, say, \"Idempotency-Key\"")?;
    }
    let Some(upstream) = &service.upstream else { return Ok(()) };
    let url = Url::parse(upstream).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let Some(url) = url else {
        return Err(Mistake::new(&["upstream"], "not an HTTP URL", "write \"http://127.0.0.1:8080\""));
    };
    require(
        is_loopback(&url) || service.allow_remote,
        &["upstream"],
        "this upstream is not on this machine, and drills repeat writes on purpose",
        "if it is a test system, add `allow_remote = true`",
    )
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn task(task: &Task, config: &Config) -> Checked {
    require(
        !task.message.trim().is_empty(),
        &["message"],
        "the message is empty",
        "write what the user asks",
    )?;
    require(!task.model.is_empty(), &["model"], "the model has no step", "add { say = \"...\" }")?;
    steps(&task.model).map_err(|mistake| mistake.under(&["model"]))?;
    if let Some(follow_up) = &task.follow_up {
        require(
            !follow_up.contains(&task.message) && !task.message.contains(follow_up.trim()),
            &["follow_up"],
            "the model could not tell this follow-up from the task's message",
            "word it so that neither contains the other",
        )?;
    }
    for (name, entry) in &task.effects {
        effect(entry, task, config).map_err(|mistake| mistake.under(&["effects", name]))?;
    }
    for (name, entry) in &task.artifacts {
        artifact(entry, task).map_err(|mistake| mistake.under(&["artifacts", name]))?;
    }
    require(
        task.answer().is_some() || !task.effects.is_empty() || !task.artifacts.is_empty(),
        &["model"],
        "the task delivers nothing that could be checked",
        "end with { say = \"...\" }, or declare `effects` or `artifacts`",
    )
}

fn steps(steps: &[Step]) -> Checked {
    for (index, step) in steps.iter().enumerate() {
        let index = index.to_string();
        require(
            step.len() == 1
                || (!step.is_empty()
                    && (step.iter().all(|part| part.call.is_some())
                        || step.iter().all(|part| part.spawn.is_some()))),
            &[&index],
            "a list inside `model` holds either parallel calls or parallel subagents",
            "give other steps a place of their own",
        )?;
        for (position, part) in step.iter().enumerate() {
            one_move(part).map_err(|mistake| mistake.under(&[&index, &position.to_string()]))?;
        }
    }
    Ok(())
}

fn one_move(step: &Move) -> Checked {
    let kinds = [&step.say, &step.call, &step.write, &step.spawn].into_iter().flatten().count();
    require(kinds == 1, &[], "a step does one thing", "give it one of `say`, `call`, `write` and `spawn`")?;
    require(
        step.call.is_some() || step.mcp.is_none(),
        &["mcp"],
        "`mcp` belongs to a `call`",
        "remove it from this step",
    )?;
    require(
        !step.approval || step.mcp.is_some(),
        &["approval"],
        "only an MCP call is approved",
        "name its server with `mcp`",
    )?;
    require(
        step.spawn.is_some() != step.model.is_empty(),
        &[],
        "`spawn` and `model` go together",
        "write { spawn = \"NAME\", model = [{ say = \"...\" }] }",
    )?;
    steps(&step.model).map_err(|mistake| mistake.under(&["model"]))?;
    let is_the_roots =
        |part: &Move| part.spawn.is_some() || part.approval || (part.call.is_some() && part.mcp.is_none());
    if let Some(index) = step.model.iter().position(|own| own.iter().any(is_the_roots)) {
        let message = "a subagent has no function tools, approvals or subagents of its own";
        return Err(Mistake::new(
            &["model", &index.to_string()],
            message,
            "move this step to the task's own `model`",
        ));
    }
    require(step.say.as_deref() != Some(""), &["say"], "the model says nothing", "write its words")?;
    require(
        step.call.is_some() || (step.args.is_empty() && !step.optional),
        &[],
        "`args` and `optional` belong to a `call`",
        "remove them from this step",
    )?;
    require(
        step.write.is_some() == step.text.is_some(),
        &[],
        "`write` and `text` go together",
        "write { write = \"/workspace/outputs/NAME\", text = \"...\" }",
    )?;
    require(
        step.write.as_ref().is_none_or(|path| path.starts_with(['/', '{'])),
        &["write"],
        "the path is not absolute",
        "start it with /workspace/outputs/, the folder that is published",
    )
}

fn effect(effect: &Effect, task: &Task, config: &Config) -> Checked {
    if let Some(name) = effect.service.as_ref().filter(|name| !config.services.contains_key(*name)) {
        let help = suggest(name, config.services.keys().map(String::as_str));
        return Err(Mistake::new(&["service"], format!("there is no [services.{name}]"), help));
    }
    require(
        effect.service.is_some() == effect.route.is_some()
            && (effect.service.is_some() || effect.count.is_some()),
        &[],
        "nothing could observe this effect",
        "give it a `service` and a `route`, or a `count`",
    )?;
    if let Some(count) = &effect.count {
        action(count, &config.app).map_err(|mistake| mistake.under(&["count"]))?;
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

pub(crate) fn is_pointer(text: &str) -> bool {
    text.is_empty() || text.starts_with('/')
}

fn artifact(artifact: &Artifact, task: &Task) -> Checked {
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

/// Other text in braces stays text, but an unknown `{services.x}` or `{user.x}` can only be a slip.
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
