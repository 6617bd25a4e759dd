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
        let kept = &bytes[..bytes.len().min(KEPT_BYTES)];
        // The strict check is many times quicker than the lossy one.
        Self(std::str::from_utf8(kept).map_or_else(|_| String::from_utf8_lossy(kept).into(), Arc::from))
    }
}

impl std::ops::Deref for Payload {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}
