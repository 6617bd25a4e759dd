//! Compaction. The opaque item holds the model's whole context, so it needs no stored state, and
//! a checksum, so it must come back unchanged.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use scenarios::history::Notice;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::Context;
use super::item::{Item, Meaning};
use super::{Responses, events};
use crate::generation::{Piece, Progress, Shape};
use crate::http_message::{Incoming, Refusal};
use crate::model::Said;
use crate::refusals::{refusal, required};
use crate::stage::Stage;

const LOWEST_THRESHOLD: u64 = 1000;
/// What a compaction item counts for, however much it stands for.
pub(super) const SUMMARY_TOKENS: usize = 100;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub context: Vec<Said>,
    /// How many user messages `/responses/compact` returned beside the item.
    retained: usize,
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish().to_be_bytes()
}

pub(super) fn seal(summary: &Summary) -> String {
    let content = serde_json::to_vec(summary).unwrap_or_default();
    URL_SAFE.encode([&checksum(&content), content.as_slice()].concat())
}

pub(super) fn unseal(sealed: &str) -> Option<Summary> {
    let bytes = URL_SAFE.decode(sealed).ok()?;
    let (sum, content) = bytes.split_first_chunk()?;
    serde_json::from_slice(content).ok().filter(|_| *sum == checksum(content))
}

pub(super) fn piece(context: &[Said], retained: usize, stage: &mut Stage) -> Piece {
    let sealed = seal(&Summary { context: context.to_vec(), retained });
    Piece::new(Shape::Compaction { sealed }, String::new(), &mut stage.ids)
}

/// The size of context from which the request allows compaction, if it does.
pub(super) fn threshold(body: &Value) -> Result<Option<usize>, Refusal> {
    let mut rules = body["context_management"].as_array().into_iter().flatten();
    let Some(rule) = rules.find(|rule| rule["type"] == "compaction") else { return Ok(None) };
    match rule["compact_threshold"].as_u64() {
        Some(threshold) if threshold < LOWEST_THRESHOLD => {
            let param = "context_management[0].compact_threshold";
            let message = format!("Invalid '{param}': expected a value >= {LOWEST_THRESHOLD}.");
            Err(refusal(400, Some("integer_below_min_value"), Some(param), &message))
        }
        threshold => Ok(Some(threshold.map_or(usize::MAX, |threshold| threshold as usize))),
    }
}

fn is_users(item: &Item) -> bool {
    matches!(item.said(), Some(Said::User(_)))
}

impl Responses {
    /// `POST /responses/compact`: the user's messages, then one item for everything.
    pub(super) fn compact(&mut self, request: &Incoming, stage: &mut Stage) -> Result<Value, Refusal> {
        let body = request.json();
        required(body, "model", String::new)?;
        let context = self.context(body, stage)?;
        let said = context.brief(body, stage).context;
        let mut output = Vec::new();
        for item in context.items.iter().filter(|item| is_users(item)) {
            let mut message = item.value();
            let id = stage.ids.mint("msg_", 48);
            message["id"] = id.clone().into();
            self.retained.insert(id, ());
            output.push(message);
        }
        let mut piece = piece(&said, output.len(), stage);
        piece.progress = Progress::Whole;
        let item = Item::generated(&piece, events::item_json(&piece, None));
        output.push(item.value());
        self.remember([&item]);
        let usage: Value =
            serde_json::from_str(&events::usage(context.tokens(), SUMMARY_TOKENS)).unwrap_or_default();
        Ok(json!({
            "id": stage.ids.mint("resp_", 50), "object": "response.compaction", "created_at": stage.unix_time(),
            "output": output, "usage": usage,
        }))
    }

    /// The output of `/responses/compact` is meant to come back whole.
    pub(super) fn notice_pruning(&self, context: &Context, stage: &mut Stage) {
        let input: &[Arc<Item>] = context.input();
        let newest = input.iter().enumerate().rev().find_map(|(place, item)| match &item.meaning {
            Meaning::Compaction(summary) => Some((place, summary.retained)),
            _ => None,
        });
        let lack = match newest {
            Some((place, retained))
                if input[..place].iter().filter(|item| is_users(item)).count() < retained =>
            {
                "the messages that it kept"
            }
            None if input.iter().any(|item| self.retained.contains_key(&item.id)) => "its compaction item",
            _ => return,
        };
        stage.notice(
            Notice::PrunedCompaction,
            format!("the output of /responses/compact came back without {lack}"),
        );
    }
}
