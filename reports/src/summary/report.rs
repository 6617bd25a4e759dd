//! The one result from which every format is rendered. `report.json` is this, as it stands.

use scenarios::history::{Command, Origin, Provenance};
use scenarios::values::Day;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::blind_spots::BlindSpot;
use crate::summary::allowances;
use crate::summary::cause::{Cause, causes};
use crate::summary::comparison::Comparison;
use crate::summary::context::{ReportContext, Scope};
use crate::summary::coverage::Coverage;
use crate::summary::flaky::Flaky;
use crate::summary::gate::{Gate, GateInput};
use crate::summary::problems::{Problem, problems};
use crate::summary::untested::CatalogueCoverage;
use crate::summary::worksheet::{self, Row};
use crate::verdict::RunReport;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub version: u32,
    #[serde(flatten)]
    pub origin: Origin,
    pub seed: u64,
    pub gate: Gate,
    /// The violations, the worst first.
    #[serde(default)]
    pub problems: Vec<Problem>,
    /// What could hide a violation in these runs.
    #[serde(default)]
    pub blind_spots: Vec<BlindSpot>,
    /// How many planned runs were never made, because the command was interrupted.
    #[serde(default)]
    pub unfinished: usize,
    /// How much of the catalogue and of the user's own scenarios ran.
    #[serde(default)]
    pub catalogue: CatalogueCoverage,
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
    /// Those that the config does not accept.
    pub(crate) fn open_blind_spots(&self) -> impl Iterator<Item = &BlindSpot> {
        self.blind_spots.iter().filter(|spot| spot.accepted.is_none())
    }

    pub fn new(scope: Scope, mut context: ReportContext, mut runs: Vec<RunReport>) -> Self {
        // Histories arrive in any order, and the report must not.
        context.configs.sort_by_cached_key(|task, _| runs.iter().position(|run| run.task == *task));
        context.provenance.sort_by_cached_key(|made| {
            (made.command_line.clone(), made.began.clone(), made.config_digest.clone())
        });
        let allowances = allowances::apply(&context, &mut runs, Day::today());
        let worksheet = worksheet::fill(&context, &runs);
        // A part of the runs cannot show that a scenario fits no task.
        let is_whole =
            scope.origin.command == Command::Run && scope.origin.shard.is_none() && scope.unfinished == 0;
        let blind_spots = context.blind_spots.list(&context.configs, if is_whole { &runs } else { &[] });
        let gate = Gate::decide(GateInput {
            scope: &scope,
            context: &context,
            runs: &runs,
            worksheet: &worksheet,
            blind_spots: &blind_spots,
            allowances,
        });
        // An allowed symptom must not pass for the cause of one that is not.
        let by_cause = matches!(scope.origin.command, Command::Sweep | Command::Explore)
            && runs.iter().flat_map(|run| &run.findings).all(|finding| finding.allowed.is_none());
        let (problems, catalogue) =
            (problems(&context, &runs), CatalogueCoverage::of(&scope, &context, &runs));
        let Scope { origin, seed, unfinished, .. } = scope;
        Self {
            version: scenarios::FORMAT_VERSION,
            seed,
            gate,
            problems,
            catalogue,
            blind_spots,
            against: None,
            worksheet,
            provenance: context.provenance,
            clients: context.clients.into_iter().collect(),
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
