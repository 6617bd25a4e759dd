use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A longer body loses its bulk in the record, though never on the wire.
const WHOLE_BYTES: usize = 256 * 1024;
/// So long a run of Base64 is a file, and no word or id that a check could look for.
const BLOB_BYTES: usize = 4096;
const BLOB_START: usize = 64;
/// A table, since every byte of a large body is looked up.
static IS_BASE64: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
        byte += 1;
    }
    table
};

/// The text of a body or an event. In a long one, files are cut short; words and ids never are.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Payload(Arc<str>);

impl Payload {
    pub fn new(bytes: &[u8]) -> Self {
        // The strict check is many times quicker than the lossy one.
        Self(match (std::str::from_utf8(bytes), bytes.len() <= WHOLE_BYTES) {
            (Ok(text), true) => text.into(),
            (Ok(_), false) => String::from_utf8_lossy(&without_blobs(bytes)).into(),
            (Err(_), true) => String::from_utf8_lossy(bytes).into(),
            (Err(_), false) => String::from_utf8_lossy(&without_middle(bytes)).into(),
        })
    }
}

/// JSON stays JSON.
fn without_blobs(text: &[u8]) -> Vec<u8> {
    let (mut kept, mut rest) = (Vec::new(), text);
    while let Some(first) = rest.first() {
        let is_base64 = IS_BASE64[usize::from(*first)];
        let end = rest.iter().position(|byte| IS_BASE64[usize::from(*byte)] != is_base64);
        let run;
        (run, rest) = rest.split_at(end.unwrap_or(rest.len()));
        if run.len() >= BLOB_BYTES && is_base64 {
            kept.extend_from_slice(&run[..BLOB_START]);
            kept.extend(left_out(&run[BLOB_START..]));
        } else {
            kept.extend_from_slice(run);
        }
    }
    kept
}

/// The fields of an upload stand before or after its file.
fn without_middle(bytes: &[u8]) -> Vec<u8> {
    let (start, rest) = bytes.split_at(WHOLE_BYTES / 2);
    let (middle, end) = rest.split_at(rest.len() - WHOLE_BYTES / 2);
    [start, &left_out(middle), end].concat()
}

/// Has a hash, so that bodies which differed still differ.
fn left_out(bytes: &[u8]) -> Vec<u8> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("…[{} bytes left out, {:016x}]", bytes.len(), hasher.finish()).into_bytes()
}

impl std::ops::Deref for Payload {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_long_body_keeps_its_words_and_ids_and_loses_its_files() {
        let prose = "Schöne Grüße. ".repeat(WHOLE_BYTES / 10);
        let body = |file: &str| {
            Payload::new(json!({"image": file, "prose": prose, "after": "resp_1"}).to_string().as_bytes())
        };
        let file = "iVBOR+w/0".repeat(WHOLE_BYTES);
        let kept: Value = serde_json::from_str(&body(&file)).unwrap();

        assert_eq!((&kept["prose"], &kept["after"]), (&json!(prose), &json!("resp_1")));
        assert!(kept["image"].as_str().unwrap().len() < 200);
        assert_ne!(body(&format!("{file}A")), body(&format!("{file}B")));
    }

    #[test]
    fn a_long_upload_keeps_both_its_ends() {
        let kept = Payload::new(&[b"first".as_slice(), &vec![0xff; 8 * WHOLE_BYTES], b"last"].concat());
        assert!(kept.starts_with("first") && kept.ends_with("last") && kept.len() < 4 * WHOLE_BYTES);
    }
}
