//! What `init` prints about the application and its baseline.

use indexmap::IndexMap;
use regex::Regex;
use reports::{RunReport, Verdict, printable};
use scenarios::history::{EntryKind, History};
use scenarios::point::Role;
use serde_json::json;

use super::speed::{Isolation, Speed};
use super::{Draft, Observation};
use crate::output::toml_text::{inline, remark};
use crate::plan;
use crate::project::Subject;

const HINTS_SHOWN: usize = 8;
/// How a tool refuses its arguments in words that `tool_error` does not match.
const COMPLAINT: &str =
    r"(?i)\b(unknown|invalid|unsupported|not found|no such|does not exist|cannot|could not|failed|must be)\b";

pub fn describe(draft: &Draft, tools: &[&str]) -> String {
    let observation = &draft.observation;
    let fixed = draft.invocation.as_ref().is_some_and(|invocation| !invocation.mentions("message"));
    let rows = [
        ("protocol", observation.protocols.iter().cloned().collect::<Vec<_>>().join(", then ")),
        (
            "message",
            format!(
                "{:?}{}",
                draft.message,
                match fixed {
                    _ if observation.is_spoken => ", which the user says aloud",
                    true => ", which the application supplies itself",
                    false => "",
                }
            ),
        ),
        (
            "tools",
            match tools {
                _ if observation.main.delegates => {
                    "delegate, which hands the task to the application".to_owned()
                }
                [] if observation.has_unseen_agent() => {
                    "none seen; if the agent was saved with some, name one with --call NAME='{\"ARGUMENT\": ...}'".to_owned()
                }
                [] => "none".to_owned(),
                tools => tools.join(", "),
            },
        ),
        ("side requests", observation.sides.len().to_string()),
    ];
    rows.iter().map(|(name, value)| row(name, value)).collect()
}

fn row(name: &str, value: &str) -> String {
    format!("  {name:<14} {}\n", printable(value))
}

/// Each tool's last result, and whether that is a failure.
fn results(history: &History) -> IndexMap<&str, (&str, bool)> {
    let (mut tools, mut results) = (std::collections::HashMap::new(), IndexMap::new());
    for entry in &history.entries {
        match &entry.what {
            EntryKind::Call(call) => drop(tools.insert(&call.id, call.tool.as_str())),
            EntryKind::ToolResult(result) => {
                results.extend(
                    tools.get(&result.call).map(|tool| (*tool, (result.output.as_str(), result.failed))),
                );
            }
            _ => {}
        }
    }
    results
}

/// What the calls did in the baseline.
pub fn describe_calls(draft: &Draft, history: &History) -> String {
    let mut text = String::new();
    for (tool, (output, _)) in results(history) {
        text += &row(
            "result",
            &format!("{tool}: {}", remark(&output.split_whitespace().collect::<Vec<_>>().join(" "))),
        );
    }
    for (tool, names) in draft.made_up.iter().filter(|(_, names)| !names.is_empty()) {
        text += &row("made up", &format!("{tool}: {}", names.join(", ")));
    }
    text.extend(
        draft
            .approval
            .iter()
            .map(|approval| row("approval", &format!("asked for by {}", inline(&json!(approval.waiting))))),
    );
    for (service, tools) in &draft.effects.reads {
        text.extend(tools.iter().map(|tool| row("read", &format!("{service} {tool}, by its name"))));
    }
    for (name, effect) in draft.effects.seen.iter().chain(&draft.effects.early) {
        let place = effect
            .route
            .iter()
            .map(ToString::to_string)
            .chain(effect.table.clone())
            .chain(effect.operation.clone());
        let place: Vec<String> = effect.service.iter().cloned().chain(place).collect();
        let (label, when) = match draft.effects.early.contains_key(name) {
            true => ("early write", ", before the approval"),
            false => ("effect", if effect.needs_approval { ", after the approval" } else { "" }),
        };
        text += &row(label, &format!("{name}: {}{when}", place.join(" ")));
    }
    text
}

