//! One item of a model's output, as far as it has been generated.

use scenarios::history::Call;
use serde_json::Value;

use super::McpPiece;
use crate::ids::Ids;
use crate::model::Said;

pub(crate) enum Shape {
    /// `last` is the answer; any other message is commentary.
    Message {
        last: bool,
    },
    /// `answers` is set when the call only carries the answer as structured output.
    Call {
        call: Box<Call>,
        answers: bool,
    },
    /// Its text is the summary, if one was asked for.
    Reasoning {
        sealed: Option<String>,
    },
    Compaction {
        sealed: String,
    },
    Mcp(Box<McpPiece>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Open,
    Whole,
    /// The turn ended inside it.
    Broken,
}

impl Progress {
    pub fn status(self) -> &'static str {
        match self {
            Self::Open => "in_progress",
            Self::Whole => "completed",
            Self::Broken => "incomplete",
        }
    }
}

pub(crate) struct Piece {
    pub id: String,
    pub shape: Shape,
    /// The words or the arguments: all of them while the piece waits, then those sent so far.
    pub text: String,
    pub progress: Progress,
}

impl Piece {
    pub fn new(shape: Shape, text: String, ids: &mut Ids) -> Self {
        let prefix = match shape {
            Shape::Message { .. } => "msg_",
            Shape::Call { .. } => "fc_",
            Shape::Reasoning { .. } => "rs_",
            Shape::Compaction { .. } => "cmp_",
            Shape::Mcp(_) => "mcp_",
        };
        Self { id: ids.mint(prefix, 50), shape, text, progress: Progress::Open }
    }

    pub fn call(&self) -> Option<&Call> {
        match &self.shape {
            Shape::Call { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn mcp(&self) -> Option<&McpPiece> {
        match &self.shape {
            Shape::Mcp(piece) => Some(piece),
            _ => None,
        }
    }

    pub fn is_answer(&self) -> bool {
        matches!(self.shape, Shape::Message { last: true } | Shape::Call { answers: true, .. })
    }

    /// What the model finds of it in a later context.
    pub fn said(&self) -> Option<Said> {
        match &self.shape {
            Shape::Reasoning { .. } | Shape::Compaction { .. } => None,
            _ if self.progress != Progress::Whole => Some(Said::Interrupted),
            Shape::Message { .. } => Some(Said::Assistant(self.text.clone())),
            Shape::Call { call, .. } => Some(Said::call(call)),
            Shape::Mcp(_) => None,
        }
    }
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    // No early exit, so that the compiler can look at many bytes at once.
    if !text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        return ["\"", text, "\""].concat();
    }
    serde_json::to_string(text).unwrap_or_else(|_| Value::Null.to_string())
}
