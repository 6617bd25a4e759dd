//! The events that an application sends into a session.

use serde_json::Value;

use super::wire::{Result, joined, objects, required};
use crate::anthropic::error::ApiError;
use crate::json::FieldError;

pub(super) const PREFIX: &str = "user.";
pub(super) const INTERRUPT: &str = "user.interrupt";

pub(super) struct Input<'a> {
    pub name: &'static str,
    pub given: &'a Value,
    pub kind: InputKind<'a>,
}

pub(super) enum InputKind<'a> {
    Message(String),
    /// It is listed, and the script takes no notice of it.
    System,
    Interrupt,
    Result {
        call: &'a str,
        is_custom: bool,
    },
    Confirmation {
        call: &'a str,
        allows: bool,
    },
}

/// The events in the member `name` of a request's body.
pub(super) fn read<'a>(body: &'a Value, name: &str) -> Result<Vec<Input<'a>>> {
    let events = objects(body, "", name)?.iter().enumerate();
    events.map(|(index, given)| input(given, &format!("{name}.{index}."))).collect()
}

pub(super) fn messages(inputs: &[Input<'_>]) -> Vec<String> {
    let texts = inputs.iter().filter_map(|input| match &input.kind {
        InputKind::Message(text) => Some(text.clone()),
        _ => None,
    });
    texts.collect()
}

fn input<'a>(given: &'a Value, place: &str) -> Result<Input<'a>> {
    let member = |name| required(given, place, name);
    let content = objects(given, place, "content")?;
    for (index, block) in content.iter().enumerate() {
        let place = format!("{place}content.{index}.");
        if required(block, &place, "type")? == "text" && !block["text"].is_string() {
            return Err(FieldError::Missing(place + "text").into());
        }
    }
    let (name, kind) = match member("type")? {
        "user.message" if content.is_empty() => {
            return Err(FieldError::Missing(format!("{place}content")).into());
        }
        "user.message" => ("user.message", InputKind::Message(joined(&given["content"]))),
        // The model works on an outcome as on a message, and nothing grades its work.
        "user.define_outcome" => {
            ("user.define_outcome", InputKind::Message(member("description")?.to_owned()))
        }
        "system.message" => ("system.message", InputKind::System),
        INTERRUPT => (INTERRUPT, InputKind::Interrupt),
        "user.custom_tool_result" => (
            "user.custom_tool_result",
            InputKind::Result { call: member("custom_tool_use_id")?, is_custom: true },
        ),
        "user.tool_result" => {
            ("user.tool_result", InputKind::Result { call: member("tool_use_id")?, is_custom: false })
        }
        "user.tool_confirmation" => {
            let allows = match member("result")? {
                "allow" => true,
                "deny" => false,
                _ => return Err(FieldError::WrongType(format!("{place}result"), "'allow' or 'deny'").into()),
            };
            ("user.tool_confirmation", InputKind::Confirmation { call: member("tool_use_id")?, allows })
        }
        other => {
            return Err(ApiError::invalid(format!("{place}type: `{other}` is no event that a client sends")));
        }
    };
    Ok(Input { name, given, kind })
}
