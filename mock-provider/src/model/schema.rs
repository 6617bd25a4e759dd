//! Answers that fit a requested JSON Schema.

use serde_json::{Map, Value, json};

/// Recursive schemas end here.
const MAX_DEPTH: usize = 8;

/// `text` if the script already gives JSON; otherwise an instance of `schema` that carries it.
pub(super) fn fit(text: &str, schema: &Value) -> String {
    match serde_json::from_str::<Value>(text) {
        Ok(Value::Object(_) | Value::Array(_)) => text.to_owned(),
        _ => example_of(schema, text).to_string(),
    }
}

/// An instance of `schema` in which every free string is `text`.
pub fn example_of(schema: &Value, text: &str) -> Value {
    instance(schema, schema, text, 0)
}

fn instance(schema: &Value, root: &Value, text: &str, depth: usize) -> Value {
    if depth > MAX_DEPTH {
        return Value::Null;
    }
    let inner = |schema| instance(schema, root, text, depth + 1);
    if let Some(target) = schema["$ref"].as_str().and_then(|to| root.pointer(to.trim_start_matches('#'))) {
        return inner(target);
    }
    if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
        return fixed.clone();
    }
    let deep = depth > MAX_DEPTH / 2;
    if let Some(choices) = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
        let preferred = choices.iter().find(|choice| (choice["type"] == "null") == deep);
        return preferred.or(choices.first()).map_or(Value::Null, inner);
    }
    let kind = match &schema["type"] {
        Value::Array(kinds) => kinds.iter().filter_map(Value::as_str).find(|kind| *kind != "null"),
        kind => kind.as_str(),
    };
    match kind {
        Some("string") => string(schema, text).into(),
        Some("boolean") => true.into(),
        Some("integer" | "number") => number(schema),
        Some("null") => Value::Null,
        Some("array") => {
            let length = schema["minItems"].as_u64().unwrap_or(u64::from(!deep)).min(100);
            (0..length).map(|_| inner(&schema["items"])).collect()
        }
        _ => match schema["properties"].as_object() {
            Some(fields) => {
                fields.iter().map(|(name, field)| (name.clone(), inner(field))).collect::<Map<_, _>>().into()
            }
            None => json!({"answer": text}),
        },
    }
}

fn string(schema: &Value, text: &str) -> String {
    let fixed = match schema["format"].as_str() {
        Some("date-time") => "2026-01-01T00:00:00Z",
        Some("date") => "2026-01-01",
        Some("time") => "00:00:00Z",
        Some("email") => "user@example.com",
        Some("uri") => "https://example.com/",
        Some("uuid") => "00000000-0000-4000-8000-000000000000",
        _ => text,
    };
    fixed.chars().take(schema["maxLength"].as_u64().map_or(usize::MAX, |most| most as usize)).collect()
}

fn number(schema: &Value) -> Value {
    let above = schema["exclusiveMinimum"].as_i64().map(|bound| Value::from(bound.saturating_add(1)));
    let capped = schema.get("maximum").filter(|most| most.as_f64() < Some(1.0)).cloned();
    let least = schema.get("minimum").filter(|least| least.as_f64() > Some(1.0)).cloned();
    least.or(above).or(capped).unwrap_or(1.into())
}
