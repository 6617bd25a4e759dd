//! Arguments for a tool that fit its schema and, where they can, the user's message.

use scenarios::history::OfferedTool;
use scenarios::script::items;
use serde_json::{Map, Value};

const FILLER: &str = "example";

#[derive(Default)]
pub struct Arguments {
    pub values: Map<String, Value>,
    /// Those that nothing in the schema or the message suggested.
    pub made_up: Vec<String>,
}

/// Those that are required or have an example, since a made-up value in any other could break the call. A strict
/// schema requires them all, and lets the optional ones be null. TOML has no null, so those are left out too, unless
/// `with_nullable`.
pub fn for_tool(tool: &OfferedTool, message: &str, with_nullable: bool) -> Arguments {
    let mut parameters = tool.parameters.value();
    drop_optional(&mut parameters, with_nullable);
    let Some(fields) = parameters["properties"].as_object() else { return Arguments::default() };
    let Value::Object(mut values) = mock_provider::example_of(&parameters, FILLER) else {
        return Arguments::default();
    };
    let mut made_up = Vec::new();
    for (name, value) in &mut values {
        let Some(field) = fields.get(name) else { continue };
        let own = field["examples"].get(0).or(field.get("default")).filter(|own| !own.is_null());
        let is_free_id =
            value == FILLER && name.to_lowercase().ends_with("id") && field.get("maxLength").is_none();
        match own.cloned().or(identifier(message).filter(|_| is_free_id).map(Value::from)) {
            Some(better) => *value = better,
            None => made_up.push(name.clone()),
        }
    }
    Arguments { values, made_up }
}

fn drop_optional(schema: &mut Value, with_nullable: bool) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let required = keywords.get("required").cloned().unwrap_or_default();
    if let Some(Value::Object(fields)) = keywords.get_mut("properties") {
        fields.retain(|name, field| {
            let is_needed =
                items(&required).iter().any(|each| each == name) && (with_nullable || !is_nullable(field));
            is_needed || !field["examples"][0].is_null()
        });
    }
    for (keyword, value) in keywords {
        let inner: Vec<&mut Value> = match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().collect()
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => schemas.iter_mut().collect(),
            ("items", schema) => vec![schema],
            _ => Vec::new(),
        };
        inner.into_iter().for_each(|schema| drop_optional(schema, with_nullable));
    }
}

fn is_nullable(schema: &Value) -> bool {
    items(&schema["type"]).iter().any(|kind| kind == "null")
        || ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten().any(is_nullable)
}

/// The first word with a digit in it, such as an order's number.
fn identifier(message: &str) -> Option<&str> {
    let mut words = message.split_whitespace().map(|word| word.trim_matches(|c: char| !c.is_alphanumeric()));
    words.find(|word| word.contains(|c: char| c.is_ascii_digit()))
}
