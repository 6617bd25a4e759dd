//! What the model was given in each turn, and how the follow-up went.

use scenarios::claim::Claim;
use scenarios::history::{
    Call, Change, EntryKind, Heard, Intent, Mounted, Purpose, Request, Seq, TurnStatus,
};
use scenarios::script::FOLLOW_UP_ANSWER;

use super::{ClaimRecord, Run};

/// One context that the model was given.
pub(crate) struct Prompt<'a> {
    pub seq: Seq,
    pub turn: &'a str,
    pub request: Option<Seq>,
    heard: &'a [Heard],
}

impl Prompt<'_> {
    pub fn holds(&self, task: &str) -> bool {
        self.heard.iter().any(|said| said.task == task)
    }

    /// How often it holds the task's message, or its follow-up.
    pub fn copies(&self, task: &str, purpose: Purpose) -> usize {
        self.heard.iter().filter(|said| said.task == task && said.purpose == purpose).count()
    }
}

impl<'a> Run<'a> {
    pub fn prompts(&self) -> impl DoubleEndedIterator<Item = Prompt<'a>> + use<'a> {
        self.all().filter_map(|(seq, what)| match what {
            EntryKind::Prompt { turn, request, heard, .. } => {
                Some(Prompt { seq, turn, request: *request, heard })
            }
            _ => None,
        })
    }

    /// The session or conversation that a turn belongs to.
    pub fn conversation_of(&self, prompt: &Prompt<'_>) -> Option<&'a str> {
        let request = self.request(prompt.request?)?;
        self.all().find_map(|(_, what)| match what {
            EntryKind::Conversation { id, change: Change::Created, request: creation }
                if (*creation == prompt.request || request.names(id)) && !self.is_sandbox(id) =>
            {
                Some(id.as_str())
            }
            _ => None,
        })
    }

    pub fn mounts(&self) -> impl Iterator<Item = (Seq, &'a Mounted)> + use<'a> {
        self.all().filter_map(|(seq, what)| match what {
            EntryKind::Mounted(mounted) => Some((seq, mounted)),
            _ => None,
        })
    }

    /// A hosted session holds files, and no history.
    fn is_sandbox(&self, id: &str) -> bool {
        self.mounts().any(|(_, mounted)| mounted.session == id)
    }

    /// The hosted session that a turn ran in.
    pub fn mount_of(&self, prompt: &Prompt<'_>) -> Option<(Seq, &'a Mounted)> {
        self.mounts().find(|(_, mounted)| Some(mounted.request) == prompt.request)
    }

    /// Whether the provider still holds the call, with no result. In a stateless exchange it holds nothing.
    pub fn is_held_open(&self, call: &Call) -> bool {
        let prompt = self.prompts().find(|prompt| prompt.turn == call.turn);
        let Some(conversation) = prompt.and_then(|prompt| self.conversation_of(&prompt)) else {
            return false;
        };
        let removed = self.all().any(|(_, what)| match what {
            EntryKind::Conversation { id, change, .. } => id == conversation && *change != Change::Created,
            EntryKind::Uncommitted { turn, .. } => *turn == call.turn,
            EntryKind::Request(request) => {
                request.operation.intent == Some(Intent::Delete) && request.addresses(conversation)
            }
            _ => false,
        });
        self.result_of(call).is_none()
            && !removed
            && self.turn_end(&call.turn).is_none_or(|(_, status)| status == TurnStatus::Completed)
    }

    /// The last claim on each follow-up that was sent after the faults had ended.
    pub fn follow_ups(&self) -> impl Iterator<Item = &ClaimRecord<'a>> {
        let healed =
            self.all().find(|(_, what)| **what == EntryKind::Healed).map_or(self.end(), |(seq, _)| seq);
        self.claims.iter().filter(move |claimed| {
            claimed.last && claimed.ask.purpose == Purpose::FollowUp && claimed.ask_seq > healed
        })
    }

    /// The contexts in which the model was given this follow-up.
    pub fn prompts_for(&self, follow_up: &ClaimRecord<'_>) -> Vec<Prompt<'a>> {
        let during = self.prompts().filter(|prompt| prompt.seq > follow_up.ask_seq);
        during.filter(|prompt| prompt.copies(&follow_up.ask.task, Purpose::FollowUp) > 0).collect()
    }

    pub fn model_answered(&self, follow_up: &ClaimRecord<'_>) -> bool {
        let completed =
            |prompt: &Prompt<'_>| matches!(self.turn_end(prompt.turn), Some((_, TurnStatus::Completed)));
        self.prompts_for(follow_up).iter().any(completed)
    }

    /// A `finished` that is worded for the task need not fit its follow-up, so the answer will do.
    pub fn follow_up_worked(&self, follow_up: &ClaimRecord<'_>) -> bool {
        let is_unfinished =
            || self.final_claim().is_some_and(|claimed| claimed.claim != Some(Claim::Finished));
        follow_up.evidence.shows(FOLLOW_UP_ANSWER)
            // The user is reminded of an approval that is still open.
            || (follow_up.claim == Some(Claim::Waiting) && is_unfinished())
            || (matches!(follow_up.claim, Some(Claim::Finished | Claim::Pending))
                && (self.model_answered(follow_up) || !self.baseline.answers_follow_up))
    }

    /// How many turns on `task` that began in `span` did not complete, or were not taken by the provider.
    pub fn failed_turns(&self, task: &str, span: std::ops::Range<Seq>) -> usize {
        let did_not_complete = |prompt: &Prompt<'_>| {
            span.contains(&prompt.seq)
                && prompt.copies(task, Purpose::Task) > 0
                && self.turn_end(prompt.turn).is_some_and(|(_, status)| status != TurnStatus::Completed)
        };
        let never_started = |(seq, request): &(Seq, &Request)| {
            let is_unavailable =
                || self.reply_to(*seq).is_some_and(|(_, reply)| reply.unavailable || reply.permanent);
            let was_applied = || {
                self.prompts().any(|prompt| prompt.request == Some(*seq))
                    || self.messages().iter().any(|(_, message)| message.request == *seq)
            };
            span.contains(seq) && !request.point.inputs.is_empty() && is_unavailable() && !was_applied()
        };
        self.prompts().filter(did_not_complete).count() + self.requests().filter(never_started).count()
    }
}
