//! A generation written as a `GenerateContentResponse`, whole or in chunks.
//!
//! A stream has no terminal event: only the `finishReason` of its last chunk shows that it is complete.

use std::cell::Cell;

use boundary::{Frame, HttpReply};
use scenarios::history::TurnStatus;
use scenarios::point::Point;
use serde::Serialize;

use super::failure::{finish_reason, turn_error};
use super::models::Family;
use super::proto_json::Object;
use super::signature::sign;
use crate::context::Context;
use crate::model::label_announced;
use crate::turn::generation::{
    EventFormat, ForegroundFormat, Generation, ItemKind, ItemStatus, OutputItem, PendingEvent,
};

/// The events have no names on the wire. These are for scenarios.
const CHUNK: &str = "chunk";
const ERROR: &str = "error";
/// Clients join the texts of a reply with nothing between them.
const PARAGRAPH: &str = "\n\n";

pub(super) struct ResponseFormat {
    pub id: String,
    pub model: String,
    pub family: Family,
    pub prompt_tokens: usize,
    pub is_sse: bool,
    /// A stream was asked for without `alt=sse`.
    pub is_array: bool,
    /// The frame that ends the stream has been written.
    pub has_ended: Cell<bool>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    candidates: [Candidate<'a>; 1],
    usage_metadata: Usage,
    model_version: &'a str,
    response_id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Candidate<'a> {
    content: Content<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finish_reason: Option<&'static str>,
    index: usize,
}

#[derive(Serialize)]
struct Content<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parts: Vec<Part<'a>>,
    role: &'static str,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    function_call: Option<FunctionCall<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<String>,
}

#[derive(Serialize)]
struct FunctionCall<'a> {
    name: &'a str,
    args: &'a Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Usage {
    prompt_token_count: usize,
    candidates_token_count: usize,
    total_token_count: usize,
}

impl<'a> Part<'a> {
    fn text(text: &'a str) -> Self {
        Self { text: Some(text), ..Self::default() }
    }

    /// Some or all of the text of `item`.
    fn of_item(text: &'a str, item: &OutputItem) -> Self {
        Self { thought: matches!(item.kind, ItemKind::Reasoning { .. }).then_some(true), ..Self::text(text) }
    }
}

impl ResponseFormat {
    fn response<'a>(
        &'a self,
        parts: Vec<Part<'a>>,
        reason: Option<&'static str>,
        tokens: usize,
    ) -> Response<'a> {
        Response {
            candidates: [Candidate {
                content: Content { parts, role: "model" },
                finish_reason: reason,
                index: 0,
            }],
            usage_metadata: Usage {
                prompt_token_count: self.prompt_tokens,
                candidates_token_count: tokens,
                total_token_count: self.prompt_tokens + tokens,
            },
            model_version: &self.model,
            response_id: &self.id,
        }
    }

    fn chunk(&self, part: Option<Part<'_>>, reason: Option<&'static str>, generation: &Generation) -> Frame {
        self.has_ended.set(reason.is_some());
        Frame::json(None, &self.response(part.into_iter().collect(), reason, generation.output_tokens()))
    }

    /// Only the first of parallel calls is signed.
    fn call_part<'a>(&self, item: &'a OutputItem, generation: &Generation) -> Option<Part<'a>> {
        let call = item.call().filter(|_| item.status != ItemStatus::Incomplete)?;
        let is_first =
            generation.output.iter().find_map(OutputItem::call).is_some_and(|first| first.id == call.id);
        let id = (self.family == Family::Current).then_some(call.id.as_str());
        Some(Part {
            function_call: Some(FunctionCall { name: &call.tool, args: &call.args, id }),
            thought_signature: (is_first && self.family.thinks()).then(|| sign(&self.id)),
            ..Part::default()
        })
    }

    /// The signature of a reply that makes no call goes on its last text.
    fn closing_part<'a>(&self, text: &'a str, generation: &Generation) -> Part<'a> {
        let is_signed =
            self.family == Family::Current && generation.output.iter().all(|item| item.call().is_none());
        Part { thought_signature: is_signed.then(|| sign(&self.id)), ..Part::text(text) }
    }

    /// Before Gemini 3, the chunk with the last of the output has the finish reason too.
    fn finishes_with_output(&self) -> bool {
        self.is_sse && self.family != Family::Current
    }

    fn whole(&self, reason: &'static str, generation: &Generation) -> HttpReply {
        let with_text =
            || generation.output.iter().filter(|item| item.call().is_none() && !item.text.is_empty());
        let texts: Vec<&str> =
            with_text().filter(|item| is_message(item)).map(|item| item.text.as_str()).collect();
        let text = texts.join(PARAGRAPH);
        let thoughts =
            with_text().filter(|item| !is_message(item)).map(|item| Part::of_item(&item.text, item));
        let words = (!text.is_empty()).then(|| self.closing_part(&text, generation));
        let calls = generation.output.iter().filter_map(|item| self.call_part(item, generation));
        let parts = thoughts.chain(words).chain(calls).collect();
        let response = self.response(parts, Some(reason), generation.output_tokens());
        if self.is_array { HttpReply::json(200, &[response]) } else { HttpReply::json(200, &response) }
    }
}

