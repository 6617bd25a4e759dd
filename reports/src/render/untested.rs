//! The words for the scenarios that did not run, by why they did not.

use crate::summary::report::Report;
use crate::summary::untested::{Reason, Untested, Why};

pub(super) struct Section {
    pub why: Why,
    pub title: &'static str,
    /// What follows a number of scenarios.
    pub counted: &'static str,
    pub about: &'static str,
}

pub(super) const SECTIONS: [Section; 5] = [
    Section {
        why: Why::NotAsked,
        title: "Not asked for",
        counted: "not asked for",
        about: "The command did not select these. `faultdrill run` with no names runs all that apply.",
    },
    Section {
        why: Why::NotMade,
        title: "Selected, and not run",
        counted: "selected and not run",
        about: "A baseline failed, the command was interrupted, or they belong to another shard or task.",
    },
    Section {
        why: Why::Inconclusive,
        title: "Inconclusive",
        counted: "inconclusive",
        about: "These were run, and proved nothing either way.",
    },
    Section {
        why: Why::NotConfigured,
        title: "Not configured",
        counted: "not configured",
        about: "These can happen to this application, and run once the config says more.",
    },
    Section {
        why: Why::NotApplicable,
        title: "Not applicable",
        counted: "not applicable",
        about: "On a good day the application did nothing that these could break.",
    },
];

/// The sections that have scenarios, with them.
pub(super) fn sections(report: &Report) -> Vec<(&'static Section, Vec<&Untested>)> {
    let members = |section: &Section| {
        Vec::from_iter(report.catalogue.untested.iter().filter(|each| each.why == section.why))
    };
    SECTIONS
        .iter()
        .map(|section| (section, members(section)))
        .filter(|(_, members)| !members.is_empty())
        .collect()
}

/// Why it did not run, with the tasks where one reason does not hold for all. Empty if it has no run.
pub(super) fn reason(untested: &Untested) -> String {
    let is_general = untested.reasons.len() == 1 && untested.only_in.is_empty();
    let reasons = untested.reasons.iter().map(|Reason { reason, tasks }| match is_general {
        true => reason.clone(),
        false => format!("In {}: {reason}.", tasks.join(", ")),
    });
    Vec::from_iter(reasons).join(" ").replace('\n', "; ")
}
