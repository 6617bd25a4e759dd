//! The idempotency keys of a session's input.

use std::collections::HashMap;

use boundary::HttpRequest;
use serde_json::Value;

use super::errors::{AgentsError, Result};

/// Each with the body that it came with.
#[derive(Default)]
pub(super) struct IdempotencyKeys(HashMap<String, Value>);

pub(super) fn key_of(request: &HttpRequest) -> Option<&str> {
    request.header("idempotency-key")
}

impl IdempotencyKeys {
    /// Whether `request` repeats one that was accepted.
    pub fn is_repeat(&self, request: &HttpRequest) -> Result<bool> {
        let Some(key) = key_of(request) else { return Ok(false) };
        if !(1..=256).contains(&key.len()) {
            return Err(AgentsError::invalid("Idempotency-Key must be between 1 and 256 characters"));
        }
        match self.0.get(key) {
            Some(earlier) if earlier != request.json() => {
                Err(AgentsError::conflict("Idempotency-Key was already used with a different request"))
            }
            earlier => Ok(earlier.is_some()),
        }
    }

    pub fn remember(&mut self, request: &HttpRequest) {
        self.0.extend(key_of(request).map(|key| (key.to_owned(), request.json().clone())));
    }

    pub fn release(&mut self, key: &str) {
        self.0.remove(key);
    }
}
