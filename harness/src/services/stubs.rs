//! Canned replies for a service that is only read.

use boundary::Runtime;
use scenarios::config::Stub;
use scenarios::history::{EntryKind, Notice};
use scenarios::placeholders::Placeholders;
use serde_json::json;
use wiremock::matchers::{any, query_param};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

fn line(request: &Request) -> String {
    format!("{} {}", request.method, request.url.path())
}

/// Serves `stubs` until the server is dropped. Any other request gets a 404, and the user a note.
pub async fn serve(name: &str, stubs: &[Stub], values: &Placeholders, runtime: &Runtime) -> MockServer {
    let server = MockServer::builder().disable_request_recording().start().await;
    for stub in stubs {
        let mut route = stub.route.clone();
        route.path = values.fill(&route.path);
        let on_route = Mock::given(move |request: &Request| route.matches(&line(request)));
        let mock = stub
            .query
            .iter()
            .fold(on_route, |mock, (key, value)| mock.and(query_param(key, values.fill(value))));
        let reply = ResponseTemplate::new(stub.status.unwrap_or(200));
        let reply = match (&stub.json, &stub.text) {
            (Some(json), _) => reply.set_body_json(values.fill_json(json)),
            (_, Some(text)) => reply.set_body_string(values.fill(text)),
            _ => reply,
        };
        server.register(mock.respond_with(reply)).await;
    }
    let (name, runtime, tokio) = (name.to_owned(), runtime.clone(), tokio::runtime::Handle::current());
    let unmatched = move |request: &Request| {
        let (text, _entered) = (format!("service `{name}` has no stub for {}", line(request)), tokio.enter());
        runtime.record(EntryKind::Notice { about: Notice::Mishap, text: text.clone() });
        ResponseTemplate::new(404).set_body_json(json!({"error": text}))
    };
    server.register(Mock::given(any()).respond_with(unmatched)).await;
    server
}
