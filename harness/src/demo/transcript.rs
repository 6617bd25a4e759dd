//! The desk's own transcript, saved after every step.
//!
//! It is the source of truth. What the provider keeps is a cache,
//! which is dropped and filled again whenever its state is in doubt.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::desk::{Desk, Ending};

#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    /// In the form of the Responses API.
    pub items: Vec<Value>,
    /// The request whose message came last, and where that message stands.
    pub request: String,
    pub began: usize,
    /// The conversation or response that holds the first `cached` items.
    pub cache: Option<String>,
    pub cached: usize,
    /// A turn was sent and its end was not seen, so a conversation may or may not hold it.
    pub in_doubt: bool,
}

impl Transcript {
    pub fn pending_call(&self) -> Option<Value> {
        let is_answered = |call: &Value| self.output_of(call).is_some();
        self.items.iter().find(|item| item["type"] == "function_call" && !is_answered(item)).cloned()
    }

    fn output_of(&self, call: &Value) -> Option<&str> {
        let mut results = self.items.iter().filter(|item| item["type"] == "function_call_output");
        results.find(|result| result["call_id"] == call["call_id"])?["output"].as_str()
    }

    pub fn answer(&mut self, call: &Value, output: &Value) {
        self.items.push(
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": output.to_string()}),
        );
    }

    pub fn final_answer(&self) -> Option<&str> {
        self.items.last().filter(|item| item["role"] == "assistant")?["content"][0]["text"].as_str()
    }

    pub fn has_refunded(&self) -> bool {
        let mut refunds = self.items[self.began..].iter().filter(|item| item["name"] == "refund_order");
        refunds.any(|call| self.output_of(call).is_some_and(|output| output.contains("refunded")))
    }
}

impl Desk {
    pub fn save(&self, transcript: &Transcript) -> Result<(), Ending> {
        // A kill must leave the old transcript or the new one.
        let (draft, path) = (self.file("draft"), self.file("transcript"));
        let written = std::fs::write(&draft, json!(transcript).to_string());
        written
            .and_then(|()| std::fs::rename(draft, path))
            .map_err(|error| Ending::Unknown(error.to_string()))
    }
}
