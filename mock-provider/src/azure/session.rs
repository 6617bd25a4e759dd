//! One hosted session: compute and files, whose life is independent of any conversation.

use boundary::HttpRequest;
use scenarios::config::Memory;
use scenarios::history::{Change, EntryKind, FileChange, Seq};
use serde::Serialize;

use super::identity;
use crate::context::Context;
use crate::model::ContextItem;
use crate::store::Files;

const IDLE_SECONDS: u64 = 15 * 60;
const LIFE_SECONDS: u64 = 30 * 24 * 60 * 60;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    Active,
    Idle,
    Expired,
    Deleted,
}

/// While it is alive, its files are the workspace with its id.
pub(super) struct Session {
    pub id: String,
    pub agent: String,
    version: String,
    pub owner: String,
    /// It only sorts the owner's sessions into lists, and restricts no access.
    pub delegate: Option<String>,
    pub status: Status,
    created_at: u64,
    pub last_used: u64,
    stopped_at: Option<u64>,
    /// What the agent has kept of its invocations.
    pub memory: Vec<ContextItem>,
    memory_outlives_compute: bool,
    /// The uploads that were lost when it expired.
    pub lost_uploads: Vec<String>,
}

#[derive(Serialize)]
pub(super) struct SessionObject<'a> {
    pub agent_session_id: &'a str,
    version_indicator: VersionRef<'a>,
    status: Status,
    created_at: u64,
    last_accessed_at: u64,
    expires_at: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_at: Option<u64>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "version_ref")]
struct VersionRef<'a> {
    agent_version: &'a str,
}

/// Each file, under the name by which the history knows it.
pub(super) fn recorded_paths(files: &Files) -> Vec<String> {
    files.iter().map(|(path, file)| file.written_as.as_ref().unwrap_or(path).clone()).collect()
}

impl Session {
    pub fn new(
        id: String,
        agent: &str,
        version: &str,
        request: &HttpRequest,
        context: &mut Context<'_>,
    ) -> Self {
        context.workspaces.files.insert(id.clone(), Files::new());
        Self {
            id,
            agent: agent.to_owned(),
            version: version.to_owned(),
            owner: identity::caller(request),
            delegate: identity::delegate(request).map(str::to_owned),
            status: Status::Active,
            created_at: context.unix_time,
            last_used: context.unix_time,
            stopped_at: None,
            memory: Vec::new(),
            memory_outlives_compute: context.model.script.agent.memory == Memory::Home,
            lost_uploads: Vec::new(),
        }
    }

    pub fn is_alive(&self) -> bool {
        matches!(self.status, Status::Active | Status::Idle)
    }

    pub fn object(&self) -> SessionObject<'_> {
        SessionObject {
            agent_session_id: &self.id,
            version_indicator: VersionRef { agent_version: &self.version },
            status: self.status,
            created_at: self.created_at,
            last_accessed_at: self.last_used,
            expires_at: self.last_used + LIFE_SECONDS,
            stopped_at: self.stopped_at,
        }
    }

    pub fn activate(&mut self, now: u64) {
        (self.status, self.last_used, self.stopped_at) = (Status::Active, now, None);
    }

    pub fn stop(&mut self, now: u64) {
        self.stopped_at.get_or_insert(now);
        self.lose_compute();
    }

    pub fn lose_compute(&mut self) {
        self.status = Status::Idle;
        if !self.memory_outlives_compute {
            self.memory.clear();
        }
    }

    /// Lets it idle and expire by the clock, which only a mock that serves for long sees.
    pub fn update_for_time(&mut self, context: &mut Context<'_>) {
        match context.unix_time.saturating_sub(self.last_used) {
            LIFE_SECONDS.. => self.end(Status::Expired, None, context),
            IDLE_SECONDS.. => self.lose_compute(),
            _ => {}
        }
    }

    /// `request` is the application's delete. Without one, the session and its files are lost.
    pub fn end(&mut self, status: Status, request: Option<Seq>, context: &mut Context<'_>) {
        let files = context.workspaces.files.remove(&self.id).unwrap_or_default();
        (self.status, self.memory) = (status, Vec::new());
        if request.is_none() {
            for path in recorded_paths(&files) {
                context.record(EntryKind::File {
                    conversation: self.id.clone(),
                    path,
                    change: FileChange::Lost,
                });
            }
            let uploads = files.into_iter().filter(|(_, file)| file.written_as.is_none());
            self.lost_uploads = uploads.map(|(path, _)| path).collect();
        }
        let change = if request.is_some() { Change::Deleted } else { Change::Forgotten };
        context.record(EntryKind::Conversation { id: self.id.clone(), change, request });
    }
}
