//! What the application claimed, and the state of each layer once the run had settled.

use indexmap::IndexMap;
use scenarios::history::{Change, Delivery, EntryKind, Purpose};
use scenarios::script::DELEGATION;
use serde::Serialize;

use crate::query::Run;
use crate::text::{counted, excerpt, times};

/// Each part is a few short sentences.
#[derive(Serialize)]
pub(crate) struct FinalState {
    claims: Vec<String>,
    conversation: Vec<String>,
    execution: Vec<String>,
    business: Vec<String>,
}

impl FinalState {
    pub fn of(run: &Run<'_>) -> Self {
        Self {
            claims: claims(run),
            conversation: conversation(run),
            execution: execution(run),
            business: business(run),
        }
    }
}

fn claims(run: &Run<'_>) -> Vec<String> {
    let (mut said, final_seq) = (Vec::new(), run.final_claim().map(|claimed| claimed.seq));
    for claimed in &run.claims {
        let subject = match claimed.ask.purpose {
            Purpose::Task if claimed.ask.task == run.header.task => String::new(),
            Purpose::Task => format!("on `{}`, ", claimed.ask.task),
            Purpose::Aside => format!("to {}, ", claimed.ask.user),
            Purpose::FollowUp => "on the follow-up, ".to_owned(),
        };
        let claim = claimed.claim.map_or("no claim".to_owned(), |claim| format!("`{claim}`"));
        let words = claimed.evidence.stdout.lines().rfind(|line| !line.trim().is_empty());
        let words = words
            .filter(|_| Some(claimed.seq) == final_seq)
            .map_or(String::new(), |line| format!(": “{}”", excerpt(line)));
        said.push(format!("{subject}{claim} ({}){words}", claimed.evidence.ending()));
    }
    said.dedup();
    said
}

fn conversation(run: &Run<'_>) -> Vec<String> {
    let (mut sessions, mut turns) = (IndexMap::<String, usize>::new(), IndexMap::<String, usize>::new());
    for (_, what) in run.all() {
        match what {
            EntryKind::Conversation {
                change: change @ (Change::Created | Change::Deleted | Change::Forgotten),
                ..
            } => {
                *sessions.entry(change.to_string()).or_default() += 1;
            }
            EntryKind::TurnEnd(end) => *turns.entry(end.status.to_string()).or_default() += 1,
            _ => {}
        }
    }
    let tally = |noun: &str, counts: IndexMap<String, usize>| {
        let parts: Vec<String> =
            counts.iter().map(|(how, count)| format!("{} {how}", counted(*count, noun))).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    };
    let copies = run.messages().iter().filter(|(_, message)| message.task == run.header.task).count();
    // A delegation gets commentary, and no result.
    let calls = run.calls().filter(|(_, call)| call.tool != DELEGATION).count();
    let answered = run.calls().filter(|(_, call)| run.result_of(call).is_some()).count();
    let lines = [
        tally("conversation", sessions),
        (copies > 0).then(|| format!("the user's message was saved {}", times(copies))),
        tally("turn", turns),
        (calls > 0).then(|| format!("{answered} of {} answered", counted(calls, "call"))),
    ];
    lines.into_iter().flatten().collect()
}

fn execution(run: &Run<'_>) -> Vec<String> {
    let files = run.all().filter_map(|(_, what)| match what {
        EntryKind::File { path, change, .. } => Some((path, change)),
        _ => None,
    });
    let files: IndexMap<_, _> = files.collect();
    let mut lines: Vec<String> = files.iter().map(|(path, change)| format!("{path} is {change}")).collect();
    let executors = run.all().filter_map(|(_, what)| match what {
        EntryKind::Executor { connection, running, .. } => Some((connection, *running)),
        _ => None,
    });
    let executors: IndexMap<_, _> = executors.collect();
    if !executors.is_empty() {
        let left = executors.values().filter(|running| **running).count();
        lines.push(format!("{} connected, {left} still running", counted(executors.len(), "executor")));
    }
    let Some((claimed, task)) = run.final_claim().zip(run.task(&run.header.task)) else { return lines };
    let state_at = |name: &str, moment| {
        let undelivered = run.undelivered_artifacts(claimed, moment);
        match undelivered.iter().find(|artifact| artifact.name == name).map(|artifact| artifact.delivery) {
            None | Some(Delivery::Whole) => "delivered whole",
            Some(Delivery::Different) => "delivered with other bytes",
            Some(Delivery::Missing) => "missing",
        }
    };
    for name in task.artifacts.keys() {
        let (then, now) = (state_at(name, claimed.seq), state_at(name, run.end()));
        let earlier = if then == now { String::new() } else { format!(", and was {then} at the claim") };
        lines.push(format!("artifact `{name}` is {now}{earlier}"));
    }
    lines
}

fn business(run: &Run<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    for expected in run.header.script.effects() {
        let (id, observed) = (&expected.id, run.effect_count(&expected, run.end()));
        let happened = if observed.count == 0 {
            "never happened".to_owned()
        } else {
            format!("happened {}", times(observed.count))
        };
        let wanted = match expected.exactly() as usize * run.times_asked(expected.task_name) {
            0 => "it must be refused".to_owned(),
            _ if run.refusal_of(expected.task_name).is_some() => "its task had to stop".to_owned(),
            count => format!("its task asks for it {}", times(count)),
        };
        lines.push(format!("effect `{id}` {happened}; {wanted}"));
        let then = run
            .final_claim()
            .map_or(observed.count, |claimed| run.effect_count(&expected, claimed.seq).count);
        if then < observed.count {
            lines.push(format!("{} landed only after the claim", counted(observed.count - then, "write")));
        }
        if !observed.strays.is_empty() {
            lines.push(format!("{} with other `key` values", counted(observed.strays.len(), "write")));
        }
    }
    lines
}
