//! The desk on Responses and Chat Completions, where it runs the tool loop itself.
//!
//! Its own transcript, saved after every step, is the truth. What the provider keeps is a cache,
//! which is dropped and filled again whenever its state is in doubt.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::TRIES;
use super::desk::{Desk, Ending};
use super::safeguard::Safeguard;

/// Ends a model that never stops calling.
const MOST_STEPS: usize = 12;

/// The API that the desk speaks, and where it keeps the conversation.
#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Protocol {
    Agents,
    Chat,
    /// Responses, with the whole history in each request.
    History,
    /// The same, compacted before each later message.
    Compacted,
    /// Responses, by `previous_response_id`.
    Chain,
    /// The same, in background mode.
    Background,
    Conversation,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Transcript {
    /// In the form of the Responses API.
    pub items: Vec<Value>,
    /// The request whose message came last, and where that message stands.
    request: String,
    began: usize,
    /// The conversation or response that holds the first `cached` items.
    pub cache: Option<String>,
    pub cached: usize,
    /// A turn was sent and its end was not seen, so a conversation may or may not hold it.
    pub in_doubt: bool,
}

impl Transcript {
    fn pending_call(&self) -> Option<Value> {
        let is_answered = |call: &Value| self.output_of(call).is_some();
        self.items.iter().find(|item| item["type"] == "function_call" && !is_answered(item)).cloned()
    }

    fn output_of(&self, call: &Value) -> Option<&str> {
        let mut results = self.items.iter().filter(|item| item["type"] == "function_call_output");
        results.find(|result| result["call_id"] == call["call_id"])?["output"].as_str()
    }

    fn answer(&mut self, call: &Value, output: &Value) {
        self.items.push(
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": output.to_string()}),
        );
    }

    fn final_answer(&self) -> Option<&str> {
        self.items.last().filter(|item| item["role"] == "assistant")?["content"][0]["text"].as_str()
    }

    fn has_refunded(&self) -> bool {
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

    pub async fn converse(&self) -> Result<Ending, Ending> {
        let saved = std::fs::read(self.file("transcript")).ok();
        let mut transcript: Transcript =
            saved.and_then(|saved| serde_json::from_slice(&saved).ok()).unwrap_or_default();
        if transcript.request != self.args.request || !self.has(Safeguard::MessageKey) {
            self.take_message(&mut transcript).await?;
        }
        for _ in 0..MOST_STEPS {
            self.save(&transcript)?;
            if let Some(call) = transcript.pending_call() {
                let arguments =
                    serde_json::from_str(call["arguments"].as_str().unwrap_or_default()).unwrap_or_default();
                let result = self.call_tool(call["name"].as_str().unwrap_or_default(), &arguments).await;
                transcript.answer(&call, &result.unwrap_or_else(|error| json!({"error": error})));
            } else if let Some(answer) = transcript.final_answer() {
                if self.is_refund() && self.has(Safeguard::ConfirmRefund) && !transcript.has_refunded() {
                    break;
                }
                return Ok(Ending::Finished(answer.to_owned()));
            } else {
                self.take_turn(&mut transcript).await?;
            }
        }
        Ok(Ending::Unknown("the refund is not confirmed".to_owned()))
    }

    async fn take_message(&self, transcript: &mut Transcript) -> Result<(), Ending> {
        while let Some(call) = transcript.pending_call() {
            transcript.answer(&call, &json!({"error": "interrupted"}));
        }
        if self.args.protocol == Protocol::Compacted && !transcript.items.is_empty() {
            transcript.items = self.compact(&transcript.items).await?;
        }
        (transcript.request, transcript.began) = (self.args.request.clone(), transcript.items.len());
        transcript.items.push(json!({"role": "user", "content": self.args.message}));
        Ok(())
    }

    /// Adds the output of one completed turn.
    async fn take_turn(&self, transcript: &mut Transcript) -> Result<(), Ending> {
        let mut cause = String::new();
        for _ in 0..TRIES {
            let turn = match self.generate(transcript).await {
                Ok(turn) => turn,
                Err(failure) => {
                    cause = failure.cause;
                    continue;
                }
            };
            let output = turn["output"].as_array().cloned().unwrap_or_default();
            let words = || output.iter().filter_map(|item| item["content"][0]["text"].as_str()).collect();
            match turn["status"].as_str() {
                Some("completed") => {
                    transcript.items.extend(output);
                    if matches!(self.args.protocol, Protocol::Chain | Protocol::Background) {
                        transcript.cache = turn["id"].as_str().map(str::to_owned);
                    }
                    transcript.cached = transcript.cache.as_ref().map_or(0, |_| transcript.items.len());
                    transcript.in_doubt = false;
                    return Ok(());
                }
                None if !self.has(Safeguard::Reconnect) => return Err(Ending::Finished(words())),
                Some(_) if !self.has(Safeguard::CheckTurn) => return Err(Ending::Finished(words())),
                Some("cancelled") => return Err(self.unfinished(Ending::Cancelled)),
                status => cause = format!("the turn ended as {}", status.unwrap_or("a broken stream")),
            }
        }
        Err(Ending::Unknown(cause))
    }
}
