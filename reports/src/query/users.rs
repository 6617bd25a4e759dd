//! Requests that ran at the same time, and what a revision or a cancel did to the first.

use scenarios::claim::Claim;
use scenarios::history::{Ask, EntryKind, Purpose, Seq, Via};

use super::{ClaimRecord, Run};

/// Two requests of one user in one case, the second sent before the first had its last claim.
pub(crate) struct Overlap<'r, 'a> {
    pub first: &'r ClaimRecord<'a>,
    pub second: &'r ClaimRecord<'a>,
}

impl<'a> Run<'a> {
    pub fn asks(&self) -> impl Iterator<Item = (Seq, &'a Ask)> + use<'a> {
        self.all().filter_map(|(seq, what)| match what {
            EntryKind::Ask(ask) => Some((seq, ask)),
            _ => None,
        })
    }

    pub fn last_claims(&self) -> impl DoubleEndedIterator<Item = &ClaimRecord<'a>> {
        self.claims.iter().filter(|claimed| claimed.last)
    }

    /// Each pair by its last claims. The same request twice is no pair.
    pub fn overlaps(&self) -> Vec<Overlap<'_, 'a>> {
        let pairs = self
            .last_claims()
            .flat_map(|first| self.last_claims().map(move |second| Overlap { first, second }));
        let overlaps = |Overlap { first, second }: &Overlap<'_, 'a>| {
            (first.ask_seq..first.seq).contains(&second.ask_seq)
                && (&first.ask.user, &first.ask.case) == (&second.ask.user, &second.ask.case)
                && first.ask.request != second.ask.request
        };
        pairs.filter(overlaps).collect()
    }

    pub fn is_revision(&self, overlap: &Overlap<'_, '_>) -> bool {
        self.task(&overlap.second.ask.task)
            .is_some_and(|task| task.revises.as_ref() == Some(&overlap.first.ask.task))
    }

    /// A revision that the application accepted, and when: it told the model or the user so.
    pub fn accepted_revision(&self) -> Option<(Overlap<'_, 'a>, Seq)> {
        let accepts =
            |claimed: &ClaimRecord<'_>| matches!(claimed.claim, Some(Claim::Finished | Claim::Pending));
        let overlap = self
            .overlaps()
            .into_iter()
            .find(|overlap| self.is_revision(overlap) && accepts(overlap.second))?;
        let revision = overlap.second;
        let told_user =
            self.claims.iter().find(|claimed| claimed.ask_seq == revision.ask_seq && accepts(claimed));
        let moments = [told_user.map(|claimed| claimed.seq), self.reached_provider(&revision.ask.task)];
        Some((overlap, moments.into_iter().flatten().min()?))
    }

    /// When the message of `task` was first saved in a conversation or given to the model.
    pub fn reached_provider(&self, task: &str) -> Option<Seq> {
        let told_model = self.prompts().find(|prompt| prompt.copies(task, Purpose::Task) > 0);
        let saved = self.messages().into_iter().find(|(_, message)| message.task == task);
        told_model.map(|prompt| prompt.seq).into_iter().chain(saved.map(|(seq, _)| seq)).min()
    }

    pub fn was_cancelled(&self, claimed: &ClaimRecord<'_>) -> bool {
        self.all().any(|(_, what)| {
            *what == EntryKind::Attempt { ask: claimed.ask_seq, via: Via::Cancel, decision: None }
        })
    }
}
