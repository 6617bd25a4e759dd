//! Routes that keep nothing and run no model. A new one is a function and its line in the table.

use scenarios::point::Trait;
use serde_json::{Value, json};

use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::protocol::{Handled, Label, Protocol, find_route, route_point};
use crate::refusals::check_request;
use crate::stage::Stage;

/// Makes the reply's body from the request and the ids at the route's `*`s.
type Handler = fn(&Incoming, &[&str]) -> Result<Value, Refusal>;

#[rustfmt::skip]
const ROUTES: &[(&str, &str, Handler)] = &[
    ("GET", "models", list_models),
    ("GET", "models/*", get_model),
];

/// Every name is accepted; these are for applications that check theirs against the list.
const MODELS: [&str; 12] = [
    "gpt-6-sol",
    "gpt-5.2",
    "gpt-5.1",
    "gpt-5",
    "gpt-5-mini",
    "gpt-5-nano",
    "gpt-4.1",
    "gpt-4.1-mini",
    "gpt-4o",
    "gpt-4o-mini",
    "o3",
    "o4-mini",
];

fn model(id: &str) -> Value {
    json!({"id": id, "object": "model", "created": 1_767_225_600, "owned_by": "system"})
}

fn list_models(_: &Incoming, _: &[&str]) -> Result<Value, Refusal> {
    Ok(json!({"object": "list", "data": MODELS.map(model)}))
}

fn get_model(_: &Incoming, ids: &[&str]) -> Result<Value, Refusal> {
    Ok(model(ids[0]))
}

pub(crate) struct Stateless;

impl Protocol for Stateless {
    fn label(&self, path: &[&str], request: &Incoming, _: &Stage) -> Option<Label> {
        let (_, template, _) = find_route(ROUTES, request, path)?;
        Some(Label::new(route_point(request, template).with(Trait::Body, true)))
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        _: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        let request = &exchange.request;
        let (handler, _, ids) = find_route(ROUTES, request, path)?;
        let body = check_request(request).and_then(|()| handler(request, &ids));
        Some(body.map(|body| Handled::Now(Answer::json(200, &body))))
    }
}
