//! What `init` prints about the application and its baseline.

use indexmap::IndexMap;
use reports::{RunReport, printable};
use scenarios::history::History;
use scenarios::point::Role;

use super::{Draft, Observation};
use crate::plan;
use crate::project::Subject;

const HINTS_SHOWN: usize = 8;

pub fn describe(draft: &Draft, tools: &[&str]) -> String {
    let observation = &draft.observation;
    let fixed = draft.invocation.as_ref().is_some_and(|invocation| !invocation.mentions("message"));
    let rows = [
        ("protocol", observation.main.protocol.clone()),
        (
            "message",
            format!(
                "{:?}{}",
                draft.message,
                if fixed { ", which the application supplies itself" } else { "" }
            ),
        ),
        ("tools", if tools.is_empty() { "none".to_owned() } else { tools.join(", ") }),
        ("side requests", observation.sides.len().to_string()),
    ];
    rows.iter().map(|(name, value)| format!("  {name:<14} {}\n", printable(value))).collect()
}

pub fn diagnosis(report: &RunReport) -> String {
    let findings = report.findings.iter().map(|finding| format!("{}: {}", finding.check, finding.message));
    let reasons = report.reason.iter().flat_map(|reason| reason.lines()).map(str::to_owned).chain(findings);
    let output = report.output.iter().map(|line| format!("  | {line}"));
    reasons.chain(output).map(|line| format!("  {}\n", printable(&line))).collect()
}

/// How much of the catalogue applies, and what would let more of it run.
pub fn next_steps(
    subject: &Subject,
    baseline: &History,
    observation: &Observation,
    config_flag: &str,
) -> String {
    let plan = plan::catalogue(subject, baseline, &scenarios::catalogue::all());
    let mut hints: IndexMap<&str, Vec<&str>> = IndexMap::new();
    // Advice on parts of the API that the application does not use would bury the rest.
    let is_unused = |role: &Role| match role {
        Role::Write | Role::Download => !observation.has_workspace,
        Role::Call | Role::Result | Role::Effect => observation.tools.is_empty(),
        role => matches!(role, Role::Spawn | Role::Mcp | Role::Webhook),
    };
    for run in &plan {
        let mut roles = run.scenario.faults.iter().flat_map(|fault| fault.at.role.iter());
        let reason = run.skipped.as_ref().filter(|reason| reason.contains("; "));
        if let Some(reason) = reason.filter(|_| !roles.all(is_unused)) {
            hints.entry(reason).or_default().push(&run.scenario.name);
        }
    }
    hints.sort_by_key(|_, names| std::cmp::Reverse(names.len()));
    let runs = plan.iter().filter(|run| run.skipped.is_none()).count();
    let mut text = format!(
        "Its baseline passes. `faultdrill run{config_flag}` will now make {runs} runs with faults.\n"
    );
    if !hints.is_empty() {
        text += "\nTo unlock more scenarios:\n";
    }
    for (reason, names) in hints.iter().take(HINTS_SHOWN) {
        let more = if names.len() > 2 { format!(" and {} more", names.len() - 2) } else { String::new() };
        text += &format!("  {}{more}: {reason}\n", names[..names.len().min(2)].join(", "));
    }
    text
}
