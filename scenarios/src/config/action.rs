use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::source::{Checked, require};
use crate::values::{Pattern, is_default};

/// Something that the harness does for the user: commands, HTTP requests or SQL, in order.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Action(pub Vec<ActionStep>);

/// One command, one HTTP request or some SQL, as a table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "Operation")]
pub struct ActionStep {
    /// A program and its arguments, run in the config's folder with no shell.
    #[serde(skip_serializing_if = "is_default")]
    pub command: Vec<String>,
    /// The request's method; `POST` with `json` and `GET` without, unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub method: Option<String>,
    /// A path on the server, or a whole URL.
    #[serde(skip_serializing_if = "is_default")]
    pub path: Option<String>,
    /// The request's headers.
    #[serde(skip_serializing_if = "is_default")]
    pub headers: IndexMap<String, String>,
    /// The request's body.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<Value>,
    /// The PostgreSQL service that gets `sql`.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// SQL, whose placeholders are sent as parameters. Its output is a line for each row.
    #[serde(skip_serializing_if = "is_default")]
    pub sql: Option<String>,
    /// Placeholders to make from the output.
    #[serde(skip_serializing_if = "is_default")]
    pub capture: IndexMap<String, Pattern>,
}

pub struct ActionRequest<'a> {
    pub method: String,
    pub path: &'a str,
    pub headers: &'a IndexMap<String, String>,
    pub json: Option<&'a Value>,
}

impl ActionStep {
    pub fn http(&self) -> Option<ActionRequest<'_>> {
        let usual = if self.json.is_some() { "POST" } else { "GET" };
        Some(ActionRequest {
            method: self.method.as_deref().unwrap_or(usual).trim().to_uppercase(),
            path: self.path.as_deref()?,
            headers: &self.headers,
            json: self.json.as_ref(),
        })
    }

    /// Whether `placeholder` is in what the step sends.
    pub fn sends(&self, placeholder: &str) -> bool {
        super::app::mentions(&(&self.command, &self.path, &self.headers, &self.json, &self.sql), placeholder)
    }

    fn checked<E: Error>(self) -> Result<Self, E> {
        let has_http_parts = self.method.is_some() || self.json.is_some() || !self.headers.is_empty();
        match (self.command.is_empty(), &self.path, &self.service, &self.sql) {
            (true, Some(_), None, None) => Ok(self),
            (false, None, None, None) | (true, None, Some(_), Some(_)) if !has_http_parts => Ok(self),
            _ => Err(E::custom(
                "an action is a command, a request or SQL; write [\"program\", \"argument\"], \
                 { method = \"POST\", path = \"/chat\" } or { service = \"db\", sql = \"SELECT ...\" }",
            )),
        }
    }
}

impl Action {
    /// Counts the rows of `table`, whose name may follow its schema's and a dot.
    pub(super) fn row_count(service: &str, table: &str) -> Self {
        let quoted = |name: &str| format!("\"{}\"", name.trim_matches('"').replace('"', "\"\""));
        let sql =
            format!("SELECT count(*) FROM {}", table.split('.').map(quoted).collect::<Vec<_>>().join("."));
        Self(vec![ActionStep { service: Some(service.to_owned()), sql: Some(sql), ..ActionStep::default() }])
    }

    /// Whether its output is rows.
    pub fn ends_with_sql(&self) -> bool {
        self.0.last().is_some_and(|step| step.sql.is_some())
    }

    pub fn mentions(&self, placeholder: &str) -> bool {
        super::app::mentions(self, placeholder)
    }

    /// For the `start` of a server or a service.
    pub(super) fn require_one_command(&self) -> Checked {
        let is_command = matches!(self.0.as_slice(), [only] if !only.command.is_empty());
        require(is_command, &["start"], "`start` is one command", "write a list of arguments")
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ActionVisitor)
    }
}

struct ActionVisitor;

impl<'de> Visitor<'de> for ActionVisitor {
    type Value = Action;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of arguments, a request table or a list of request tables")
    }

    fn visit_str<E: Error>(self, line: &str) -> Result<Action, E> {
        let words = shlex::split(line).unwrap_or_else(|| vec![line.to_owned()]);
        Err(E::custom(format!("a command is a list of arguments, run with no shell; write {words:?}")))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Action, A::Error> {
        Ok(Action(vec![ActionStep::deserialize(MapAccessDeserializer::new(map))?.checked()?]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Action, A::Error> {
        let (mut command, mut operations) = (Vec::new(), Vec::new());
        while let Some(element) = list.next_element()? {
            match element {
                Element::Argument(word) => command.push(word),
                Element::ActionStep(operation) => operations.push(*operation),
            }
        }
        match (command.is_empty(), operations.is_empty()) {
            (false, true) => Ok(Action(vec![ActionStep { command, ..ActionStep::default() }])),
            (true, false) => Ok(Action(operations)),
            (true, true) => Err(Error::custom("the action is empty; name a program to run")),
            (false, false) => Err(Error::custom("arguments and tables are mixed; use one or the other")),
        }
    }
}

enum Element {
    Argument(String),
    ActionStep(Box<ActionStep>),
}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ElementVisitor)
    }
}

struct ElementVisitor;

impl<'de> Visitor<'de> for ElementVisitor {
    type Value = Element;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an argument in quotes, or a request table")
    }

    fn visit_str<E: Error>(self, word: &str) -> Result<Element, E> {
        Ok(Element::Argument(word.to_owned()))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Element, A::Error> {
        let operation = ActionStep::deserialize(MapAccessDeserializer::new(map))?;
        Ok(Element::ActionStep(Box::new(operation.checked()?)))
    }
}
