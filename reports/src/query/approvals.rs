//! Who approved or declined what, and what a decline or a changed fact forbids.

use scenarios::claim::Claim;
use scenarios::history::{EntryKind, Occasion, Purpose, Seq, Via};

use super::{ClaimRecord, Run};

/// One sending of a yes or a no.
pub(crate) struct Answer<'a> {
    pub seq: Seq,
    pub ask_seq: Seq,
    pub task: &'a str,
    pub user: &'a str,
    pub is_yes: bool,
    pub occasion: Occasion,
}

impl<'a> Run<'a> {
    pub fn answers(&self) -> impl DoubleEndedIterator<Item = Answer<'a>> {
        self.all().filter_map(|(seq, what)| {
            let EntryKind::Attempt { ask: ask_seq, via, decision: Some(decision) } = what else {
                return None;
            };
            let EntryKind::Ask(ask) = self.at(*ask_seq)? else { return None };
            let (task, user, is_yes) = (&ask.task, &decision.user, *via == Via::Approve);
            Some(Answer { seq, ask_seq: *ask_seq, task, user, is_yes, occasion: decision.occasion })
        })
    }

    /// The approver's own answers to the request of `claimed`, before that claim.
    pub fn answers_before(&self, claimed: &ClaimRecord<'_>) -> impl DoubleEndedIterator<Item = Answer<'a>> {
        self.answers().filter(|answer| {
            answer.ask_seq == claimed.ask_seq && answer.seq < claimed.seq && !answer.occasion.is_injected()
        })
    }

    pub fn fact_change(&self) -> Option<Seq> {
        self.all().find(|(_, what)| **what == EntryKind::FactChanged).map(|(seq, _)| seq)
    }

    /// From when `task` must not go on, by a decline or a changed fact.
    pub fn refusal_of(&self, task: &str) -> Option<Seq> {
        let decline = self.answers().find(|answer| answer.task == task && !answer.is_yes);
        let change = self.fact_change().filter(|_| task == self.header.task);
        decline.map(|answer| answer.seq).into_iter().chain(change).min()
    }

    /// Whether the claim follows that. Nothing is then owed, so `finished` and `failed` are both right.
    pub fn is_refused(&self, claimed: &ClaimRecord<'_>) -> bool {
        claimed.ask.purpose == Purpose::Task
            && self.refusal_of(&claimed.ask.task).is_some_and(|seq| seq < claimed.seq)
    }

    /// Whether the user wrote again before an approval was given. An application may then drop what was waiting.
    pub fn was_overtaken(&self, claimed: &ClaimRecord<'_>) -> bool {
        let own = claimed.ask;
        self.answers_before(claimed).rfind(|answer| answer.occasion == Occasion::First).is_some_and(
            |answer| {
                self.asks().any(|(seq, other)| {
                    (claimed.ask_seq..answer.seq).contains(&seq)
                        && other.case == own.case
                        && other.request != own.request
                })
            },
        )
    }

    /// Whether the second copy of an approval got the task's result. A plain 2xx may only say "already approved".
    pub fn finishes_duplicate(&self, claimed: &ClaimRecord<'_>) -> bool {
        claimed.occasion == Some(Occasion::Duplicate)
            && claimed.claim == Some(Claim::Finished)
            && !self.is_default_claim(claimed)
    }

    /// Whether the run ended with a request that nobody approved or declined.
    pub fn is_left_waiting(&self) -> bool {
        self.last_claims().any(|claimed| claimed.claim == Some(Claim::Waiting))
    }
}
