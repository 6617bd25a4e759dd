//! A generation written as a chat completion, whole or in chunks.

use bytes::Bytes;
use scenarios::history::TurnStatus;
use serde_json::Value;

use crate::generation::{Beat, Dialect, Generation, Piece, Shape, failure_json, quoted};
use crate::stage::Frame;

const CHUNK: &str = "chat.completion.chunk";
/// A chat message has one text, so commentary and answer become its paragraphs.
const PARAGRAPH: &str = "\n\n";

pub(super) struct Completion {
    /// The members that the completion and each of its chunks begin with.
    head: String,
    prompt_tokens: usize,
    streams_usage: bool,
}

impl Completion {
    pub fn new(id: &str, body: &Value, prompt_tokens: usize, created: u64) -> Self {
        let model = &body["model"];
        Self {
            head: format!(
                r#""id":"{id}","created":{created},"model":{model},"service_tier":"default","system_fingerprint":null"#
            ),
            prompt_tokens,
            streams_usage: body["stream_options"]["include_usage"] == true,
        }
    }

    pub fn whole(&self, generation: &Generation) -> String {
        let texts: Vec<&str> = messages(generation).map(|piece| piece.text.as_str()).collect();
        let calls: Vec<String> = generation
            .output
            .iter()
            .filter_map(|piece| Some(format!("{{{}}}", call_members(piece)?)))
            .collect();
        let content = match texts.is_empty() && !calls.is_empty() {
            true => "null".to_owned(),
            false => quoted(&texts.join(PARAGRAPH)),
        };
        let calls =
            if calls.is_empty() { String::new() } else { format!(r#","tool_calls":[{}]"#, calls.join(",")) };
        let (head, reason, usage) = (&self.head, finish_reason(generation), self.usage(generation));
        format!(
            r#"{{{head},"object":"chat.completion","choices":[{{"index":0,"message":{{"role":"assistant","content":{content}{calls},"refusal":null,"annotations":[]}},"logprobs":null,"finish_reason":"{reason}"}}],"usage":{usage}}}"#
        )
    }

    /// What follows the chunk with the finish reason.
    pub fn trailer(&self, generation: &Generation) -> Bytes {
        let usage = self.streams_usage.then(|| {
            let (head, usage) = (&self.head, self.usage(generation));
            format!("data: {{{head},\"object\":\"{CHUNK}\",\"choices\":[],\"usage\":{usage}}}\n\n")
        });
        (usage.unwrap_or_default() + "data: [DONE]\n\n").into()
    }

    fn usage(&self, generation: &Generation) -> String {
        let (prompt, completion) = (self.prompt_tokens, generation.output_tokens());
        let total = prompt + completion;
        format!(
            r#"{{"prompt_tokens":{prompt},"completion_tokens":{completion},"total_tokens":{total},"prompt_tokens_details":{{"cached_tokens":0}},"completion_tokens_details":{{"reasoning_tokens":0}}}}"#
        )
    }
}

impl Dialect for Completion {
    fn name(&self, beat: &Beat, _piece: Option<&Piece>, _generation: &Generation) -> Option<&'static str> {
        match beat {
            Beat::Ended(TurnStatus::Failed) => Some("error"),
            Beat::Added | Beat::Delta(_) | Beat::Ended(_) => Some(CHUNK),
            _ => None,
        }
    }

    fn frame(&mut self, _name: &'static str, beat: &Beat, generation: &Generation) -> Frame {
        if let (Beat::Ended(_), Some(code)) = (beat, &generation.error) {
            return Frame { name: None, data: format!(r#"{{"error":{}}}"#, failure_json(code)) };
        }
        let role = if generation.open == 0 { r#""role":"assistant","refusal":null,"# } else { "" };
        let index = generation.output.iter().filter_map(Piece::call).count().saturating_sub(1);
        let call = generation.piece().filter(|piece| piece.call().is_some());
        let (delta, reason) = match (beat, call) {
            (Beat::Added, Some(piece)) => {
                let members = call_members(piece).unwrap_or_default();
                (format!(r#"{role}"tool_calls":[{{"index":{index},{members}}}]"#), None)
            }
            (Beat::Added, None) => {
                let lead = if messages(generation).count() > 1 { PARAGRAPH } else { "" };
                (format!(r#"{role}"content":{}"#, quoted(lead)), None)
            }
            (Beat::Delta(word), Some(_)) => {
                let arguments = quoted(&word.text);
                (
                    format!(r#""tool_calls":[{{"index":{index},"function":{{"arguments":{arguments}}}}}]"#),
                    None,
                )
            }
            (Beat::Delta(word), None) => (format!(r#""content":{}"#, quoted(&word.text)), None),
            _ if generation.output.is_empty() => {
                (format!(r#"{role}"content":"""#), Some(finish_reason(generation)))
            }
            _ => (String::new(), Some(finish_reason(generation))),
        };
        let (head, reason) = (&self.head, reason.map_or("null".to_owned(), quoted));
        let usage = if self.streams_usage { r#","usage":null"# } else { "" };
        let data = format!(
            r#"{{{head},"object":"{CHUNK}","choices":[{{"index":0,"delta":{{{delta}}},"logprobs":null,"finish_reason":{reason}}}]{usage}}}"#
        );
        Frame { name: None, data }
    }

    fn keepalive(&mut self) -> Bytes {
        Bytes::from_static(b": keep-alive\n\n")
    }
}

fn messages(generation: &Generation) -> impl Iterator<Item = &Piece> {
    generation.output.iter().filter(|piece| matches!(piece.shape, Shape::Message { .. }))
}

fn call_members(piece: &Piece) -> Option<String> {
    let call = piece.call()?;
    let (id, name, arguments) = (&call.id, quoted(&call.tool), quoted(&piece.text));
    Some(format!(r#""id":"{id}","type":"function","function":{{"name":{name},"arguments":{arguments}}}"#))
}

fn finish_reason(generation: &Generation) -> &'static str {
    match generation.ended {
        Some(TurnStatus::Incomplete) => "length",
        _ if generation.output.iter().any(|piece| piece.call().is_some()) => "tool_calls",
        _ => "stop",
    }
}
