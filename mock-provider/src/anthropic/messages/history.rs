//! The refusals of a broken history.

use super::content::{Block, Message};
use super::thinking;
use super::tools::is_identifier;
use crate::anthropic::error::ApiError;
use crate::json::{Field, TextOr};

/// `takes_prefill` is set for a model that can continue a final message of the assistant's.
pub(super) fn check_history(messages: &[Field<Message>], takes_prefill: bool) -> Result<(), ApiError> {
    let latest = messages.iter().rposition(|message| message.member(|message| &message.role).is("assistant"));
    let mut pairing = Pairing::default();
    for (index, message) in messages.iter().enumerate() {
        let message = message.required(format_args!("messages.{index}"))?;
        check_shape(message, index, index + 1 == messages.len())?;
        if message.role.is("assistant") {
            thinking::check_blocks(message, index, latest == Some(index))?;
            pairing.read_calls(message, index)?;
        } else if message.role.is("user") {
            pairing.read_results(message, index)?;
        }
    }
    pairing.check_answered()?;
    // A turn that a server tool has paused is sent back as it is.
    let is_prefill = |last: &Message| last.role.is("assistant") && !last.has("server_tool_use");
    if !takes_prefill && messages.last().and_then(Field::get).is_some_and(is_prefill) {
        return Err(ApiError::invalid(
            "This model does not support assistant message prefill. The conversation must end with a user message.",
        ));
    }
    Ok(())
}

fn check_shape(message: &Message, index: usize, is_last: bool) -> Result<(), ApiError> {
    let role = message.role.required(format_args!("messages.{index}.role"))?.as_str();
    if !["user", "assistant", "system"].contains(&role) {
        return Err(ApiError::invalid(format!(
            "messages: Unexpected role \"{role}\". Allowed roles are \"user\" or \"assistant\""
        )));
    }
    let content = message.content.required(format_args!("messages.{index}.content"))?;
    // A system message may only change a setting.
    if message.is_empty() && role != "system" && !(is_last && role == "assistant") {
        return Err(ApiError::invalid(format!(
            "messages.{index}: all messages must have non-empty content except for the optional final assistant message"
        )));
    }
    let TextOr::Other(blocks) = content else { return Ok(()) };
    blocks.iter().enumerate().try_for_each(|(at, block)| {
        let place = format_args!("messages.{index}.content.{at}");
        check_block(block.required(place)?, role, place)
    })
}

fn check_block(block: &Block, role: &str, place: std::fmt::Arguments<'_>) -> Result<(), ApiError> {
    let flaw = match block.kind.required(format_args!("{place}.type"))?.as_str() {
        "text" if block.text.required(format_args!("{place}.text.text"))?.is_empty() => {
            "messages: text content blocks must be non-empty".to_owned()
        }
        "tool_use" if role != "assistant" => {
            format!("{place}: `tool_use` blocks can only be in `assistant` messages")
        }
        "tool_result" if role != "user" => {
            format!("{place}: `tool_result` blocks can only be in `user` messages")
        }
        "tool_use" => {
            block.name.required(format_args!("{place}.tool_use.name"))?;
            block.input.required(format_args!("{place}.tool_use.input"))?;
            if is_identifier(block.id.required(format_args!("{place}.tool_use.id"))?) {
                return Ok(());
            }
            format!("{place}.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'")
        }
        "tool_result" => {
            block.tool_use_id.required(format_args!("{place}.tool_result.tool_use_id"))?;
            block.content.optional(format_args!("{place}.tool_result.content"))?;
            return Ok(());
        }
        // These are of a history that was meant for OpenAI. Any other type may be one that is new.
        kind @ ("reasoning" | "image_url" | "input_text" | "output_text" | "function_call") => {
            format!("{place}: Input tag '{kind}' found using 'type' does not match any of the expected tags")
        }
        _ => return Ok(()),
    };
    Err(ApiError::invalid(flaw))
}

/// Pairs calls with results. Messages of one role that follow each other count as one.
#[derive(Default)]
struct Pairing {
    /// The calls of the assistant's latest turn. A later turn may use their ids again.
    calls: Vec<TurnCall>,
    user_has_spoken: bool,
}

struct TurnCall {
    id: String,
    message: usize,
    answered: bool,
}

impl Pairing {
    fn read_calls(&mut self, message: &Message, index: usize) -> Result<(), ApiError> {
        if std::mem::take(&mut self.user_has_spoken) {
            self.check_answered()?;
            self.calls.clear();
        }
        for (at, block) in message.blocks().filter(|(_, block)| block.kind.is("tool_use")) {
            let id = block.id.get().cloned().unwrap_or_default();
            if self.calls.iter().any(|call| call.id == id) {
                return Err(ApiError::invalid(format!(
                    "messages.{index}.content.{at}: `tool_use` ids must be unique"
                )));
            }
            self.calls.push(TurnCall { id, message: index, answered: false });
        }
        Ok(())
    }

    fn read_results(&mut self, message: &Message, index: usize) -> Result<(), ApiError> {
        self.user_has_spoken = true;
        for (at, block) in message.blocks() {
            let Some(id) = block.tool_use_id.text().filter(|_| block.kind.is("tool_result")) else {
                // The results have to come before anything else.
                self.check_answered()?;
                continue;
            };
            let flaw = match self.calls.iter_mut().find(|call| call.id == id) {
                Some(call) if !call.answered => {
                    call.answered = true;
                    continue;
                }
                Some(_) => {
                    format!(
                        "each tool_use must have a single result. Found multiple `tool_result` blocks with id: {id}"
                    )
                }
                None => format!(
                    "unexpected `tool_use_id` found in `tool_result` blocks: {id}. Each `tool_result` block must \
                     have a corresponding `tool_use` block in the previous message."
                ),
            };
            return Err(ApiError::invalid(format!("messages.{index}.content.{at}: {flaw}")));
        }
        Ok(())
    }

    fn check_answered(&self) -> Result<(), ApiError> {
        let open = self.calls.iter().filter(|call| !call.answered);
        let Some(first) = open.clone().next() else { return Ok(()) };
        Err(ApiError::invalid(format!(
            "messages.{}: `tool_use` ids were found without `tool_result` blocks immediately after: {}. Each \
             `tool_use` block must have a corresponding `tool_result` block in the next message.",
            first.message,
            open.map(|call| call.id.as_str()).collect::<Vec<_>>().join(", ")
        )))
    }
}
