//! A client's message to an MCP server, and what the server writes, read both as lines and as events.

use std::pin::Pin;
use std::sync::Arc;

use boundary::{
    Backend, BackendError, EffectIndex, Endpoint, Frames, HttpReply, HttpRequest, Runtime, ServerMessage,
    ServiceEndpoint, ServiceWrite, State, is_mcp,
};
use http::{HeaderMap, Method};
use scenarios::config::Service;
use serde_json::Value;

/// A service that is only described, and has no effects.
struct Described;

impl Backend for Described {
    fn name(&self) -> &str {
        "shipping"
    }

    fn idempotency(&self) -> Option<&str> {
        None
    }

    fn apply<'a>(
        &'a self,
        _: &'a HttpRequest,
    ) -> Pin<Box<dyn Future<Output = Result<HttpReply, BackendError>> + Send + 'a>> {
        unreachable!("no request is applied")
    }
}

impl EffectIndex for Described {
    fn effect_of(&self, _: &ServiceWrite<'_>) -> Option<String> {
        None
    }

    fn undone_by(&self, _: &ServiceWrite<'_>) -> Vec<String> {
        Vec::new()
    }

    fn is_counted(&self, _: &str) -> bool {
        false
    }
}

pub fn run(input: &str) {
    let (message, output) = super::parts(input);
    client_message(message);
    for line in output.split_inclusive('\n') {
        assert_eq!(
            ServerMessage::read(line.as_bytes()),
            ServerMessage::read(format!("{line}\r\n").as_bytes())
        );
    }
    let whole = frames(output, output.len().max(1));
    assert_eq!(whole.concat(), output.as_bytes());
    assert_eq!(frames(output, 1 + message.len() % 7), whole);
    whole.iter().for_each(|frame| drop(ServerMessage::read(Frames::data(frame).as_bytes())));
}

/// A tool call is the same operation under another id.
fn client_message(text: &str) {
    let config = Service { idempotency: Some("/request_id".to_owned()), ..Service::default() };
    let runtime = Runtime::new(Vec::new());
    let endpoint = ServiceEndpoint::observed(&runtime, Arc::new(Described), &config, Arc::new(Described));
    let describe = |text: String| {
        let request = HttpRequest::new(Method::POST, "/mcp", HeaderMap::new(), text.into());
        let described = endpoint.describe(&request, &mut State::default());
        (is_mcp(&request), described.point, described.calls, described.key, described.summary.is_some())
    };
    let first = describe(text.to_owned());
    if let (Some(_), Ok(Value::Object(mut message))) = (&first.1.tool, serde_json::from_str(text)) {
        message.insert("id".to_owned(), "another".into());
        assert_eq!(describe(Value::Object(message).to_string()), first);
    }
}

/// The frames of `output` when it arrives in pieces of `size`, and then what is left.
fn frames(output: &str, size: usize) -> Vec<Vec<u8>> {
    let (mut frames, mut found) = (Frames::default(), Vec::new());
    for piece in output.as_bytes().chunks(size) {
        frames.push(piece);
        found.extend(std::iter::from_fn(|| frames.pop()).map(Vec::from));
    }
    found.push(frames.rest().into());
    found
}
