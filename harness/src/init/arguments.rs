//! Arguments for a tool that fit its schema and, where they can, the user's message.

use scenarios::history::OfferedTool;
use serde_json::{Map, Value};

const FILLER: &str = "example";

pub fn for_tool(tool: &OfferedTool, message: &str) -> Map<String, Value> {
    let parameters = tool.parameters.value();
    let Some(fields) = parameters["properties"].as_object() else { return Map::new() };
    let Value::Object(mut args) = mock_provider::example_of(&parameters, FILLER) else {
        return Map::new();
    };
    for (name, value) in &mut args {
        let Some(field) = fields.get(name) else { continue };
        let own = field["examples"].get(0).or(field.get("default")).filter(|own| !own.is_null());
        let is_free_id =
            value == FILLER && name.to_lowercase().ends_with("id") && field.get("maxLength").is_none();
        if let Some(better) = own.cloned().or(identifier(message).filter(|_| is_free_id).map(Value::from)) {
            *value = better;
        }
    }
    args
}

/// The first word with a digit in it, such as an order's number.
fn identifier(message: &str) -> Option<&str> {
    let mut words = message.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.find(|word| word.contains(|c: char| c.is_ascii_digit()))
}
