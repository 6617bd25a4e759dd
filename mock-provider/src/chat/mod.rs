//! Chat Completions, which keeps nothing between requests.

mod chunks;
mod messages;

use scenarios::history::{Seq, TurnStatus};
use scenarios::point::Trait;

use crate::generation::{
    BYTES_PER_TOKEN, Conclusion, Delivery, Foreground, Generation, QUICK_RETRY, failure_reply,
};
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::protocol::{Handled, Label, Protocol, find_route, route_point};
use crate::refusals::check_request;
use crate::stage::{Stage, Wake};
use chunks::Completion;

const ROUTES: &[(&str, &str, ())] = &[("POST", "chat/completions", ())];

#[derive(Default)]
pub(crate) struct Chat {
    running: Foreground<Completion>,
}

impl Protocol for Chat {
    fn label(&self, path: &[&str], request: &Incoming, stage: &Stage) -> Option<Label> {
        let ((), template, _) = find_route(ROUTES, request, path)?;
        let point = route_point(request, template).with(Trait::Body, true);
        Some(messages::brief(request.json(), &stage.model).label(point, &stage.model))
    }

    fn handle(
        &mut self,
        path: &[&str],
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Option<Result<Handled, Refusal>> {
        find_route(ROUTES, &exchange.request, path)?;
        Some(check_request(&exchange.request).and_then(|()| self.complete(exchange, stage)))
    }

    fn wake(&mut self, wake: &Wake, stage: &mut Stage) {
        self.running.wake(wake, stage);
    }

    fn disconnected(&mut self, request: Seq, _stage: &mut Stage) {
        self.running.disconnected(request);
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
        Ok(self.running.begin(generation, completion, stage))
    }
}

impl Conclusion for Completion {
    fn conclude(self, generation: &Generation, stage: &mut Stage) -> Option<Answer> {
        if generation.delivery.streamed {
            if generation.ended != Some(TurnStatus::Failed) {
                stage.send(&generation.streams, &self.trailer(generation));
            }
            return None;
        }
        Some(match &generation.error {
            Some(code) => failure_reply(code).with_header("retry-after-ms", QUICK_RETRY.as_millis()),
            None => Answer::bytes(200, "application/json", self.whole(generation)),
        })
    }
}
