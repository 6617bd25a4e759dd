//! Chat Completions, which keeps nothing between requests, and the list of models.

mod chunks;
mod messages;

use indexmap::IndexMap;
use scenarios::history::{Seq, TurnStatus};
use scenarios::point::Trait;
use serde_json::{Value, json};

use crate::fault_layer::{Label, QUICK_RETRY};
use crate::generation::{BYTES_PER_TOKEN, Delivery, Generation, failure_reply};
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::provider::{Handled, Protocol, find_route, route_point};
use crate::refusals::check_request;
use crate::stage::{Ending, Output, Stage, Wake};
use chunks::Completion;

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Complete,
    Models,
    Model,
}

const ROUTES: &[(&str, &str, Route)] = &[
    ("POST", "chat/completions", Route::Complete),
    ("GET", "models", Route::Models),
    ("GET", "models/*", Route::Model),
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

#[derive(Default)]
pub(crate) struct Chat {
    /// The completions that wait for the harness.
    held: IndexMap<String, (Generation, Completion)>,
}

impl Protocol for Chat {
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label> {
        let (route, template, _) = find_route(ROUTES, request, path)?;
        let point = route_point(request, template).with(Trait::Body, true);
        Some(match route {
            Route::Complete => messages::brief(request.json(), &stage.model).label(point, &stage.model),
            Route::Models | Route::Model => Label::new(point),
        })
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        let (route, _, ids) = find_route(ROUTES, &exchange.request, path)?;
        let model =
            |id: &str| json!({"id": id, "object": "model", "created": 1_767_225_600, "owned_by": "system"});
        let reply = |body: Value| Ok(Handled::Now(Answer::json(200, &body)));
        Some(check_request(&exchange.request).and_then(|()| match route {
            Route::Complete => self.complete(exchange, stage),
            Route::Models => reply(json!({"object": "list", "data": MODELS.map(model)})),
            Route::Model => reply(model(ids[0])),
        }))
    }

    fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        let Wake::Release { id } = wake else { return };
        let Some((mut generation, completion)) = self.held.swap_remove(id) else { return };
        generation.wake(wake, stage);
        let request = generation.request;
        let reply = self.run(generation, completion, stage);
        stage.outbox.extend(reply.map(|reply| Output::Reply(request, reply)));
    }

    fn disconnected(&mut self, request: Seq, _stage: &mut Stage) {
        let held = self.held.values_mut().filter(|(generation, _)| generation.request == request);
        held.for_each(|(generation, _)| generation.hang_up());
    }
}

impl Chat {
    fn complete(&mut self, exchange: &Exchange, stage: &mut Stage) -> Result<Handled, Refusal> {
        let body = exchange.request.json();
        messages::check(body)?;
        let brief = messages::brief(body, &stage.model);
        brief.record_results(|call| messages::output_of(body, call), stage);
        let delivery = Delivery { streamed: body["stream"] == true, background: false };
        let mut generation =
            Generation::new(stage.ids.mint("chatcmpl-", 29), brief, delivery, exchange, stage);
        generation.traits.push(Trait::Unnumbered);
        let prompt_tokens = exchange.request.body.len().div_ceil(BYTES_PER_TOKEN);
        let completion = Completion::new(&generation.id, body, prompt_tokens, stage.unix_time());
        Ok(match self.run(generation, completion, stage) {
            Some(reply) => Handled::Now(reply),
            None if delivery.streamed => Handled::Stream(200),
            None => Handled::Later,
        })
    }

    /// Runs the generation on, and returns the reply of one that has ended and is not streamed.
    fn run(
        &mut self,
        mut generation: Generation,
        mut completion: Completion,
        stage: &mut Stage,
    ) -> Option<Answer> {
        generation.play(&mut completion, stage);
        if generation.ended.is_none() {
            self.held.insert(generation.id.clone(), (generation, completion));
            return None;
        }
        generation.conclude(stage);
        if generation.delivery.streamed {
            if generation.ended != Some(TurnStatus::Failed) {
                stage.send(&generation.streams, &completion.trailer(&generation));
            }
            stage.end_streams(&generation.streams, Ending::Clean);
            return None;
        }
        Some(match &generation.error {
            Some(code) => failure_reply(code).with_header("retry-after-ms", QUICK_RETRY.as_millis()),
            None => Answer::bytes(200, "application/json", completion.whole(&generation)),
        })
    }
}
