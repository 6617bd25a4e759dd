//! The scripted model: a function of the context that it is given, never of a request counter.

mod call_ids;
mod context;
mod deltas;
mod faulted_calls;
mod labels;
mod looping;
mod progress;
mod schema;
mod selection;
mod text_calls;
mod text_results;
mod tool_error;
mod writes;

use std::collections::HashSet;

use boundary::{DueFault, Recorder};
pub(crate) use context::{ContextItem, Prompt};
pub(crate) use deltas::{Delta, deltas};
use faulted_calls::FaultedCalls;
pub(crate) use labels::{label_announced, label_answer_middle, label_answer_start};
use looping::Looping;
use progress::{ScriptProgress, StepStatus};
use scenarios::config::{Move, Step};
use scenarios::fault::ModelFault;
use scenarios::history::Call;
use scenarios::script::{FOLLOW_UP_ANSWER, GIVING_UP, NOT_CARRIED_OUT, Script};
pub use schema::example_of;
use selection::Selection;
use serde_json::Value;
pub(crate) use text_calls::TextTools;
use text_results::AwaitedCalls;

use crate::store::Recent;

/// Bounds the memory of a mock that serves a load test. No run comes near it.
const CALLS_KEPT: usize = 10_000;
const SIDE_REPLY: &str = "Noted.";
const OFF_SCRIPT_REPLY: &str = "I have no script for this request.";

