//! The tools that a request offers, and the choice among them.

use scenarios::history::OfferedTool;
use serde::Deserialize;
use serde_json::Value;

use crate::anthropic::error::ApiError;
use crate::json::{Field, JsonType};
use crate::turn::generation::{Function, ToolChoice};

/// The types that Anthropic defines and the application runs, before their dates.
const CLIENT_TOOLS: [&str; 4] = ["bash_", "computer_", "memory_", "text_editor_"];
const LONGEST_NAME: usize = 128;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Tool {
    #[serde(rename = "type")]
    kind: Field<String>,
    pub name: Field<String>,
    description: Field<String>,
    input_schema: Value,
    pub eager_input_streaming: Field<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Choice {
    #[serde(rename = "type")]
    kind: Field<String>,
    name: Field<String>,
    pub disable_parallel_tool_use: Field<bool>,
}

impl JsonType for Tool {}
impl JsonType for Choice {}

impl Tool {
    fn is_custom(&self) -> bool {
        self.kind.is_absent() || self.kind.is("custom")
    }

    /// None unless the application runs it.
    pub fn function(&self) -> Option<Function<'_>> {
        let is_clients = |kind: &str| CLIENT_TOOLS.iter().any(|prefix| kind.starts_with(prefix));
        let name =
            self.name.text().filter(|_| self.is_custom() || self.kind.text().is_some_and(is_clients))?;
        Some(Function { name, parameters: &self.input_schema })
    }

    pub fn offered(&self) -> Option<OfferedTool> {
        let Function { name, parameters } = self.function()?;
        let description = self.description.get().cloned().unwrap_or_default();
        Some(OfferedTool { name: name.to_owned(), description, parameters: parameters.into() })
    }

    /// Its type, if it is never called. A search for deferred tools is not missed, since they can all be called.
    pub fn absent_kind(&self) -> Option<String> {
        let kind = self.kind.get().filter(|kind| !kind.starts_with("tool_search_"))?;
        self.function().is_none().then(|| kind.clone())
    }
}

pub(super) fn choice_of(choice: &Field<Choice>) -> ToolChoice<'_> {
    match choice.get().map(|choice| (choice.kind.text(), choice.name.text())) {
        Some((Some("none"), _)) => ToolChoice::None,
        Some((Some("any"), _)) => ToolChoice::Required,
        Some((Some("tool"), Some(name))) => ToolChoice::Named(name),
        _ => ToolChoice::Auto,
    }
}

/// Whether `text` has only the characters that a tool's name and a call's id may have.
pub(super) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

pub(super) fn check_tools(tools: &Field<Vec<Field<Tool>>>) -> Result<(), ApiError> {
    tools.optional("tools")?;
    let mut names = std::collections::HashSet::new();
    for (index, tool) in tools.list().iter().enumerate() {
        let tool = tool.required(format_args!("tools.{index}"))?;
        if tool.kind.is("function") {
            return Err(ApiError::invalid(format!(
                "tools.{index}: Input tag 'function' found using 'type' does not match any of the expected tags"
            )));
        } else if !tool.is_custom() {
            continue;
        }
        let name = tool.name.required(format_args!("tools.{index}.custom.name"))?;
        let flaw = if !is_identifier(name) || name.len() > LONGEST_NAME {
            format!(
                "tools.{index}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,{LONGEST_NAME}}}$'"
            )
        } else if !tool.input_schema.is_object() {
            format!("tools.{index}.custom.input_schema: Field required")
        } else if !names.insert(name) {
            "tools: Tool names must be unique.".to_owned()
        } else {
            continue;
        };
        return Err(ApiError::invalid(flaw));
    }
    Ok(())
}

pub(super) fn check_choice(choice: &Field<Choice>, tools: &[Tool]) -> Result<(), ApiError> {
    let Some(choice) = choice.optional("tool_choice")? else { return Ok(()) };
    match choice.kind.required("tool_choice.type")?.as_str() {
        "auto" | "any" | "none" => Ok(()),
        "tool" => {
            let name = choice.name.required("tool_choice.tool.name")?;
            let unknown = || ApiError::invalid(format!("Tool '{name}' not found in provided tools"));
            tools.iter().find(|tool| tool.name.is(name)).map(drop).ok_or_else(unknown)
        }
        _ => Err(ApiError::invalid("tool_choice.type: Input should be 'auto', 'any', 'tool' or 'none'")),
    }
}
