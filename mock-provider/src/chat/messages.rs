//! A chat request: what makes it invalid, and what it gives the model.

use serde_json::Value;

use crate::generation::{Brief, Function, call_said};
use crate::http_message::Refusal;
use crate::model::{Model, Said, text_of};
use crate::refusals::{expect, invalid, missing, refusal, required, wrong_type, wrong_value};

fn each(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub(super) fn brief(body: &Value, model: &Model) -> Brief {
    let functions = each(&body["tools"]).filter_map(|tool| {
        let function = &tool["function"];
        Some(Function { name: function["name"].as_str()?, parameters: &function["parameters"] })
    });
    let mut brief = Brief::new(body, &functions.collect::<Vec<_>>(), &body["response_format"], model);
    for message in each(&body["messages"]) {
        let text = text_of(&message["content"]);
        match message["role"].as_str() {
            Some("system" | "developer") => brief.instruct(&text),
            Some("user") => brief.hear(Said::User(text)),
            Some("tool") => {
                let id = message["tool_call_id"].as_str().unwrap_or_default().to_owned();
                brief.hear(Said::Result { id, failed: model.reports_failure(&text) });
            }
            _ => {
                let calls =
                    each(&message["tool_calls"]).map(|call| call_said(&call["id"], &call["function"]));
                let words = (!text.is_empty()).then_some(Said::Assistant(text));
                words.into_iter().chain(calls).for_each(|said| brief.hear(said));
            }
        }
    }
    brief
}

pub(super) fn output_of(body: &Value, call: &str) -> String {
    let result = each(&body["messages"]).rfind(|message| message["tool_call_id"] == call);
    result.map(|message| text_of(&message["content"])).unwrap_or_default()
}

pub(super) fn check(body: &Value) -> Result<(), Refusal> {
    required(body, "model", String::new)?;
    expect(body, &["messages", "tools"], Value::is_array, "an array")?;
    expect(body, &["stream", "parallel_tool_calls"], Value::is_boolean, "a boolean")?;
    let messages = body["messages"].as_array().ok_or_else(|| missing("messages"))?;
    if messages.is_empty() {
        let message = "Invalid 'messages': empty array. Expected an array with minimum length 1.";
        return Err(refusal(400, Some("empty_array"), Some("messages"), message));
    }
    for (index, tool) in each(&body["tools"]).enumerate() {
        if required(tool, "type", || format!("tools[{index}]."))? == "function" {
            required(&tool["function"], "name", || format!("tools[{index}].function."))?;
        }
    }
    // The calls of the latest assistant message, and those of them that still lack a result.
    let (mut asked, mut unanswered) = (Vec::new(), Vec::new());
    for (index, message) in messages.iter().enumerate() {
        let place = || format!("messages[{index}].");
        let role = required(message, "role", place)?;
        if role == "tool" {
            let id = required(message, "tool_call_id", place)?;
            if !asked.contains(&id) {
                return Err(invalid(
                    &format!("messages.[{index}].role"),
                    "Invalid parameter: messages with role 'tool' must be a response to a preceeding \
                     message with 'tool_calls'.",
                ));
            }
            unanswered.retain(|call| *call != id);
        } else if ["system", "developer", "user", "assistant", "function"].contains(&role) {
            all_answered(&unanswered)?;
            let ids = each(&message["tool_calls"]).enumerate().map(|(position, call)| {
                required(call, "id", || format!("{}tool_calls[{position}].", place()))
            });
            asked = ids.collect::<Result<_, _>>()?;
            unanswered.clone_from(&asked);
        } else {
            return Err(wrong_value(
                &(place() + "role"),
                role,
                "'system', 'developer', 'user', 'assistant' or 'tool'",
            ));
        }
        let may_be_silent = role == "assistant" || role == "function";
        match &message["content"] {
            Value::String(_) | Value::Array(_) => {}
            Value::Null if may_be_silent => {}
            _ => return Err(wrong_type(&(place() + "content"), "a string or an array")),
        }
    }
    all_answered(&unanswered)
}

fn all_answered(unanswered: &[&str]) -> Result<(), Refusal> {
    if unanswered.is_empty() {
        return Ok(());
    }
    let message = format!(
        "An assistant message with 'tool_calls' must be followed by tool messages responding to each \
         'tool_call_id'. The following tool_call_ids did not have response messages: {}",
        unanswered.join(", ")
    );
    Err(invalid("messages", &message))
}
