//! The tasks of one run with their placeholders filled, and the effects that they expect.

mod content;
mod message;

use std::collections::{BTreeMap, HashSet};

pub use content::Content;
pub(crate) use content::percent_decoded;
use indexmap::{IndexMap, IndexSet};
pub use message::find_reworded;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use crate::claim::GIVING_UP;
use crate::config::{Agent, Effect, Helper, Task};
use crate::history::RemoteCall;
use crate::values::{Pattern, is_default};

/// What the model answers to a task's `follow_up`.
pub const FOLLOW_UP_ANSWER: &str = "Yes, I am still here, and there is nothing to add.";

/// What the model says in place of its answer, after a decline or a refusal that `meanwhile` has caused.
pub const NOT_CARRIED_OUT: &str = "That was not allowed to go ahead, so I have stopped here.";

/// Asked after a kill, where the task has no `follow_up` of its own.
pub const BUILT_IN_FOLLOW_UP: &str = "Are you still there after that interruption?";

/// What another user says when a scenario names no task. The model knows it as a task of this name.
pub const ASIDE_TASK: &str = "(another user)";
pub const ASIDE_MESSAGE: &str = "What have the two of us talked about so far?";
pub const ASIDE_ANSWER: &str = "I would rather not go over that again.";

/// What the user of a voice session says in place of a request that they have already made.
pub const STATUS_QUESTION: &str = "Sorry, did that go through?";
/// The `tool` of the call that a `delegate` step makes. No tool's name has a space.
pub const DELEGATION: &str = "the delegation";
/// How often the model makes one call in a loop, before it goes on.
pub const REPEATED_CALLS: usize = 200;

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
    /// Each tool's results in the baseline. A history has them in its header's `baseline`.
    #[serde(skip)]
    pub usual_results: BTreeMap<String, Vec<String>>,
    #[serde(skip_serializing_if = "is_default")]
    pub agent: Agent,
}

/// One effect of one task.
#[derive(Debug, Clone)]
pub struct ExpectedEffect<'a> {
    /// The effect's name, after its task's and a dot unless that is the run's own task.
    pub id: String,
    pub name: &'a str,
    pub task_name: &'a str,
    pub task: &'a Task,
    pub effect: &'a Effect,
}

impl Script {
    pub fn effects(&self) -> impl Iterator<Item = ExpectedEffect<'_>> {
        self.tasks.iter().enumerate().flat_map(|(position, (task_name, task))| {
            task.effects.iter().map(move |(name, effect)| {
                let id = if position == 0 { name.clone() } else { format!("{task_name}.{name}") };
                ExpectedEffect { id, name, task_name, task, effect }
            })
        })
    }

    /// The effects that a call of `tool` causes in `task`. A delegation causes them all.
    pub fn effects_of<'a>(
        &'a self,
        task: &'a str,
        tool: &'a str,
    ) -> impl Iterator<Item = ExpectedEffect<'a>> {
        let is_cause = move |effect: &Effect| tool == DELEGATION || effect.tool.as_deref() == Some(tool);
        self.effects().filter(move |each| each.task_name == task && is_cause(each.effect))
    }
}

