use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Bodies beyond this are cut in the record, though never on the wire.
const KEPT_BYTES: usize = 256 * 1024;

/// The text of a body or an event, exactly as it was sent.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Payload(Arc<str>);

impl Payload {
    pub fn new(bytes: &[u8]) -> Self {
        Self(String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_BYTES)]).into())
    }
}

impl std::ops::Deref for Payload {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
