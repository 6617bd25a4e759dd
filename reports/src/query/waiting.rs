//! How long users waited.

use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Notice, Seq, Via};

use super::{ClaimRecord, Run};

impl Run<'_> {
    /// The action that `claimed` answers, or that its poll asks about.
    pub fn wait_began(&self, claimed: &ClaimRecord<'_>) -> Seq {
        let begins = |(seq, what): &(Seq, &EntryKind)| {
            *seq <= claimed.attempt
                && matches!(what, EntryKind::Attempt { ask, via, .. } if *ask == claimed.ask_seq && *via != Via::Poll)
        };
        self.all().rfind(begins).map_or(claimed.attempt, |(seq, _)| seq)
    }

    pub fn millis_waited(&self, claimed: &ClaimRecord<'_>) -> u64 {
        let ms = |seq: Seq| self.history.entries.get(seq).map_or(0, |entry| entry.ms);
        ms(claimed.seq).saturating_sub(ms(self.wait_began(claimed)))
    }

    /// The user's longest wait for an outcome, where no `deadline` limited it and the clock skipped.
    pub fn longest_unlimited_wait(&self) -> Option<&ClaimRecord<'_>> {
        self.header.config.app.skipped_deadline(&self.header.faults)?;
        let outcomes = self.claims.iter().filter(|claimed| claimed.is_outcome());
        outcomes.max_by_key(|claimed| self.millis_waited(claimed))
    }

    /// Why a stall was ended early, if so. The application was then killed while it was still within its time.
    pub fn unskipped_stall(&self) -> Option<String> {
        let is_unlimited = self.header.config.app.deadline.is_none() && self.had_fault(Kind::Stall);
        let has_timed_out = self.claims.iter().any(|claimed| claimed.last && !claimed.is_outcome());
        self.notices(Notice::Unplayable).pop().filter(|_| is_unlimited && has_timed_out)
    }
}

impl ClaimRecord<'_> {
    fn is_outcome(&self) -> bool {
        self.claim.is_some_and(|claim| claim != scenarios::claim::Claim::Pending)
    }
}
