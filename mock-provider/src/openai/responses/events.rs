//! A generation written as the events of a Responses stream.

use boundary::Frame;
use scenarios::history::TurnStatus;
use serde::Serialize;

use super::object::{ObjectWriter, ResponseObject};
use super::output::{WireItem, WirePart};
use crate::openai::error::ErrorObject;
use crate::openai::failure::{LOCKED, turn_error};
use crate::turn::generation::{EventFormat, Generation, ItemKind, McpItem, McpJob, OutputItem, PendingEvent};

const ERROR: &str = "error";

pub(super) struct ResponseFormat {
    pub object: ObjectWriter,
    sequence: usize,
    /// The events so far, of a response whose stream can be resumed.
    pub log: Option<Vec<Frame>>,
}

/// Each type of event has some of the optional members.
#[derive(Default, Serialize)]
struct Event<'a> {
    #[serde(rename = "type")]
    kind: &'static str,
    sequence_number: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorObject>,
    #[serde(skip_serializing_if = "Option::is_none")]
    response: Option<ResponseObject<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    item_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    item: Option<WireItem<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    summary_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    part: Option<WirePart<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    arguments: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    logprobs: Option<[(); 0]>,
}

impl ResponseFormat {
    pub fn new(object: ObjectWriter, is_resumable: bool) -> Self {
        Self { object, sequence: 0, log: is_resumable.then(Vec::new) }
    }

    fn event<'a>(&self, kind: &'static str) -> Event<'a> {
        Event { kind, sequence_number: self.sequence, ..Event::default() }
    }
}

impl EventFormat for ResponseFormat {
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        generation: &Generation,
    ) -> Option<&'static str> {
        use PendingEvent as E;
        let is_locked_out = generation.failure_code() == Some(LOCKED);
        Some(match (event, item.map(|item| &item.kind)) {
            (E::Created, _) => "response.created",
            (E::Queued, _) => "response.queued",
            (E::InProgress, _) => "response.in_progress",
            (E::ItemAdded, _) => "response.output_item.added",
            (E::ItemDone, _) => "response.output_item.done",
            (E::Compacting, _) => "response.compaction.compacting",
            (E::McpStarted | E::Delta(_) | E::TextDone | E::McpEnded, Some(ItemKind::Mcp(item))) => {
                mcp_event(event, item)
            }
            (E::McpStarted | E::McpRequested | E::McpEnded, _) => return None,
            (E::Delta(_), Some(ItemKind::Call { .. })) => "response.function_call_arguments.delta",
            (E::TextDone, Some(ItemKind::Call { .. })) => "response.function_call_arguments.done",
            (E::PartAdded, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_part.added",
            (E::Delta(_), Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_text.delta",
            (E::TextDone, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_text.done",
            (E::PartDone, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_part.done",
            (E::PartAdded, _) => "response.content_part.added",
            (E::Delta(_), _) => "response.output_text.delta",
            (E::TextDone, _) => "response.output_text.done",
            (E::PartDone, _) => "response.content_part.done",
            // A turn that lost its conversation gets an error event, and then the stream just ends.
            (E::Error, _) if is_locked_out => return None,
            (E::Ended(_), _) if is_locked_out => ERROR,
            (E::Error, _) => ERROR,
            (E::Ended(TurnStatus::Completed), _) => "response.completed",
            (E::Ended(TurnStatus::Failed), _) => "response.failed",
            (E::Ended(TurnStatus::Incomplete), _) => "response.incomplete",
            (E::Ended(TurnStatus::Cancelled), _) => return None,
        })
    }

    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame {
        let mut wire = self.event(name);
        match generation.open_item().filter(|_| !is_about_response(event)) {
            _ if name == ERROR => wire.error = Some(turn_error(generation.failure_code()).error),
            None => wire.response = Some(self.object.response(generation)),
            Some(item) => {
                wire.output_index = Some(generation.open);
                match event {
                    PendingEvent::ItemAdded | PendingEvent::ItemDone => {
                        wire.item = Some(self.object.item(item))
                    }
                    _ => wire.fill_from(item, event),
                }
            }
        }
        Frame::json(Some(name), &wire)
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        match event {
            PendingEvent::TextDone | PendingEvent::PartDone | PendingEvent::ItemDone => {
                generation.open_item().and_then(OutputItem::model_text).into_iter().collect()
            }
            PendingEvent::Ended(_) if generation.failure_code() != Some(LOCKED) => generation.model_texts(),
            _ => Vec::new(),
        }
    }

    fn sent(&mut self, frame: &Frame) {
        self.sequence += 1;
        self.log.iter_mut().for_each(|log| log.push(frame.clone()));
    }

    fn keepalive(&self) -> Option<Frame> {
        Some(Frame::json(Some("keepalive"), &self.event("keepalive")))
    }
}

impl<'a> Event<'a> {
    /// Sets the members of an event from inside `item`.
    fn fill_from(&mut self, item: &'a OutputItem, event: &'a PendingEvent) {
        self.item_id = Some(&item.id);
        match (event, &item.kind) {
            (PendingEvent::Delta(delta), _) => self.delta = Some(&delta.text),
            (PendingEvent::TextDone, ItemKind::Call { .. } | ItemKind::Mcp(_)) => {
                (self.name, self.arguments) =
                    (item.call().map(|call| call.tool.as_str()), Some(item.text.as_str()));
            }
            (PendingEvent::TextDone, _) => self.text = Some(&item.text),
            (PendingEvent::PartAdded | PendingEvent::PartDone, _) => self.part = Some(WirePart::of(item)),
            _ => {}
        }
        match item.kind {
            ItemKind::Message { .. } => {
                (self.content_index, self.logprobs) = (Some(0), self.part.is_none().then_some([]))
            }
            ItemKind::Reasoning { .. } => self.summary_index = Some(0),
            ItemKind::Call { .. } | ItemKind::Compaction { .. } | ItemKind::Mcp(_) => {}
        }
    }
}

fn is_about_response(event: &PendingEvent) -> bool {
    matches!(
        event,
        PendingEvent::Created | PendingEvent::Queued | PendingEvent::InProgress | PendingEvent::Ended(_)
    )
}

/// The type of an event from inside an MCP item.
fn mcp_event(event: &PendingEvent, item: &McpItem) -> &'static str {
    let failed = item.result.as_ref().is_some_and(Result::is_err);
    match (event, &item.job) {
        (PendingEvent::Delta(_), _) => "response.mcp_call_arguments.delta",
        (PendingEvent::TextDone, _) => "response.mcp_call_arguments.done",
        (PendingEvent::McpStarted, McpJob::List) => "response.mcp_list_tools.in_progress",
        (PendingEvent::McpStarted, _) => "response.mcp_call.in_progress",
        (_, McpJob::List) if failed => "response.mcp_list_tools.failed",
        (_, McpJob::List) => "response.mcp_list_tools.completed",
        _ if failed => "response.mcp_call.failed",
        _ => "response.mcp_call.completed",
    }
}
