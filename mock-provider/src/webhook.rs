//! A webhook, and what faults make of its delivery.

use std::time::Duration;

use boundary::{DueFault, Recorder};
use scenarios::fault::{Performer, RequestFault};
use scenarios::history::Seq;

#[derive(Default)]
pub struct Webhook {
    /// Its entry. A side request's webhooks have none.
    pub(crate) seq: Option<Seq>,
    pub(crate) id: String,
    pub(crate) body: String,
    /// The real service would try again, so this stands for a receiver that it has given up on.
    pub(crate) lost: bool,
    pub(crate) delay: Option<Duration>,
    pub(crate) repeated: bool,
}

impl Webhook {
    /// Fires those of `faults` that the delivery will perform.
    pub(crate) fn apply_faults(&mut self, faults: &[DueFault], recorder: &mut Recorder) {
        let is_lost = faults.iter().any(|due| due.performer() == Performer::FaultLayer(RequestFault::Refuse));
        for due in faults {
            let Performer::FaultLayer(fault) = due.performer() else { continue };
            match fault {
                RequestFault::Refuse if !self.lost => self.lost = true,
                RequestFault::Delay if !is_lost && self.delay.is_none() => {
                    self.delay = due.fault().length.map(|span| span.0);
                }
                RequestFault::Redeliver if !is_lost && !self.repeated => self.repeated = true,
                // Another fault has left it nothing to do.
                RequestFault::Refuse | RequestFault::Delay | RequestFault::Redeliver => continue,
                RequestFault::Error
                | RequestFault::LoseAck
                | RequestFault::CommitLate
                | RequestFault::CutBody
                | RequestFault::Stall => continue,
            }
            due.fire(recorder);
        }
    }
}
