//! The endpoints of one run, for what concerns them all.

use std::sync::{Arc, Weak};

use scenarios::history::Seq;
use scenarios::point::Point;

use crate::endpoint::Endpoint;
use crate::injector::DueFault;
use crate::state::State;

#[derive(Default)]
pub(crate) struct Endpoints(Vec<Weak<dyn Endpoint>>);

impl Endpoints {
    pub fn add(&mut self, endpoint: Weak<dyn Endpoint>) {
        self.0.retain(|known| known.strong_count() > 0);
        self.0.push(endpoint);
    }

    fn all(&self) -> impl Iterator<Item = Arc<dyn Endpoint>> {
        self.0.iter().filter_map(Weak::upgrade)
    }

    pub fn apply_fault(&self, due: &DueFault, state: &mut State) {
        self.all().for_each(|endpoint| endpoint.apply_fault(due, state));
    }

    pub fn describe_mark(&self, point: Point) -> Point {
        self.all().fold(point, |point, endpoint| endpoint.describe_mark(point))
    }

    pub fn settle(&self, state: &mut State) {
        self.all().for_each(|endpoint| endpoint.settle(state));
    }

    /// Tells them of the connections that the application has closed.
    pub fn check_connections(&self, state: &mut State) {
        for request in state.take_disconnected() {
            self.disconnected(request, state);
        }
    }

    pub fn disconnected(&self, request: Seq, state: &mut State) {
        state.replies.mark_closed(request);
        self.all().for_each(|endpoint| endpoint.disconnected(request, state));
    }
}
