use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Route, ValueError};

/// An entry of a service's `reads`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Read {
    /// The requests on a route that have these parameters, in their query or their body.
    Route(Route, Vec<(String, String)>),
    /// A JSON-RPC method or a GraphQL operation.
    Operation(String),
}

impl TryFrom<String> for Read {
    type Error = ValueError;

    fn try_from(text: String) -> Result<Self, ValueError> {
        let text = text.trim();
        if !text.is_empty() && !text.starts_with('/') && !text.contains(char::is_whitespace) {
            return Ok(Self::Operation(text.to_owned()));
        }
        let (route, query) = text.split_once('?').unwrap_or((text, ""));
        let parameters = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Ok(Self::Route(route.to_owned().try_into()?, parameters))
    }
}

impl From<Read> for String {
    fn from(read: Read) -> String {
        read.to_string()
    }
}

impl fmt::Display for Read {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Operation(name) => f.write_str(name),
            Self::Route(route, parameters) if parameters.is_empty() => route.fmt(f),
            Self::Route(route, parameters) => {
                let query =
                    url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
                write!(f, "{route}?{query}")
            }
        }
    }
}
