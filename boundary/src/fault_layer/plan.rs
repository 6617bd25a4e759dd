//! What the faults that are due at one request do to it.

use std::time::Duration;

use scenarios::fault::{Fault, HarnessFault, Performer, RequestFault};
use scenarios::point::{Point, Role};

use crate::exchange::{Description, Exchange};
use crate::injector::DueFault;
use crate::message::HttpRequest;
use crate::state::State;
use crate::transport::Ending;

/// A request gets one treatment. Where faults ask for several, the first in this order wins.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Treatment {
    /// The connection closes, and nothing is applied.
    Close,
    Stall,
    /// The reply is an error, and nothing is applied.
    Reject,
    /// The connection closes, and the request is applied after the next one.
    Hold,
    /// From here on, the request is applied at once.
    LoseReply,
    ReplaceReply,
    CutReply,
    #[default]
    Normal,
}

impl Treatment {
    /// What it does to the WebSocket of a message.
    pub fn ending(self) -> Option<Ending> {
        match self {
            Self::Close | Self::Hold | Self::LoseReply | Self::CutReply => Some(Ending::Reset),
            Self::Stall => Some(Ending::Stall),
            Self::Reject | Self::ReplaceReply | Self::Normal => None,
        }
    }
}

#[derive(Default)]
pub struct Plan {
    pub(super) treatment: Treatment,
    /// The fault that asked for the treatment.
    pub(super) cause: Option<Fault>,
    pub(super) delay: Duration,
    pub(super) applies_twice: bool,
    /// For the harness to perform.
    pub(super) actions: Vec<DueFault>,
    /// For whichever endpoint has the state that they change, before the request is applied.
    pub state_faults: Vec<DueFault>,
}

/// Records a request, and fires those of its faults that the fault layer will perform.
pub fn admit(
    request: HttpRequest,
    description: Description,
    connection: u64,
    state: &mut State,
) -> (Exchange, Plan) {
    let mut exchange = state.record_request(request, description, connection);
    let due = std::mem::take(&mut exchange.faults);
    let treatment = due.iter().filter_map(treatment_for).min().unwrap_or_default();
    let mut plan = Plan { treatment, ..Plan::default() };
    for due in due {
        match due.performer() {
            Performer::FaultLayer(fault) => {
                if !plan.accept(fault, &due) {
                    continue;
                }
                due.fire(&mut state.recorder);
            }
            Performer::Harness(_) => {
                due.fire_if_kill(&mut state.recorder);
                plan.actions.push(due.clone());
            }
            Performer::Model(_) | Performer::Forget | Performer::Socket(_) => {
                plan.state_faults.push(due.clone())
            }
            Performer::Protocol(_) => exchange.faults.push(due.clone()),
            // The injector keeps these for the next event.
            Performer::Stream(_) | Performer::Turn(_) => {}
        }
        exchange.keeps = exchange.keeps.or(due.fault().keeps);
    }
    exchange.reply_lost = treatment != Treatment::Normal;
    (exchange, plan)
}

impl Plan {
    /// Takes the fault into the plan, unless another leaves it nothing to do.
    fn accept(&mut self, fault: RequestFault, due: &DueFault) -> bool {
        match fault {
            RequestFault::Delay => self.delay += due.fault().length.map_or(Duration::ZERO, |span| span.0),
            RequestFault::Redeliver if self.applies_twice || self.treatment < Treatment::LoseReply => {
                return false;
            }
            RequestFault::Redeliver => self.applies_twice = true,
            RequestFault::Refuse
            | RequestFault::Error
            | RequestFault::LoseAck
            | RequestFault::CommitLate
            | RequestFault::CutBody
            | RequestFault::Stall => {
                if self.cause.is_some() || treatment_for(due) != Some(self.treatment) {
                    return false;
                }
                self.cause = Some(due.fault().clone());
            }
        }
        true
    }
}

fn treatment_for(due: &DueFault) -> Option<Treatment> {
    if due.performer() == Performer::Harness(HarnessFault::KillApp) {
        // An effect that no service sees has already happened when its result is sent. The crash
        // that repeats it is the one that loses this result.
        let loses_result = is_aimed_at_effect(due.fault()) && is_to_provider(due.point());
        return Some(if loses_result || due.fault().before {
            Treatment::Close
        } else {
            Treatment::LoseReply
        });
    }
    let Performer::FaultLayer(fault) = due.performer() else { return None };
    match fault {
        RequestFault::Refuse => Some(Treatment::Close),
        RequestFault::Stall => Some(Treatment::Stall),
        RequestFault::Error if due.fault().applied => Some(Treatment::ReplaceReply),
        RequestFault::Error => Some(Treatment::Reject),
        RequestFault::CommitLate => Some(Treatment::Hold),
        RequestFault::LoseAck => Some(Treatment::LoseReply),
        RequestFault::CutBody => Some(Treatment::CutReply),
        RequestFault::Delay | RequestFault::Redeliver => None,
    }
}

fn is_aimed_at_effect(fault: &Fault) -> bool {
    fault.at.role.contains(&Role::Effect) || (fault.at.effect.is_some() && fault.at.role.is_empty())
}

fn is_to_provider(point: &Point) -> bool {
    point.service.is_none() && !point.plays(Role::Mcp)
}

#[cfg(test)]
mod tests {
    use scenarios::fault::Kind;
    use scenarios::history::EntryKind;
    use scenarios::point::{At, Trait};

    use super::*;

    /// For each of three like requests, its treatment and the faults that fired at it.
    fn outcomes(kinds: &[Kind]) -> Vec<(Treatment, Vec<Kind>)> {
        let mut state = State::new(kinds.iter().map(|kind| Fault::new(*kind, At::default())).collect());
        let request = |_| {
            let point = Point::request("POST /things").with(Trait::Keyed, true).with(Trait::Body, true);
            let (_, plan) = admit(HttpRequest::default(), Description::new(point), 1, &mut state);
            let fired = state.recorder.take_entries().into_iter().filter_map(|entry| match entry.what {
                EntryKind::Fault { kind, .. } => Some(kind),
                _ => None,
            });
            (plan.treatment, fired.collect())
        };
        (0..3).map(request).collect()
    }

    #[test]
    fn a_fault_that_another_preempts_fires_at_the_next_request() {
        assert_eq!(
            outcomes(&[Kind::LoseAck, Kind::Redeliver, Kind::Delay, Kind::Refuse]),
            [
                (Treatment::Close, vec![Kind::Delay, Kind::Refuse]),
                (Treatment::LoseReply, vec![Kind::LoseAck, Kind::Redeliver]),
                (Treatment::Normal, vec![]),
            ]
        );
    }

    #[test]
    fn two_errors_take_one_request_each() {
        let rejected = (Treatment::Reject, vec![Kind::Error]);
        assert_eq!(outcomes(&[Kind::Error; 2]), [rejected.clone(), rejected, (Treatment::Normal, vec![])]);
    }
}
