//! Chat Completions, which stores nothing between requests.

mod completion;
mod content_filter;
mod moderation;
mod request;

use boundary::{Description, DueFault, Exchange, Handled, HttpRequest};
use scenarios::fault::StateFault;
use scenarios::history::Seq;
use scenarios::point::Trait;

use super::error::ApiError;
use super::ids::item_id;
use super::request::{BASE, checked_body, route, unchecked_body};
use crate::context::Context;
use crate::protocol::{Protocol, Routed, Routes};
use crate::task::Wake;
use crate::turn::generation::{Foreground, Generation, Mode, estimated_tokens};
use completion::CompletionFormat;
use request::ChatRequest;

pub(crate) const ROUTES: &Routes<()> = &[("POST", "chat/completions", ())];

#[derive(Default)]
pub(crate) struct Chat {
    running: Foreground<CompletionFormat>,
    on_azure: bool,
}

impl Protocol for Chat {
    fn describe(&self, request: &HttpRequest, context: &Context<'_>) -> Option<Description> {
        Some(describe(&route(ROUTES, request)?, request, context))
    }

    fn handle(&mut self, exchange: &Exchange, context: &mut Context<'_>) -> Option<Handled> {
        route(ROUTES, &exchange.request)?;
        Some(self.complete(exchange, None, context).unwrap_or_else(Handled::from))
    }

    /// A turn runs inside its request, so there is no state for these faults to change.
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

    fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        self.running.wake(wake, context);
    }

    fn disconnected(&mut self, request: Seq, _: &mut Context<'_>) {
        self.running.disconnected(request);
    }
}

pub(crate) fn describe(routed: &Routed<'_, ()>, request: &HttpRequest, context: &Context<'_>) -> Description {
    let point = routed.point(BASE).with(Trait::Body, true);
    if !context.needs_points() {
        return Description::new(point);
    }
    let body: ChatRequest = unchecked_body(request);
    let model = context.for_history(|| Some(body.model_request()));
    Description { model, ..body.model_input(context.model).describe(point, context.model) }
}

impl Chat {
    /// Azure adds the results of its content filter, and a model's name there is any deployment's.
    pub fn on_azure() -> Self {
        Self { on_azure: true, ..Self::default() }
    }

    /// `default_model` is the one that the request's address stands for.
    pub fn complete(
        &mut self,
        exchange: &Exchange,
        default_model: Option<&str>,
        context: &mut Context<'_>,
    ) -> Result<Handled, ApiError> {
        let mut body: ChatRequest = checked_body(&exchange.request)?;
        body.model.or_insert(default_model.map(str::to_owned));
        body.check()?;
        if !self.on_azure {
            body.check_media()?;
        }
        let mut input = body.model_input(context.model);
        input.receive(|call| body.output_of(call), context);
        let (id, mode) = (
            context.ids.generate("chatcmpl-", 29),
            Mode { streamed: body.stream.is_true(), background: false },
        );
        let mut generation = Generation::new(id, input, mode, item_id, exchange, context);
        generation.traits.push(Trait::Unnumbered);
        let format = CompletionFormat {
            model: body.model.get().cloned().unwrap_or_default(),
            created: context.unix_time,
            prompt_tokens: estimated_tokens(&exchange.request.body),
            streams_usage: body.stream_options.member(|options| &options.include_usage).is_true(),
            moderation: body.moderation(),
            is_filtered: self.on_azure,
            calls_end_with_stop: body.calls_end_with_stop(),
        };
        // It is no point, so that a scenario strikes the same chunk at either vendor's address.
        if self.on_azure
            && mode.streamed
            && content_filter::sends_first_chunk(exchange.request.path(), &format.model)
        {
            context.replies.send(&generation.cursor.streams, &content_filter::first_chunk());
        }
        Ok(self.running.start(generation, format, context))
    }
}
