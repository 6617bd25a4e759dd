//! The API's routes, and the headers that they need.

use boundary::HttpRequest;

use super::errors::{AgentsError, Result};
use crate::openai::request::{self, UNPARSED_BODY, has_bearer_key};
use crate::protocol::{Routed, Routes};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    CreateSession,
    ListSessions,
    UpdateSession,
    DeleteSession,
    Submit,
    Subscribe,
    Read(SessionRead),
    ReadSubagents(SubagentRead),
    DeleteArtifact,
    ExecutorConnect,
    ExecutorAnswer,
    Environment,
    ListFiles,
    Upload,
    CreateAgent,
    ListAgents,
    Agent,
    UpdateAgent,
    DeleteAgent,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionRead {
    Session,
    Items,
    Turns,
    Turn,
    TurnItems,
    Artifacts,
    Artifact,
    Download,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SubagentRead {
    /// One of them, or the list.
    Subagents,
    Items,
    Turns,
    Turn,
}

const ROUTES: &Routes<Route> = &[
    ("POST", "agents/sessions", Route::CreateSession),
    ("GET", "agents/sessions", Route::ListSessions),
    ("DELETE", "agents/sessions/*", Route::DeleteSession),
    ("GET", "agents/sessions/*", Route::Read(SessionRead::Session)),
    ("POST", "agents/sessions/*", Route::UpdateSession),
    ("POST", "agents/sessions/*/events", Route::Submit),
    ("GET", "agents/sessions/*/events", Route::Subscribe),
    ("GET", "agents/sessions/*/items", Route::Read(SessionRead::Items)),
    ("GET", "agents/sessions/*/turns", Route::Read(SessionRead::Turns)),
    ("GET", "agents/sessions/*/turns/*", Route::Read(SessionRead::Turn)),
    ("GET", "agents/sessions/*/turns/*/items", Route::Read(SessionRead::TurnItems)),
    ("GET", "agents/sessions/*/artifacts", Route::Read(SessionRead::Artifacts)),
    ("GET", "agents/sessions/*/artifacts/*", Route::Read(SessionRead::Artifact)),
    ("GET", "agents/sessions/*/artifacts/*/content", Route::Read(SessionRead::Download)),
    ("DELETE", "agents/sessions/*/artifacts/*", Route::DeleteArtifact),
    ("GET", "agents/sessions/*/subagents", Route::ReadSubagents(SubagentRead::Subagents)),
    ("GET", "agents/sessions/*/subagents/*", Route::ReadSubagents(SubagentRead::Subagents)),
    ("GET", "agents/sessions/*/subagents/*/items", Route::ReadSubagents(SubagentRead::Items)),
    ("GET", "agents/sessions/*/subagents/*/turns", Route::ReadSubagents(SubagentRead::Turns)),
    ("GET", "agents/sessions/*/subagents/*/turns/*", Route::ReadSubagents(SubagentRead::Turn)),
    ("GET", "agents/sessions/*/subagents/*/turns/*/items", Route::ReadSubagents(SubagentRead::Items)),
    ("GET", "agents/api/connect/*/*", Route::ExecutorConnect),
    ("POST", "agents/api/connect/*/*", Route::ExecutorAnswer),
    ("GET", "agents/environments/*", Route::Environment),
    ("GET", "agents/environments/*/files", Route::ListFiles),
    ("POST", "agents/environments/*/files", Route::Upload),
    ("POST", "agents", Route::CreateAgent),
    ("GET", "agents", Route::ListAgents),
    ("GET", "agents/*", Route::Agent),
    ("POST", "agents/*", Route::UpdateAgent),
    ("DELETE", "agents/*", Route::DeleteAgent),
];

/// Real routes that the mock lacks, which must not be taken for an id.
const UNMODELLED: [&str; 5] = ["environments", "templates", "automations", "memory_stores", "history_stores"];

pub(super) fn find(request: &HttpRequest) -> Option<Routed<'_, Route>> {
    request::route(ROUTES, request)
        .filter(|routed| !routed.ids.first().is_some_and(|id| UNMODELLED.contains(id)))
}

impl Route {
    pub fn is_executors(self) -> bool {
        matches!(self, Self::ExecutorConnect | Self::ExecutorAnswer)
    }

    /// Whether the first id in its path is a session's.
    pub fn names_session(self) -> bool {
        matches!(
            self,
            Self::UpdateSession
                | Self::DeleteSession
                | Self::Submit
                | Self::Subscribe
                | Self::Read(_)
                | Self::ReadSubagents(_)
                | Self::DeleteArtifact
        )
    }

    /// Refuses a request that lacks a header, or whose body is no JSON object.
    pub fn admit(self, request: &HttpRequest) -> Result<()> {
        if self.is_executors() {
            Ok(())
        } else if !request.header("openai-beta").is_some_and(|beta| beta.contains("agents=v1")) {
            Err(AgentsError::no_beta_header())
        } else if !has_bearer_key(request) {
            Err(AgentsError::no_key())
        } else if !request.json().is_object() {
            Err(AgentsError::invalid(UNPARSED_BODY))
        } else {
            Ok(())
        }
    }
}
