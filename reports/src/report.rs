//! The one result from which every format is rendered. `report.json` is this, as it stands.

use scenarios::claim::Claim;
use scenarios::history::{Command, Origin, Seq};
use scenarios::scenario::BASELINE;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cause::{Cause, causes};
use crate::checks::{Layer, Severity};
use crate::coverage::Coverage;
use crate::flaky::Flaky;
use crate::gate::{Gate, Require};
use crate::verdict::Verdict;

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
    pub runs: Vec<RunReport>,
}

impl Report {
    pub fn new(
        origin: Origin,
        seed: u64,
        require: Option<Require>,
        runs: Vec<RunReport>,
        unfinished: usize,
    ) -> Self {
        Self {
            version: scenarios::FORMAT_VERSION,
            seed,
            gate: Gate::decide(&runs, require, unfinished),
            unfinished,
            coverage: if origin.command == Command::Sweep { Coverage::of(&runs) } else { Vec::new() },
            causes: if matches!(origin.command, Command::Sweep | Command::Explore) {
                causes(&runs)
            } else {
                Vec::new()
            },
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
    /// The history entries that prove it.
    pub evidence: Vec<Line>,
}

/// One history entry, cited and told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub seq: Seq,
    pub text: String,
}
