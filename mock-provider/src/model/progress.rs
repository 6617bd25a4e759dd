//! How far a context has come through a script. Each result counts for one step.

use std::collections::HashSet;

use scenarios::config::{Move, Step};
use serde_json::{Map, Value};

use super::ContextItem;

pub(super) enum StepStatus {
    Done,
    /// Not yet called, or to be tried again.
    Open,
    /// It has worked, and a fault has the model make it once more.
    Repeat,
    /// It has failed this often since the user last spoke.
    Failed(usize),
}

struct Answered<'a> {
    tool: &'a str,
    /// Absent when they are none of the script's: invented, or rewritten by the application.
    args: Option<&'a Map<String, Value>>,
    failed: bool,
    since_last_input: bool,
    to_repeat: bool,
    taken: bool,
}

pub(super) struct ScriptProgress<'a> {
    context: &'a [ContextItem],
    answered: Vec<Answered<'a>>,
    /// How many of the first of them are all taken.
    counted: usize,
    writes: Vec<&'a str>,
}

impl<'a> ScriptProgress<'a> {
    pub fn new(context: &'a [ContextItem], steps: &[Step], repeated: &HashSet<String>) -> Self {
        let last_input = context.iter().rposition(|item| matches!(item, ContextItem::User(_))).unwrap_or(0);
        let (mut answered, mut writes, mut latest) = (Vec::new(), Vec::new(), 0);
        for (position, item) in context.iter().enumerate() {
            match item {
                ContextItem::Wrote(path) => writes.push(path.as_str()),
                ContextItem::Call { id, tool, args } => {
                    let result = context[position..].iter().find_map(|later| match later {
                        ContextItem::Result { id: of, failed } if of == id => Some(*failed),
                        _ => None,
                    });
                    let Some(failed) = result else { continue };
                    // Calls mostly come in the script's order, so the search goes on from the last one.
                    let is_it = |step: &Move| step.call.as_ref() == Some(tool) && step.args == *args;
                    let found =
                        (latest..steps.len()).chain(0..latest).find(|index| steps[*index].iter().any(is_it));
                    latest = found.unwrap_or(latest);
                    answered.push(Answered {
                        tool,
                        args: found.map(|_| args),
                        failed,
                        since_last_input: position > last_input,
                        to_repeat: repeated.contains(id),
                        taken: false,
                    });
                }
                _ => {}
            }
        }
        Self { context, answered, counted: 0, writes }
    }

    pub fn has_said(&self, text: &str) -> bool {
        self.context
            .iter()
            .any(|item| matches!(item, ContextItem::Assistant(earlier) if earlier.contains(text)))
    }

    /// Whether anything not yet counted belongs to `step`.
    pub fn has_begun(&self, step: &Move) -> bool {
        self.answered.iter().any(|call| call.is_for(step))
            || self.reports(step).next().is_some()
            || step.write.as_deref().is_some_and(|path| self.writes.contains(&path))
    }

    pub fn take_write(&mut self, path: &str) -> bool {
        self.writes.iter().position(|written| *written == path).map(|at| self.writes.remove(at)).is_some()
    }

    /// Whether each report of the subagent that `step` starts was a failure, and came after the last input.
    fn reports(&self, step: &Move) -> impl Iterator<Item = (bool, bool)> {
        let last_input =
            self.context.iter().rposition(|item| matches!(item, ContextItem::User(_))).unwrap_or(0);
        self.context.iter().enumerate().filter_map(move |(position, item)| match item {
            ContextItem::Spawned { name, failed } if step.spawn.as_ref() == Some(name) => {
                Some((*failed, position > last_input))
            }
            _ => None,
        })
    }

    pub fn spawned(&self, step: &Move) -> StepStatus {
        match self.reports(step).filter(|(_, recent)| *recent).count() {
            _ if self.reports(step).any(|(failed, _)| !failed) => StepStatus::Done,
            0 => StepStatus::Open,
            failures => StepStatus::Failed(failures),
        }
    }

    pub fn take_call(&mut self, step: &Move) -> StepStatus {
        let mut status = StepStatus::Open;
        let (mut failures, mut repeating) = (0, false);
        self.counted += self.answered[self.counted..].iter().take_while(|call| call.taken).count();
        for call in self.answered[self.counted..].iter_mut().filter(|call| call.is_for(step)) {
            call.taken = true;
            // Whatever a repeat yields, the first result stands.
            if repeating || !(call.failed || call.to_repeat) {
                return StepStatus::Done;
            }
            repeating = !call.failed;
            failures += usize::from(call.since_last_input);
            status = match failures {
                _ if repeating => StepStatus::Repeat,
                0 => StepStatus::Open,
                failures => StepStatus::Failed(failures),
            };
        }
        status
    }
}

impl Answered<'_> {
    fn is_for(&self, step: &Move) -> bool {
        !self.taken
            && step.call.as_deref() == Some(self.tool)
            && self.args.is_none_or(|args| *args == step.args)
    }
}
