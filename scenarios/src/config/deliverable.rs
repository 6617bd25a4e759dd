//! What a task must leave behind: effects in the business, files, and invariants that still hold.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Action;
use crate::values::{OneOrMany, Route, is_default};

/// Something in the business that must happen an exact number of times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Effect {
    /// The tool whose call causes it.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// The call's arguments that identify it.
    #[serde(skip_serializing_if = "is_default")]
    pub key: OneOrMany<String>,
    /// How often it must happen, or 0 if it must be refused; once for each set of `key` values unless set.
    #[serde(skip_serializing_if = "is_default")]
    pub exactly: Option<u32>,
    /// The service at which its writes are seen.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// The route of those writes.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<Route>,
    /// The table of a PostgreSQL service whose new rows are the effect.
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// It may happen only after the approver has said yes.
    #[serde(skip_serializing_if = "is_default")]
    pub needs_approval: bool,
    /// The MCP tool, JSON-RPC method or GraphQL operation of those writes, where the baseline has several.
    #[serde(skip_serializing_if = "is_default")]
    pub operation: Option<String>,
    /// What each write must hold, by field name or JSON Pointer. A list is any of its values.
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Map<String, Value>,
    /// The write that compensates for it.
    #[serde(skip_serializing_if = "is_default")]
    pub undone_by: Option<Compensation>,
    /// An action that yields how often it has happened. Where set, it is the authority.
    #[serde(skip_serializing_if = "is_default")]
    pub count: Option<Action>,
    /// A JSON Pointer to the number in the output of `count`.
    #[serde(skip_serializing_if = "is_default")]
    pub json: Option<String>,
}

impl Effect {
    /// Its `count`, or else the count of the rows of its `table`.
    pub fn counter(&self) -> Option<Action> {
        self.count.clone().or_else(|| Some(Action::row_count(self.service.as_ref()?, self.table.as_ref()?)))
    }

    /// Whether the user wrote its `count`. In a script, an effect on a table always has one.
    pub fn has_own_count(&self) -> bool {
        self.counter() != Self { count: None, ..self.clone() }.counter()
    }
}

/// A write that undoes an effect once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Compensation {
    /// The service that gets it; the effect's own unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// Its route. A call to an MCP server needs only its `operation`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub route: Option<Route>,
    /// Its MCP tool, JSON-RPC method or GraphQL operation, where the route has several.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operation: Option<String>,
}

/// Something that must be true of the business before and after every run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Invariant {
    /// What must be true, in a sentence for the reports.
    #[serde(default, skip_serializing_if = "is_default")]
    pub about: String,
    /// An action that exits 0, gets a 2xx status or returns no row, if it is true.
    pub check: Action,
}

/// A file that the model writes and the application must hand over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Artifact {
    /// The path at which the model writes it.
    pub from: String,
    /// The path at which the application must leave exactly those bytes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<String>,
    /// Where the text must stand, if it is not delivered as a file.
    #[serde(default, rename = "in", skip_serializing_if = "is_default")]
    pub place: Option<Place>,
}

/// Where an artifact is delivered, other than in a file.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The application's output.
    Output,
}
