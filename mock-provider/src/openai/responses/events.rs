//! A generation written as the events of a Responses stream.

use boundary::Frame;
use scenarios::history::TurnStatus;
use serde::Serialize;

use super::object::{ObjectWriter, ResponseObject, failure};
use super::output::{Annotation, WireItem, WirePart};
use super::tool_items::CommandOutput;
use crate::openai::error::ErrorObject;
use crate::openai::failure::LOCKED;
use crate::turn::generation::{
    CallKind, EventFormat, Generation, HostedItem, HostedJob, ItemKind, McpItem, McpJob, OutputItem,
    PendingEvent,
};

const ERROR: &str = "error";
const COMMAND_ADDED: &str = "response.shell_call_command.added";
const COMMAND_DELTA: &str = "response.shell_call_command.delta";
const COMMAND_DONE: &str = "response.shell_call_command.done";

pub(crate) struct ResponseFormat {
    pub(super) object: ObjectWriter,
    pub sequence: usize,
    /// Its lane on a WebSocket, unless that is the default one.
    pub lane: Option<String>,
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
    stream_id: Option<&'a str>,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<[CommandOutput; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotation_index: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotation: Option<Annotation<'a>>,
}

impl ResponseFormat {
    pub(super) fn new(object: ObjectWriter, is_resumable: bool) -> Self {
        Self { object, sequence: 0, lane: None, log: is_resumable.then(Vec::new) }
    }

    fn event(&self, kind: &'static str) -> Event<'_> {
        Event { kind, sequence_number: self.sequence, stream_id: self.lane.as_deref(), ..Event::default() }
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
            (
                E::HostedStarted
                | E::CommandAdded
                | E::Delta(_)
                | E::CommandDone
                | E::TextDone
                | E::HostedWorking
                | E::HostedEnded,
                Some(ItemKind::Hosted(item)),
            ) => return hosted_event(event, item),
            (E::HostedStarted | E::HostedWorking | E::HostedEnded, _) => return None,
            (E::CommandAdded, _) => COMMAND_ADDED,
            (E::Delta(_), Some(ItemKind::Call { kind: CallKind::Shell, .. })) => COMMAND_DELTA,
            (E::CommandDone, _) => COMMAND_DONE,
            (E::Delta(_), Some(ItemKind::Call { kind: CallKind::Custom, .. })) => {
                "response.custom_tool_call_input.delta"
            }
            (E::TextDone, Some(ItemKind::Call { kind: CallKind::Custom, .. })) => {
                "response.custom_tool_call_input.done"
            }
            (E::Delta(_), Some(ItemKind::Call { .. })) => "response.function_call_arguments.delta",
            (E::TextDone, Some(ItemKind::Call { .. })) => "response.function_call_arguments.done",
            (E::PartAdded, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_part.added",
            (E::Delta(_), Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_text.delta",
            (E::TextDone, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_text.done",
            (E::PartDone, Some(ItemKind::Reasoning { .. })) => "response.reasoning_summary_part.done",
            (E::PartAdded, _) => "response.content_part.added",
            (E::Delta(_), _) => "response.output_text.delta",
            (E::Cited(_), _) => "response.output_text.annotation.added",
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
            _ if name == ERROR => wire.error = failure(generation).map(|failure| failure.error),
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
            PendingEvent::TextDone
            | PendingEvent::CommandDone
            | PendingEvent::PartDone
            | PendingEvent::ItemDone => {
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
        let commands = item.commands();
        self.item_id = Some(item.id.as_str())
            .filter(|_| ![COMMAND_ADDED, COMMAND_DELTA, COMMAND_DONE].contains(&self.kind));
        self.command_index = commands.len().checked_sub(1);
        match (event, &item.kind) {
            (PendingEvent::Delta(delta), _) => self.delta = Some(&delta.text),
            (PendingEvent::CommandDone, ItemKind::Hosted(hosted)) if self.kind != COMMAND_DONE => {
                self.output = Some([CommandOutput::of(hosted)]);
            }
            (PendingEvent::CommandAdded | PendingEvent::CommandDone, _) => {
                self.command = commands.last().copied()
            }
            (PendingEvent::Cited(citation), _) => {
                self.annotation_index = item.citations.len().checked_sub(1);
                self.annotation = Some(Annotation::of(citation));
            }
            (PendingEvent::TextDone, ItemKind::Hosted(_)) => self.code = Some(&item.text),
            (PendingEvent::TextDone, ItemKind::Call { kind: CallKind::Custom, .. }) => {
                self.input = Some(&item.text)
            }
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
                (self.content_index, self.logprobs) = (Some(0), self.delta.or(self.text).map(|_| []))
            }
            ItemKind::Reasoning { .. } => self.summary_index = Some(0),
            ItemKind::Call { .. } | ItemKind::Compaction { .. } | ItemKind::Mcp(_) | ItemKind::Hosted(_) => {}
        }
    }
}

fn is_about_response(event: &PendingEvent) -> bool {
    matches!(
        event,
        PendingEvent::Created | PendingEvent::Queued | PendingEvent::InProgress | PendingEvent::Ended(_)
    )
}

/// The type of an event from inside a hosted item, if it has one.
fn hosted_event(event: &PendingEvent, item: &HostedItem) -> Option<&'static str> {
    use PendingEvent as E;
    Some(match (&item.job, event) {
        (HostedJob::WebSearch { .. }, E::HostedStarted) => "response.web_search_call.in_progress",
        (HostedJob::WebSearch { .. }, E::HostedWorking) => "response.web_search_call.searching",
        (HostedJob::WebSearch { .. }, E::HostedEnded) => "response.web_search_call.completed",
        (HostedJob::FileSearch { .. }, E::HostedStarted) => "response.file_search_call.in_progress",
        (HostedJob::FileSearch { .. }, E::HostedWorking) => "response.file_search_call.searching",
        (HostedJob::FileSearch { .. }, E::HostedEnded) => "response.file_search_call.completed",
        (HostedJob::Code { .. }, E::HostedStarted) => "response.code_interpreter_call.in_progress",
        (HostedJob::Code { .. }, E::Delta(_)) => "response.code_interpreter_call_code.delta",
        (HostedJob::Code { .. }, E::TextDone) => "response.code_interpreter_call_code.done",
        (HostedJob::Code { .. }, E::HostedWorking) => "response.code_interpreter_call.interpreting",
        (HostedJob::Code { .. }, E::HostedEnded) => "response.code_interpreter_call.completed",
        (HostedJob::Shell { .. }, E::CommandAdded) => COMMAND_ADDED,
        (HostedJob::Shell { .. }, E::Delta(_)) => COMMAND_DELTA,
        (HostedJob::Shell { .. }, E::CommandDone) => COMMAND_DONE,
        (HostedJob::ShellOutput { .. }, E::CommandDone) => "response.shell_call_output_content.done",
        _ => return None,
    })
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
