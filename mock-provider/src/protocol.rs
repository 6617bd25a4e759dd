//! What each API is to the provider: a table of routes and a state machine.

use scenarios::history::Seq;
use scenarios::point::Point;

use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::stage::{Stage, Wake};

/// What the injector and the history need to know about a request.
pub struct Label {
    pub point: Point,
    /// Its idempotency key, where the boundary honours one.
    pub key: Option<String>,
    /// A side request, which is no fault point.
    pub side: bool,
}

impl Label {
    pub(crate) fn new(point: Point) -> Self {
        Self { point, key: None, side: false }
    }
}

/// How a protocol answers a request.
#[derive(Debug)]
pub enum Handled {
    Now(Answer),
    /// An event stream with this status, whose frames come as [`Output`]s.
    Stream(u16),
    /// The reply comes as an [`Output`].
    Later,
}

/// One API. It translates requests for the model and labels points; it decides no fault.
pub(crate) trait Protocol: Send {
    /// The label of a request on one of this protocol's routes. `path` is what follows `/v1`.
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label>;
    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>>;
    fn wake(&mut self, _wake: &Wake, _stage: &mut Stage) {}
    /// The application has closed the connection of this request.
    fn disconnected(&mut self, _request: Seq, _stage: &mut Stage) {}
    /// Whether a later request could build on something kept here.
    fn is_stateful(&self) -> bool {
        false
    }
    fn forget(&mut self, _stage: &mut Stage) {}
    /// Drops the older half of what is kept; see [`crate::recent::Recent`].
    fn age(&mut self, _stage: &mut Stage) {}
    /// Lets every turn run on as far as it can without the application.
    fn settle(&mut self, _stage: &mut Stage) {}
}

/// The name of a route's point: `template`, with its `*`s, under `/v1`.
pub(crate) fn route_point(request: &Incoming, template: &str) -> Point {
    Point::request(format!("{} /v1/{template}", request.method))
}

/// Finds the route of a request in a table of methods and templates, and the ids at its `*`s.
pub(crate) fn find_route<'a, R: Copy>(
    routes: &[(&str, &'static str, R)],
    request: &Incoming,
    path: &[&'a str],
) -> Option<(R, &'static str, Vec<&'a str>)> {
    routes.iter().find_map(|&(method, template, route)| {
        let parts = || template.split('/').zip(path);
        let fits = request.method == method
            && template.split('/').count() == path.len()
            && parts().all(|(wanted, actual)| wanted == "*" || wanted == *actual);
        fits.then(|| {
            (route, template, parts().filter(|(wanted, _)| *wanted == "*").map(|(_, id)| *id).collect())
        })
    })
}