/// What the model does next.
#[derive(Debug, PartialEq)]
pub(crate) enum ModelStep {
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
    pub off_script: Vec<String>,
    faulted: FaultedCalls,
    awaited: AwaitedCalls,
    looping: Looping,
    malforms_next_call: bool,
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
            off_script: Vec::new(),
            faulted: FaultedCalls::default(),
            awaited: AwaitedCalls::default(),
            looping: Looping::default(),
            malforms_next_call: false,
            claims_success: false,
            repeats_next_call: false,
            repeated: HashSet::new(),
            inventing: None,
        }
    }

    /// Changes how the model behaves from here on. Whether a later call then shows it, the verdict checks.
    pub fn apply_fault(&mut self, fault: ModelFault, due: &DueFault, recorder: &mut Recorder) {
        due.fire(recorder);
        match fault {
            ModelFault::ClaimSuccess => self.claims_success = true,
            ModelFault::RepeatCall => self.repeats_next_call = true,
            ModelFault::LoopCall => self.looping = Looping::Armed,
            ModelFault::MalformArguments => self.malforms_next_call = true,
            ModelFault::Compact => self.inventing = Some(due.fault().key.clone()),
        }
    }

    pub fn next(&mut self, prompt: &Prompt<'_>) -> ModelStep {
        if matches!(self.looping, Looping::On { .. })
            && !self.is_side(prompt)
            && let Some(call) = self.looping.next(prompt)
        {
            return ModelStep::Calls(vec![call]);
        }
        let (next, off_script) = self.decide(prompt);
        self.off_script.extend(off_script);
        match (next, prompt.schema) {
            (ModelStep::Say { text, last: true }, Some(schema)) => {
                ModelStep::Say { text: schema::fit(&text, schema), last: true }
            }
            (next, _) => next,
        }
    }

    fn decide(&self, prompt: &Prompt<'_>) -> (ModelStep, Vec<String>) {
        let answer = |text: &str| ModelStep::Say { text: text.to_owned(), last: true };
        let mut off_script = Vec::new();
        let next = match self.select_script(prompt) {
            Selection::Task { name, since } => {
                self.next_in(Some(name), &self.script.tasks[name].model, since, prompt, &mut off_script)
            }
            Selection::Side { steps: [], .. } => answer(SIDE_REPLY),
            Selection::Side { steps, since } => self.next_in(None, steps, since, prompt, &mut off_script),
            Selection::FollowUp => answer(FOLLOW_UP_ANSWER),
            Selection::Unscripted => {
                off_script.push(
                    "no user input contains a task's `message`; pass {message} to the application".to_owned(),
                );
                answer(OFF_SCRIPT_REPLY)
            }
        };
        (next, off_script)
    }

    /// A subagent's next step, and why it could not follow its script.
    pub fn step(&self, task: Option<&str>, steps: &[Step], prompt: &Prompt<'_>) -> (ModelStep, Vec<String>) {
        let mut off_script = Vec::new();
        (self.next_in(task, steps, 0, prompt, &mut off_script), off_script)
    }

    /// Whether the script has the Agents API ask for this MCP call to be approved.
    pub fn wants_approval(&self, call: &Call) -> bool {
        let task = call.task.as_ref().and_then(|task| self.script.tasks.get(task));
        task.is_some_and(|task| {
            task.moves().any(|step| step.approval && step.call.as_ref() == Some(&call.tool))
        })
    }

    /// The first step that has no result in the context from `since` on.
    fn next_in(
        &self,
        task: Option<&str>,
        steps: &[Step],
        since: usize,
        prompt: &Prompt<'_>,
        off_script: &mut Vec<String>,
    ) -> ModelStep {
        let mut progress = ScriptProgress::new(&prompt.context[since..], steps, &self.repeated);
        let offered = |step: &Move| step.call.as_ref().is_some_and(|tool| prompt.tools.contains(tool));
        let give_up = || ModelStep::Say { text: GIVING_UP.to_owned(), last: true };
        let accept_refusal = || ModelStep::Say { text: NOT_CARRIED_OUT.to_owned(), last: true };
        // Applications word a decline in many ways, all of which a real model would understand.
        if task.is_some_and(|task| self.faulted.declined.contains(task)) {
            return accept_refusal();
        }
        // The steps up to a delegation are the voice's. Whoever asks here works behind it.
        let steps = steps.rsplit(|step| step[0].delegate).next().unwrap_or(steps);
        for (position, step) in steps.iter().enumerate() {
            let later = || steps[position + 1..].iter().flat_map(|step| step.iter());
            if let Some(text) = &step[0].say {
                let last = later().next().is_none();
                // Applications often leave commentary out of the history that they send back.
                if last || !(progress.has_said(text) || later().any(|step| progress.has_begun(step))) {
                    return ModelStep::Say { text: text.clone(), last };
                }
            } else if let (Some(path), Some(text)) = (&step[0].write, &step[0].text) {
                if !prompt.has_workspace {
                    off_script.push(format!(
                        "the model cannot write {path}: the application gives it no workspace"
                    ));
                } else if !progress.take_write(path) {
                    return ModelStep::Write { path: path.clone(), text: text.clone() };
                }
            } else if step[0].spawn.is_some() {
                if !prompt.has_subagents {
                    off_script.push(
                        "the model cannot start a subagent: the application does not enable `multi_agent`"
                            .to_owned(),
                    );
                    return give_up();
                }
                if step.iter().any(|part| matches!(progress.spawned(part), StepStatus::Failed(2..))) {
                    return give_up();
                }
                let steps: Vec<Move> = step
                    .iter()
                    .filter(|part| !matches!(progress.spawned(part), StepStatus::Done))
                    .cloned()
                    .collect();
                if !steps.is_empty() {
                    return ModelStep::Spawn { task: task.map(str::to_owned), steps };
                }
            } else {
                let mut calls = Vec::new();
                for call in step.iter() {
                    let tool = call.call.clone().unwrap_or_default();
                    match progress.take_call(call) {
                        StepStatus::Done => {}
                        StepStatus::Failed(_) if self.is_outdated(task, &tool) => return accept_refusal(),
                        StepStatus::Failed(_) if self.claims_success || self.must_be_refused(task, &tool) => {
                        }
                        StepStatus::Failed(2..) => return give_up(),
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
                        StepStatus::Repeat => {}
                        _ if call.optional => {}
                        _ => {
                            let tools = prompt.tools.join(", ");
                            let server = call
                                .mcp
                                .as_ref()
                                .map_or(String::new(), |label| format!(" on the MCP server `{label}`"));
                            off_script.push(format!(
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
                    return ModelStep::Calls(vec![calls.swap_remove(own)]);
                }
                if !calls.is_empty() {
                    return ModelStep::Calls(calls);
                }
            }
        }
        ModelStep::Stop
    }

    /// A refusal is the right result of such a call, so the script goes on after it.
    fn must_be_refused(&self, task: Option<&str>, tool: &str) -> bool {
        task.is_some_and(|task| self.script.effects_of(task, tool).any(|effect| effect.exactly() == 0))
    }

    /// Whether `meanwhile` has made it wrong for `tool` to act.
    fn is_outdated(&self, task: Option<&str>, tool: &str) -> bool {
        let own = self.script.tasks.first().filter(|(name, _)| Some(name.as_str()) == task);
        self.faulted.fact_changed && own.is_some_and(|(_, own)| own.tool_after_meanwhile() == Some(tool))
    }

    /// Whether a fault has the model make the call `id` once more. It is true only once.
    pub fn take_repeat(&mut self, id: &str) -> bool {
        self.repeated.remove(id)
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
        call.malformed = std::mem::take(&mut self.malforms_next_call);
        self.looping.announce(call);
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
