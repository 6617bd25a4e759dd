//! Decides where each fault is due. It performs none, and knows nothing of protocols.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use scenarios::fault::{Family, Fault, Kind, Performer, Times};
use scenarios::history::{Entry, EntryKind};
use scenarios::point::{Boundary, Point, Trait};

use crate::recorder::Recorder;

struct Planned {
    index: usize,
    fault: Fault,
    /// How many of its `times` are used or reserved.
    uses: AtomicU32,
    /// The vendor whose request it struck first. An outage is one vendor's, so it strikes no other's.
    vendor: OnceLock<usize>,
}

impl Planned {
    fn is_used_up(&self) -> bool {
        matches!(self.fault.times, Times::Count(limit) if self.uses.load(Ordering::SeqCst) >= limit)
    }
}

/// One of a fault's `times`. It is given back unless it was used.
struct Reservation {
    planned: Arc<Planned>,
    used: AtomicBool,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if !*self.used.get_mut() {
            self.planned.uses.fetch_sub(1, Ordering::SeqCst);
        }
    }
}

/// A fault that is to be performed now. The code that performs it calls [`Self::fire`] first. If
/// nobody does, it is not in the history, and is due again at its next point.
#[derive(Clone)]
#[must_use]
pub struct DueFault(Arc<(Reservation, Point)>);

impl DueFault {
    pub fn fault(&self) -> &Fault {
        &self.0.0.planned.fault
    }

    pub fn point(&self) -> &Point {
        &self.0.1
    }

    pub fn performer(&self) -> Performer {
        self.fault().kind.performer(self.point().boundary == Boundary::Event)
    }

    /// Records the fault, once.
    pub fn fire(&self, recorder: &mut Recorder) {
        let (Reservation { planned, used }, point) = &*self.0;
        if !used.swap(true, Ordering::SeqCst) {
            let (index, kind, point) = (planned.index, planned.fault.kind, point.clone());
            recorder.record(EntryKind::Fault { index, kind, point });
        }
    }

    /// For a fault that is on its way to the harness. A kill is due only while the harness has an
    /// application to kill, and nothing can stop it. It fires here, since a task that fired it later
    /// would race the application's next request for its place in the history.
    pub fn fire_if_kill(&self, recorder: &mut Recorder) {
        if self.fault().kind == Kind::KillApp {
            self.fire(recorder);
        }
    }

    /// Uses the fault up without recording it, where a later point would test something else.
    pub fn discard(&self) {
        self.0.0.used.store(true, Ordering::SeqCst);
    }
}

#[derive(Default)]
pub struct Injector {
    /// Each fault, and how many of its points have passed.
    faults: Vec<(Arc<Planned>, u32)>,
    /// Faults that were aimed at a request, and are due at the next event.
    waiting: Vec<Reservation>,
    /// Before the user's request starts, no fault is due and no point counts.
    pub paused: bool,
    /// Whether there is an application for `kill-app` to kill.
    pub app_running: bool,
    /// The application's server is being started.
    pub app_starting: bool,
    /// What holds at every HTTP request and service operation for now, as the provider has it.
    pub during: Vec<Trait>,
}

