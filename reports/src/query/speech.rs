//! What the user heard in voice sessions, and a revision that they spoke there.

use scenarios::claim::{Claim, has_words};
use scenarios::history::{Ask, EntryKind, Request, Seq, Speech, Via, heard_by, transcript_for};
use scenarios::point::{Role, Trait};
use scenarios::script::resembles;

use super::{ClaimRecord, Run};

/// A change of mind that the user said in the session of a request that was running.
pub(crate) struct SpokenRevision<'a> {
    pub ask: &'a Ask,
    pub ask_seq: Seq,
    /// The task that it revises.
    pub revised: &'a str,
    /// Where the user's words are.
    pub said: Seq,
}

impl<'a> Run<'a> {
    /// What the user has heard for the request of `claimed` by then.
    pub fn heard_for(
        &self,
        claimed: &ClaimRecord<'_>,
    ) -> impl DoubleEndedIterator<Item = (Seq, &'a Speech)> + use<'a> {
        heard_by(claimed.ask_seq, &self.history.entries[claimed.ask_seq..claimed.seq])
    }

    /// The result that the user heard last: the application's commentary, or else the voice's own words.
    pub(super) fn spoken_answer(&self, claimed: &ClaimRecord<'_>) -> Option<String> {
        let last = self
            .heard_for(claimed)
            .rfind(|(_, speech)| speech.commentary)
            .or(self.heard_for(claimed).next_back());
        last.map(|(_, speech)| speech.text.clone())
    }

    /// Whether the baseline's user heard `answer`, so that only speech can deliver it.
    pub(super) fn is_spoken(&self, answer: &str) -> bool {
        self.baseline.spoken_answer.as_ref().is_some_and(|heard| has_words(heard, answer))
    }

    /// Whether `text` has the words of the result that the baseline's user heard, apart from ids and numbers.
    pub fn is_usual_result(&self, text: &str) -> bool {
        self.baseline
            .spoken_answer
            .as_ref()
            .is_some_and(|usual| !resembles(usual, "") && resembles(usual, text))
    }

    /// Where the application first gave the voice its usual result, before this claim.
    pub fn result_sent(&self, claimed: &ClaimRecord<'_>) -> Option<Seq> {
        let is_result = |request: &Request| {
            let mut messages = request.model.iter().flat_map(|model| &model.messages);
            request.point.has(Trait::Voice)
                && request.point.plays(Role::Result)
                && messages.any(|message| self.is_usual_result(&message.text))
        };
        let mut earlier = self.requests().filter(|(seq, _)| (claimed.ask_seq..claimed.seq).contains(seq));
        earlier.find(|(_, request)| is_result(request)).map(|(seq, _)| seq)
    }

    /// Whether the task is delegated, and its result was not spoken to its end before this claim.
    pub fn misses_commentary(&self, claimed: &ClaimRecord<'_>) -> bool {
        let (claims, since) = (&self.header.config.app.claims, self.result_sent(claimed).unwrap_or(0));
        self.task(&claimed.ask.task).is_some_and(|task| task.delegates())
            && claims.heard_in(&claimed.evidence.spoken, claimed.values).is_none()
            && !self.heard_for(claimed).any(|(seq, speech)| seq > since && speech.commentary && !speech.cut)
    }

    /// Where the user first heard, in the attempt of `claimed`, that the task was finished.
    pub fn first_heard_finished(&self, claimed: &ClaimRecord<'_>) -> Option<Seq> {
        let is_sent = |(seq, what): &(Seq, &EntryKind)| {
            *seq <= claimed.attempt
                && matches!(what, EntryKind::Attempt { ask, via, .. } if *ask == claimed.ask_seq && *via != Via::Poll)
        };
        let (sent, _) = self.all().rfind(is_sent)?;
        let claim_by = |seq: Seq| {
            let heard = transcript_for(claimed.ask_seq, &self.history.entries[sent..=seq]);
            self.header.config.app.claims.heard_in(&heard, claimed.values)
        };
        self.heard_for(claimed)
            .map(|(seq, _)| seq)
            .find(|seq| *seq > sent && claim_by(*seq) == Some(Claim::Finished))
    }

    pub fn spoken_revision(&self) -> Option<SpokenRevision<'a>> {
        let ask_seq = self.all().find_map(|(_, what)| match what {
            EntryKind::Attempt { ask, via: Via::Speech, .. } => Some(*ask),
            _ => None,
        })?;
        let EntryKind::Ask(ask) = self.at(ask_seq)? else { return None };
        let (said, _) = self.all().find(|(_, what)| matches!(what, EntryKind::Speech(speech) if speech.by_user && speech.ask == Some(ask_seq)))?;
        Some(SpokenRevision { ask, ask_seq, revised: self.task(&ask.task)?.revises.as_deref()?, said })
    }

    pub fn is_spoken_revision(&self, claimed: &ClaimRecord<'_>) -> bool {
        matches!(self.at(claimed.attempt), Some(EntryKind::Attempt { via: Via::Speech, .. }))
    }

    /// The task that a claim is about. After a spoken revision, `cancelled` is said of the request before it.
    pub fn subject_of(&self, claimed: &ClaimRecord<'a>) -> &'a str {
        let is_of_first = self.is_spoken_revision(claimed) && claimed.claim == Some(Claim::Cancelled);
        self.task(&claimed.ask.task)
            .and_then(|task| task.revises.as_ref())
            .filter(|_| is_of_first)
            .unwrap_or(&claimed.ask.task)
    }
}
