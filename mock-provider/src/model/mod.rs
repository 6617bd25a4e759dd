//! The scripted model: a function of the context that it is given, never of a request counter.

mod cast;
mod context;
mod labels;
mod progress;
mod schema;
mod tool_error;

use std::collections::HashSet;

use scenarios::config::{Move, Step};
use scenarios::fault::{Fault, Kind};
use scenarios::history::Call;
use scenarios::script::{FOLLOW_UP_ANSWER, GIVING_UP, Script};
use serde_json::Value;

use crate::recent::Recent;
pub(crate) use cast::Part;
pub(crate) use context::{Prompt, Said, text_of};
pub(crate) use labels::{Speech, Word};
use progress::{Progress, Standing};
pub use schema::example_of;

/// What the `chatter` fault adds: more than a default page holds.
pub(crate) const CHATTER_ITEMS: usize = 25;
/// No drill comes near this; it bounds a mock that serves a load test.
const CALLS_KEPT: usize = 10_000;
const SIDE_REPLY: &str = "Noted.";
const OFF_SCRIPT_REPLY: &str = "I have no script for this request.";

/// What the model does next.
#[derive(Debug, PartialEq)]
pub(crate) enum Next {
    /// `last` is the turn's answer; anything else is commentary.
    Say {
        text: String,
        last: bool,
    },
    /// Calls without their ids and turn, which the protocol gives them.
    Calls(Vec<Call>),
    Write {
        path: String,
        text: String,
    },
    Spawn {
        task: Option<String>,
        steps: Vec<Move>,
    },
    /// The script has ended without an answer.
    Stop,
}

pub(crate) struct Model {
    pub script: Script,
    /// Every call announced so far, by id.
    pub calls: Recent<Call, CALLS_KEPT>,
    /// Why the script could not be followed, for the history.
    pub complaints: Vec<String>,
    claims_success: bool,
    repeats_next_call: bool,
    /// The calls to make again once they have succeeded.
    repeated: HashSet<String>,
    /// Set while the next effect call is to carry an invented value, with the argument if chosen.
    inventing: Option<Option<String>>,
}

impl Model {
    pub fn new(script: Script) -> Self {
        Self {
            script,
            calls: Recent::default(),
            complaints: Vec::new(),
            claims_success: false,
            repeats_next_call: false,
            repeated: HashSet::new(),
            inventing: None,
        }
    }

    pub fn suffer(&mut self, fault: &Fault) {
        match fault.kind {
            Kind::ClaimSuccess => self.claims_success = true,
            Kind::RepeatCall => self.repeats_next_call = true,
            Kind::Compact => self.inventing = Some(fault.key.clone()),
            _ => {}
        }
    }

    pub fn next(&mut self, prompt: &Prompt<'_>) -> Next {
        let (next, complaints) = self.decide(prompt);
        self.complaints.extend(complaints);
        match (next, prompt.schema) {
            (Next::Say { text, last: true }, Some(schema)) => {
                Next::Say { text: schema::fit(&text, schema), last: true }
            }
            (next, _) => next,
        }
    }

    fn decide(&self, prompt: &Prompt<'_>) -> (Next, Vec<String>) {
        let answer = |text: &str| Next::Say { text: text.to_owned(), last: true };
        let mut complaints = Vec::new();
        let next = match self.cast(prompt) {
            Part::Task { name, since } => {
                self.play(Some(name), &self.script.tasks[name].model, since, prompt, &mut complaints)
            }
            Part::Side { steps: [], .. } => answer(SIDE_REPLY),
            Part::Side { steps, since } => self.play(None, steps, since, prompt, &mut complaints),
            Part::FollowUp => answer(FOLLOW_UP_ANSWER),
            Part::Unscripted => {
                complaints.push(
                    "no user input contains a task's `message`; pass {message} to the application".to_owned(),
                );
                answer(OFF_SCRIPT_REPLY)
            }
        };
        (next, complaints)
    }

    /// A subagent's next step, and why it could not follow its script.
    pub fn step(&self, task: Option<&str>, steps: &[Step], prompt: &Prompt<'_>) -> (Next, Vec<String>) {
        let mut complaints = Vec::new();
        (self.play(task, steps, 0, prompt, &mut complaints), complaints)
    }

    /// Whether the script has the Agents API ask for this MCP call to be approved.
    pub fn wants_approval(&self, call: &Call) -> bool {
        let task = call.task.as_ref().and_then(|task| self.script.tasks.get(task));
        task.is_some_and(|task| {
            task.moves().any(|step| step.approval && step.call.as_ref() == Some(&call.tool))
        })
    }

