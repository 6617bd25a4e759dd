//! Groups of scenarios, by what fails in them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::fault::{Family, Fault, Kind};
use crate::point::Role;
use crate::source::suggest;

/// What fails in a scenario. `@GROUP` selects all the scenarios of one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    /// A request, a stream or a webhook between the application and the provider.
    Connection,
    /// The provider answers with an error, or ends a turn early.
    Provider,
    /// A service, a database or an MCP server that a tool uses.
    Service,
    /// The application is killed.
    Crash,
    /// A sandbox, an executor or their files.
    Compute,
    /// The model misbehaves.
    Model,
    /// A user or an approver does something unexpected.
    User,
}

display_as_serialized!(Group);

impl Group {
    pub const ALL: [Self; 7] = [
        Self::Connection,
        Self::Provider,
        Self::Service,
        Self::Crash,
        Self::Compute,
        Self::Model,
        Self::User,
    ];

    /// The group that `word` selects. None if it does not begin with `@`.
    pub fn selected_by(word: &str) -> Result<Option<Self>, String> {
        if !word.starts_with('@') {
            return Ok(None);
        }
        let words = Self::ALL.map(|group| format!("@{group}"));
        match words.iter().position(|known| known == word) {
            Some(at) => Ok(Some(Self::ALL[at])),
            None => Err(suggest(word, words.iter().map(String::as_str))),
        }
    }

    /// The group of a sweep's or an exploration's run. A failure that needs the model to misbehave is the
    /// model's, and any other is that of the first fault.
    pub fn of(faults: &[Fault]) -> Option<Self> {
        let groups = || faults.iter().map(Self::of_fault);
        groups().find(|group| *group == Self::Model).or(groups().next())
    }

    fn of_fault(fault: &Fault) -> Self {
        let at = &fault.at;
        let is_at_service = at.service.is_some() || at.role.contains(&Role::Mcp);
        match (fault.kind.family(), fault.kind) {
            (_, Kind::KeepBusy | Kind::LateStart) | (Family::Compute, _) => Self::Compute,
            (_, Kind::Hurry | Kind::DropVoice | Kind::DropSideband) => Self::Connection,
            (_, Kind::Chatter | Kind::EndSubagent) | (Family::Provider, _) => Self::Provider,
            (Family::Model, _) => Self::Model,
            (Family::User, _) => Self::User,
            (Family::Application, _) => Self::Crash,
            (Family::Request | Family::Stream, _) if is_at_service => Self::Service,
            (_, Kind::Error) => Self::Provider,
            (Family::Request | Family::Stream, _) => Self::Connection,
        }
    }
}

/// Whether `word`, from the command line or a config, is the scenario's name or `@` and its group.
pub fn selects(word: &str, scenario: &str, group: Option<Group>) -> bool {
    word == scenario || (group.is_some() && Group::selected_by(word) == Ok(group))
}
