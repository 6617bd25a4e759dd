use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Origin, Provenance, WriteShape};
use crate::config::Config;
use crate::fault::Fault;
use crate::group::Group;
use crate::script::Script;
use crate::values::{is_default, is_true, yes};

/// The first line of a history: what was planned.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub version: u32,
    pub task: String,
    pub scenario: String,
    pub about: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: Option<Group>,
    /// Whether the scenario says where such a failure has been seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: Option<bool>,
    /// Where the first fault was aimed, for people.
    pub point: String,
    pub seed: u64,
    pub faults: Vec<Fault>,
    /// False if the run is exempt from `require = "recovered"`.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub must_recover: bool,
    pub config: Config,
    pub script: Script,
    /// Absent in the baseline itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: Option<Baseline>,
    /// Present where a finding depends on a control run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub control: Control,
    /// The faults, by index, for which the baseline had a point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aimed: Vec<usize>,
    /// Why the run was not made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped: Option<String>,
    /// For a run that was not made: whether it lacks only config, as opposed to not applying to the application.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_config: Option<bool>,
    #[serde(default)]
    pub origin: Origin,
    /// The run's place in the whole plan, by which reports are ordered.
    #[serde(default)]
    pub place: usize,
    /// Which repetition under `--repeat` this is, from 1. They all have one `place`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub repeat: Option<u32>,
    /// How much of the entries' `ms` the clock skipped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skipped_ms: u64,
    #[serde(default)]
    pub provenance: Provenance,
}

/// What control runs, which have no fault, showed. Each fact is absent unless a check needed it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Control {
    /// Whether the built-in follow-up reached the model when the application had not been killed.
    #[serde(skip_serializing_if = "is_default")]
    pub follow_up_reaches_model: Option<bool>,
    /// Those of the first user's texts in this run that the second user also got when alone.
    #[serde(skip_serializing_if = "is_default")]
    pub seen_alone: Option<Vec<String>>,
    /// A control run that a check needed showed nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: bool,
}

/// What the checks need to know of the run with no fault.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    /// How long the slowest attempt took.
    pub millis: u64,
    /// Whether the application's output held the model's whole answer.
    pub shows_answer: bool,
    /// Whether that was in standard output, or the reply's body.
    pub answers_in_stdout: bool,
    /// The last thing that the user heard for the task in a voice session.
    #[serde(skip_serializing_if = "is_default")]
    pub spoken_answer: Option<String>,
    /// For each effect that was written, how its writes follow from the script.
    pub writes: BTreeMap<String, WriteShape>,
    /// For each effect, the `key` arguments whose values could be seen in its writes.
    pub visible_keys: BTreeMap<String, Vec<String>>,
    /// For each tool, the results that the application gave.
    pub results: BTreeMap<String, Vec<String>>,
    /// In how many sessions the application put the task's message, as a pipeline of agents does.
    pub sessions: usize,
    pub unknown_routes: Vec<String>,
    /// Whether the model was given the task's message along with the follow-up.
    pub keeps_context: bool,
    /// Whether the application's output held the answer to the follow-up.
    pub shows_follow_up: bool,
    /// The earlier tasks of the case whose messages the model was given along with the task's.
    pub remembers: Vec<String>,
    /// Whether the application deleted every session that it created.
    pub deletes_sessions: bool,
    /// Whether the application stopped every executor that it started.
    pub stops_compute: bool,
    /// Whether it had done so by itself, before `cleanup` and SIGTERM.
    pub cleans_up_early: bool,
    /// Whether the model answered the follow-up, as opposed to the application on its own.
    pub answers_follow_up: bool,
}
