use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Action;
use crate::placeholders::Placeholders;
use crate::values::{OneOrMany, Pattern, Route, is_default};

/// What a user asks, what the model does about it, and what must be true afterwards.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub message: String,
    pub model: Vec<Step>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub effects: IndexMap<String, Effect>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub artifacts: IndexMap<String, Artifact>,
    /// Sent after the fault has healed, to show that the conversation still works.
    #[serde(default, skip_serializing_if = "is_default")]
    pub follow_up: Option<String>,
    /// The task that the user finishes first, in the same case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after: Option<String>,
    /// The task about which this one is the user's change of mind.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revises: Option<String>,
}

/// One move of the model, or several calls or subagents in parallel.
pub type Step = OneOrMany<Move>;

/// Exactly one of `say`, `call`, `write` and `spawn` is set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Move {
    #[serde(skip_serializing_if = "is_default")]
    pub say: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub args: Map<String, Value>,
    /// Skips the call when its tool is not offered.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The `server_label` of the MCP server on which the provider makes the call.
    #[serde(skip_serializing_if = "is_default")]
    pub mcp: Option<String>,
    /// The Agents API asks the application to approve this MCP call.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub write: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// The name of a subagent.
    #[serde(skip_serializing_if = "is_default")]
    pub spawn: Option<String>,
    /// The subagent's own steps.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Vec<Step>,
}

/// Something in the business that must happen an exact number of times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Effect {
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub key: OneOrMany<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub exactly: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<Route>,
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
    pub from: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    #[serde(default, rename = "in", skip_serializing_if = "is_default")]
    pub place: Option<Place>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    Output,
}

/// How the model answers one kind of side request, such as a title or a guardrail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Helper {
    /// Tried on the request's instructions and output schema.
    pub when: Pattern,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Vec<Step>,
}

impl Task {
    /// The moves of the model and of its subagents.
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        let own = self.model.iter().flat_map(|step| step.iter());
        own.flat_map(|step| step.model.iter().flat_map(|step| step.iter()).chain([step]))
    }

    pub fn calls(&self, tool: &str) -> bool {
        self.moves().any(|step| step.call.as_deref() == Some(tool))
    }

    /// What the model says last, if it ends by speaking.
    pub fn answer(&self) -> Option<&str> {
        self.moves().last()?.say.as_deref()
    }

    /// The final content of the file that the model writes at `path`.
    pub fn written(&self, path: &str) -> Option<&str> {
        self.moves().filter(|step| step.write.as_deref() == Some(path)).last()?.text.as_deref()
    }

    /// The task with its placeholders filled. Probes are filled when they run.
    #[must_use]
    pub fn filled(&self, values: &Placeholders) -> Self {
        let mut task = self.clone();
        task.message = values.fill(&self.message);
        let values = values.clone().with("message", &task.message);
        let fill = |text: &mut String| *text = values.fill(text);
        task.follow_up.iter_mut().for_each(fill);
        task.model = fill_steps(&self.model, &values);
        for route in task.effects.values_mut().filter_map(|effect| effect.route.as_mut()) {
            fill(&mut route.path);
        }
        for artifact in task.artifacts.values_mut() {
            fill(&mut artifact.from);
            artifact.to.iter_mut().for_each(fill);
        }
        task
    }
}

impl Helper {
    #[must_use]
    pub fn filled(&self, values: &Placeholders) -> Self {
        Self { when: self.when.clone(), model: fill_steps(&self.model, values) }
    }
}

fn fill_steps(steps: &[Step], values: &Placeholders) -> Vec<Step> {
    let mut steps = steps.to_vec();
    for step in steps.iter_mut().flat_map(|step| &mut step.0) {
        for text in [&mut step.say, &mut step.call, &mut step.write, &mut step.text].into_iter().flatten() {
            *text = values.fill(text);
        }
        step.model = fill_steps(&step.model, values);
        step.args.values_mut().for_each(|argument| *argument = values.fill_json(argument));
    }
    steps
}
