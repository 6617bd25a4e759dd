//! What makes the contents of a request invalid.

use super::contents::{Content, Part, Turn};
use super::error::ApiError;
use super::models::Family;
use super::proto_json::Repeated;
use super::signature::{self, Signature};
use crate::json::Field;

const ROLES: [&str; 5] = ["", "user", "model", "function", "tool"];

pub(super) fn check_shapes(contents: &Field<Repeated<Content>>) -> Result<(), ApiError> {
    contents.optional("contents")?;
    if contents.elements().is_empty() {
        return Err(ApiError::violation("contents", "contents is not specified"));
    }
    for (index, content) in contents.elements().iter().enumerate() {
        let content = content.required(format_args!("contents[{index}]"))?;
        let role = content.role.optional(format_args!("contents[{index}].role"))?;
        if role.is_some_and(|role| !ROLES.iter().any(|known| known.eq_ignore_ascii_case(role))) {
            return Err(ApiError::invalid("Please use a valid role: user, model."));
        }
        content.parts.optional(format_args!("contents[{index}].parts"))?;
        if content.parts.elements().is_empty() {
            let place = format!("contents[{index}].parts");
            return Err(ApiError::violation(&place, "contents.parts must not be empty."));
        }
        for (position, part) in content.parts.elements().iter().enumerate() {
            check_part(part, format_args!("contents[{index}].parts[{position}]"))?;
        }
    }
    Ok(())
}

fn check_part(part: &Field<Part>, place: std::fmt::Arguments<'_>) -> Result<(), ApiError> {
    let part = part.required(place)?;
    let check_name = |name: &Field<String>, of: &str| match name.text() {
        None | Some("") => Err(ApiError::violation(&format!("{place}.{of}.name"), "Name cannot be empty.")),
        Some(_) => Ok(()),
    };
    part.text.optional(format_args!("{place}.text"))?;
    if let Some(call) = part.function_call.optional(format_args!("{place}.function_call"))? {
        check_name(&call.name, "function_call")?;
        call.args.optional(format_args!("{place}.function_call.args"))?;
    }
    if let Some(result) = part.function_response.optional(format_args!("{place}.function_response"))? {
        check_name(&result.name, "function_response")?;
        result.response.optional(format_args!("{place}.function_response.response"))?;
    }
    let signed = part.thought_signature.optional(format_args!("{place}.thought_signature"))?;
    if signed.is_some_and(|signed| signature::read(signed) == Signature::NotBase64) {
        let message =
            format!("Invalid value at '{place}.thought_signature' (TYPE_BYTES), Base64 decoding failed");
        return Err(ApiError::invalid(message));
    }
    Ok(())
}

/// Every call needs its result in the next turn, and every result its call in the turn before.
pub(super) fn check_order(turns: &[Turn<'_>]) -> Result<(), ApiError> {
    let ensure = |rule: &str| Err(ApiError::invalid(format!("Please ensure that {rule}.")));
    let mut open = 0;
    for (index, turn) in turns.iter().enumerate() {
        let (calls, results) = (turn.calls().count(), turn.results().count());
        if calls > 0 && (index == 0 || !turn.is_models) {
            return ensure(
                "function call turn comes immediately after a user turn or after a function response turn",
            );
        }
        if results > 0 && open == 0 {
            return ensure("function response turn comes immediately after a function call turn");
        }
        if results != open || (calls > 0 && index + 1 == turns.len()) {
            return ensure(
                "the number of function response parts is equal to the number of function call parts of the \
                 function call turn",
            );
        }
        open = calls;
    }
    Ok(())
}

/// The first call of each step since the user last spoke must have its signature.
pub(super) fn check_signatures(turns: &[Turn<'_>], family: Family) -> Result<(), ApiError> {
    if family != Family::Current {
        return Ok(());
    }
    let speaks =
        |turn: &Turn<'_>| !turn.is_models && turn.parts().any(|part| part.function_response.is_absent());
    let current = turns.iter().rposition(speaks).unwrap_or(0);
    for (index, turn) in turns.iter().enumerate() {
        let Some((call, part)) = turn.calls().next() else { continue };
        match part.thought_signature.text().filter(|signed| !signed.is_empty()).map(signature::read) {
            Some(Signature::Corrupted) => return Err(ApiError::invalid("Corrupted thought signature.")),
            None if index > current => {
                return Err(ApiError::invalid(format!(
                    "Function call is missing a thought_signature in functionCall parts. Additional data, \
                     function call `default_api:{}` , position {}.",
                    call.name.text().unwrap_or_default(),
                    turn.place + 1
                )));
            }
            _ => {}
        }
    }
    Ok(())
}
