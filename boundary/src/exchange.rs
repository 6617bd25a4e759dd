//! A request as its endpoint describes it, and on its way to being applied.

use scenarios::fault::Keeps;
use scenarios::history::{
    Access, Fields, Intent, ModelRequest, Operation, RemoteCall, Request, Seq, SocketMessage,
};
use scenarios::point::{Point, Trait};
use scenarios::values::without_ids;

use crate::injector::DueFault;
use crate::message::HttpRequest;
use crate::recorder::Recorder;

/// What an endpoint knows of a request beyond what HTTP says.
#[derive(Default)]
pub struct Description {
    pub point: Point,
    /// Its idempotency key, where the endpoint honours one.
    pub key: Option<String>,
    /// A side request, which is no fault point.
    pub side: bool,
    /// Set where its method does not tell.
    pub access: Option<Access>,
    pub calls: Vec<RemoteCall>,
    /// It cancels a running turn.
    pub cancels: bool,
    /// The sessions and conversations that it names.
    pub conversations: Vec<String>,
    pub model: Option<ModelRequest>,
    /// No protocol reads it, so the history gets all its values.
    pub generic: bool,
    /// For the history, in place of a body that holds files.
    pub summary: Option<String>,
    /// Which of the provider's vendors it is for.
    pub vendor: Option<usize>,
    /// Its type, if it is a message on a WebSocket.
    pub message: String,
}

impl Description {
    pub fn new(point: Point) -> Self {
        Self { point, ..Self::default() }
    }

    /// For a request whose route no protocol knows.
    pub fn generic(request: &HttpRequest) -> Self {
        let point = Point::request(format!("{} {}", request.method, request.path()));
        Self { generic: true, ..Self::new(point) }
    }

    /// The history's entry. `connection` is the number of the one that carried the request.
    pub(crate) fn into_entry(self, request: &HttpRequest, connection: u64, recorder: &Recorder) -> Request {
        let Self {
            point,
            key,
            side,
            access,
            calls,
            cancels,
            conversations,
            model,
            generic,
            summary,
            vendor: _,
            message,
        } = self;
        let body = recorder.payload(summary.as_ref().map_or(&request.body, String::as_bytes));
        let of_http = Operation::of_http(request.method.as_str(), &request.target, body.as_bytes());
        let route = if generic { without_ids(&point.name) } else { point.name.clone() };
        // A commit is already named after all its writes.
        let named = calls.first().filter(|_| !point.has(Trait::Sql));
        let operation = Operation {
            name: named.map_or_else(|| route.clone(), |call| format!("{route} {}", call.name)),
            access: access.unwrap_or(of_http.access),
            calls,
            intent: cancels.then_some(Intent::Cancel).or(of_http.intent),
            conversations,
            fields: if generic { Fields::decode(&request.target, &body) } else { Fields::default() },
            connection: Some(connection),
            ..of_http
        };
        Request {
            point,
            method: request.method.to_string(),
            target: request.target.clone(),
            key,
            client: request.header("user-agent").map(str::to_owned),
            side,
            message: request.socket.map(|socket| SocketMessage { socket, kind: message }),
            operation: Box::new(operation),
            model: model.map(Box::new),
            body,
        }
    }
}

/// A request that has been recorded.
#[derive(Clone)]
pub struct Exchange {
    pub seq: Seq,
    pub request: HttpRequest,
    pub point: Point,
    pub side: bool,
    /// A fault will keep the endpoint's reply from the application.
    pub reply_lost: bool,
    /// That fault's choice of what survives the connection.
    pub keeps: Option<Keeps>,
    /// The faults that are for the endpoint to perform as it applies the request.
    pub faults: Vec<DueFault>,
}