impl Injector {
    pub fn new(faults: Vec<Fault>) -> Self {
        let plan = |(index, fault)| {
            (Arc::new(Planned { index, fault, uses: AtomicU32::new(0), vendor: OnceLock::new() }), 0)
        };
        Self { faults: faults.into_iter().enumerate().map(plan).collect(), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.faults.is_empty()
    }

    /// Whether what the application does now is its start-up, or comes before the user's request.
    pub(crate) fn is_starting(&self) -> bool {
        self.paused || self.app_starting
    }

    /// Whether the fault at `index` strikes always, and has not been ended.
    pub(crate) fn lasts(&self, index: usize) -> bool {
        self.faults.iter().any(|(planned, _)| planned.index == index && planned.fault.times == Times::Always)
    }

    pub(crate) fn clear(&mut self) {
        self.faults.clear();
        self.waiting.clear();
    }

    /// Ends the faults that have struck requests and would strike more. Returns whether there was one.
    /// A permanent refusal is no outage.
    pub(crate) fn end_outages(&mut self, entries: &[Entry]) -> bool {
        let has_struck = |wanted: usize| {
            entries.iter().any(|entry| {
                matches!(&entry.what, EntryKind::Fault { index, point, .. }
                    if *index == wanted && point.boundary != Boundary::Webhook)
            })
        };
        let is_outage = |(planned, _): &mut (Arc<Planned>, u32)| {
            let fault = &planned.fault;
            let is_permanent =
                fault.status.is_some_and(|status| status < 500 && ![408, 409, 429].contains(&status));
            let is_of_provider =
                matches!(fault.kind.family(), Family::Request | Family::Stream | Family::Provider);
            is_of_provider && !is_permanent && !planned.is_used_up() && has_struck(planned.index)
        };
        self.faults.extract_if(.., is_outage).count() > 0
    }

    /// The faults that are due at `point`: those that waited for it, then the rest in the scenario's order.
    pub fn due_at(&mut self, point: &Point) -> Vec<DueFault> {
        self.due_at_vendor(point, None)
    }

    /// The same for a request to one of the provider's vendors.
    pub(crate) fn due_at_vendor(&mut self, point: &Point, vendor: Option<usize>) -> Vec<DueFault> {
        if self.paused || self.is_empty() {
            return Vec::new();
        }
        let fits = |waiting: &mut Reservation| waiting.planned.fault.stops_waiting_at(point);
        let mut reserved: Vec<Reservation> = self.waiting.extract_if(.., fits).collect();
        for (planned, points_seen) in self.faults.iter_mut().filter(|(each, _)| each.fault.matches(point)) {
            *points_seen += u32::from(is_new(point));
            let fault = &planned.fault;
            let is_its_vendor =
                || vendor.is_none_or(|vendor| *planned.vendor.get_or_init(|| vendor) == vendor);
            if *points_seen >= fault.at.nth.unwrap_or(1) && !planned.is_used_up() && is_its_vendor() {
                planned.uses.fetch_add(1, Ordering::SeqCst);
                let list = if fault.waits_for_event(point) { &mut self.waiting } else { &mut reserved };
                list.push(Reservation { planned: planned.clone(), used: AtomicBool::new(false) });
            }
        }
        let mut due: Vec<_> =
            reserved.into_iter().map(|each| DueFault(Arc::new((each, point.clone())))).collect();
        // A kill between two attempts would race the start of the second.
        due.extract_if(.., |due| due.fault().kind == Kind::KillApp && !self.app_running)
            .for_each(|kill| kill.discard());
        due
    }
}

/// How often an application polls depends on timing, and so does whether a hedged request arrives.
fn is_new(point: &Point) -> bool {
    !point.has(Trait::Reread)
}

/// The points that `fault` could strike, in the order in which its `nth` counts them.
pub fn points_of<'a>(fault: &Fault, passed: impl Iterator<Item = &'a Point>) -> Vec<&'a Point> {
    passed.filter(|point| fault.matches(point) && is_new(point)).collect()
}

#[cfg(test)]
mod tests {
    use scenarios::point::{At, Role};
    use scenarios::values::OneOrMany;

    use super::*;

    fn strikes(nth: u32, times: Times, rereads: &[bool]) -> Vec<bool> {
        let at = At { route: "GET /things/*".to_owned().try_into().ok(), nth: Some(nth), ..At::default() };
        let mut injector = Injector::new(vec![Fault { times, ..Fault::new(Kind::Refuse, at) }]);
        assert!(injector.due_at(&Point::request("POST /things/1")).is_empty());
        let read = |reread: &bool| Point::request("GET /things/1").with(Trait::Reread, *reread);
        let strike = |reread| injector.due_at(&read(reread)).pop().inspect(DueFault::discard).is_some();
        rereads.iter().map(strike).collect()
    }

    #[test]
    fn strikes_from_the_nth_point_as_often_as_told() {
        assert_eq!(strikes(2, Times::Count(2), &[false; 4]), [false, true, true, false]);
        assert_eq!(strikes(3, Times::Always, &[false; 5]), [false, false, true, true, true]);
    }

    #[test]
    fn a_second_request_at_the_start_is_not_sent_at_a_background_request() {
        let start = At { role: OneOrMany(vec![Role::Start]), ..At::default() };
        let mut injector = Injector::new(vec![Fault::new(Kind::Send, start)]);
        let poll = Point { service: Some("orders".to_owned()), ..Point::request("GET /orders") };
        assert!(injector.due_at(&Point::user(Role::Start)).is_empty() && injector.due_at(&poll).is_empty());
        assert_eq!(injector.due_at(&Point::request("POST /v1/responses")).len(), 1);
    }

    #[test]
    fn a_fault_is_recorded_only_when_fired_and_is_due_again_until_then() {
        let mut injector = Injector::new(vec![Fault::new(Kind::Refuse, At::default())]);
        let (point, mut recorder) = (Point::request("POST /things"), Recorder::default());
        let unperformed = injector.due_at(&point);
        assert!(unperformed.len() == 1 && injector.due_at(&point).is_empty());
        drop(unperformed);

        let due = injector.due_at(&point).remove(0);
        assert!(recorder.entries().is_empty());
        due.fire(&mut recorder);
        due.fire(&mut recorder);
        drop(due);
        assert_eq!(recorder.entries().len(), 1);
        assert!(injector.due_at(&point).is_empty());
    }

    #[test]
    fn identical_reads_in_a_row_are_one_point() {
        assert_eq!(strikes(2, Times::Count(1), &[false, true, true, false]), [false, false, false, true]);
    }
}