impl EventFormat for ResponseFormat {
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        turn: &Generation,
    ) -> Option<&'static str> {
        let is_error = turn.failure.is_some() && finish_reason(turn.failure_code()).is_none();
        match event {
            _ if self.has_ended.get() => None,
            PendingEvent::ItemAdded => item.and_then(|item| item.call().or(item.tool_call())).map(|_| CHUNK),
            PendingEvent::Error | PendingEvent::Ended(_) if is_error => Some(ERROR),
            PendingEvent::Delta(_) | PendingEvent::Ended(_) => Some(CHUNK),
            _ => None,
        }
    }

    fn label(&self, point: Point, event: &PendingEvent) -> Point {
        match event {
            PendingEvent::Ended(_) if point.name == CHUNK && point.calls.is_empty() => {
                point.detail("the last")
            }
            PendingEvent::Ended(_) if point.name == CHUNK => {
                let detail = format!("the last, after {}", point.calls.join(", "));
                point.detail(detail)
            }
            _ if self.finishes_with_output() => label_announced(point),
            _ => point,
        }
    }

    fn lead(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        let (PendingEvent::Delta(delta), Some(item)) = (event, generation.open_item()) else { return None };
        let is_first_delta = is_message(item) && item.text.len() == delta.text.len();
        (is_first_delta && generation.output[..generation.open].iter().any(is_message))
            .then(|| self.chunk(Some(Part::text(PARAGRAPH)), None, generation))
    }

    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame {
        if name == ERROR {
            self.has_ended.set(true);
            let error = turn_error(generation.failure_code());
            return if matches!(event, PendingEvent::Error) {
                error.into_data()
            } else {
                error.into_bare_json()
            };
        }
        let stop = (self.finishes_with_output() && has_sent_all(generation)).then_some("STOP");
        let (part, reason) = match (event, generation.open_item()) {
            (PendingEvent::Delta(delta), Some(item)) => (Some(Part::of_item(&delta.text, item)), stop),
            (PendingEvent::ItemAdded, Some(item)) if item.call().is_some() => {
                match self.call_part(item, generation) {
                    Some(part) => (Some(part), stop),
                    None => (None, Some(cut_reason(generation))),
                }
            }
            (PendingEvent::Ended(_), _) => (Some(self.closing_part("", generation)), reason_of(generation)),
            // A call that is made in words follows in deltas.
            _ => (Some(Part::text("")), None),
        };
        self.chunk(part, reason, generation)
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        let call = generation.open_item().filter(|_| matches!(event, PendingEvent::ItemAdded));
        call.and_then(OutputItem::model_text).into_iter().collect()
    }

    fn keepalive(&self) -> Option<Frame> {
        Some(Frame::json(None, &self.response(vec![Part::text("")], None, 0)))
    }
}

impl ForegroundFormat for ResponseFormat {
    fn finish(self, generation: &Generation, context: &mut Context<'_>) -> Option<HttpReply> {
        (!self.is_sse).then(|| match reason_of(generation) {
            None => turn_error(generation.failure_code()).reply(),
            Some(reason) => HttpReply {
                texts: context.for_history(|| generation.model_texts()),
                ..self.whole(reason, generation)
            },
        })
    }
}

fn is_message(item: &OutputItem) -> bool {
    matches!(item.kind, ItemKind::Message { .. })
}

/// Whether the event that has just been committed carries the last of an output that is complete.
fn has_sent_all(generation: &Generation) -> bool {
    let is_last =
        |item: &OutputItem| matches!(item.kind, ItemKind::Message { last: true } | ItemKind::Call { .. });
    let has_more = |event: &PendingEvent| matches!(event, PendingEvent::Delta(_) | PendingEvent::Ended(_));
    generation.open_item().is_some_and(is_last)
        && generation.planner.upcoming.is_empty()
        && !generation.cursor.pending.iter().any(has_more)
}

/// The finish reason of a generation that has ended, unless it ended with an error.
fn reason_of(generation: &Generation) -> Option<&'static str> {
    match generation.ended {
        Some(TurnStatus::Failed) => finish_reason(generation.failure_code()),
        Some(TurnStatus::Incomplete) => Some(cut_reason(generation)),
        Some(TurnStatus::Cancelled) => Some("OTHER"),
        _ => Some("STOP"),
    }
}

/// The service parses a call itself, and sends none that it cannot parse.
fn cut_reason(generation: &Generation) -> &'static str {
    match generation.open_item().and_then(OutputItem::call) {
        Some(call) if call.malformed => "MALFORMED_FUNCTION_CALL",
        _ => "MAX_TOKENS",
    }
}
