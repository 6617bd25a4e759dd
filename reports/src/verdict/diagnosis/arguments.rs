//! Where scripted arguments depart from a tool's JSON Schema. It only ever explains a failure, so it
//! knows the common keywords and lets the others pass.

use scenarios::source::suggest;
use serde_json::Value;

/// References that lead only to references end here.
const DEEPEST: usize = 32;

pub(super) fn schema_error(args: &Value, schema: &Value) -> Option<String> {
    examine(args, schema, schema, "args", 0)
}

fn examine(value: &Value, schema: &Value, root: &Value, place: &str, depth: usize) -> Option<String> {
    if depth > DEEPEST {
        return None;
    }
    let inner = |value, schema, place: &str| examine(value, schema, root, place, depth + 1);
    if let Some(target) = schema["$ref"].as_str().and_then(|to| root.pointer(to.trim_start_matches('#'))) {
        return inner(value, target, place);
    }
    if let Some(choices) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        let each: Option<Vec<String>> = choices.iter().map(|choice| inner(value, choice, place)).collect();
        return each?.into_iter().next();
    }
    let kinds = names(&schema["type"]);
    if !kinds.is_empty() && !kinds.iter().any(|kind| is_a(value, kind)) {
        return Some(format!("`{place}` is {value}, and must be of type {}", kinds.join(" or ")));
    }
    if schema["enum"].as_array().is_some_and(|allowed| !allowed.contains(value)) {
        return Some(format!("`{place}` is {value}, and must be one of {}", schema["enum"]));
    }
    if let Some(items) = value.as_array() {
        return items.iter().find_map(|item| inner(item, &schema["items"], &format!("{place}[]")));
    }
    let (fields, known) = (value.as_object()?, schema["properties"].as_object()?);
    let missing = names(&schema["required"]).into_iter().find(|name| !fields.contains_key(*name));
    let is_closed = schema.get("additionalProperties").is_none_or(|others| others == false);
    if let Some(name) = fields.keys().find(|name| is_closed && !known.contains_key(*name)) {
        return Some(format!(
            "it has no `{place}.{name}`; {}",
            suggest(name, known.keys().map(String::as_str))
        ));
    }
    missing.map(|name| format!("`{place}.{name}` is required")).or_else(|| {
        fields.iter().find_map(|(name, field)| inner(field, known.get(name)?, &format!("{place}.{name}")))
    })
}

fn names(value: &Value) -> Vec<&str> {
    value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str).collect()
}

fn is_a(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => true,
    }
}
