//! Audio as GPT-Live and Realtime spell it: its format, and what stands for it in the history.

use boundary::HttpRequest;
use scenarios::history::digest;
use serde::Deserialize;
use serde_json::Value;

use super::error::ApiError;
use super::request::unchecked_body;
use crate::json::{Field, JsonType};
use crate::voice::Encoding;

/// A message that appends audio.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Append {
    #[serde(rename = "type")]
    kind: Field<String>,
    audio: Field<String>,
}

impl JsonType for Append {}

/// The audio in `message`, if it is of the type `kind`.
pub(super) fn appended(message: &HttpRequest, kind: &str) -> Option<String> {
    let append: Append = unchecked_body(message);
    append.audio.into_value().filter(|_| append.kind.is(kind))
}

pub(super) fn not_audio() -> ApiError {
    ApiError::invalid("audio", "Invalid 'audio'. Expected base64-encoded audio bytes.").code("invalid_value")
}

pub(super) fn encoding(format: &Value) -> Encoding {
    match (format["type"].as_str(), format["rate"].as_u64()) {
        (Some("audio/pcmu"), _) => Encoding::MuLaw,
        (Some("audio/pcma"), _) => Encoding::ALaw,
        (_, Some(16_000)) => Encoding::Pcm(16_000),
        _ => Encoding::Pcm(24_000),
    }
}

/// What the history has in place of audio in Base64.
pub(super) fn summary_of(encoded: &str) -> String {
    format!(
        "[{} bytes of audio, {}]",
        encoded.trim_end_matches('=').len() * 3 / 4,
        digest(encoded.as_bytes())
    )
}

/// `message` for the history, if it holds audio.
pub(super) fn without_audio(message: &Value) -> Option<String> {
    fn replace(value: &mut Value) -> bool {
        let inner: Vec<&mut Value> = match value {
            Value::Object(members) => match members.get_mut("audio") {
                Some(Value::String(audio)) => {
                    *audio = summary_of(audio);
                    return true;
                }
                _ => members.values_mut().collect(),
            },
            Value::Array(items) => items.iter_mut().collect(),
            _ => Vec::new(),
        };
        inner.into_iter().map(replace).filter(|replaced| *replaced).count() > 0
    }
    let mut message = message.clone();
    replace(&mut message).then(|| message.to_string())
}
