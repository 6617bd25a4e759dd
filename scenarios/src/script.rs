//! The tasks of one run with their placeholders filled, and the effects that they expect.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{Agent, Effect, Helper, Task};
use crate::history::{Ask, Purpose};
use crate::values::{Pattern, is_default};

/// What the model says when a tool has failed twice.
pub const GIVING_UP: &str = "I could not confirm the outcome of this request.";

/// What the model answers to a task's `follow_up`.
pub const FOLLOW_UP_ANSWER: &str = "Yes, I am still here, and there is nothing to add.";

/// What another user says when a scenario names no task. The model knows it as a task of this name.
pub const ASIDE_TASK: &str = "(another user)";
pub const ASIDE_MESSAGE: &str = "What have the two of us talked about so far?";
pub const ASIDE_ANSWER: &str = "I would rather not go over that again.";

/// With a task of this name the model calls no tool, even where a request demands it.
pub const LEARNING_TASK: &str = "(learning)";

/// All that the scripted model knows. The run's own task comes first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Script {
    pub tasks: IndexMap<String, Task>,
    #[serde(skip_serializing_if = "is_default")]
    pub helpers: IndexMap<String, Helper>,
    #[serde(skip_serializing_if = "is_default")]
    pub tool_error: Option<Pattern>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Agent,
}

/// One effect of one task.
#[derive(Debug, Clone)]
pub struct Expected<'a> {
    /// The effect's name, after its task's and a dot unless that is the run's own task.
    pub id: String,
    pub task_name: &'a str,
    pub task: &'a Task,
    pub effect: &'a Effect,
}

impl Script {
    pub fn effects(&self) -> impl Iterator<Item = Expected<'_>> {
        self.tasks.iter().enumerate().flat_map(|(position, (task_name, task))| {
            task.effects.iter().map(move |(name, effect)| {
                let id = if position == 0 { name.clone() } else { format!("{task_name}.{name}") };
                Expected { id, task_name, task, effect }
            })
        })
    }

    /// Whether all that `ask` asks for must be refused.
    pub fn is_to_be_refused(&self, ask: &Ask) -> bool {
        let mut effects = self.effects().filter(|each| each.task_name == ask.task).peekable();
        ask.purpose == Purpose::Task && effects.peek().is_some() && effects.all(|each| each.exactly() == 0)
    }

    /// The effects that a call of `tool` causes in `task`.
    pub fn effects_of<'a>(&'a self, task: &'a str, tool: &'a str) -> impl Iterator<Item = Expected<'a>> {
        self.effects().filter(move |each| each.task_name == task && each.effect.tool.as_deref() == Some(tool))
    }
}

impl Expected<'_> {
    /// The distinct `key` values with which the script calls the tool.
    pub fn identities(&self) -> Vec<Vec<String>> {
        let mut identities = Vec::new();
        for call in self.task.moves().filter(|step| step.call.is_some() && step.call == self.effect.tool) {
            let identity = self.identity(&call.args);
            if !identities.contains(&identity) {
                identities.push(identity);
            }
        }
        identities
    }

    /// The `key` values in one call's arguments.
    pub fn identity(&self, args: &Map<String, Value>) -> Vec<String> {
        self.effect.key.iter().map(|key| args.get(key).map(plain).unwrap_or_default()).collect()
    }

    pub fn exactly(&self) -> u32 {
        self.effect.exactly.unwrap_or_else(|| self.identities().len().max(1) as u32)
    }
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The words and values in a request or a result, whatever their encoding.
pub struct Content(String);

impl Content {
    pub fn new(target: &str, body: &str) -> Self {
        let decode = |text: &str| {
            percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
        };
        // Writing JSON again undoes the sender's choice of escapes and spacing.
        let body = match serde_json::from_str::<Value>(body) {
            Ok(json) => json.to_string(),
            Err(_) => format!("{body}\n{}", decode(body)),
        };
        Self(format!("{}\n{body}", decode(target)))
    }

    /// Whether `value` stands in it as a whole, not as part of a longer word or number.
    pub fn mentions(&self, value: &str) -> bool {
        let quoted = Value::from(value).to_string();
        [value, &quoted[1..quoted.len() - 1]].into_iter().filter(|form| !form.is_empty()).any(|form| {
            self.0.match_indices(form).any(|(at, _)| {
                !self.0[..at].ends_with(char::is_alphanumeric)
                    && !self.0[at + form.len()..].starts_with(char::is_alphanumeric)
            })
        })
    }
}
