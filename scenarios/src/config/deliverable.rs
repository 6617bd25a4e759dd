//! What a task must leave behind: effects in the business, and files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Config, Task};
use crate::source::{Checked, Mistake, require, suggest};
use crate::values::{OneOrMany, Route, is_default, is_pointer};

/// Something in the business that must happen an exact number of times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Effect {
    /// The tool whose call causes it.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// The call's arguments that identify it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: OneOrMany<String>,
    /// How often it must happen, or 0 if it must be refused; once for each set of `key` values unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub exactly: Option<u32>,
    /// The service at which its writes are seen.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// The route of those writes.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<Route>,
    /// An action that yields how often it has happened. Where set, it is the authority.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<Action>,
    /// A JSON Pointer to the number in the output of `count`.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<String>,
}

/// A file that the model writes and the application must hand over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// The path at which the model writes it.
    pub from: String,
    /// The path at which the application must leave exactly those bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// Where the text must stand, if it is not delivered as a file.
    #[serde(default, rename = "in", skip_serializing_if = "is_default")]
    pub place: Option<Place>,
}

/// Where an artifact is delivered, other than in a file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The application's output.
    Output,
}

pub(super) fn validate_effect(effect: &Effect, task: &Task, config: &Config) -> Checked {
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
        super::action::validate(count, &config.app).map_err(|mistake| mistake.under(&["count"]))?;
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

pub(super) fn validate_artifact(artifact: &Artifact, task: &Task) -> Checked {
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
