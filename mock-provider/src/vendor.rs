//! What a vendor owns: its paths, its protocols, its error envelope and its SDKs' variables.

use std::path::Path;

use boundary::{HttpReply, HttpRequest, ReplyError};
use http::Extensions;
use scenarios::config::OtherVendor;

use crate::protocol::{Protocol, segments};
use crate::store::Ids;

pub(crate) trait Vendor: Sync {
    /// Set for one that is served under its own path prefix, and whose variables a config has to ask for.
    fn other(&self) -> Option<OtherVendor> {
        None
    }

    fn owns(&self, path: &str) -> bool {
        self.other().is_some_and(|vendor| segments(path).next() == Some(vendor.name()))
    }

    /// The real hosts of such a vendor. A request that the proxy takes for one of them gets its prefix.
    fn hosts(&self) -> &'static [&'static str] {
        &[]
    }

    /// New state machines for one run. `shared` holds those that two vendors serve.
    fn protocols(&self, shared: &mut Extensions) -> Vec<Box<dyn Protocol>>;

    fn error_reply(&self, error: &ReplyError<'_>) -> HttpReply;

    /// Adds the headers that its replies at `path` have.
    fn finish_reply(&self, _reply: &mut HttpReply, _path: &str, _ids: &mut Ids) {}

    /// Answers a request that is neither recorded nor faulted, such as one for a token.
    fn bypass(&self, _request: &HttpRequest) -> Option<HttpReply> {
        None
    }

    /// The variables that point its SDKs at the mock, and keep them off the network.
    fn variables(&self, _setup: &AppSetup<'_>) -> Vec<Variable> {
        Vec::new()
    }

    /// The variables that an application must not inherit, since they could lead past the mock.
    fn withheld_variables(&self) -> &'static [&'static str] {
        &[]
    }
}

/// What an application's variables are made from.
pub struct AppSetup<'a> {
    /// The mock's address, with no path.
    pub origin: &'a str,
    /// A folder that holds nobody's login.
    pub scratch: &'a Path,
    /// A folder of this run's own, which outlasts a restart of the application.
    pub state: &'a Path,
    /// Those that the config names.
    pub vendors: &'a [OtherVendor],
    /// Absent if the application takes no webhooks.
    pub webhook_secret: Option<&'a str>,
}

/// An environment variable for the application.
pub struct Variable {
    pub name: &'static str,
    pub value: String,
    pub precedence: Precedence,
}

/// When a variable replaces the value that the application would inherit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precedence {
    Always,
    /// Unless the config's `pass_env` names it.
    UnlessPassed,
    /// Only if there is none. An empty value in the config removes it.
    Default,
}

impl Precedence {
    pub(crate) fn set(self, name: &'static str, value: impl Into<String>) -> Variable {
        Variable { name, value: value.into(), precedence: self }
    }
}
