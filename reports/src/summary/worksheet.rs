//! The responsibility worksheet: for each kind of state, who owns it and what the runs showed.

use indexmap::{IndexMap, IndexSet};
use scenarios::config::{Layer, WorksheetEntry};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::query::{EFFECTS, STATES, State, locations};
use crate::summary::context::ReportContext;
use crate::text::counted;
use crate::verdict::{Finding, RunReport, Verdict};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// The NAME of its `[worksheet.NAME]`.
    pub name: String,
    pub title: String,
    /// What the state is, and which failures test it.
    #[serde(default)]
    pub about: String,
    pub layer: Option<Layer>,
    pub owner: Option<String>,
    pub location: Option<String>,
    pub rebuild: Option<String>,
    pub evidence: Vec<Witness>,
    pub status: Status,
    /// What leaves it unresolved, or why it is unused.
    pub why: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Resolved,
    Unresolved,
    /// The config says that the application has no such state.
    Unused,
}

/// The runs of one scenario that bear on a row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    pub scenario: String,
    /// Recovered or failed safely.
    pub passed: usize,
    pub violated: usize,
    /// Violated, and excused by the gate.
    pub allowed: usize,
    /// The folders of all these runs.
    #[serde(default)]
    pub runs: Vec<String>,
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Witness {
    /// `3 passed, 1 violated`.
    pub(crate) fn tally(&self) -> String {
        let counts = [(self.passed, "passed"), (self.violated, "violated"), (self.allowed, "allowed")];
        let said =
            counts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
        Some(said.collect::<Vec<_>>().join(", "))
            .filter(|said| !said.is_empty())
            .unwrap_or("not judged".to_owned())
    }
}

impl Row {
    pub(crate) fn is_unresolved(&self) -> bool {
        self.status == Status::Unresolved
    }

    /// Why it has its status.
    pub(crate) fn explanation(&self) -> Vec<String> {
        match self.status {
            Status::Resolved => vec![format!(
                "it has an owner, {} passed, and no open violation bears on it",
                counted(self.total().passed, "run")
            )],
            Status::Unresolved | Status::Unused => self.why.clone(),
        }
    }

    /// All its evidence in one.
    pub(crate) fn total(&self) -> Witness {
        sum(&self.evidence)
    }
}

fn sum(evidence: &[Witness]) -> Witness {
    let total = |count: fn(&Witness) -> usize| evidence.iter().map(count).sum();
    Witness {
        scenario: String::new(),
        passed: total(|witness| witness.passed),
        violated: total(|witness| witness.violated),
        allowed: total(|witness| witness.allowed),
        runs: Vec::new(),
    }
}

/// The usual rows, then those that a config adds.
pub(crate) fn fill(context: &ReportContext, runs: &[RunReport]) -> Vec<Row> {
    let own = context.configs.values().flat_map(|config| config.worksheet.keys().map(String::as_str));
    let names: IndexSet<&str> = STATES.iter().map(|state| state.name).chain(own).collect();
    names.into_iter().map(|name| row(name, context, runs)).collect()
}

fn row(name: &str, context: &ReportContext, runs: &[RunReport]) -> Row {
    let state = STATES.iter().find(|state| state.name == name);
    let entry =
        context.configs.values().find_map(|config| config.worksheet.get(name)).cloned().unwrap_or_default();
    let evidence = evidence(name, &entry, runs);
    let (total, given) = (sum(&evidence), |text: Option<String>| text.filter(|text| !text.trim().is_empty()));
    let (owner, unused) = (given(entry.owner), given(entry.unused));
    let lacks = [
        (owner.is_none() && unused.is_none()).then(|| "no owner".to_owned()),
        (total.passed == 0 && unused.is_none()).then(|| "no passing evidence".to_owned()),
        (total.violated > 0).then(|| format!("violated in {}", counted(total.violated, "run"))),
    ];
    let open = runs.iter().flat_map(|run| &run.findings).filter(|finding| finding.allowed.is_none());
    let harms: IndexMap<_, _> = open
        .filter(|finding| harms(finding, name))
        .rev()
        .filter_map(|finding| Some(((&finding.check, &finding.effect), finding.summary.as_ref()?)))
        .collect();
    let harms = harms.into_values().rev().map(|summary| format!("harmed: {summary}"));
    let lacks: Vec<String> = lacks.into_iter().flatten().chain(harms).collect();
    let (status, why) = match (lacks.is_empty(), unused) {
        (false, _) => (Status::Unresolved, lacks),
        (true, Some(reason)) => (Status::Unused, vec![reason]),
        (true, None) => (Status::Resolved, Vec::new()),
    };
    let known: IndexSet<String> =
        context.configs.iter().flat_map(|(task, config)| locations(name, config, task)).collect();
    Row {
        name: name.to_owned(),
        title: state.map_or(name, |state| state.title).to_owned(),
        about: about(state, &entry.evidence),
        layer: entry.layer.or(state.map(|state| state.layer)),
        owner,
        location: given(entry.location).or(given(Some(Vec::from_iter(known).join(", ")))),
        rebuild: given(entry.rebuild),
        evidence,
        status,
        why,
    }
}

fn about(state: Option<&State>, evidence: &[String]) -> String {
    let tests = match state {
        _ if !evidence.is_empty() => format!("Tested by `{}`.", evidence.join("`, `")),
        Some(state) => format!("Tested by {}.", state.tests),
        None => "No scenario tests it until it has `evidence`.".to_owned(),
    };
    state.map_or(tests.clone(), |state| format!("{} {tests}", state.about))
}

/// Whether the finding is a violation that harmed the state `name`, wherever the fault struck.
fn harms(finding: &Finding, name: &str) -> bool {
    finding.harm().is_some_and(|harm| match finding.effect {
        Some(_) => name == EFFECTS,
        None => harm.state == Some(name),
    })
}

fn evidence(name: &str, entry: &WorksheetEntry, runs: &[RunReport]) -> Vec<Witness> {
    let is_test = |run: &RunReport| match entry.evidence.is_empty() {
        true => run.tests.iter().any(|tested| tested == name),
        false => entry.evidence.iter().any(|word| run.is_selected_by(word)),
    };
    let bears = |run: &&RunReport| is_test(run) || run.findings.iter().any(|finding| harms(finding, name));
    let named = entry.evidence.iter().filter(|word| !word.starts_with('@'));
    let mut witnesses: IndexMap<&String, Witness> = named.map(|named| (named, Witness::default())).collect();
    for run in runs.iter().filter(bears) {
        let witness = witnesses.entry(&run.scenario).or_default();
        witness.runs.extend(run.is_judged().then(|| run.dir.clone()));
        match run.verdict {
            Verdict::Recovered | Verdict::FailedSafely => witness.passed += 1,
            Verdict::Violated if run.has_unallowed_violation() => witness.violated += 1,
            Verdict::Violated => witness.allowed += 1,
            Verdict::Inconclusive | Verdict::Skipped => {}
        }
    }
    witnesses
        .into_iter()
        .map(|(scenario, witness)| Witness { scenario: scenario.clone(), ..witness })
        .collect()
}
