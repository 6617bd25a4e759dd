//! How a scenario names the points at which a fault strikes.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Boundary, Point, Role, Trait};
use crate::values::{OneOrMany, Route, is_default};

/// Selects points. Every field that is set must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct At {
    /// A request on this route.
    #[serde(skip_serializing_if = "is_default")]
    pub route: Option<Route>,
    /// A request to this service; `*` is any.
    #[serde(skip_serializing_if = "is_default")]
    pub service: Option<String>,
    /// A call of this tool on one of the application's own MCP servers.
    #[serde(skip_serializing_if = "is_default")]
    pub tool: Option<String>,
    /// A commit or a query of this name, such as `insert refunds, update orders` or `select orders`.
    #[serde(skip_serializing_if = "is_default")]
    pub sql: Option<String>,
    /// A request with this kind of input: `message`, `tool_result` or `cancel`.
    #[serde(skip_serializing_if = "is_default")]
    pub input: Option<String>,
    /// An event of this type, before it is sent. A prefix that all of a protocol's events share may be left out.
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<String>,
    /// The announcement of this tool's call, or for a request fault its result.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    /// This effect's write.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<String>,
    /// A webhook of this type.
    #[serde(skip_serializing_if = "is_default")]
    pub webhook: Option<String>,
    /// A point with one of these roles. Without `nth`, each gets a run of its own.
    #[serde(skip_serializing_if = "is_default")]
    pub role: OneOrMany<Role>,
    /// Which match, from 1. Identical reads in a row are one point, and so are identical requests sent at once.
    #[serde(skip_serializing_if = "is_default")]
    pub nth: Option<u32>,
}

impl At {
    pub fn selects(&self, point: &Point) -> bool {
        let among =
            |wanted: &Option<String>, have: &[String]| wanted.as_ref().is_none_or(|name| have.contains(name));
        let service =
            |wanted: &String| point.service.as_ref().is_some_and(|name| wanted == "*" || wanted == name);
        let input = |wanted: &String| point.inputs.iter().any(|kind| point.is_named(kind, wanted));
        let event =
            |wanted: &String| point.boundary == Boundary::Event && point.is_named(&point.name, wanted);
        let webhook =
            |wanted: &String| point.boundary == Boundary::Webhook && point.is_named(&point.name, wanted);
        let role = match &*self.role {
            [] => self.effect.is_none() || point.plays(Role::Effect),
            roles => roles.iter().any(|role| point.plays(*role)),
        };
        role && self.route.as_ref().is_none_or(|route| route.matches(&point.name))
            && self.service.as_ref().is_none_or(service)
            && (self.tool.is_none() || self.tool == point.tool)
            && self.sql.as_ref().is_none_or(|name| point.has(Trait::Sql) && *name == point.name)
            && self.input.as_ref().is_none_or(input)
            && self.event.as_ref().is_none_or(event)
            && self.webhook.as_ref().is_none_or(webhook)
            && among(&self.call, &point.calls)
            && among(&self.effect, &point.effects)
    }
}

impl fmt::Display for At {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = toml::Value::try_from(self).map_err(|_| fmt::Error)?;
        write!(f, "{table}")
    }
}
