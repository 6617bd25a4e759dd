//! The first screen of the page: the decision, the worst problems, the blind spots and the coverage.

use askama::Template;
use indexmap::{IndexMap, IndexSet};
use scenarios::config::BlindSpotKind;

use crate::render::decision;
use crate::render::problems::{self, Entry};
use crate::summary::report::Report;
use crate::summary::untested::Why;
use crate::text::{counted, excerpt, listed, prose};
use crate::verdict::{RunReport, Verdict};

/// The top of the page has room for this many kinds of harm.
const HARMS_SHOWN: usize = 4;
const BASELINES_SHOWN: usize = 2;

#[derive(Template)]
#[template(path = "page/top.html")]
pub(super) struct Top<'a> {
    pub report: &'a Report,
    pub problems: &'a [Entry<'a>],
    /// Those that were made.
    pub runs: usize,
    pub tasks: usize,
}

impl<'a> Top<'a> {
    /// A pass on a part of the catalogue must not look like a pass on all of it.
    fn tone(&self) -> String {
        match decision::is_partial_pass(self.report) {
            true => "unproven".to_owned(),
            false => self.report.gate.outcome.to_string(),
        }
    }

    /// The first problems, with those that differ only in their group together, so that one harm cannot fill the top.
    fn harms(&self) -> Vec<Vec<&Entry<'a>>> {
        let mut harms: IndexMap<_, Vec<&Entry<'a>>> = IndexMap::new();
        for entry in self.problems {
            harms.entry(problems::harm_key(entry.finding)).or_default().push(entry);
        }
        harms.into_values().take(HARMS_SHOWN).collect()
    }

    fn task_names(&self, entries: &[&Entry<'a>]) -> String {
        listed(IndexSet::<&String>::from_iter(entries.iter().flat_map(|entry| &entry.problem.tasks)), 2)
    }

    /// Each kind once, with its subjects.
    fn spot_kinds(&self) -> String {
        let mut kinds: IndexMap<&str, IndexSet<&String>> = IndexMap::new();
        for spot in self.report.open_blind_spots() {
            kinds.entry(gist(spot.kind)).or_default().insert(&spot.about);
        }
        listed(kinds.into_iter().map(|(words, subjects)| format!("{words} ({})", listed(subjects, 1))), 2)
    }

    /// The inconclusive baselines, with the start of their reasons. A violated one is among the problems.
    fn failed_baselines(&self) -> Vec<(&'a RunReport, String)> {
        let baselines =
            self.report.runs.iter().filter(|run| run.is_baseline() && run.verdict == Verdict::Inconclusive);
        let by_task: IndexMap<&String, &RunReport> = baselines.map(|run| (&run.task, run)).collect();
        let reason = |run: &RunReport| excerpt(run.reason.as_deref().unwrap_or_default());
        by_task.into_values().take(BASELINES_SHOWN).map(|run| (run, reason(run))).collect()
    }

    /// The bar of the catalogue: a look for each part, and its size.
    fn shares(&self) -> Vec<(&'static str, usize)> {
        let catalogue = &self.report.catalogue;
        let inapplicable = catalogue.because(Why::NotApplicable).count();
        let open = catalogue.scenarios.saturating_sub(catalogue.ran + inapplicable);
        [("ran", catalogue.ran), ("inconclusive", open), ("skipped", inapplicable)]
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .collect()
    }

    fn scope(&self) -> String {
        format!("{} on {}", counted(self.runs, "run"), counted(self.tasks, "task"))
    }
}

/// A blind spot in a few words.
fn gist(kind: BlindSpotKind) -> &'static str {
    match kind {
        BlindSpotKind::UncheckedValue => "an unchecked value",
        BlindSpotKind::UndeclaredWrite => "a write that is not counted",
        BlindSpotKind::UnreadReply => "a reply that may be a refusal",
        BlindSpotKind::UnreadClaim => "an outcome that could not be read",
        BlindSpotKind::UnseenAnswer => "an answer that was not seen",
        BlindSpotKind::UnbrokenEffect => "a write that no fault reached",
        BlindSpotKind::UnusedScenario => "a scenario that fits no task",
        BlindSpotKind::AbsentRoute => "a feature that is not modelled",
    }
}
