use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Action;
use crate::values::{Route, is_default};

/// A system that the application's tools talk to. With no source named, it is the record store.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Service {
    /// The URL of the user's own service, already running.
    #[serde(skip_serializing_if = "is_default")]
    pub upstream: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub allow_remote: bool,
    /// A command that starts the user's own service on `{port}`, once for each run.
    #[serde(skip_serializing_if = "is_default")]
    pub start: Option<Action>,
    /// Added to the environment of `start`.
    #[serde(skip_serializing_if = "is_default")]
    pub env: IndexMap<String, String>,
    /// Canned replies, for a service that is only read. The first that fits answers.
    #[serde(skip_serializing_if = "is_default")]
    pub stubs: Vec<Stub>,
    /// The header on which the service deduplicates writes.
    #[serde(skip_serializing_if = "is_default")]
    pub idempotency: Option<String>,
}

/// One canned reply.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    pub route: Route,
    /// Parameters that the request's query must have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub query: IndexMap<String, String>,
    /// 200 unless set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub json: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub text: Option<String>,
}
