//! What a request does and how it ended, as its endpoint describes it. Checks read these, never the wire format.

use std::hash::{DefaultHasher, Hasher};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Fields;
use crate::values::is_default;

/// What a request does. Its target is its point's `service`, and its idempotency key is its `key`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "RequestOperation")]
pub struct Operation {
    /// The same for every request on one route: each id in the path is `*`. A JSON-RPC method
    /// or a GraphQL operation follows after a space.
    pub name: String,
    pub access: Access,
    /// Its JSON-RPC or GraphQL calls, in order.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: Vec<RemoteCall>,
    /// Set where it ends something.
    #[serde(skip_serializing_if = "is_default")]
    pub intent: Option<Intent>,
    /// The sessions and conversations that it names.
    #[serde(skip_serializing_if = "is_default")]
    pub conversations: Vec<String>,
    /// The values in a request to a service, or on a route that is not modelled.
    #[serde(skip_serializing_if = "is_default")]
    pub fields: Fields,
    /// A digest of where it is sent, ids and query included.
    #[serde(skip_serializing_if = "is_default")]
    pub address: String,
    /// Equal for requests with equal bodies.
    #[serde(skip_serializing_if = "is_default")]
    pub digest: String,
    /// The connection that carried it, counted from 1 within the run. Absent in older histories.
    #[serde(skip_serializing_if = "is_default")]
    pub connection: Option<u64>,
}

/// One JSON-RPC or GraphQL call.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct RemoteCall {
    /// The method, or the first field of the operation.
    pub name: String,
    /// The operation's own name, by which a config may name it too.
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
    /// It is a query, or among the service's `reads`.
    #[serde(skip_serializing_if = "is_default")]
    pub reads: bool,
    /// It calls a tool of an MCP server. `name` is the tool's, and the request's fields are its arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: bool,
}

impl RemoteCall {
    pub fn is_named(&self, name: &str) -> bool {
        self.name == name || self.label.as_deref() == Some(name)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Access {
    Read,
    #[default]
    Write,
    /// Repeating it changes nothing more.
    IdempotentWrite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Intent {
    /// It cancels a running turn.
    Cancel,
    /// It deletes what it names, or a part of that.
    Delete,
}

/// What the application can tell from a reply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Accepted,
    /// The operation was not applied.
    Rejected,
    /// It may have been applied: the reply is missing, broken off or a server error.
    #[default]
    Unknown,
}

impl Operation {
    /// The name without its calls.
    pub fn route(&self) -> &str {
        self.name.match_indices(' ').nth(1).map_or(&self.name, |(end, _)| &self.name[..end])
    }

    /// What HTTP itself says of a request. The endpoint adds the name and the rest.
    pub fn of_http(method: &str, target: &str, body: &[u8]) -> Self {
        Self {
            access: Access::of_http(method),
            intent: (method == "DELETE").then_some(Intent::Delete),
            address: digest(target.as_bytes()),
            digest: digest(body),
            ..Self::default()
        }
    }
}

impl Access {
    /// As HTTP defines its methods.
    pub fn of_http(method: &str) -> Self {
        match method {
            "GET" | "HEAD" | "OPTIONS" => Self::Read,
            "PUT" | "DELETE" => Self::IdempotentWrite,
            _ => Self::Write,
        }
    }
}

impl Outcome {
    /// As HTTP defines its statuses.
    pub fn of_http(status: Option<u16>, cut: bool) -> Self {
        match status {
            _ if cut => Self::Unknown,
            None | Some(500..) => Self::Unknown,
            Some(400..) => Self::Rejected,
            Some(_) => Self::Accepted,
        }
    }
}

/// Tells contents apart within one history. Empty for no content.
pub fn digest(bytes: &[u8]) -> String {
    if bytes.is_empty() {
        return String::new();
    }
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    format!("{:016x}", hasher.finish())
}
