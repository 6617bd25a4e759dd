//! The tools that a request offers, and how it lets the model use them.

use scenarios::history::OfferedTool;
use serde::Deserialize;
use serde_json::Value;

use super::error::ApiError;
use super::proto_json::{Object, Repeated};
use crate::json::{Field, JsonType};
use crate::turn::generation::ToolChoice;

const MODES: [&str; 5] = ["MODE_UNSPECIFIED", "AUTO", "ANY", "NONE", "VALIDATED"];
/// A 64-bit integer may be written as a string.
const COUNTS: [&str; 4] = ["minItems", "maxItems", "minLength", "maxLength"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Tool {
    #[serde(alias = "function_declarations")]
    function_declarations: Field<Repeated<Declaration>>,
    /// Those that Google runs, such as `googleSearch`.
    #[serde(flatten)]
    built_in: Object,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Declaration {
    name: Field<String>,
    description: Field<String>,
    parameters: Value,
    #[serde(alias = "parameters_json_schema")]
    parameters_json_schema: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ToolConfig {
    #[serde(alias = "function_calling_config")]
    function_calling_config: Field<Calling>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Calling {
    mode: Field<String>,
    #[serde(alias = "allowed_function_names")]
    allowed_function_names: Field<Repeated<String>>,
}

impl JsonType for Tool {}
impl JsonType for Declaration {}
impl JsonType for ToolConfig {}
impl JsonType for Calling {}

/// A function that the model may call.
pub(super) struct Callable<'a> {
    pub name: &'a str,
    description: &'a str,
    /// As JSON Schema.
    pub parameters: Value,
}

impl Callable<'_> {
    pub fn offered(self) -> OfferedTool {
        let (name, description) = (self.name.to_owned(), self.description.to_owned());
        OfferedTool { name, description, parameters: (&self.parameters).into() }
    }
}

pub(super) struct Tools<'a> {
    pub offered: &'a Field<Repeated<Tool>>,
    pub config: &'a Field<ToolConfig>,
}

impl<'a> Tools<'a> {
    fn calling(&self) -> &'a Field<Calling> {
        self.config.member(|config| &config.function_calling_config)
    }

    fn has_mode(&self, mode: &str) -> bool {
        let given = self.calling().member(|calling| &calling.mode).text();
        given.is_some_and(|given| given.eq_ignore_ascii_case(mode))
    }

    fn allowed(&self) -> Vec<&'a str> {
        self.calling().member(|calling| &calling.allowed_function_names).each().map(String::as_str).collect()
    }

    pub fn functions(&self) -> Vec<Callable<'a>> {
        let allowed = self.allowed();
        let callable = |declared: &'a Declaration| {
            let name = declared.name.text().filter(|name| allowed.is_empty() || allowed.contains(name))?;
            let parameters =
                schema(&declared.parameters_json_schema, &declared.parameters).unwrap_or_default();
            Some(Callable { name, description: declared.description.text().unwrap_or_default(), parameters })
        };
        self.offered.each().flat_map(|tool| tool.function_declarations.each()).filter_map(callable).collect()
    }

    pub fn choice(&self) -> ToolChoice<'a> {
        match self.allowed()[..] {
            _ if self.has_mode("NONE") => ToolChoice::None,
            _ if !self.has_mode("ANY") => ToolChoice::Auto,
            [only] => ToolChoice::Named(only),
            _ => ToolChoice::Required,
        }
    }

    pub fn built_in(&self) -> Vec<String> {
        let members = self.offered.each().flat_map(|tool| &tool.built_in);
        members.filter(|(_, settings)| !settings.is_null()).map(|(name, _)| name.clone()).collect()
    }

    pub fn check(&self) -> Result<(), ApiError> {
        self.offered.optional("tools")?;
        self.config.optional("tool_config")?;
        for (index, tool) in self.offered.elements().iter().enumerate() {
            let declarations = &tool.required(format_args!("tools[{index}]"))?.function_declarations;
            declarations.optional(format_args!("tools[{index}].function_declarations"))?;
            let is_nameless = |declared: &Field<Declaration>| {
                declared.member(|declared| &declared.name).text().is_none_or(str::is_empty)
            };
            if let Some(position) = declarations.elements().iter().position(is_nameless) {
                let place = format!("tools[{index}].function_declarations[{position}].name");
                return Err(ApiError::violation(&place, "Invalid function name."));
            }
        }
        match self.calling().member(|calling| &calling.mode).text() {
            Some(mode) if !MODES.iter().any(|known| self.has_mode(known)) => Err(ApiError::invalid(format!(
                "Invalid value at 'tool_config.function_calling_config.mode', \"{mode}\""
            ))),
            _ => Ok(()),
        }
    }
}

/// The JSON Schema of a member that comes in that form, or in Google's own.
pub(super) fn schema(json_schema: &Value, own: &Value) -> Option<Value> {
    json_schema.is_object().then(|| json_schema.clone()).or_else(|| own.is_object().then(|| converted(own)))
}

fn converted(own: &Value) -> Value {
    let member = |(name, value): (&String, &Value)| {
        let name = camel_case(name);
        let value = match (name.as_str(), value) {
            ("type", Value::String(kind)) => kind.to_lowercase().into(),
            ("properties", Value::Object(all)) => {
                all.iter().map(|(name, property)| (name.clone(), converted(property))).collect()
            }
            ("items" | "anyOf", _) => converted(value),
            (name, Value::String(count)) if COUNTS.contains(&name) => count.parse::<u64>().ok().into(),
            _ => value.clone(),
        };
        (name, value)
    };
    match own {
        Value::Object(members) => members.iter().map(member).collect(),
        Value::Array(choices) => choices.iter().map(converted).collect(),
        _ => own.clone(),
    }
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| {
        let (initial, rest) = word.split_at(word.ceil_char_boundary(1));
        name + &initial.to_uppercase() + rest
    })
}
