//! Where scripted arguments depart from a tool's JSON Schema. It only explains a baseline that has
//! already failed.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::paths::LocationSegment;
use scenarios::script::plain;
use scenarios::source::suggest;
use serde_json::Value;

/// None too for a schema that is invalid, or that refers to another document.
pub(super) fn schema_error(args: &Value, mut schema: Value) -> Option<String> {
    close_objects(&mut schema);
    let validator = jsonschema::validator_for(&schema).ok()?;
    let errors: Vec<_> = validator.iter_errors(args).collect();
    explain(&errors, &schema)
}

/// A function takes only the arguments that it lists, even where its schema does not say so.
fn close_objects(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    let is_composed =
        ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|keyword| keywords.contains_key(*keyword));
    if keywords.contains_key("properties") && !is_composed {
        keywords.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().for_each(close_objects);
            }
            ("anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter_mut().for_each(close_objects),
            ("items", schema) => close_objects(schema),
            _ => {}
        }
    }
}

fn explain(errors: &[ValidationError<'_>], schema: &Value) -> Option<String> {
    use ValidationErrorKind::{AdditionalProperties, AnyOf, Enum, OneOfNotValid, Required, Type};
    // A misspelt name also leaves one missing, and explains both errors.
    let misspelt = errors.iter().find(|error| matches!(error.kind(), AdditionalProperties { .. }));
    let error = misspelt.or(errors.first())?;
    let (place, value) = (place(error), error.instance());
    Some(match error.kind() {
        AnyOf { context } | OneOfNotValid { context } => return explain(context.first()?, schema),
        AdditionalProperties { unexpected } => {
            let name = unexpected.first()?;
            format!("it has no `{place}.{name}`; {}", suggest(name, known_names(error, schema)))
        }
        Required { property } => format!("`{place}.{}` is required", plain(property)),
        Type { kind } => format!("`{place}` is {value}, and must be of type {}", type_names(kind)),
        Enum { options } => format!("`{place}` is {value}, and must be one of {options}"),
        _ => format!("at `{place}`, {error}"),
    })
}

fn place(error: &ValidationError<'_>) -> String {
    error.instance_path().segments().fold("args".to_owned(), |place, segment| match segment {
        LocationSegment::Property(name) => format!("{place}.{name}"),
        LocationSegment::Index(_) => format!("{place}[]"),
    })
}

/// The `properties` beside the keyword that failed.
fn known_names<'a>(error: &ValidationError<'_>, schema: &'a Value) -> Vec<&'a str> {
    let (parent, _) = error.schema_path().as_str().rsplit_once('/').unwrap_or_default();
    let properties = schema.pointer(&format!("{parent}/properties")).and_then(Value::as_object);
    properties.into_iter().flatten().map(|(name, _)| name.as_str()).collect()
}

fn type_names(kind: &TypeKind) -> String {
    match kind {
        TypeKind::Single(one) => one.to_string(),
        TypeKind::Multiple(several) => {
            several.iter().map(|one| one.to_string()).collect::<Vec<_>>().join(" or ")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_error_names_the_argument_and_what_it_must_be() {
        let schema = json!({
            "type": "object",
            "properties": {
                "cents": {"type": "integer", "minimum": 1},
                "mode": {"enum": ["card", "cash"]},
                "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
                "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
                "extra": {"properties": {}, "additionalProperties": true},
            },
            "required": ["cents"],
            "$defs": {"line": {"properties": {"price": {"type": "number"}}}},
        });
        for (args, message) in [
            (json!({"cents": 1, "note": null, "lines": [{"price": 1.5}], "extra": {"a": 1}}), ""),
            (json!({}), "`args.cents` is required"),
            (json!({"cent": 1}), "it has no `args.cent`; did you mean `cents`?"),
            (json!({"cents": "1"}), r#"`args.cents` is "1", and must be of type integer"#),
            (json!({"cents": 0}), "at `args.cents`, 0 is less than the minimum of 1"),
            (json!({"cents": 1, "mode": 2}), r#"`args.mode` is 2, and must be one of ["card","cash"]"#),
            (json!({"cents": 1, "note": 2}), "`args.note` is 2, and must be of type string"),
            (
                json!({"cents": 1, "lines": [{"prize": 1}]}),
                "it has no `args.lines[].prize`; did you mean `price`?",
            ),
        ] {
            assert_eq!(schema_error(&args, schema.clone()).unwrap_or_default(), message, "{args}");
        }
    }

    #[test]
    fn a_schema_that_cannot_be_used_explains_nothing() {
        let folder = std::env::temp_dir().join(format!("faultdrill-schema-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        let file = folder.join("string.json");
        std::fs::write(&file, r#"{"type": "string"}"#).unwrap();
        for schema in [
            Value::Null,
            json!({"type": "no such type"}),
            json!({"$ref": "#"}),
            json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}}),
            json!({"$ref": format!("file://{}", file.display())}),
        ] {
            assert_eq!(schema_error(&json!({"cents": 1}), schema.clone()), None, "{schema}");
        }
        std::fs::remove_dir_all(folder).unwrap();
    }
}