    /// The first step that has no result in the context from `since` on.
    fn play(
        &self,
        task: Option<&str>,
        steps: &[Step],
        since: usize,
        prompt: &Prompt<'_>,
        complaints: &mut Vec<String>,
    ) -> Next {
        let mut progress = Progress::new(&prompt.context[since..], steps, &self.repeated);
        let offered = |step: &Move| step.call.as_ref().is_some_and(|tool| prompt.tools.contains(tool));
        let give_up = || Next::Say { text: GIVING_UP.to_owned(), last: true };
        for (position, step) in steps.iter().enumerate() {
            let later = || steps[position + 1..].iter().flat_map(|step| step.iter());
            if let Some(text) = &step[0].say {
                let last = later().next().is_none();
                // Applications often leave commentary out of the history that they send back.
                if last || !(progress.has_said(text) || later().any(|step| progress.has_begun(step))) {
                    return Next::Say { text: text.clone(), last };
                }
            } else if let (Some(path), Some(text)) = (&step[0].write, &step[0].text) {
                if !prompt.has_workspace {
                    complaints.push(format!(
                        "the model cannot write {path}: the application gives it no workspace"
                    ));
                } else if !progress.take_write(path) {
                    return Next::Write { path: path.clone(), text: text.clone() };
                }
            } else if step[0].spawn.is_some() {
                if !prompt.has_subagents {
                    complaints.push(
                        "the model cannot start a subagent: the application does not enable `multi_agent`"
                            .to_owned(),
                    );
                    return give_up();
                }
                if step.iter().any(|part| matches!(progress.spawned(part), Standing::Failed(2..))) {
                    return give_up();
                }
                let steps: Vec<Move> = step
                    .iter()
                    .filter(|part| !matches!(progress.spawned(part), Standing::Done))
                    .cloned()
                    .collect();
                if !steps.is_empty() {
                    return Next::Spawn { task: task.map(str::to_owned), steps };
                }
            } else {
                let mut calls = Vec::new();
                for call in step.iter() {
                    let tool = call.call.clone().unwrap_or_default();
                    match progress.take_call(call) {
                        Standing::Done => {}
                        Standing::Failed(_) if self.claims_success || self.must_be_refused(task, &tool) => {}
                        Standing::Failed(2..) => return give_up(),
                        _ if offered(call) => {
                            calls.push(Call {
                                task: task.map(str::to_owned),
                                tool,
                                args: call.args.clone(),
                                mcp: call.mcp.clone(),
                                ..Call::default()
                            });
                        }
                        // After a handoff, its tool is gone.
                        Standing::Repeat => {}
                        _ if call.optional => {}
                        _ => {
                            let tools = prompt.tools.join(", ");
                            let server = call
                                .mcp
                                .as_ref()
                                .map_or(String::new(), |label| format!(" on the MCP server `{label}`"));
                            complaints.push(format!(
                                "the script calls `{tool}`{server}, but the application offers [{tools}]"
                            ));
                            // After a handoff that filters the history, only the later tools are left.
                            if !later().any(offered) {
                                return give_up();
                            }
                        }
                    }
                }
                // The provider makes its own calls one at a time, before it turns to the application.
                if let Some(own) = calls.iter().position(|call| call.mcp.is_some()) {
                    return Next::Calls(vec![calls.swap_remove(own)]);
                }
                if !calls.is_empty() {
                    return Next::Calls(calls);
                }
            }
        }
        Next::Stop
    }

    /// A refusal is the right result of such a call, so the script goes on after it.
    fn must_be_refused(&self, task: Option<&str>, tool: &str) -> bool {
        task.is_some_and(|task| self.script.effects_of(task, tool).any(|effect| effect.exactly() == 0))
    }

    /// Makes a call final at the moment it is announced, when the faults aimed at it are known.
    pub fn announce(&mut self, call: &mut Call) {
        if std::mem::take(&mut self.repeats_next_call) {
            self.repeated.insert(call.id.clone());
        }
        if let (Some(chosen), Some(task)) = (&self.inventing, &call.task) {
            let mut keys = self.script.effects_of(task, &call.tool).flat_map(|each| each.effect.key.iter());
            call.invented = keys.find(|key| chosen.as_ref().is_none_or(|chosen| chosen == *key)).cloned();
        }
        if let Some(value) = call.invented.as_ref().and_then(|key| call.args.get_mut(key)) {
            *value = invent(value);
            self.inventing = None;
        }
        self.calls.insert(call.id.clone(), call.clone());
    }
}

/// A value of the same form as `real`, such as a model misremembers.
fn invent(real: &Value) -> Value {
    match real {
        Value::String(text) if text.contains(|c: char| c.is_ascii_digit()) => {
            let shift = |c: char| c.to_digit(10).and_then(|digit| char::from_digit((digit + 6) % 9 + 1, 10));
            text.chars().map(|c| shift(c).unwrap_or(c)).collect::<String>().into()
        }
        Value::String(text) => format!("x{text}").into(),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => whole.wrapping_add(whole / 10 + 1).into(),
            None => (number.as_f64().unwrap_or_default() + 1.0).into(),
        },
        Value::Bool(flag) => (!flag).into(),
        Value::Array(items) => items.iter().map(invent).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), invent(field))).collect(),
        Value::Null => "unknown".into(),
    }
}
