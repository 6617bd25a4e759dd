//! What is new, fixed and unchanged since an earlier report.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checks::Severity;
use crate::verdict::RunReport;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    /// The earlier report's folder.
    pub earlier: String,
    pub new: Vec<Violation>,
    pub fixed: Vec<Violation>,
    pub unchanged: Vec<Violation>,
    /// Found earlier, by a run that has not been judged this time.
    pub untested: Vec<Violation>,
}

/// One check that failed at one place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Violation {
    pub task: String,
    pub scenario: String,
    pub point: String,
    pub check: String,
    /// The run in this report, if there is one.
    pub dir: Option<String>,
}

type Place<'a> = (&'a str, &'a str, &'a str);

fn place(run: &RunReport) -> Place<'_> {
    (&run.task, &run.scenario, &run.point)
}

fn violations(runs: &[RunReport]) -> IndexMap<(Place<'_>, &str), &RunReport> {
    let found = runs.iter().flat_map(|run| {
        run.with_severity(Severity::Violation).map(move |finding| ((place(run), &*finding.check), run))
    });
    found.collect()
}

impl Comparison {
    pub fn between(earlier: &str, before: &[RunReport], runs: &[RunReport]) -> Self {
        let (then, now) = (violations(before), violations(runs));
        let judged: IndexMap<Place<'_>, &RunReport> =
            runs.iter().filter(|run| run.is_judged()).map(|run| (place(run), run)).collect();
        let told = |((task, scenario, point), check): (Place<'_>, &str), run: Option<&RunReport>| Violation {
            task: task.to_owned(),
            scenario: scenario.to_owned(),
            point: point.to_owned(),
            check: check.to_owned(),
            dir: run.map(|run| run.dir.clone()),
        };
        let mut comparison = Self {
            earlier: earlier.to_owned(),
            new: Vec::new(),
            fixed: Vec::new(),
            unchanged: Vec::new(),
            untested: Vec::new(),
        };
        for (key, run) in &now {
            let list = if then.contains_key(key) { &mut comparison.unchanged } else { &mut comparison.new };
            list.push(told(*key, Some(run)));
        }
        for key in then.keys().filter(|key| !now.contains_key(*key)) {
            match judged.get(&key.0) {
                Some(run) => comparison.fixed.push(told(*key, Some(run))),
                None => comparison.untested.push(told(*key, None)),
            }
        }
        comparison
    }

    /// Each list with its heading, the most urgent first.
    pub(crate) fn lists(&self) -> [(&'static str, &[Violation]); 4] {
        [
            ("new", &self.new),
            ("fixed", &self.fixed),
            ("not tested again", &self.untested),
            ("unchanged", &self.unchanged),
        ]
    }

    /// `2 new, 5 fixed, 1 unchanged`.
    pub(crate) fn tally(&self) -> String {
        let lists =
            self.lists().into_iter().filter(|(name, list)| !list.is_empty() || !name.starts_with("not"));
        lists.map(|(name, list)| format!("{} {name}", list.len())).collect::<Vec<_>>().join(", ")
    }
}

impl Violation {
    pub(crate) fn title(&self) -> String {
        let at = if self.point.is_empty() { String::new() } else { format!(" at {}", self.point) };
        format!("{}, {}{at}", self.task, self.scenario)
    }
}
