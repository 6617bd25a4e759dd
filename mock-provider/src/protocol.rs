//! What each API is to the provider: a table of routes and a state machine with no I/O.

use std::sync::Arc;

use boundary::{Description, DueFault, Exchange, Handled, HttpReply, HttpRequest};
use parking_lot::Mutex;
use scenarios::fault::{SocketFault, StateFault};
use scenarios::history::Seq;
use scenarios::point::Point;

use crate::context::Context;
use crate::task::Wake;

/// Only a protocol reads and writes its wire format. It decides no fault.
pub(crate) trait Protocol: Send {
    /// The typed facts of a request. None if it is on none of this protocol's routes.
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description>;

    /// None if the request is on none of its routes.
    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled>;

    /// Performs a fault just before `exchange` is handled, or without one between two messages.
    /// Match with no wildcard arm, and fire `due` only where it is performed.
    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        exchange: Option<&Exchange>,
        context: &mut Context<'_>,
    );

    /// Performs a fault on its sockets, wherever the fault's point was. Fire `due` only where it is performed.
    fn apply_socket_fault(&mut self, _fault: SocketFault, _due: &DueFault, _context: &mut Context<'_>) {}

    /// Takes a message on one of its sockets that is only audio. False for any other.
    fn take_media(&mut self, _message: &HttpRequest, _context: &mut Context<'_>) -> bool {
        false
    }

    /// Sends `error` as an event, if `message` came on one of its sockets.
    fn refuse_message(&mut self, _message: &HttpRequest, _error: &HttpReply, _context: &mut Context<'_>) {}

    /// Adds what holds in this protocol to a point on the user's side.
    fn describe_mark(&self, point: Point) -> Point {
        point
    }

    /// Every protocol gets each wake-up, and ignores the ids that are not its own.
    fn wake(&mut self, _wake: &Wake, _context: &mut Context<'_>) {}

    /// The application has closed the connection of this request.
    fn disconnected(&mut self, _request: Seq, _context: &mut Context<'_>) {}

    /// Loses all that it has stored.
    fn forget(&mut self, _context: &mut Context<'_>) {}

    /// Drops the older half of what it has stored; see [`crate::store::Recent`].
    fn age(&mut self, _context: &mut Context<'_>) {}

    /// Lets every turn continue as far as it can without the application.
    fn settle(&mut self, _context: &mut Context<'_>) {}
}

/// For a state machine that a second vendor also serves at its own addresses.
impl<P: Protocol> Protocol for Arc<Mutex<P>> {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        self.lock().describe(request, context)
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        self.lock().handle(exchange, context)
    }

    fn apply_fault(
        &mut self,
        fault: StateFault,
        due: &DueFault,
        exchange: Option<&Exchange>,
        context: &mut Context<'_>,
    ) {
        self.lock().apply_fault(fault, due, exchange, context);
    }

    fn apply_socket_fault(&mut self, fault: SocketFault, due: &DueFault, context: &mut Context<'_>) {
        self.lock().apply_socket_fault(fault, due, context);
    }

    fn take_media(&mut self, message: &HttpRequest, context: &mut Context<'_>) -> bool {
        self.lock().take_media(message, context)
    }

    fn refuse_message(&mut self, message: &HttpRequest, error: &HttpReply, context: &mut Context<'_>) {
        self.lock().refuse_message(message, error, context);
    }

    fn describe_mark(&self, point: Point) -> Point {
        self.lock().describe_mark(point)
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.lock().wake(wake, context);
    }

    fn disconnected(&mut self, request: Seq, context: &mut Context<'_>) {
        self.lock().disconnected(request, context);
    }

    fn forget(&mut self, context: &mut Context<'_>) {
        self.lock().forget(context);
    }

    fn age(&mut self, context: &mut Context<'_>) {
        self.lock().age(context);
    }

    fn settle(&mut self, context: &mut Context<'_>) {
        self.lock().settle(context);
    }
}

/// Each line is a method, a path in which `*` stands for an id, and the protocol's name for the route.
pub(crate) type Routes<R> = [(&'static str, &'static str, R)];

/// The line of [`Routes`] that a request is on.
pub(crate) struct Routed<'a, R> {
    pub route: R,
    /// The segments at the template's `*`s.
    pub ids: Vec<&'a str>,
    method: &'static str,
    template: &'static str,
}

impl<R> Routed<'_, R> {
    /// `base` is what comes before the template in the point's name, such as `/v1`.
    pub fn point(&self, base: &str) -> Point {
        Point::request([self.method, " ", base, "/", self.template].concat())
    }
}

pub(crate) fn segments(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|segment| !segment.is_empty())
}

/// `path` is the part of the request's path that the templates describe.
pub(crate) fn find_route<'a, R: Copy>(
    routes: &Routes<R>,
    request: &HttpRequest,
    path: impl Iterator<Item = &'a str> + Clone,
) -> Option<Routed<'a, R>> {
    routes.iter().filter(|(method, ..)| request.method == *method).find_map(|&(method, template, route)| {
        let (mut rest, mut ids) = (path.clone(), Vec::new());
        for wanted in template.split('/') {
            match rest.next()? {
                id if wanted == "*" => ids.push(id),
                segment if segment == wanted => {}
                _ => return None,
            }
        }
        rest.next().is_none().then_some(Routed { route, ids, method, template })
    })
}
