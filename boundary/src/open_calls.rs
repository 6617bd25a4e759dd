//! The model's calls that the application may be at work on, during which a read is a tool's lookup.

use std::collections::HashSet;

use scenarios::history::{EntryKind, Via};

#[derive(Default)]
pub(crate) struct OpenCalls {
    ids: HashSet<String>,
    /// The request was sent again. The application may resume its calls, until it asks the model afresh.
    is_retried: bool,
}

impl OpenCalls {
    pub fn note(&mut self, what: &EntryKind) {
        match what {
            EntryKind::Call(call) => _ = self.ids.insert(call.id.clone()),
            EntryKind::ToolResult(result) => _ = self.ids.remove(&result.call),
            EntryKind::Attempt { via: Via::Run | Via::Next | Via::Resume, .. } => {
                self.is_retried = !self.ids.is_empty();
            }
            EntryKind::Prompt { .. } if self.is_retried => *self = Self::default(),
            // Most of what follows an approval, such as the approver's sign-in, is no tool's work.
            EntryKind::Ask(_) | EntryKind::Attempt { via: Via::Approve | Via::Decline | Via::Cancel, .. } => {
                *self = Self::default();
            }
            _ => {}
        }
    }

    pub fn any(&self) -> bool {
        !self.ids.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use scenarios::history::Call;

    use super::*;

    #[test]
    fn a_call_stays_open_in_a_retry_until_the_model_is_asked_again() {
        let prompt =
            EntryKind::Prompt { turn: String::new(), request: None, heard: Vec::new(), compacted: false };
        let retry = EntryKind::Attempt { ask: 0, via: Via::Run, decision: None };
        let mut calls = OpenCalls::default();
        let open = [EntryKind::Call(Call::default()), prompt.clone(), retry, prompt].map(|what| {
            calls.note(&what);
            calls.any()
        });
        assert_eq!(open, [true, true, true, false]);
    }
}
