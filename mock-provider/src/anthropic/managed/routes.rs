//! The API's routes, and the headers that they need.

use boundary::HttpRequest;

use super::wire::Result;
use crate::anthropic::error::ApiError;
use crate::anthropic::request::{check_key, route};
use crate::protocol::{Routed, Routes};

const BETA: &str = "managed-agents-2026-04-01";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    Agents(SavedRoute),
    Environments(SavedRoute),
    CreateSession,
    ListSessions,
    /// The first id in its path is a session's.
    Session(SessionRoute),
    Files(FileRoute),
    Work(WorkRoute),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SavedRoute {
    Create,
    List,
    Read,
    Update,
    Archive,
    Delete,
    Versions,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionRoute {
    Read(SessionRead),
    Update,
    Delete,
    Archive,
    Send,
    /// The session's stream, or a thread's.
    Subscribe,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SessionRead {
    Session,
    /// The session's, or a thread's.
    Events,
    Threads,
    Thread,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileRoute {
    Upload,
    List,
    Read,
    Download,
    Delete,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WorkRoute {
    Poll,
    List,
    Stats,
    Read,
    Update,
    Ack,
    Heartbeat,
    Stop,
}

const ROUTES: &Routes<Route> = &[
    ("POST", "agents", Route::Agents(SavedRoute::Create)),
    ("GET", "agents", Route::Agents(SavedRoute::List)),
    ("GET", "agents/*", Route::Agents(SavedRoute::Read)),
    ("POST", "agents/*", Route::Agents(SavedRoute::Update)),
    ("POST", "agents/*/archive", Route::Agents(SavedRoute::Archive)),
    ("GET", "agents/*/versions", Route::Agents(SavedRoute::Versions)),
    ("POST", "environments", Route::Environments(SavedRoute::Create)),
    ("GET", "environments", Route::Environments(SavedRoute::List)),
    ("GET", "environments/*", Route::Environments(SavedRoute::Read)),
    ("POST", "environments/*", Route::Environments(SavedRoute::Update)),
    ("POST", "environments/*/archive", Route::Environments(SavedRoute::Archive)),
    ("DELETE", "environments/*", Route::Environments(SavedRoute::Delete)),
    ("GET", "environments/*/work/poll", Route::Work(WorkRoute::Poll)),
    ("GET", "environments/*/work/stats", Route::Work(WorkRoute::Stats)),
    ("GET", "environments/*/work", Route::Work(WorkRoute::List)),
    ("GET", "environments/*/work/*", Route::Work(WorkRoute::Read)),
    ("POST", "environments/*/work/*", Route::Work(WorkRoute::Update)),
    ("POST", "environments/*/work/*/ack", Route::Work(WorkRoute::Ack)),
    ("POST", "environments/*/work/*/heartbeat", Route::Work(WorkRoute::Heartbeat)),
    ("POST", "environments/*/work/*/stop", Route::Work(WorkRoute::Stop)),
    ("POST", "sessions", Route::CreateSession),
    ("GET", "sessions", Route::ListSessions),
    ("GET", "sessions/*", Route::Session(SessionRoute::Read(SessionRead::Session))),
    ("POST", "sessions/*", Route::Session(SessionRoute::Update)),
    ("DELETE", "sessions/*", Route::Session(SessionRoute::Delete)),
    ("POST", "sessions/*/archive", Route::Session(SessionRoute::Archive)),
    ("POST", "sessions/*/events", Route::Session(SessionRoute::Send)),
    ("GET", "sessions/*/events", Route::Session(SessionRoute::Read(SessionRead::Events))),
    ("GET", "sessions/*/events/stream", Route::Session(SessionRoute::Subscribe)),
    ("GET", "sessions/*/threads", Route::Session(SessionRoute::Read(SessionRead::Threads))),
    ("GET", "sessions/*/threads/*", Route::Session(SessionRoute::Read(SessionRead::Thread))),
    ("GET", "sessions/*/threads/*/events", Route::Session(SessionRoute::Read(SessionRead::Events))),
    ("GET", "sessions/*/threads/*/stream", Route::Session(SessionRoute::Subscribe)),
    ("POST", "files", Route::Files(FileRoute::Upload)),
    ("GET", "files", Route::Files(FileRoute::List)),
    ("GET", "files/*", Route::Files(FileRoute::Read)),
    ("GET", "files/*/content", Route::Files(FileRoute::Download)),
    ("DELETE", "files/*", Route::Files(FileRoute::Delete)),
];

pub(super) fn find(request: &HttpRequest) -> Option<Routed<'_, Route>> {
    route(ROUTES, request)
}

impl Route {
    /// Refuses a request that lacks a header, or whose body is no JSON object.
    pub fn admit(self, request: &HttpRequest) -> Result<()> {
        check_key(request)?;
        let betas = request.headers.get_all("anthropic-beta");
        let has_beta = betas.iter().filter_map(|names| names.to_str().ok()).any(|names| names.contains(BETA));
        match self {
            Self::Files(_) => Ok(()),
            _ if !has_beta && !matches!(self, Self::Work(_)) => {
                Err(ApiError::invalid(format!("This endpoint requires the header `anthropic-beta: {BETA}`.")))
            }
            _ if !request.json().is_object() => {
                Err(ApiError::invalid("The request body is not a JSON object"))
            }
            _ => Ok(()),
        }
    }
}
