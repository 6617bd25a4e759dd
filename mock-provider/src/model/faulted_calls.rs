//! Which calls a fault has struck. A real model would understand any wording of such a failure.

use std::collections::HashSet;

use boundary::Recorder;
use scenarios::history::{Access, Call, Entry, EntryKind, Outcome, Request, Seq, Via};
use scenarios::point::Role;
use scenarios::script::is_structured;

use super::Model;

/// It is updated at every request, so it reads each entry of the history only once.
#[derive(Default)]
pub(super) struct FaultedCalls {
    /// The calls whose result follows a request that a fault broke, with no success after it.
    pub broken: HashSet<String>,
    /// The calls whose arguments the application got cut off or malformed.
    pub damaged: HashSet<String>,
    /// The tasks in which the approver has said no.
    pub declined: HashSet<String>,
    /// The task's `meanwhile` has run.
    pub fact_changed: bool,
    entries_read: usize,
    latest_call: Option<String>,
    /// The calls that await their result.
    open: Vec<(Call, Seq)>,
    service_replies: Vec<Seq>,
}

impl FaultedCalls {
    fn read(&mut self, entries: &[Entry]) {
        for entry in entries.iter().skip(self.entries_read) {
            match &entry.what {
                EntryKind::Call(call) => {
                    self.latest_call = Some(call.id.clone());
                    self.damaged.extend(call.malformed.then(|| call.id.clone()));
                    self.open.push((call.clone(), entry.seq));
                }
                EntryKind::ToolResult(result) => self.open.retain(|(call, _)| call.id != result.call),
                EntryKind::Fault { point, .. } if point.plays(Role::Arguments) => {
                    self.damaged.extend(self.latest_call.clone());
                }
                EntryKind::Attempt { ask, via: Via::Decline, .. } => {
                    if let EntryKind::Ask(ask) = &entries[*ask].what {
                        self.declined.insert(ask.task.clone());
                    }
                }
                EntryKind::FactChanged => self.fact_changed = true,
                EntryKind::Reply(reply) if service_request(entries, reply.request).is_some() => {
                    self.service_replies.push(entry.seq);
                }
                _ => {}
            }
        }
        self.entries_read = entries.len();
    }
}

fn service_request(entries: &[Entry], seq: Seq) -> Option<&Request> {
    match &entries.get(seq)?.what {
        EntryKind::Request(request) if request.point.service.is_some() => Some(request),
        _ => None,
    }
}

impl Model {
    /// Follows the history. Only a tool that usually gives JSON can have a broken call, since the model
    /// sees that failure by the result's not being JSON.
    pub fn note_faulted_calls(&mut self, recorder: &Recorder) {
        self.looping.stop_if_large(recorder);
        let entries = recorder.entries();
        self.faulted.read(entries);
        let gives_json = |call: &Call| {
            let usual = self.script.usual_results.get(&call.tool);
            usual.is_some_and(|usual| !usual.is_empty() && usual.iter().all(|result| is_structured(result)))
        };
        let open = &self.faulted.open;
        for (call, seq) in open.iter().filter(|(call, _)| gives_json(call)) {
            let is_alone = open.iter().filter(|(other, _)| other.turn == call.turn).count() == 1;
            match self.is_left_broken(call, *seq, entries, is_alone) {
                true => self.faulted.broken.insert(call.id.clone()),
                false => self.faulted.broken.remove(&call.id),
            };
        }
    }

    /// Whether a fault broke a request of `call` after it was `announced`, and no retry or read-back has succeeded.
    fn is_left_broken(&self, call: &Call, announced: Seq, entries: &[Entry], is_alone: bool) -> bool {
        let may_be_its = |request: &Request| {
            let effects = &request.point.effects;
            effects.is_empty() || self.effects_of(call).any(|each| effects.contains(&each.id))
        };
        // A fault at a request is the entry after it.
        let was_struck = |seq: Seq| matches!(entries[seq + 1].what, EntryKind::Fault { .. });
        let mut broken: Option<&Request> = None;
        for entry in self.faulted.service_replies.iter().filter_map(|seq| entries.get(*seq)) {
            let EntryKind::Reply(reply) = &entry.what else { continue };
            let Some(request) = service_request(entries, reply.request)
                .filter(|request| reply.request > announced && may_be_its(request))
            else {
                continue;
            };
            let mends = |first: &Request| {
                let is_retry =
                    request.is_same_as(first) || (is_alone && request.operation.name == first.operation.name);
                let reads_back =
                    request.operation.access == Access::Read && request.point.service == first.point.service;
                is_retry || reads_back
            };
            match reply.outcome {
                Outcome::Accepted => broken = broken.filter(|first| !mends(first)),
                _ if was_struck(reply.request) => broken = Some(request),
                _ => {}
            }
        }
        broken.is_some()
    }
}
