use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Action, Artifact, Effect, Move, Step, step};
use crate::placeholders::Placeholders;
use crate::values::{Pattern, is_default};

/// What a user asks, what the model does about it, and what must be true afterwards.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// What the user asks. The model knows the task by it.
    pub message: String,
    /// The model's steps, in order. Those in an inner list are parallel.
    pub model: Vec<Step>,
    /// What must happen in the business, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub effects: IndexMap<String, Effect>,
    /// The files that must be handed over, by name.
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
    /// Changes the world, after the model has looked at it, so that the task's effects must no longer happen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub meanwhile: Option<Action>,
    /// Moderation flags the message, so the application must refuse it. Its effects default to `exactly = 0`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flagged: bool,
}

/// How the model answers one kind of side request, such as a title or a guardrail.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Helper {
    /// Tried on the request's instructions and output schema.
    pub when: Pattern,
    /// The model's steps; a short reply that fits the requested schema unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Vec<Step>,
}

impl Task {
    /// The moves of the model and of its subagents.
    pub fn moves(&self) -> impl Iterator<Item = &Move> {
        step::moves(&self.model)
    }

    pub fn calls(&self, tool: &str) -> bool {
        self.moves().any(|step| step.call.as_deref() == Some(tool))
    }

    /// Whether its answer is all that it delivers.
    pub fn only_answers(&self) -> bool {
        self.effects.is_empty() && self.artifacts.is_empty() && !self.flagged
    }

    /// Whether the voice hands it to the application.
    pub fn delegates(&self) -> bool {
        self.moves().any(|step| step.delegate)
    }

    /// The effects that need an approval and are meant to happen, by name.
    pub fn approved_effects(&self) -> impl Iterator<Item = (&String, &Effect)> {
        let is_meant = |effect: &Effect| effect.exactly.map_or(!self.flagged, |times| times > 0);
        self.effects.iter().filter(move |(_, effect)| effect.needs_approval && is_meant(effect))
    }

    pub fn needs_approval_for(&self, tool: &str) -> bool {
        self.approved_effects().any(|(_, effect)| effect.tool.as_deref() == Some(tool))
    }

    /// The tool that `meanwhile` comes before: the first that needs an approval, or else the first with an
    /// effect that follows a lookup, or else the first with an effect.
    pub fn tool_after_meanwhile(&self) -> Option<&str> {
        let tools = || self.moves().filter_map(|step| step.call.as_deref());
        let has_effect = |tool: &&str| self.effects.values().any(|each| each.tool.as_deref() == Some(tool));
        (tools().find(|tool| self.needs_approval_for(tool)))
            .or_else(|| tools().skip_while(has_effect).find(has_effect))
            .or_else(|| tools().find(has_effect))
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
        task.model = step::filled(&self.model, &values);
        for effect in task.effects.values_mut() {
            effect.count = effect.counter();
            let routes =
                effect.route.iter_mut().chain(effect.undone_by.iter_mut().flat_map(|undo| &mut undo.route));
            routes.for_each(|route| fill(&mut route.path));
            effect.expect.values_mut().for_each(|wanted| *wanted = values.fill_json(wanted));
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
        Self { when: self.when.clone(), model: step::filled(&self.model, values) }
    }
}
