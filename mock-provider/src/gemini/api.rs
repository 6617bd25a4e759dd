//! The state machine behind Gemini's routes. Each request carries its whole history.

use std::cell::Cell;

use boundary::{Description, DueFault, Exchange, Framing, Handled, HttpReply, HttpRequest};
use scenarios::fault::StateFault;
use scenarios::history::{Access, Seq};
use scenarios::point::Trait;
use serde_json::{Value, json};

use super::error::ApiError;
use super::history::check_shapes;
use super::models::{self, Family};
use super::pairing::Answered;
use super::request::GenerateRequest;
use super::response::ResponseFormat;
use super::routes::{Address, Route, address};
use crate::context::Context;
use crate::json::{Field, unchecked_body};
use crate::model::{Model, ModelStep, Prompt};
use crate::protocol::Protocol;
use crate::store::Ids;
use crate::task::Wake;
use crate::turn::generation::{
    Foreground, Generation, IdKind, Mode, ModelInput, Reasoning, estimated_tokens,
};

const THOUGHT: &str = "**Reading the request**\n\nI work out which step comes next.\n\n";

#[derive(Default)]
pub(super) struct GeminiApi {
    running: Foreground<ResponseFormat>,
    answered: Answered,
}

impl Protocol for GeminiApi {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        let Address { route, point, is_sse, .. } = address(request)?;
        Some(match route {
            Route::Generate | Route::Stream if context.needs_points() => {
                let body: GenerateRequest = unchecked_body(request);
                let turns = body.turns();
                let input =
                    body.model_input(&turns, &self.answered.pair(&turns, context.model), context.model);
                let model = context.for_history(|| Some(body.model_request(&turns, is_sse)));
                Description { model, ..input.describe(point, context.model) }
            }
            Route::CountTokens => Description {
                access: Some(Access::Read),
                ..Description::new(point.with(Trait::SideRoute, true))
            },
            Route::Generate | Route::Stream | Route::ListModels | Route::GetModel => Description::new(point),
        })
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let address = address(&exchange.request)?;
        let handled = check_key(&exchange.request).and_then(|()| match address.route {
            Route::Generate | Route::Stream => self.generate(&address, exchange, context),
            Route::CountTokens => count_tokens(&exchange.request).map(Handled::Now),
            Route::ListModels => Ok(Handled::Now(models::list())),
            Route::GetModel => Ok(Handled::Now(models::get(address.model))),
        });
        Some(handled.unwrap_or_else(Handled::from))
    }

    /// It keeps no session, and has no compute.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(&mut self, fault: StateFault, _: &DueFault, _: Option<&Exchange>, _: &mut Context<'_>) {
        use StateFault::{ExpireContainer, ExpireSession, Hurry, KeepBusy, LateStart, RecycleCompute};
        match fault {
            Hurry | KeepBusy | LateStart | RecycleCompute | ExpireSession | ExpireContainer => {}
        }
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.running.wake(wake, context);
    }

    fn disconnected(&mut self, request: Seq, _: &mut Context<'_>) {
        self.running.disconnected(request);
    }
}

impl GeminiApi {
    fn generate(
        &mut self,
        address: &Address<'_>,
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let (body, family) = (checked_body(&exchange.request)?, Family::of(address.model));
        let turns = body.turns();
        body.check(&turns, family)?;
        let pairs = self.answered.pair(&turns, context.model);
        let mut input = body.model_input(&turns, &pairs, context.model);
        let output_of = |call: &str| {
            let result =
                pairs.iter().flatten().rfind(|pair| pair.id == call).and_then(|pair| pair.result.as_ref());
            result.map(|result| result.text.clone()).unwrap_or_default()
        };
        input.receive(output_of, context);
        pairs.iter().rfind(|step| !step.is_empty()).into_iter().for_each(|step| self.answered.note(step));
        let choice = body.wants_enum().then(|| choose(&input, context.model));

        let (id, mode) = (context.ids.generate("", 23), Mode { streamed: address.is_sse, background: false });
        let mut generation = Generation::new(id.clone(), input, mode, new_id, exchange, context);
        generation.traits.push(Trait::Unnumbered);
        generation.has_whole_parts = true;
        if let Some(step) = choice {
            generation.planner.dictate(vec![step], &id, context);
        }
        if body.wants_thoughts() && family.thinks() {
            generation.planner.reasoning = Some(Reasoning { sealed: String::new(), summary: THOUGHT });
        }
        if address.is_sse {
            // In place of the usual framing, which has comments.
            context.replies.open_stream(exchange, Framing::DataOnly);
        }
        let format = ResponseFormat {
            id,
            model: address.model.to_owned(),
            family,
            prompt_tokens: estimated_tokens(&exchange.request.body),
            is_sse: address.is_sse,
            is_array: address.route == Route::Stream,
            has_ended: Cell::new(false),
        };
        Ok(match self.running.start(generation, format, context) {
            Handled::Stream(status, _) => Handled::Stream(status, Framing::DataOnly),
            handled => handled,
        })
    }
}

/// An answer that must be one of the schema's values, with no quotes: the script's, or else the first.
fn choose(input: &ModelInput, model: &mut Model) -> ModelStep {
    let ModelInput { context, tools, instructions, .. } = input;
    let prompt =
        Prompt { context, tools, instructions, schema: None, has_workspace: false, has_subagents: false };
    let values = input.schema.iter().filter_map(|schema| schema["enum"].as_array()).flatten();
    let values: Vec<&str> = values.filter_map(Value::as_str).collect();
    match model.next(&prompt) {
        ModelStep::Say { text, .. } => {
            let first = values.first().filter(|_| !values.contains(&text.as_str()));
            ModelStep::Say { text: first.map_or(text, |first| (*first).to_owned()), last: true }
        }
        step => step,
    }
}

/// Only a call's id is ever sent.
fn new_id(_: IdKind, ids: &mut Ids) -> String {
    ids.generate("", 12)
}

fn check_key(request: &HttpRequest) -> Result<(), ApiError> {
    let in_query = request.param("key");
    let keys = [request.header("x-goog-api-key"), request.header("authorization"), in_query.as_deref()];
    match keys.into_iter().flatten().any(|key| !key.is_empty()) {
        true => Ok(()),
        false => Err(ApiError::new(403, "Method doesn't allow unregistered callers. Please use an API key.")),
    }
}

fn checked_body(request: &HttpRequest) -> Result<GenerateRequest, ApiError> {
    Field::from_body(&request.body)
        .into_value()
        .ok_or_else(|| ApiError::invalid("Invalid JSON payload received."))
}

fn count_tokens(request: &HttpRequest) -> Result<HttpReply, ApiError> {
    let body = checked_body(request)?;
    if !body.generate_content_request.is_object() {
        check_shapes(&body.contents)?;
    }
    let tokens = estimated_tokens(&request.body);
    let details = [json!({"modality": "TEXT", "tokenCount": tokens})];
    Ok(HttpReply::json(200, &json!({"totalTokens": tokens, "promptTokensDetails": details})))
}
