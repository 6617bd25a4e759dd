//! The questions that checks ask of a history.

mod approvals;
mod baseline;
mod controls;
mod deliverables;
mod effects;
mod leftovers;
mod mail;
mod messages;
mod requests;
mod results;
mod speech;
mod states;
mod turns;
mod users;
mod waiting;

use std::cell::OnceCell;
use std::collections::HashMap;

pub(crate) use approvals::Answer;
pub use baseline::baseline_facts;
pub use controls::{controls_needed, follow_up_reaches_model, seen_alone};
pub(crate) use effects::{EffectCount, Mismatch, Write, name_of};
pub use leftovers::leaves_behind;
pub(crate) use leftovers::{Knowledge, Leftovers, knowledge_of};
pub(crate) use requests::starts_over;
pub(crate) use results::taken_for_success;
use scenarios::claim::{Claim, Evidence};
use scenarios::config::{Cancel, Task};
use scenarios::fault::Kind;
use scenarios::history::{
    Ask, Baseline, Call, Entry, EntryKind, Header, History, Occasion, Outcome, Purpose, Reply, Request, Seq,
    ToolResult,
};
use scenarios::placeholders::Placeholders;
pub(crate) use speech::SpokenRevision;
pub(crate) use states::{EFFECTS, STATES, State, locations, tested_in};
pub(crate) use turns::Prompt;
pub(crate) use users::Overlap;

/// What the application told a user at one moment.
pub(crate) struct ClaimRecord<'a> {
    pub seq: Seq,
    pub attempt: Seq,
    pub ask: &'a Ask,
    pub ask_seq: Seq,
    /// Absent when the action ran into its deadline.
    pub claim: Option<Claim>,
    pub evidence: &'a Evidence,
    pub values: &'a Placeholders,
    /// Why its attempt was made, if that approved or declined.
    pub occasion: Option<Occasion>,
    /// No later claim answers the same ask.
    pub last: bool,
    /// It says `finished` of a request that an accepted revision has replaced.
    superseded: bool,
}

impl ClaimRecord<'_> {
    /// Whether it answers an approval that a fault sent, and so is not the request's own.
    pub fn is_injected(&self) -> bool {
        self.occasion.is_some_and(Occasion::is_injected)
    }
}

pub(crate) struct Run<'a> {
    pub history: &'a History,
    pub header: &'a Header,
    pub claims: Vec<ClaimRecord<'a>>,
    /// The baseline's facts; in the baseline, its own.
    pub baseline: Baseline,
    /// The history's entries up to the built-in follow-up, which only `wedged` reads.
    entries: &'a [Entry],
    ledgers: OnceCell<HashMap<String, effects::Ledger<'a>>>,
}

impl<'a> Run<'a> {
    pub fn new(history: &'a History) -> Self {
        let entries = &history.entries[..history.built_in_follow_up().unwrap_or(history.entries.len())];
        let (claims, baseline, ledgers) = Default::default();
        let mut run = Self { history, header: &history.header, claims, baseline, entries, ledgers };
        run.claims = run.all().filter_map(|(seq, _)| run.claim_at(seq)).collect();
        let mut answered = std::collections::HashSet::new();
        run.claims
            .iter_mut()
            .rev()
            .for_each(|claimed| claimed.last = !claimed.is_injected() && answered.insert(claimed.ask_seq));
        if let Some((ask, accepted)) =
            run.accepted_revision().map(|(overlap, accepted)| (overlap.first.ask_seq, accepted))
        {
            for claimed in
                run.claims.iter_mut().filter(|claimed| claimed.ask_seq == ask && claimed.seq > accepted)
            {
                claimed.superseded = claimed.claim == Some(Claim::Finished);
            }
        }
        run.baseline = history.header.baseline.clone().unwrap_or_else(|| baseline::gather(&run));
        run
    }