/// Which of the settings for speed the config has.
pub fn describe_speed(Speed { clock, warm, parallel }: &Speed) -> String {
    let isolation = |isolation| match isolation {
        Isolation::NotNeeded => "yes".to_owned(),
        Isolation::Copy => "yes, each in a copy of this folder".to_owned(),
    };
    let rows = [
        ("clock skips", clock.clone().map(|tried| tried.map(|()| "yes".to_owned()))),
        ("warm", warm.clone().map(|tried| tried.map(|libraries| libraries.join(", ")))),
        ("parallel", parallel.clone().map(|tried| tried.map(isolation))),
    ];
    let tried = rows.into_iter().filter_map(|(name, tried)| Some((name, tried?)));
    tried.map(|(name, tried)| row(name, &tried.unwrap_or_else(|reason| format!("no: {reason}")))).collect()
}

/// Why the baseline is no good day yet. None if it is one.
pub fn shortfall(draft: &Draft, history: &History) -> Option<String> {
    let report = reports::judge(history, "");
    let complaint = Regex::new(COMPLAINT).expect("the pattern is valid");
    let mut causes = Vec::new();
    for (tool, (output, failed)) in results(history) {
        let made_up = draft.made_up.get(tool).filter(|names| !names.is_empty());
        let has_effect = draft.effects.seen.values().any(|effect| effect.tool.as_deref() == Some(tool));
        if failed || (made_up.is_some() && !has_effect && complaint.is_match(output)) {
            let fix = match made_up {
                Some(names) => {
                    format!("init made up `{}`, so set real values in its `args`", names.join("`, `"))
                }
                None => "check its `args`, and what it needs from its services".to_owned(),
            };
            causes.push(format!(
                "the call of `{tool}` {}; {fix}",
                if failed { "failed" } else { "seems to have failed" }
            ));
        }
    }
    let expects_approval = draft.invocation.as_ref().is_some_and(|invocation| !invocation.approve.is_empty());
    if expects_approval && draft.approval.is_none() {
        causes.push("the application asked for no approval, so --approve is not in the config; name the tool that needs one with --call".to_owned());
    }
    if let Some(error) = &draft.error {
        causes.push(format!(
            "the output reports an error, {}; mend its cause, or remove `claims.unknown` if it is none",
            inline(&json!(error))
        ));
    }
    if draft.waits() {
        return Some("  the application waits for an approval; complete `approve` in the config, or remove the file and run init with \
             --approve, which also finds the effects\n".to_owned());
    }
    let has_passed = report.verdict == Verdict::Recovered;
    let causes: String = causes.iter().map(|cause| format!("  {}\n", printable(cause))).collect();
    if draft.is_queued() {
        return Some(
            causes
                + "  the server replies before it asks the model; match that reply with `claims.pending`, and add a `poll` that \
             asks for the result\n",
        );
    }
    (!has_passed || !causes.is_empty())
        .then(|| causes + &if has_passed { String::new() } else { diagnosis(&report) })
}

pub fn diagnosis(report: &RunReport) -> String {
    let findings = report.findings.iter().map(|finding| format!("{}: {}", finding.check, finding.message));
    let reasons = report.reason.iter().flat_map(|reason| reason.lines()).map(str::to_owned).chain(findings);
    let output = report.output.iter().map(|line| format!("  | {line}"));
    let withheld = report.notes.iter().filter(|note| note.contains("`pass_env`"));
    let withheld = withheld.map(|note| format!("{note}, or give it to init as --env NAME"));
    reasons.chain(withheld).chain(output).map(|line| format!("  {}\n", printable(&line))).collect()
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
        Role::Call | Role::Result | Role::Effect => {
            observation.tools.is_empty() && !observation.main.delegates
        }
        role => matches!(role, Role::Spawn | Role::Mcp | Role::Webhook | Role::Stdio | Role::Commit),
    };
    for run in &plan {
        let mut roles = run.scenario.faults.iter().flat_map(|fault| fault.at.role.iter());
        // Had the application asked for an approval, we would have noticed.
        let lacks_approval = |reason: &str| reason == Role::Approval.absence();
        let reason = run.skipped.as_ref().map(|skip| &skip.reason);
        let reason = reason.filter(|reason| reason.contains("; ") && !lacks_approval(reason));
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
