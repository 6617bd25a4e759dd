//! JSON Schemas for the types with a hand-written `Deserialize`, which a derive cannot describe.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::config::{Action, ActionStep};
use crate::fault::Times;
use crate::values::{Day, OneOrMany, Pattern, Read, Route, Span};

macro_rules! schemas {
    ($($name:ident($generator:pat) => $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

schemas! {
    Action(generator) => {
        "description": "A command as a list of arguments, one command or request as a table, or a list of tables.",
        "anyOf": [
            { "type": "array", "items": { "type": "string" }, "minItems": 1 },
            generator.subschema_for::<ActionStep>(),
            { "type": "array", "items": generator.subschema_for::<ActionStep>(), "minItems": 1 },
        ],
    }
    Day(_) => { "description": "A date, such as 2031-01-31.", "type": "string", "format": "date" }
    Pattern(_) => { "description": "A regular expression. A placeholder stands for its value.", "type": "string" }
    Read(_) => {
        "description": "A route, perhaps with parameters after a ?, or the name of a JSON-RPC or GraphQL operation.",
        "type": "string",
    }
    Route(_) => {
        "description": "A method and a path, in which * stands for one segment.",
        "type": "string",
        "pattern": r"^\s*[A-Za-z]+\s+/",
    }
    Span(_) => { "description": "A length of time, such as 250ms or 1m30s.", "type": "string" }
    Times(_) => {
        "description": "How many matching points the fault strikes.",
        "anyOf": [{ "type": "integer", "minimum": 1 }, { "const": "always" }],
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
    }
}
