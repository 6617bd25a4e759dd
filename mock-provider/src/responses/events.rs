//! A generation written as a Response object and as its stream of events.
//!
//! These are written as text, since building trees of values costs most of a request's time.

use std::fmt::Write;

use bytes::Bytes;
use scenarios::history::TurnStatus;
use serde_json::Value;

use super::context::{conversation_of, functions};
use crate::generation::{
    Beat, Dialect, Generation, LOCKED, Piece, Progress, Shape, failure_json, failure_message, quoted,
};
use crate::stage::Frame;

/// The members of a request that its response repeats, each with its default.
const ECHOED: [(&str, &str); 19] = [
    ("model", r#""gpt-5""#),
    ("background", "false"),
    ("instructions", "null"),
    ("max_output_tokens", "null"),
    ("max_tool_calls", "null"),
    ("metadata", "{}"),
    ("parallel_tool_calls", "true"),
    ("previous_response_id", "null"),
    ("prompt_cache_key", "null"),
    ("reasoning", r#"{"effort":null,"summary":null}"#),
    ("safety_identifier", "null"),
    ("service_tier", r#""default""#),
    ("store", "true"),
    ("temperature", "1.0"),
    ("tool_choice", r#""auto""#),
    ("top_logprobs", "0"),
    ("top_p", "1.0"),
    ("truncation", r#""disabled""#),
    ("user", "null"),
];

pub(super) struct Writer {
    /// The members that never change.
    head: String,
    input_tokens: usize,
    /// The namespace of each function that is in one.
    namespaces: Vec<(String, String)>,
    sequence: usize,
    /// The events so far, of a response whose stream can be resumed.
    pub log: Option<Vec<(&'static str, String)>>,
}

impl Writer {
    pub fn new(id: &str, body: &Value, input_tokens: usize, created_at: u64) -> Self {
        let mut head = String::with_capacity(768);
        write!(head, r#""id":"{id}","object":"response","created_at":{created_at}"#).ok();
        for (key, default) in ECHOED {
            head.extend([",\"", key, "\":"]);
            // A request has few members, and comparing their names is quicker than hashing one.
            match body
                .as_object()
                .into_iter()
                .flatten()
                .find(|(name, value)| *name == key && !value.is_null())
            {
                Some((_, value)) => head.push_str(&serde_json::to_string(value).unwrap_or_default()),
                None => head.push_str(default),
            }
        }
        let tools = body["tools"].as_array().into_iter().flatten().map(echo_tool).collect::<Vec<_>>();
        head.extend([r#","tools":["#, &tools.join(","), r#"],"text":{"format":"#]);
        match &body["text"]["format"] {
            Value::Null => head.push_str(r#"{"type":"text"}"#),
            format => head.push_str(&format.to_string()),
        }
        head.extend([
            r#","verbosity":"#,
            &quoted(body["text"]["verbosity"].as_str().unwrap_or("medium")),
            "}",
        ]);
        if let Some(id) = conversation_of(body) {
            head.extend([r#","conversation":{"id":"#, &quoted(id), "}"]);
        }
        let namespaces = functions(body)
            .filter_map(|(tool, namespace)| namespace.zip(tool["name"].as_str()))
            .map(|(namespace, name)| (name.to_owned(), namespace.to_owned()));
        let resumable = body["background"] == true && body["stream"] == true;
        Self {
            head,
            input_tokens,
            namespaces: namespaces.collect(),
            sequence: 0,
            log: resumable.then(Vec::new),
        }
    }

    /// Adds a member that only Foundry's responses have.
    pub fn add(&mut self, key: &str, value: &Value) {
        write!(self.head, r#","{key}":{value}"#).ok();
    }

    pub fn response(&self, generation: &Generation) -> String {
        let status = match generation.ended {
            Some(TurnStatus::Completed) => "completed",
            Some(TurnStatus::Failed) => "failed",
            Some(TurnStatus::Cancelled) => "cancelled",
            Some(TurnStatus::Incomplete) => "incomplete",
            None if generation.started => "in_progress",
            None => "queued",
        };
        let mut json = String::with_capacity(self.head.len() + 768);
        json.extend(["{", &self.head, r#","status":""#, status, r#"","error":"#]);
        match &generation.error {
            Some(code) => {
                json.extend([r#"{"code":"#, &quoted(code), r#","message":""#, failure_message(code), "\"}"])
            }
            None => json.push_str("null"),
        }
        let details = if status == "incomplete" { r#"{"reason":"max_output_tokens"}"# } else { "null" };
        let completed_at =
            if status == "completed" { generation.ended_at.to_string() } else { "null".to_owned() };
        json.extend([
            r#","incomplete_details":"#,
            details,
            r#","completed_at":"#,
            &completed_at,
            r#","output":["#,
        ]);
        for (index, piece) in generation.output.iter().enumerate() {
            json.extend([if index == 0 { "" } else { "," }, &self.item(piece)]);
        }
        let usage = match generation.ended {
            Some(TurnStatus::Completed | TurnStatus::Incomplete) => {
                usage(self.input_tokens, generation.output_tokens())
            }
            _ => "null".to_owned(),
        };
        json.extend([r#"],"usage":"#, &usage, "}"]);
        json
    }

    pub fn item(&self, piece: &Piece) -> String {
        let namespace =
            piece.call().and_then(|call| self.namespaces.iter().find(|(name, _)| *name == call.tool));
        item_json(piece, namespace.map(|(_, namespace)| namespace.as_str()))
    }

    fn event(&mut self, name: &'static str, members: &[&str]) -> Frame {
        let mut data =
            String::with_capacity(name.len() + 48 + members.iter().map(|part| part.len()).sum::<usize>());
        data.extend([r#"{"type":""#, name, r#"","sequence_number":"#]);
        write!(data, "{}", self.sequence).ok();
        data.extend(members.iter().copied().chain(["}"]));
        self.sequence += 1;
        if let Some(log) = &mut self.log {
            log.push((name, data.clone()));
        }
        Frame { name: Some(name.into()), data }
    }
}

impl Dialect for Writer {
    fn name(&self, beat: &Beat, piece: Option<&Piece>, generation: &Generation) -> Option<&'static str> {
        let is_locked_out = generation.error.as_deref() == Some(LOCKED);
        Some(match (beat, piece.map(|piece| &piece.shape)) {
            (Beat::Created, _) => "response.created",
            (Beat::Queued, _) => "response.queued",
            (Beat::InProgress, _) => "response.in_progress",
            (Beat::Added, _) => "response.output_item.added",
            (Beat::Done, _) => "response.output_item.done",
            (Beat::Compacting, _) => "response.compaction.compacting",
            (Beat::McpBegun | Beat::Delta(_) | Beat::TextDone | Beat::McpEnded, Some(Shape::Mcp(piece))) => {
                return super::mcp::event_name(beat, piece);
            }
            (Beat::McpBegun | Beat::McpAsked | Beat::McpEnded, _) => return None,
            (Beat::Delta(_), Some(Shape::Call { .. })) => "response.function_call_arguments.delta",
            (Beat::TextDone, Some(Shape::Call { .. })) => "response.function_call_arguments.done",
            (Beat::PartAdded, Some(Shape::Reasoning { .. })) => "response.reasoning_summary_part.added",
            (Beat::Delta(_), Some(Shape::Reasoning { .. })) => "response.reasoning_summary_text.delta",
            (Beat::TextDone, Some(Shape::Reasoning { .. })) => "response.reasoning_summary_text.done",
            (Beat::PartDone, Some(Shape::Reasoning { .. })) => "response.reasoning_summary_part.done",
            (Beat::PartAdded, _) => "response.content_part.added",
            (Beat::Delta(_), _) => "response.output_text.delta",
            (Beat::TextDone, _) => "response.output_text.done",
            (Beat::PartDone, _) => "response.content_part.done",
            // The loser of a conversation gets an error event, and then the stream just ends.
            (Beat::Error, _) if is_locked_out => return None,
            (Beat::Ended(_), _) if is_locked_out => "error",
            (Beat::Error, _) => "error",
            (Beat::Ended(TurnStatus::Completed), _) => "response.completed",
            (Beat::Ended(TurnStatus::Failed), _) => "response.failed",
            (Beat::Ended(TurnStatus::Incomplete), _) => "response.incomplete",
            (Beat::Ended(TurnStatus::Cancelled), _) => return None,
        })
    }

    fn frame(&mut self, name: &'static str, beat: &Beat, generation: &Generation) -> Frame {
        let index = || generation.open.to_string();
        match (beat, generation.piece()) {
            _ if name == "error" => self.event(
                name,
                &[r#","error":"#, &failure_json(generation.error.as_deref().unwrap_or_default())],
            ),
            (Beat::Created | Beat::Queued | Beat::InProgress | Beat::Ended(_), _) | (_, None) => {
                self.event(name, &[r#","response":"#, &self.response(generation)])
            }
            (Beat::Added | Beat::Done, Some(piece)) => {
                self.event(name, &[r#","output_index":"#, &index(), r#","item":"#, &self.item(piece)])
            }
            (_, Some(piece)) => {
                let (before, value, after) = detail(beat, piece);
                self.event(
                    name,
                    &[r#","item_id":""#, &piece.id, r#"","output_index":"#, &index(), before, &value, after],
                )
            }
        }
    }

    fn keepalive(&mut self) -> Bytes {
        self.event("keepalive", &[]).bytes()
    }
}

/// The members of an event from inside a piece: a value, and the text around it.
fn detail(beat: &Beat, piece: &Piece) -> (&'static str, String, &'static str) {
    let text = || quoted(if let Beat::Delta(word) = beat { &word.text } else { &piece.text });
    match (&piece.shape, beat) {
        (Shape::Compaction { .. }, _) | (Shape::Mcp(_), Beat::McpBegun | Beat::McpEnded) => {
            Default::default()
        }
        (Shape::Mcp(_), Beat::TextDone) => (r#","arguments":"#, text(), ""),
        (Shape::Call { .. }, Beat::Delta(_)) | (Shape::Mcp(_), _) => (r#","delta":"#, text(), ""),
        (Shape::Call { call, .. }, _) => {
            (r#","name":"#, quoted(&call.tool) + r#","arguments":"# + &text(), "")
        }
        (Shape::Reasoning { .. }, Beat::Delta(_)) => (r#","summary_index":0,"delta":"#, text(), ""),
        (Shape::Reasoning { .. }, Beat::TextDone) => (r#","summary_index":0,"text":"#, text(), ""),
        (Shape::Reasoning { .. }, _) => (r#","summary_index":0,"part":"#, part(piece), ""),
        (Shape::Message { .. }, Beat::Delta(_)) => {
            (r#","content_index":0,"delta":"#, text(), r#","logprobs":[]"#)
        }
        (Shape::Message { .. }, Beat::TextDone) => {
            (r#","content_index":0,"text":"#, text(), r#","logprobs":[]"#)
        }
        (Shape::Message { .. }, _) => (r#","content_index":0,"part":"#, part(piece), ""),
    }
}

fn part(piece: &Piece) -> String {
    let text = quoted(&piece.text);
    match piece.shape {
        Shape::Reasoning { .. } => [r#"{"type":"summary_text","text":"#, &text, "}"].concat(),
        _ => [r#"{"type":"output_text","text":"#, &text, r#","annotations":[],"logprobs":[]}"#].concat(),
    }
}

pub(super) fn item_json(piece: &Piece, namespace: Option<&str>) -> String {
    let (id, status) = (&piece.id, piece.progress.status());
    match &piece.shape {
        Shape::Message { last } => {
            let is_blank = piece.text.is_empty() && piece.progress == Progress::Open;
            let content = if is_blank { String::new() } else { part(piece) };
            let phase = if *last { "final_answer" } else { "commentary" };
            [
                r#"{"id":""#,
                id,
                r#"","type":"message","status":""#,
                status,
                r#"","role":"assistant","phase":""#,
                phase,
                r#"","content":["#,
                &content,
                "]}",
            ]
            .concat()
        }
        Shape::Call { call, .. } => {
            let (call_id, name, arguments) = (&call.id, quoted(&call.tool), quoted(&piece.text));
            let namespace =
                namespace.map(|name| format!(r#","namespace":{}"#, quoted(name))).unwrap_or_default();
            format!(
                r#"{{"id":"{id}","type":"function_call","status":"{status}","call_id":"{call_id}","name":{name},"arguments":{arguments}{namespace}}}"#
            )
        }
        Shape::Reasoning { sealed } => {
            let summary = if piece.text.is_empty() { String::new() } else { part(piece) };
            let sealed =
                sealed.as_ref().map(|text| format!(r#","encrypted_content":"{text}""#)).unwrap_or_default();
            format!(r#"{{"id":"{id}","type":"reasoning","summary":[{summary}]{sealed}}}"#)
        }
        Shape::Mcp(mcp) => super::mcp::item_json(piece, mcp),
        Shape::Compaction { sealed } => {
            format!(r#"{{"id":"{id}","type":"compaction","encrypted_content":"{sealed}"}}"#)
        }
    }
}

pub(super) fn usage(input: usize, output: usize) -> String {
    let total = input + output;
    format!(
        r#"{{"input_tokens":{input},"input_tokens_details":{{"cached_tokens":0,"cache_write_tokens":0}},"output_tokens":{output},"output_tokens_details":{{"reasoning_tokens":0}},"total_tokens":{total}}}"#
    )
}

/// A tool as it was given, and a function with its defaults.
fn echo_tool(tool: &Value) -> String {
    let mut json = serde_json::to_string(tool).unwrap_or_default();
    if tool["type"] == "function" {
        json.pop();
        for (key, default) in [("description", "null"), ("parameters", "null"), ("strict", "true")] {
            if tool.get(key).is_none() {
                json.extend([",\"", key, "\":", default]);
            }
        }
        json.push('}');
    }
    json
}
