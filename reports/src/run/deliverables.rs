//! Whether a task's artifacts and its answer have reached the user.

use scenarios::claim::{Claim, Evidence};
use scenarios::config::Task;
use scenarios::history::{Delivery, EntryKind, Purpose, Seq};

use super::{Claimed, Run};

/// An artifact that is not whole.
pub(crate) struct Undelivered<'a> {
    pub name: &'a str,
    pub delivery: Delivery,
    /// The look at the file, if it is delivered to one.
    pub probe: Option<Seq>,
}

impl<'a> Run<'a> {
    /// The answer of a task that has no other deliverable.
    pub fn deliverable_answer(&self, task: &'a Task) -> Option<&'a str> {
        task.answer().filter(|_| task.effects.is_empty() && task.artifacts.is_empty())
    }

    /// Whether the user has been shown all of `text` by the time of this claim.
    pub fn has_shown(&self, claimed: &Claimed<'_>, text: &str) -> bool {
        let so_far =
            |earlier: &&Claimed<'_>| earlier.ask.request == claimed.ask.request && earlier.seq <= claimed.seq;
        self.claims.iter().filter(so_far).any(|earlier| earlier.evidence.shows(text))
    }

    /// Whether the provider had sent the application all of `text` before `moment`.
    pub fn has_sent(&self, text: &str, moment: Seq) -> bool {
        let shows = |stdout: String| Evidence { stdout, ..Evidence::default() }.shows(text);
        let mut frames = String::new();
        for (_, what) in self.all().take(moment) {
            match what {
                EntryKind::Event { streams, data, side: false, .. } if !streams.is_empty() => {
                    frames.extend([&**data, "\n"]);
                }
                EntryKind::Reply(reply) if reply.acknowledges() && shows(reply.body.to_string()) => {
                    return true;
                }
                _ => {}
            }
        }
        shows(frames)
    }

    /// An application that never prints the answer is held to what it was sent.
    pub fn has_delivered(&self, claimed: &Claimed<'_>, answer: &str) -> bool {
        match self.baseline.shows_answer {
            true => self.has_shown(claimed, answer),
            false => self.has_sent(answer, claimed.seq),
        }
    }

    /// Whether a claim, or a text that the user had to be shown, may have stood in output that was dropped.
    pub fn hangs_on_dropped_output(&self) -> bool {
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

    pub fn undelivered_artifacts(&self, claimed: &Claimed<'_>, moment: Seq) -> Vec<Undelivered<'a>> {
        let Some(task) = self.task(&claimed.ask.task) else { return Vec::new() };
        let state = |(name, artifact): (&'a String, &'a scenarios::config::Artifact)| {
            let look = self.all().take_while(|(seq, _)| *seq < moment).filter_map(|(seq, what)| match what {
                EntryKind::Artifact { task, name: of, delivery }
                    if *task == claimed.ask.task && of == name =>
                {
                    Some((seq, *delivery))
                }
                _ => None,
            });
            let (probe, delivery) = match look.last() {
                Some((seq, delivery)) => (Some(seq), delivery),
                None if artifact.to.is_none()
                    && self.has_shown(claimed, task.written(&artifact.from).unwrap_or_default()) =>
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
