//! Whether a task's artifacts and its answer have reached the user.

use scenarios::claim::{Claim, Evidence, without_whitespace};
use scenarios::config::Task;
use scenarios::history::{Delivery, EntryKind, EventText, Outcome, Purpose, Seq};

use super::{ClaimRecord, Run};

/// An artifact that is not whole.
pub(crate) struct Undelivered<'a> {
    pub name: &'a str,
    pub delivery: Delivery,
    /// The probe of the file, if it is delivered to one.
    pub probe: Option<Seq>,
}

impl<'a> Run<'a> {
    /// The answer of a task that has no other deliverable.
    pub fn deliverable_answer(&self, task: &'a Task) -> Option<&'a str> {
        task.answer().filter(|_| task.only_answers() && !task.delegates())
    }

    /// What the user has got for a request by the time of this claim.
    pub fn outputs_until(&self, claimed: &ClaimRecord<'_>) -> impl Iterator<Item = &'a Evidence> {
        let so_far = |earlier: &&ClaimRecord<'_>| {
            earlier.ask.request == claimed.ask.request && earlier.seq <= claimed.seq
        };
        self.claims.iter().filter(so_far).map(|earlier| earlier.evidence)
    }

    /// Whether the user has been shown all the words of `answer` by then. A log on standard error does not
    /// count where answers go to standard output, and no output does where they are spoken.
    pub fn has_shown(&self, claimed: &ClaimRecord<'_>, answer: &str) -> bool {
        let shows = match self.baseline.answers_in_stdout {
            _ if self.is_spoken(answer) => Evidence::says,
            true => Evidence::shows_in_stdout,
            false => Evidence::shows,
        };
        self.outputs_until(claimed).any(|evidence| shows(evidence, answer))
    }

    /// The same for a file's text, of which every character counts.
    fn has_printed(&self, claimed: &ClaimRecord<'_>, text: &str) -> bool {
        self.outputs_until(claimed).any(|evidence| evidence.holds(text))
    }

    /// Whether the provider had sent the application all of `text` before `moment`.
    pub fn has_sent(&self, text: &str, moment: Seq) -> bool {
        let wanted = without_whitespace(text);
        let holds = |sent: &str| without_whitespace(sent).contains(&wanted);
        let mut deltas = String::new();
        for (_, what) in self.all().take(moment) {
            match what {
                EntryKind::Event { streams, text: Some(sent), side: false, .. } if !streams.is_empty() => {
                    match sent {
                        EventText::Delta(delta) => deltas += delta,
                        EventText::Whole(texts) if holds(&texts.concat()) => return true,
                        EventText::Whole(_) => {}
                    }
                }
                EntryKind::Reply(reply)
                    if reply.outcome == Outcome::Accepted && holds(&reply.texts.concat()) =>
                {
                    return true;
                }
                _ => {}
            }
        }
        holds(&deltas)
    }

    /// An application that never prints the answer is held to what it was sent, which is a blind spot.
    pub fn has_delivered(&self, claimed: &ClaimRecord<'_>, answer: &str) -> bool {
        match self.baseline.shows_answer {
            true => self.has_shown(claimed, answer),
            false => self.has_sent(answer, claimed.seq),
        }
    }

    /// Whether a claim, or a text that the user had to be shown, may have stood in output that was dropped.
    pub fn depends_on_dropped_output(&self) -> bool {
        self.claims.iter().any(|claimed| {
            let misses_claim = matches!(self.at(claimed.seq), Some(EntryKind::Outcome { values, .. })
                if self.header.config.app.claims.may_have_missed(claimed.evidence, values));
            let misses_text = |task: &'a Task| {
                let answer = self.deliverable_answer(task).filter(|_| self.baseline.shows_answer);
                let printed = task.artifacts.values().filter(|artifact| artifact.to.is_none());
                let mut texts = printed.filter_map(|artifact| task.written(&artifact.from)).chain(answer);
                texts.any(|text| !self.has_shown(claimed, text))
            };
            let says_finished =
                claimed.claim == Some(Claim::Finished) && claimed.ask.purpose == Purpose::Task;
            misses_claim
                || (says_finished
                    && claimed.evidence.has_gap_in_output()
                    && self.task(&claimed.ask.task).is_some_and(misses_text))
        })
    }

    pub fn undelivered_artifacts(&self, claimed: &ClaimRecord<'_>, moment: Seq) -> Vec<Undelivered<'a>> {
        let Some(task) = self.task(&claimed.ask.task) else { return Vec::new() };
        let state = |(name, artifact): (&'a String, &'a scenarios::config::Artifact)| {
            let probes =
                self.all().take_while(|(seq, _)| *seq < moment).filter_map(|(seq, what)| match what {
                    EntryKind::Artifact { task, name: of, delivery }
                        if *task == claimed.ask.task && of == name =>
                    {
                        Some((seq, *delivery))
                    }
                    _ => None,
                });
            let (probe, delivery) = match probes.last() {
                Some((seq, delivery)) => (Some(seq), delivery),
                None if artifact.to.is_none()
                    && self.has_printed(claimed, task.written(&artifact.from).unwrap_or_default()) =>
                {
                    (None, Delivery::Whole)
                }
                None => (None, Delivery::Missing),
            };
            Undelivered { name, delivery, probe }
        };
        task.artifacts.iter().map(state).filter(|artifact| artifact.delivery != Delivery::Whole).collect()
    }
}
