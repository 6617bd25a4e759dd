//! How far a context has come through a script. Each result counts for one step.

use std::collections::HashSet;

use scenarios::config::{Move, Step};
use serde_json::{Map, Value};

use super::Said;

pub(super) enum Standing {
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

pub(super) struct Progress<'a> {
    context: &'a [Said],
    answered: Vec<Answered<'a>>,
    /// How many of the first of them are all taken.
    counted: usize,
    writes: Vec<&'a str>,
}

impl<'a> Progress<'a> {
    pub fn new(context: &'a [Said], steps: &[Step], repeated: &HashSet<String>) -> Self {
        let last_input = context.iter().rposition(|said| matches!(said, Said::User(_))).unwrap_or(0);
        let (mut answered, mut writes, mut latest) = (Vec::new(), Vec::new(), 0);
        for (position, said) in context.iter().enumerate() {
            match said {
                Said::Wrote(path) => writes.push(path.as_str()),
                Said::Call { id, tool, args } => {
                    let result = context[position..].iter().find_map(|later| match later {
                        Said::Result { id: of, failed } if of == id => Some(*failed),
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
        self.context.iter().any(|said| matches!(said, Said::Assistant(earlier) if earlier.contains(text)))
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
        let last_input = self.context.iter().rposition(|said| matches!(said, Said::User(_))).unwrap_or(0);
        self.context.iter().enumerate().filter_map(move |(position, said)| match said {
            Said::Spawned { name, failed } if step.spawn.as_ref() == Some(name) => {
                Some((*failed, position > last_input))
            }
            _ => None,
        })
    }

    pub fn spawned(&self, step: &Move) -> Standing {
        match self.reports(step).filter(|(_, recent)| *recent).count() {
            _ if self.reports(step).any(|(failed, _)| !failed) => Standing::Done,
            0 => Standing::Open,
            failures => Standing::Failed(failures),
        }
    }

    pub fn take_call(&mut self, step: &Move) -> Standing {
        let mut standing = Standing::Open;
        let (mut failures, mut repeating) = (0, false);
        self.counted += self.answered[self.counted..].iter().take_while(|call| call.taken).count();
        for call in self.answered[self.counted..].iter_mut().filter(|call| call.is_for(step)) {
            call.taken = true;
            // Whatever a repeat yields, the first result stands.
            if repeating || !(call.failed || call.to_repeat) {
                return Standing::Done;
            }
            repeating = !call.failed;
            failures += usize::from(call.since_last_input);
            standing = match failures {
                _ if repeating => Standing::Repeat,
                0 => Standing::Open,
                failures => Standing::Failed(failures),
            };
        }
        standing
    }
}

impl Answered<'_> {
    fn is_for(&self, step: &Move) -> bool {
        !self.taken
            && step.call.as_deref() == Some(self.tool)
            && self.args.is_none_or(|args| *args == step.args)
    }
}
