//! The copies of a user's message at the provider, and which of them are justified.

use scenarios::history::{Change, EntryKind, FileChange, Message, Purpose, Seq, TurnStatus};
use scenarios::script::ASIDE_TASK;

use super::Run;

impl<'a> Run<'a> {
    /// The copies that the application has not deleted again.
    pub fn messages(&self) -> Vec<(Seq, &'a Message)> {
        let is_kept = |message| self.all().all(|(_, what)| *what != EntryKind::Retracted { message });
        let messages = self.all().filter_map(|(seq, what)| match what {
            EntryKind::Message(message) if is_kept(seq) && message.task != ASIDE_TASK => Some((seq, message)),
            _ => None,
        });
        messages.collect()
    }

    pub fn turn_end(&self, turn: &str) -> Option<(Seq, TurnStatus)> {
        self.all().find_map(|(seq, what)| match what {
            EntryKind::TurnEnd(end) if end.turn == turn => Some((seq, end.status)),
            _ => None,
        })
    }

    /// Whether the work of `earlier` was lost, so that sending `later` was justified.
    pub fn is_superseded(&self, earlier: &Message, (later_seq, later): (Seq, &Message)) -> bool {
        let end_of = |message: &Message| self.turn_end(message.turn.as_deref()?);
        // A delete in the final clean-up comes too late to undo anything.
        let later_done = end_of(later).map_or(self.end(), |(seq, _)| seq);
        let gone = self.all().any(|(seq, what)| match what {
            EntryKind::Conversation { id, change: Change::Deleted | Change::Forgotten, .. } => {
                *id == earlier.conversation && seq < later_done
            }
            _ => false,
        });
        // A container has an id of its own.
        let wrote_in = |place: &String| {
            let mut during =
                self.all().take(end_of(earlier).map_or(later_seq, |(seq, _)| seq)).skip(earlier.request);
            during.any(|(_, what)| matches!(what, EntryKind::File { conversation, change: FileChange::Written, .. } if conversation == place))
        };
        // A turn that only the user's next request cancels was still at work when the copy was sent.
        let next_ask = self.asks().find(|(seq, ask)| *seq > later_seq && ask.purpose == Purpose::FollowUp);
        let healed = |moment| self.all().take(moment).any(|(_, what)| *what == EntryKind::Healed);
        let ended_in_time =
            end_of(earlier).zip(next_ask).is_none_or(|((end, _), (ask, _))| end < ask || !healed(ask));
        gone || self.lost_files_in(later_seq).any(|place| *place == earlier.conversation || wrote_in(place))
            || (ended_in_time
                && (end_of(earlier).is_some_and(|(_, status)| status != TurnStatus::Completed)
                    || self.failed_turns(&earlier.task, earlier.request..later.request) > 0))
            || self.a_tool_failed(&earlier.task, later_seq)
    }

    /// The sessions and containers in which a file was lost or left unpublished before `moment`.
    pub fn lost_files_in(&self, moment: Seq) -> impl Iterator<Item = &'a String> + use<'a> {
        self.all().take(moment).filter_map(|(_, what)| match what {
            EntryKind::File { conversation, change: FileChange::Lost | FileChange::Withheld, .. } => {
                Some(conversation)
            }
            _ => None,
        })
    }

    /// Whether some tool's latest result for this task, before `moment`, was a failure.
    pub fn a_tool_failed(&self, task: &str, moment: Seq) -> bool {
        let mut tools = std::collections::HashSet::new();
        let calls = self.calls().rev().filter(|(_, call)| call.task.as_deref() == Some(task));
        let results = calls
            .filter_map(|(_, call)| Some((call, self.result_of(call).filter(|(seq, _)| *seq < moment)?.1)));
        results.filter(|(call, _)| tools.insert(&call.tool)).any(|(_, result)| result.failed)
    }

    /// Whether the application knew that `message` had arrived, or worked on its turn regardless.
    pub fn is_known(&self, message: &Message) -> bool {
        self.request(message.request).is_some_and(|request| request.names(&message.conversation))
            || self.acknowledged(message.request)
            || self
                .calls()
                .any(|(_, call)| Some(&call.turn) == message.turn.as_ref() && self.result_of(call).is_some())
    }
}
