//! Speech, which is always the same silence.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use boundary::{Frame, HttpReply};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::media;
use super::request::{Answer, SideRequest, one_of};
use crate::context::Context;
use crate::form::describe_bytes;
use crate::json::{Field, JsonType};
use crate::openai::error::ApiError;
use crate::turn::generation::estimated_tokens;

const MOST_CHARACTERS: usize = 4096;
const OUTPUT_TOKENS: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default)]
struct SpeechRequest {
    model: Field<String>,
    input: Field<String>,
    voice: Value,
    response_format: Field<String>,
    stream_format: Field<String>,
}

impl JsonType for SpeechRequest {}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Event {
    #[serde(rename = "speech.audio.delta")]
    Delta { audio: String },
    #[serde(rename = "speech.audio.done")]
    Done { usage: Usage },
}

#[derive(Serialize)]
struct Usage {
    input_tokens: usize,
    output_tokens: usize,
    total_tokens: usize,
}

pub(super) fn create(request: &SideRequest<'_>, _: &mut Context<'_>) -> Answer {
    let body: SpeechRequest = request.json()?;
    request.model(body.model.text())?;
    let input = body.input.required("input")?;
    if input.chars().count() > MOST_CHARACTERS {
        let message = format!("Invalid 'input': a text may have at most {MOST_CHARACTERS} characters.");
        return Err(ApiError::invalid("input", message));
    }
    if body.voice.is_null() {
        return Err(ApiError::missing("voice"));
    }
    let formats = ["mp3", "opus", "aac", "flac", "wav", "pcm"];
    let (content_type, audio) = match one_of("response_format", body.response_format.text(), &formats)? {
        "mp3" => ("audio/mpeg", media::mp3()),
        "opus" => ("audio/opus", media::opus()),
        "aac" => ("audio/aac", media::aac()),
        "flac" => ("audio/flac", media::flac()),
        "wav" => ("audio/wav", media::wav()),
        _ => ("audio/pcm", media::pcm()),
    };
    let summary = format!("{content_type} {}", describe_bytes(&audio));
    let reply = match one_of("stream_format", body.stream_format.text(), &["audio", "sse"])? {
        "audio" => HttpReply::bytes(200, content_type, audio),
        _ => events(&audio, estimated_tokens(input)),
    };
    Ok(reply.summarized(summary))
}

fn events(audio: &[u8], input_tokens: usize) -> HttpReply {
    // No piece splits a 16-bit sample.
    let pieces = audio.chunks(audio.len().div_ceil(2).next_multiple_of(2));
    let deltas = pieces.map(|piece| Event::Delta { audio: BASE64_STANDARD.encode(piece) });
    let usage =
        Usage { input_tokens, output_tokens: OUTPUT_TOKENS, total_tokens: input_tokens + OUTPUT_TOKENS };
    HttpReply::events(deltas.chain([Event::Done { usage }]).map(|event| Frame::json(None, &event)))
}
