//! When the model thinks, and the signatures that tie a block of thinking to its text.
//!
//! A signature holds all that is needed to check it, so a history that was saved in one run is good in the next.

use std::hash::Hasher;

use fnv::FnvHasher;
use serde::Deserialize;

use super::content::{Block, Message};
use crate::anthropic::error::ApiError;
use crate::anthropic::models::is_at_least;
use crate::json::{Field, JsonType};

const SUMMARY: &str = "Let me work out what this request needs before I take the next step.";
/// It begins each of the mock's signatures, which are base64 like the real ones.
const MARK: &str = "EfaultdrillSignature";
/// The real ones are several times as long.
const SHORTEST_REAL_SIGNATURE: usize = 40;
const SMALLEST_BUDGET: u64 = 1024;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Thinking {
    #[serde(rename = "type")]
    kind: Field<String>,
    budget_tokens: Field<u64>,
    display: Field<String>,
}

impl JsonType for Thinking {}

impl Thinking {
    /// The text of the reply's block of thinking, if it has one.
    pub fn summary(&self, model: &str, follows_result: bool) -> Option<&'static str> {
        let thinks = self.kind.is("adaptive") || (self.kind.is("enabled") && !follows_result);
        let is_omitted =
            self.display.text().map_or(is_at_least(model, (4, 7)), |display| display != "summarized");
        thinks.then_some(if is_omitted { "" } else { SUMMARY })
    }

    pub fn check(&self, forces_tool: bool) -> Result<(), ApiError> {
        if self.kind.required("thinking.type")? != "enabled" {
            return Ok(());
        }
        if *self.budget_tokens.required("thinking.enabled.budget_tokens")? < SMALLEST_BUDGET {
            return Err(ApiError::invalid(format!(
                "thinking.enabled.budget_tokens: Input should be greater than or equal to {SMALLEST_BUDGET}"
            )));
        }
        match forces_tool {
            true => Err(ApiError::invalid("Thinking may not be enabled when tool_choice forces tool use.")),
            false => Ok(()),
        }
    }
}

/// The second digest tells a damaged signature from a whole one whose text was edited.
pub(super) fn sign(text: &str) -> String {
    seal(&digest(text))
}

fn seal(of_text: &str) -> String {
    [MARK, of_text, &digest(of_text)].concat()
}

/// It is the same in every release.
fn digest(text: &str) -> String {
    let mut hasher = FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:016x}", hasher.finish())
}

enum Signed {
    Intact,
    Edited,
    Invalid,
    /// It looks like the real service's, as in a history that was saved there, and cannot be checked.
    Elsewhere,
}

fn verify(text: &str, signature: &str) -> Signed {
    let is_base64 = signature.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    match signature.strip_prefix(MARK) {
        _ if !is_base64 => Signed::Invalid,
        // The text of a block that was sent without one is ignored.
        Some(_) if signature == sign(text) || signature == sign("") => Signed::Intact,
        Some(digests) if signature == seal(&digests[..digests.len() / 2]) => Signed::Edited,
        None if signature.len() >= SHORTEST_REAL_SIGNATURE => Signed::Elsewhere,
        Some(_) | None => Signed::Invalid,
    }
}

/// Checks the thinking of the assistant's message at `index`. Only the latest one has to be unchanged.
pub(super) fn check_blocks(message: &Message, index: usize, is_latest: bool) -> Result<(), ApiError> {
    let is_thinking = |block: &Block| block.kind.is("thinking") || block.kind.is("redacted_thinking");
    let opens_with_thinking = message.blocks().next().is_some_and(|(_, block)| is_thinking(&block));
    for (at, block) in message.blocks().filter(|(_, block)| block.kind.is("thinking")) {
        let place = format!("messages.{index}.content.{at}");
        let text = block.thinking.required(format_args!("{place}.thinking.thinking"))?;
        let signature = block.signature.required(format_args!("{place}.thinking.signature"))?;
        let flaw = match verify(text, signature) {
            Signed::Invalid => "Invalid `signature` in `thinking` block",
            Signed::Intact if opens_with_thinking => continue,
            Signed::Intact | Signed::Edited if is_latest => {
                "`thinking` or `redacted_thinking` blocks in the latest assistant message cannot be modified. \
                 These blocks must remain as they were in the original response."
            }
            Signed::Intact | Signed::Edited | Signed::Elsewhere => continue,
        };
        return Err(ApiError::invalid(format!("{place}: {flaw}")));
    }
    Ok(())
}
