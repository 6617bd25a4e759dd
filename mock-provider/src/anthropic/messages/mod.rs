//! Messages, with its threads, its token counts and the list of models.

mod blocks;
mod content;
mod history;
mod reply;
mod request;
mod thinking;
mod threads;
mod tools;

use std::sync::Arc;

use boundary::{Description, DueFault, Exchange, Handled, HttpReply, HttpRequest};
use parking_lot::Mutex;
use scenarios::fault::StateFault;
use scenarios::history::{Access, Seq};
use scenarios::point::{Point, Trait};
use serde_json::{Value, json};

use super::error::ApiError;
use super::models;
use super::request::{BASE, check_key, checked_body, route};
use crate::context::Context;
use crate::json::unchecked_body;
use crate::protocol::{Protocol, Routes};
use crate::store::Ids;
use crate::task::Wake;
use crate::turn::generation::{Foreground, Generation, IdKind, Mode, Reasoning, estimated_tokens};
use reply::MessageFormat;
use request::MessagesRequest;
use threads::{Progress, ThreadTurn, Threads};

#[derive(Clone, Copy)]
enum Route {
    Create,
    CountTokens,
    ListModels,
    GetModel,
}

const ROUTES: &Routes<Route> = &[
    ("POST", "messages", Route::Create),
    ("POST", "messages/count_tokens", Route::CountTokens),
    ("GET", "models", Route::ListModels),
    ("GET", "models/*", Route::GetModel),
];

#[derive(Default)]
pub(super) struct Messages {
    running: Foreground<MessageFormat>,
    /// Each running turn of a thread has a handle, to store its reply.
    threads: Arc<Mutex<Threads>>,
}

impl Protocol for Messages {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        let routed = route(ROUTES, request)?;
        let point = routed.point(BASE).with(Trait::Body, true);
        Some(match routed.route {
            Route::Create if context.needs_points() => self.describe_message(point, request, context),
            Route::CountTokens => Description { access: Some(Access::Read), ..Description::new(point) },
            Route::Create | Route::ListModels | Route::GetModel => Description::new(point),
        })
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        let request = &exchange.request;
        let routed = route(ROUTES, request)?;
        let found = |body: Value| Handled::Now(HttpReply::json(200, &body));
        let handled = match routed.route {
            Route::Create => self.create(exchange, context),
            Route::CountTokens => count_tokens(request).map(found),
            Route::ListModels => check_key(request).map(|()| found(models::list())),
            Route::GetModel => check_key(request).map(|()| found(models::model(routed.ids[0]))),
        };
        Some(handled.unwrap_or_else(Handled::from))
    }

    /// A turn runs inside its request, and a thread has neither a session nor compute.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn apply_fault(&mut self, fault: StateFault, _: &DueFault, _: Option<&Exchange>, _: &mut Context<'_>) {
        match fault {
            StateFault::Hurry
            | StateFault::KeepBusy
            | StateFault::LateStart
            | StateFault::RecycleCompute
            | StateFault::ExpireSession
            | StateFault::ExpireContainer => {}
        }
    }

    fn describe_mark(&self, point: Point) -> Point {
        point.with(Trait::Stateful, !self.threads.lock().is_empty())
    }

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.running.wake(wake, context);
    }

    fn disconnected(&mut self, request: Seq, _: &mut Context<'_>) {
        self.running.disconnected(request);
    }

    fn forget(&mut self, _: &mut Context<'_>) {
        *self.threads.lock() = Threads::default();
    }

    fn age(&mut self, _: &mut Context<'_>) {
        self.threads.lock().age();
    }
}

impl Messages {
    fn describe_message(&self, point: Point, request: &HttpRequest, context: &Context<'_>) -> Description {
        let mut body: MessagesRequest = unchecked_body(request);
        let model = context.for_history(|| Some(body.model_request()));
        let earlier = self.threads.lock().named_by(&body);
        earlier.iter().for_each(|earlier| earlier.restore(&mut body));
        let described = body.model_input(context.model).describe(point, context.model);
        // A thread that is lost took its tools with it, so their absence says nothing.
        let is_lost = body.continues_thread() && earlier.is_none();
        Description { model, side: (described.side && !is_lost) || body.wants_no_output(), ..described }
    }

    fn create(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Result<Handled, ApiError> {
        let request = &exchange.request;
        let mut body: MessagesRequest = checked_body(request)?;
        body.check_generation(request)?;
        self.threads.lock().check(&body, context.unix_time)?;
        let earlier = self.threads.lock().named_by(&body);
        earlier.iter().for_each(|earlier| earlier.restore(&mut body));
        body.check_prompt()?;

        let mut input = body.model_input(context.model);
        input.receive(|call| body.output_of(call), context);
        let (id, mode) =
            (context.ids.generate("msg_", 24), Mode { streamed: body.stream.is_true(), background: false });
        let mut generation = Generation::new(id.clone(), input, mode, new_id, exchange, context);
        generation.traits.push(Trait::Unnumbered);
        generation.planner.reasoning =
            body.thinking_summary().map(|summary| Reasoning { sealed: String::new(), summary });
        if body.wants_no_output() {
            generation.planner.dictate(Vec::new(), &id, context);
        }

        let input_tokens = estimated_tokens(&request.body) + earlier.map_or(0, |earlier| earlier.tokens);
        let format = MessageFormat {
            model: body.model_name().to_owned(),
            input_tokens,
            wants_no_output: body.wants_no_output(),
            unchecked_tools: unchecked_tools(&body, request),
            thread: ThreadTurn::of(body, input_tokens).map(|turn| (turn, Arc::clone(&self.threads))),
        };
        if let Some((turn, _)) = &format.thread {
            self.threads.lock().mark(turn, Progress::BeingContinued);
        }
        Ok(self.running.start(generation, format, context))
    }
}

fn count_tokens(request: &HttpRequest) -> Result<Value, ApiError> {
    checked_body::<MessagesRequest>(request)?.check_prompt()?;
    Ok(json!({"input_tokens": estimated_tokens(&request.body)}))
}

/// The tools whose input the request wants streamed as it is generated.
fn unchecked_tools(body: &MessagesRequest, request: &HttpRequest) -> Vec<String> {
    let by_default =
        request.header("anthropic-beta").is_some_and(|betas| betas.contains("fine-grained-tool-streaming"));
    let tools = if body.stream.is_true() { body.current_tools() } else { Vec::new() };
    let eager = tools.into_iter().filter(|tool| *tool.eager_input_streaming.get().unwrap_or(&by_default));
    eager.filter_map(|tool| tool.name.into_value()).collect()
}

/// Only a call's id is ever sent.
fn new_id(kind: IdKind, ids: &mut Ids) -> String {
    ids.generate(if matches!(kind, IdKind::Call) { "toolu_" } else { "block_" }, 24)
}
