//! The result of judging one run: its verdict and its findings.

use std::fmt;

use scenarios::claim::Claim;
use scenarios::group::{self, Group};
use scenarios::history::Seq;
use scenarios::scenario::BASELINE;
use scenarios::values::{is_default, is_true, yes};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::{Check, Harm, Layer, Severity};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Recovered,
    FailedSafely,
    Violated,
    Inconclusive,
    Skipped,
}

impl Verdict {
    pub const ALL: [Self; 5] =
        [Self::Recovered, Self::FailedSafely, Self::Violated, Self::Inconclusive, Self::Skipped];
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunReport {
    pub task: String,
    pub scenario: String,
    pub about: String,
    /// Absent for the baseline, and for a scenario of the user's that declares none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Group>,
    /// Whether such a failure has been seen in production, as opposed to supposed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: bool,
    pub point: String,
    /// The run's place in the whole plan.
    #[serde(default)]
    pub place: usize,
    /// Which repetition under `--repeat` this is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeat: Option<u32>,
    pub verdict: Verdict,
    /// False if `failed-safely` satisfies `require = "recovered"`.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub must_recover: bool,
    /// Why, for every verdict but `recovered` and `violated`.
    pub reason: Option<String>,
    /// It was skipped for lack of config, and not because it does not apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_config: bool,
    /// The application's last claim about the task.
    pub claim: Option<Claim>,
    /// The run's folder, relative to the output folder.
    pub dir: String,
    /// SHA-256 of the run's history.jsonl.
    pub digest: String,
    /// The worksheet's rows that the run's faults put to the test.
    #[serde(skip)]
    pub tests: Vec<String>,
    /// How long it took in real time.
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

    /// Whether `word` is its scenario's name, or `@` and its group.
    pub(crate) fn is_selected_by(&self, word: &str) -> bool {
        group::selects(word, &self.scenario, self.group)
    }

    /// Whether it shows either a pass or a violation.
    pub(crate) fn is_judged(&self) -> bool {
        !matches!(self.verdict, Verdict::Inconclusive | Verdict::Skipped)
    }

    /// Whether it fails a gate that requires `recovered`, with no violation.
    pub fn falls_short_of_recovery(&self) -> bool {
        self.verdict == Verdict::FailedSafely && self.must_recover
    }

    /// Whether it has a violation that the gate does not allow.
    pub(crate) fn has_unallowed_violation(&self) -> bool {
        let allowed = || self.with_severity(Severity::Violation).map(|finding| finding.allowed.is_some());
        self.verdict == Verdict::Violated && !(allowed().any(|is| is) && allowed().all(|is| is))
    }

    /// Whether it has violations, and the gate allows them all.
    pub(crate) fn is_allowed(&self) -> bool {
        self.verdict == Verdict::Violated && !self.has_unallowed_violation()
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
    pub fn cited_lines<'a>(&'a self, findings: impl IntoIterator<Item = &'a Finding>) -> Vec<&'a Line> {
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
    /// For a violation, the harm in plain words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    /// The effect that a violation is about, by its name under `effects`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    pub message: String,
    pub fix: String,
    /// The reason and the end of the allowance that keeps it from failing the gate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed: Option<String>,
    /// The history entries that prove it.
    pub evidence: Vec<Line>,
}

impl Finding {
    /// None for a warning.
    pub(crate) fn harm(&self) -> Option<&'static Harm> {
        Check::named(&self.check)?.harm.as_ref()
    }
}

/// One cited history entry, as a sentence.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub seq: Seq,
    pub text: String,
}
