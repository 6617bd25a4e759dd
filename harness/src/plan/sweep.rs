//! A run for each way to break each point of a baseline.

use std::collections::HashSet;
use std::sync::Arc;

use scenarios::fault::Fault;
use scenarios::group::Group;
use scenarios::history::History;
use scenarios::scenario::Scenario;

use super::{PlannedRun, Skip, candidates, sites};
use crate::output::folder::folder_name;
use crate::project::Subject;

pub fn sweep(subject: &Subject, baseline: &History) -> Vec<PlannedRun> {
    let template = PlannedRun {
        baseline: Some(Arc::new(reports::baseline_facts(baseline))),
        ..PlannedRun::baseline(subject.clone())
    };
    let (mut plan, mut skipped) = (Vec::new(), HashSet::new());
    for site in sites::of(baseline) {
        for each in candidates::at(&site, baseline, subject) {
            let about = about(&each.fault);
            let scenario = Scenario {
                name: each.name.clone(),
                about,
                group: Group::of(std::slice::from_ref(&each.fault)),
                faults: vec![each.fault],
                ..template.scenario.clone()
            };
            match each.obstacle {
                None => plan.push(PlannedRun {
                    scenario,
                    name: format!("{}.{}", each.name, folder_name(&words(&site.label))),
                    point: site.label.clone(),
                    aimed: vec![0],
                    ..template.clone()
                }),
                // What the config lacks is said once for each fault, not at each point.
                Some(reason) if skipped.insert(each.name.clone()) => {
                    plan.push(PlannedRun {
                        scenario,
                        name: each.name,
                        skipped: Some(Skip::for_config(reason)),
                        ..template.clone()
                    });
                }
                Some(_) => {}
            }
        }
    }
    plan
}

fn about(fault: &Fault) -> String {
    let clause = match fault.status {
        Some(status) if fault.applied => format!("the request is applied, and the reply is a {status}"),
        _ => fault.kind.about().to_owned(),
    };
    let (first, rest) = clause.split_at(1);
    format!("{}{rest}.", first.to_uppercase())
}

/// A point's label with hyphens for its punctuation, and a digest, since `a.b` is not `a_b`.
fn words(label: &str) -> String {
    let label_words =
        label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !["", "v1"].contains(word));
    let words: String = label_words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(40).collect();
    let digest = reports::digest(label.as_bytes());
    format!("{}-{}", words.trim_end_matches('-'), &digest[digest.len() - 6..])
}