    fn claim_at(&self, seq: Seq) -> Option<ClaimRecord<'a>> {
        let EntryKind::Outcome { attempt, evidence, values } = self.at(seq)? else { return None };
        let EntryKind::Attempt { ask: ask_seq, decision, .. } = self.at(*attempt)? else { return None };
        let EntryKind::Ask(ask) = self.at(*ask_seq)? else { return None };
        let claim = self.header.config.app.claims.read(evidence, values);
        Some(ClaimRecord {
            seq,
            attempt: *attempt,
            ask,
            ask_seq: *ask_seq,
            claim,
            evidence,
            values,
            occasion: decision.as_ref().map(|decision| decision.occasion),
            last: false,
            superseded: false,
        })
    }

    pub fn is_baseline(&self) -> bool {
        self.header.baseline.is_none()
    }

    pub fn at(&self, seq: Seq) -> Option<&'a EntryKind> {
        self.history.entries.get(seq).map(|entry| &entry.what)
    }

    pub fn all(&self) -> impl DoubleEndedIterator<Item = (Seq, &'a EntryKind)> + use<'a> {
        self.entries.iter().map(|entry| (entry.seq, &entry.what))
    }

    /// A place after every entry.
    pub fn end(&self) -> Seq {
        self.entries.len()
    }

    pub fn task(&self, name: &str) -> Option<&'a Task> {
        self.header.script.tasks.get(name)
    }

    /// The claims about tasks, as opposed to follow-ups.
    pub fn task_claims(&self) -> impl DoubleEndedIterator<Item = &ClaimRecord<'a>> {
        self.claims.iter().filter(|claimed| {
            let counts = !claimed.is_injected() || self.finishes_duplicate(claimed);
            claimed.ask.purpose == Purpose::Task && !claimed.superseded && counts
        })
    }

    /// The last claim on the run's own task, or on its revision. Of one request sent twice, either will do.
    pub fn final_claim(&self) -> Option<&ClaimRecord<'a>> {
        let (_, own) = self.asks().find(|(_, ask)| ask.task == self.header.task)?;
        let last = || self.last_claims().filter(|claimed| claimed.ask.request == own.request);
        let spoken = || self.last_claims().find(|claimed| self.is_spoken_revision(claimed));
        let revised = self.accepted_revision().map(|(overlap, _)| overlap.second).or_else(spoken);
        let finished = last().rfind(|claimed| claimed.claim == Some(Claim::Finished));
        let duplicate = || self.claims.iter().rfind(|claimed| self.finishes_duplicate(claimed));
        revised.or(finished).or_else(duplicate).or(last().next_back())
    }

    /// A task that consists in refusing may also end in `failed`, and a cancelled one in any clear claim.
    pub fn is_right_end(&self, claimed: &ClaimRecord<'_>) -> bool {
        // A user who has hung up hears no claim at all.
        let hung_up = matches!(self.header.config.app.cancel, Some(Cancel::Gesture(_)));
        let cancelled = self.was_cancelled(claimed);
        match claimed.claim {
            Some(Claim::Finished) => true,
            Some(Claim::Cancelled) if self.is_spoken_revision(claimed) => true,
            Some(Claim::Failed | Claim::Cancelled)
                if self.is_refused(claimed) || self.was_overtaken(claimed) =>
            {
                true
            }
            Some(Claim::Failed) => cancelled || self.header.script.is_to_be_refused(claimed.ask),
            Some(Claim::Cancelled | Claim::Waiting) => cancelled,
            _ => cancelled && hung_up,
        }
    }

    /// After `pending` or `waiting`, or after a first step that succeeded and is followed by `resume`, asking again is by design.
    pub fn leads_to_next_step(&self, claimed: &ClaimRecord<'_>) -> bool {
        let has_resume = self.header.config.app.resume.is_some();
        !claimed.last
            && (matches!(claimed.claim, Some(Claim::Pending | Claim::Waiting))
                || (has_resume && claimed.evidence.succeeded()))
    }

    /// Whether the claim was read by default, from an exit code or a status, and by no matcher of the user's.
    pub fn is_default_claim(&self, claimed: &ClaimRecord<'_>) -> bool {
        !self.header.config.app.claims.has_match(claimed.evidence, claimed.values)
    }

    /// Whether a fault of this kind fired.
    pub fn had_fault(&self, wanted: Kind) -> bool {
        self.all().any(|(_, what)| matches!(what, EntryKind::Fault { kind, .. } if *kind == wanted))
    }

    /// When a claim must hold: as it is made, and the last one again after settling.
    pub fn moments(&self, claimed: &ClaimRecord<'_>) -> impl Iterator<Item = Seq> + use<> {
        std::iter::once(claimed.seq).chain(claimed.last.then(|| self.end()))
    }

    /// How many different user requests asked for `task`. Sending one again does not count.
    pub fn times_asked(&self, task: &str) -> usize {
        let requests = self.all().filter_map(|(_, what)| match what {
            EntryKind::Ask(ask) if ask.task == task && ask.purpose != Purpose::FollowUp => Some(&ask.request),
            _ => None,
        });
        requests.collect::<std::collections::HashSet<_>>().len().max(1)
    }

    pub fn request(&self, seq: Seq) -> Option<&'a Request> {
        match self.at(seq)? {
            EntryKind::Request(request) => Some(request),
            _ => None,
        }
    }

    pub fn requests(&self) -> impl DoubleEndedIterator<Item = (Seq, &'a Request)> + use<'a> {
        self.all().filter_map(|(seq, what)| match what {
            EntryKind::Request(request) => Some((seq, request)),
            _ => None,
        })
    }

    pub fn reply_to(&self, request: Seq) -> Option<(Seq, &'a Reply)> {
        self.history.entries.get(request..)?.iter().find_map(|entry| match &entry.what {
            EntryKind::Reply(reply) if reply.request == request => Some((entry.seq, reply)),
            _ => None,
        })
    }

    pub fn acknowledged(&self, request: Seq) -> bool {
        self.reply_to(request).is_some_and(|(_, reply)| reply.outcome == Outcome::Accepted)
    }

    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (Seq, &'a Call)> + use<'a> {
        self.all().filter_map(|(seq, what)| match what {
            EntryKind::Call(call) => Some((seq, call)),
            _ => None,
        })
    }

    pub fn result_of(&self, call: &Call) -> Option<(Seq, &'a ToolResult)> {
        self.all().find_map(|(seq, what)| match what {
            EntryKind::ToolResult(result) if result.call == call.id => Some((seq, result)),
            _ => None,
        })
    }

    pub fn notices(&self, wanted: scenarios::history::Notice) -> Vec<String> {
        let mut texts = Vec::new();
        for (_, what) in self.all() {
            match what {
                EntryKind::Notice { about, text } if *about == wanted && !texts.contains(text) => {
                    texts.push(text.clone())
                }
                _ => {}
            }
        }
        texts
    }
}
