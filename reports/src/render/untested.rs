//! The words for the scenarios that did not run, by why they did not.

use crate::summary::report::Report;
use crate::summary::untested::{Untested, Why};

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
        title: "Not reached",
        counted: "not reached",
        about: "These were selected, but a baseline failed, the command was interrupted, or they belong to another shard or task.",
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

/// Why it did not run, and for which tasks if it ran for others. Empty if it has no run.
pub(super) fn reason(untested: &Untested) -> String {
    let reasons = untested.reasons.join(". Or: ").replace('\n', "; ");
    match untested.only_in.as_slice() {
        [] => reasons,
        tasks => format!("in {}: {reasons}", tasks.join(", ")),
    }
}
