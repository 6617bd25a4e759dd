//! A recorded body, out of its base64 and its compression.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use boundary::coding::{decompressed, read_some};
use scenarios::limits::{BODY, SAVED_FILE};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BROTLI_BUFFER: usize = 4096;

pub struct Message {
    /// With their names in lower case.
    pub headers: Vec<(String, String)>,
    /// Decompressed.
    pub body: Vec<u8>,
}

/// Decompresses the bodies of one file, within the limit of a file.
#[derive(Default)]
pub struct Bodies {
    bytes: usize,
}

/// JSON, an event stream and a form are never valid base64, so a body that is was saved as binary.
pub fn unescaped(text: &str) -> Vec<u8> {
    BASE64_STANDARD.decode(text.replace('\n', "")).unwrap_or_else(|_| text.into())
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes).is_ok() && bytes.iter().all(|byte| *byte >= b'\t')
}

impl Bodies {
    pub fn message(&mut self, headers: Vec<(String, String)>, saved: Vec<u8>) -> Result<Message> {
        let coding = headers.iter().find(|(name, _)| name == "content-encoding");
        // Some recorders drop `Content-Encoding`, and some keep it on a body that they have decompressed.
        let plain = match coding.map(|(_, coding)| coding.trim().to_lowercase()).as_deref() {
            _ if saved.starts_with(&GZIP_MAGIC) => {
                decompressed("gzip", &saved).transpose().context("bad gzip")?
            }
            _ if is_text(&saved) => None,
            Some("br") => read_some(brotli_decompressor::Decompressor::new(&saved[..], BROTLI_BUFFER)).ok(),
            coding => decompressed(coding.unwrap_or_default(), &saved).and_then(Result::ok),
        };
        let body = plain.unwrap_or(saved);
        self.bytes += body.len();
        ensure!(body.len() <= BODY.bytes(), "it is over the limit of {BODY}");
        ensure!(self.bytes <= SAVED_FILE.bytes(), "the bodies together are over the limit of {SAVED_FILE}");
        Ok(Message { headers, body })
    }
}
