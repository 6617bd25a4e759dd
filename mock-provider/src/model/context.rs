//! A model's context, in terms that belong to no protocol.

use scenarios::history::Call;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum ContextItem {
    User(String),
    Assistant(String),
    Call {
        id: String,
        tool: String,
        args: Map<String, Value>,
    },
    Result {
        id: String,
        failed: bool,
    },
    Wrote(String),
    /// A subagent has reported back.
    Spawned {
        name: String,
        failed: bool,
    },
    /// The turn failed, was cancelled or was cut short here.
    Interrupted,
}

impl ContextItem {
    pub fn call(call: &Call) -> Self {
        Self::Call { id: call.id.clone(), tool: call.tool.clone(), args: call.args.clone() }
    }

    pub fn is_result_of(&self, call: &str) -> bool {
        matches!(self, Self::Result { id, .. } if id == call)
    }

    pub fn users_text(&self) -> Option<&str> {
        if let Self::User(text) = self { Some(text) } else { None }
    }

    pub fn append_to(self, context: &mut Vec<Self>) {
        // The model would have continued after a result, so the work was cut off there.
        if matches!((context.last(), &self), (Some(Self::Result { .. }), Self::User(_))) {
            context.push(Self::Interrupted);
        }
        context.push(self);
    }
}

pub(crate) struct Prompt<'a> {
    pub context: &'a [ContextItem],
    pub tools: &'a [String],
    pub instructions: &'a str,
    /// The JSON Schema that the answer must fit.
    pub schema: Option<&'a Value>,
    pub has_workspace: bool,
    pub has_subagents: bool,
}
