//! Blind spots: what could hide a violation in these runs, and the line of config that settles each.

mod in_run;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use scenarios::config::{Acceptance, BlindSpotKind, Config};
use scenarios::history::History;
use scenarios::script::Content;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::query::Run;
use crate::verdict::{RunReport, Verdict};

/// An application could write to a new route with every request.
const MOST_OF_A_KIND: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlindSpot {
    pub kind: BlindSpotKind,
    /// Its subject, by which `[gate] accept` can name it: an effect, a route, a task or a scenario.
    pub about: String,
    /// The tasks whose runs met it.
    pub tasks: Vec<String>,
    pub message: String,
    /// The config that settles it.
    pub settle: String,
    /// The reason given for it in `[gate] accept`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

impl BlindSpot {
    fn new(kind: BlindSpotKind, about: impl Into<String>, message: String, settle: String) -> Self {
        Self { kind, about: about.into(), tasks: Vec::new(), message, settle, accepted: None }
    }

    /// One whose last resort is `[gate] accept`. `remedy` is the better way, if there is one.
    fn acceptable(kind: BlindSpotKind, about: &str, message: String, remedy: &str) -> Self {
        let line = format!("[gate] accept = [{{ kind = \"{kind}\", about = {about:?}, reason = \"...\" }}]");
        Self::new(kind, about, message, if remedy.is_empty() { line } else { format!("{remedy}; or {line}") })
    }

    fn reason_in<'a>(&self, config: &'a Config) -> Option<&'a String> {
        let covers = |accepted: &&Acceptance| {
            accepted.kind == self.kind
                && accepted
                    .about
                    .as_ref()
                    .is_none_or(|about| Content::decoded(self.about.clone()).mentions(about.trim()))
        };
        config.gate.accept.iter().find(covers).map(|accepted| &accepted.reason)
    }
}

/// The blind spots of the histories so far. It does not grow with the number of runs.
#[derive(Debug, Clone, Default)]
pub(crate) struct BlindSpots(BTreeMap<(BlindSpotKind, String, String), BlindSpot>);

impl BlindSpots {
    pub fn note(&mut self, history: &History) {
        for spot in in_run::all(&Run::new(history)) {
            let (kind, key) = (spot.kind, (spot.kind, spot.about.clone(), history.header.task.clone()));
            let is_full = || self.0.keys().filter(|(own, ..)| *own == kind).count() >= MOST_OF_A_KIND;
            // Histories arrive in any order, and the wording must not depend on that.
            if self.0.get(&key).map_or_else(|| !is_full(), |known| spot.message < known.message) {
                self.0.insert(key, spot);
            }
        }
    }

    /// Each blind spot once, with all the tasks that met it. A scenario is unused if all its `runs` were skipped.
    pub fn list(&self, configs: &IndexMap<String, Config>, runs: &[RunReport]) -> Vec<BlindSpot> {
        let met = self.0.iter().map(|((.., task), spot)| (task.as_str(), spot.clone()));
        let mut all: Vec<BlindSpot> = Vec::new();
        for (task, mut spot) in met.chain(unused_scenarios(runs)) {
            spot.accepted = configs.get(task).and_then(|config| spot.reason_in(config)).cloned();
            match all.iter_mut().find(|known| {
                (&known.settle, &known.about, &known.accepted) == (&spot.settle, &spot.about, &spot.accepted)
            }) {
                Some(known) => known.tasks.push(task.to_owned()),
                None => all.push(BlindSpot { tasks: vec![task.to_owned()], ..spot }),
            }
        }
        all.sort_by_key(|spot| (spot.accepted.is_some(), spot.kind));
        all
    }
}

/// The user's own scenarios that were skipped for every task.
fn unused_scenarios<'a>(runs: &'a [RunReport]) -> Vec<(&'a str, BlindSpot)> {
    let mut unused: Vec<&RunReport> = Vec::new();
    let was_made =
        |name: &str| runs.iter().any(|run| run.scenario == name && run.verdict != Verdict::Skipped);
    for run in runs
        .iter()
        .filter(|run| run.verdict == Verdict::Skipped && scenarios::catalogue::find(&run.scenario).is_none())
    {
        if !was_made(&run.scenario) && unused.iter().all(|known| known.scenario != run.scenario) {
            unused.push(run);
        }
    }
    let spot = |run: &'a RunReport| {
        let message = format!(
            "the scenario `{}` ran for no task: {}",
            run.scenario,
            run.reason.as_deref().unwrap_or_default()
        );
        (
            run.task.as_str(),
            BlindSpot::acceptable(
                BlindSpotKind::UnusedScenario,
                &run.scenario,
                message,
                "mend its `at`, or remove the file",
            ),
        )
    };
    unused.into_iter().map(spot).collect()
}