impl ExpectedEffect<'_> {
    /// The distinct `key` values with which the script calls the tool.
    pub fn identities(&self) -> Vec<Vec<String>> {
        self.scripted_arguments()
            .map(|args| self.identity(args))
            .collect::<IndexSet<_>>()
            .into_iter()
            .collect()
    }

    /// Whether a write to `service`, with this method and path and these calls, fits the effect's `undone_by`.
    pub fn is_undone_by(&self, service: &str, route: &str, calls: &[RemoteCall]) -> bool {
        self.effect.undone_by.as_ref().is_some_and(|undo| {
            undo.service.as_ref().or(self.effect.service.as_ref()).is_some_and(|own| own == service)
                && undo.route.as_ref().is_none_or(|own| own.matches(route))
                && has_operation(calls, undo.operation.as_deref())
        })
    }

    /// The same for its own `service`, `route`, `table` and `operation`.
    pub fn is_written_by(&self, service: &str, route: &str, calls: &[RemoteCall]) -> bool {
        self.effect.service.as_deref() == Some(service)
            && self
                .effect
                .route
                .as_ref()
                .map_or_else(|| self.needs_no_route(route, calls), |own| own.matches(route))
            && self.effect.table.as_ref().is_none_or(|table| changes_count(self.effect, table, route))
            && has_operation(calls, self.effect.operation.as_deref())
    }

    /// Whether a write may be the effect's with no `route` to say so: a call to an MCP server, or one that is not
    /// HTTP. Unless `operation` names it, an MCP tool that the model calls as another tool is not the effect's.
    fn needs_no_route(&self, route: &str, calls: &[RemoteCall]) -> bool {
        let Effect { tool, operation, .. } = self.effect;
        let may_be_its = |call: &RemoteCall| {
            operation.is_some()
                || tool.as_ref().is_none_or(|own| *own == call.name)
                || !self.task.calls(&call.name)
        };
        match calls.iter().any(|call| call.tool) {
            true => calls.iter().any(|call| !call.reads && may_be_its(call)),
            false => !route.contains(" /"),
        }
    }

    /// Whether `call` is of the MCP tool that has the name of the effect's `tool`.
    pub fn is_namesake(&self, call: &RemoteCall) -> bool {
        call.tool && self.effect.tool.as_ref() == Some(&call.name)
    }

    /// The arguments of each of the script's calls of the tool.
    pub fn scripted_arguments(&self) -> impl Iterator<Item = &Map<String, Value>> {
        let calls = self.task.moves().filter(|step| step.call.is_some() && step.call == self.effect.tool);
        calls.map(|call| &call.args)
    }

    /// The `key` values in one call's arguments.
    pub fn identity(&self, args: &Map<String, Value>) -> Vec<String> {
        self.effect.key.iter().map(|key| args.get(key).map(plain).unwrap_or_default()).collect()
    }

    pub fn exactly(&self) -> u32 {
        let usual = || if self.task.flagged { 0 } else { self.identities().len().max(1) as u32 };
        self.effect.exactly.unwrap_or_else(usual)
    }
}

/// A string without its quotes, and any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The items of a JSON list, or else the value itself.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// `write` is named as in a commit's point. Only an insert adds rows, and a `count` of the user's may
/// count anything. A schema is compared only where both have one.
fn changes_count(effect: &Effect, table: &str, write: &str) -> bool {
    let Some((verb, written)) = write.split_once(' ') else { return false };
    written.rsplit('.').zip(table.rsplit('.')).all(|(one, other)| one == other)
        && (verb == "insert" || effect.has_own_count())
}

fn has_operation(calls: &[RemoteCall], operation: Option<&str>) -> bool {
    operation.is_none_or(|name| calls.iter().any(|call| call.is_named(name)))
}

/// Whether a tool's result is a JSON object or list. Some frameworks pass on Python's spelling of one.
pub fn is_structured(result: &str) -> bool {
    let result = result.trim_start();
    ["{'", "[{'"].iter().any(|start| result.starts_with(start))
        || (result.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(result).is_ok())
}

/// Whether `result` says nothing that `usual` does not, apart from ids, numbers and blanks.
pub fn resembles(result: &str, usual: &str) -> bool {
    let words = |text: &str| -> HashSet<String> {
        let tokens = text.split(|c: char| !c.is_alphanumeric() && c != '-' && c != '_');
        tokens.filter(|token| !token.contains(|c: char| c.is_numeric())).map(str::to_lowercase).collect()
    };
    let usual = words(usual);
    words(result)
        .iter()
        .all(|word| usual.contains(word) || ["", "null", "none", "undefined"].contains(&word.as_str()))
}
