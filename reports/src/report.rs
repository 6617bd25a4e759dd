//! The one result from which every format is rendered. `report.json` is this, as it stands.

use scenarios::claim::Claim;
use scenarios::history::{Command, Origin, Provenance, Seq};
use scenarios::scenario::BASELINE;
use scenarios::values::Day;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::allowances;
use crate::basis::{Basis, Extent};
use crate::cause::{Cause, causes};
use crate::checks::{Layer, Severity};
use crate::comparison::Comparison;
use crate::coverage::Coverage;
use crate::flaky::Flaky;
use crate::gate::{Case, Gate};
use crate::verdict::Verdict;
use crate::worksheet::{self, Row};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub version: u32,
    #[serde(flatten)]
    pub origin: Origin,
    pub seed: u64,
    pub gate: Gate,
    /// How many planned runs were never made, because the command was interrupted.
    #[serde(default)]
    pub unfinished: usize,
    /// For a sweep or an exploration, the violations grouped by cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    /// For a sweep, what it reached in each task.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coverage: Vec<Coverage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<Flaky>,
    /// Only with `--against`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub against: Option<Comparison>,
    pub worksheet: Vec<Row>,
    /// One for each command and config that made runs.
    pub provenance: Vec<Provenance>,
    /// The user agents that the provider saw, which name the SDKs and their versions.
    pub clients: Vec<String>,
    /// The version of faultdrill that judged the runs.
    pub judged_by: String,
    pub runs: Vec<RunReport>,
}

impl Report {
    pub fn new(extent: Extent, mut basis: Basis, mut runs: Vec<RunReport>) -> Self {
        // Histories arrive in any order, and the report must not.
        basis.configs.sort_by_cached_key(|task, _| runs.iter().position(|run| run.task == *task));
        basis.provenance.sort_by_cached_key(|made| {
            (made.command_line.clone(), made.began.clone(), made.config_digest.clone())
        });
        let allowances = allowances::apply(&basis, &mut runs, Day::today());
        let worksheet = worksheet::fill(&basis, &runs);
        let gate = Gate::decide(Case {
            extent: &extent,
            basis: &basis,
            runs: &runs,
            worksheet: &worksheet,
            allowances,
        });
        // An allowed symptom must not pass for the cause of one that is not.
        let by_cause = matches!(extent.origin.command, Command::Sweep | Command::Explore)
            && runs.iter().flat_map(|run| &run.findings).all(|finding| finding.allowed.is_none());
        let Extent { origin, seed, unfinished, .. } = extent;
        Self {
            version: scenarios::FORMAT_VERSION,
            seed,
            gate,
            against: None,
            worksheet,
            provenance: basis.provenance,
            clients: basis.clients.into_iter().collect(),
            judged_by: env!("CARGO_PKG_VERSION").to_owned(),
            unfinished,
            coverage: if origin.command == Command::Sweep { Coverage::of(&runs) } else { Vec::new() },
            causes: if by_cause { causes(&runs) } else { Vec::new() },
            flaky: Flaky::among(&runs),
            origin,
            runs,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub task: String,
    pub scenario: String,
    pub about: String,
    pub point: String,
    /// The run's place in the whole plan.
    #[serde(default)]
    pub place: usize,
    /// Which of a run's `--repeat` makings this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    pub verdict: Verdict,
    /// Why, for every verdict but `recovered` and `violated`.
    pub reason: Option<String>,
    /// The application's last claim about the task.
    pub claim: Option<Claim>,
    /// The run's folder, relative to the output folder.
    pub dir: String,
    /// SHA-256 of the run's history.jsonl.
    pub digest: String,
    /// The worksheet's rows that the run's faults put to the test.
    #[serde(skip)]
    pub tests: Vec<&'static str>,
    pub millis: u64,
    /// Each time that a fault struck.
    pub faults: Vec<Line>,
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The last requests of a baseline that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Line>,
    /// The last output of a baseline that failed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
}

impl RunReport {
    pub fn is_baseline(&self) -> bool {
        self.scenario == BASELINE
    }

    /// Whether it has a violation that the gate does not allow.
    pub fn is_unexcused(&self) -> bool {
        let allowed = || self.with_severity(Severity::Violation).map(|finding| finding.allowed.is_some());
        self.verdict == Verdict::Violated && !(allowed().any(|is| is) && allowed().all(|is| is))
    }

    pub fn with_severity(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.severity == severity)
    }

    /// The scenario, and the point if it has one.
    pub fn title(&self) -> String {
        match self.point.as_str() {
            "" => self.scenario.clone(),
            point => format!("{} at {point}", self.scenario),
        }
    }

    /// The title, and which repeat it is.
    pub(crate) fn full_title(&self) -> String {
        self.title() + &self.repeat.map_or(String::new(), |repeat| format!(", repeat {repeat}"))
    }

    /// The first strike of each fault and the entries that prove `findings`, in order.
    pub fn story<'a>(&'a self, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a Line> {
        let mut lines: Vec<&Line> = Vec::new();
        for strike in &self.faults {
            if lines.iter().all(|earlier| earlier.text != strike.text) {
                lines.push(strike);
            }
        }
        lines.extend(findings.into_iter().flat_map(|finding| &finding.evidence));
        lines.sort_by_key(|line| line.seq);
        lines.dedup_by_key(|line| line.seq);
        lines
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub check: String,
    pub severity: Severity,
    pub layer: Layer,
    pub message: String,
    pub fix: String,
    /// The reason and the end of the allowance that keeps it from failing the gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<String>,
    /// The history entries that prove it.
    pub evidence: Vec<Line>,
}

/// One history entry, cited and told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub seq: Seq,
    pub text: String,
}
