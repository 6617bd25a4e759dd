//! Compute that the application hosts itself, and the input that waits for it to connect.

use std::time::Duration;

use boundary::Frame;
use scenarios::history::Seq;
use serde::{Deserialize, Serialize};

use super::input::Input;
use crate::context::Context;

/// One line of the stream that an executor holds open.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// It answers with a POST, whose body is empty or says what went wrong.
    Write {
        path: String,
        text: String,
    },
    Die,
}

impl Order {
    pub(super) fn send(&self, executor: Seq, context: &mut Context<'_>) {
        context.replies.send(&[executor], &Frame::json(None, self));
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ComputeStatus {
    Pending,
    Ready,
    Connected,
    Disconnected,
}

pub(super) struct SelfHosted {
    workspace: String,
    /// The connection of the newest executor, while it lives.
    executor: Option<Seq>,
    status: ComputeStatus,
    /// An `environment_connection` is among the required actions.
    requested: bool,
    held: Vec<HeldInput>,
}

pub(super) struct HeldInput {
    pub inputs: Vec<Input>,
    pub request: Seq,
    pub side: bool,
    pub key: Option<String>,
    /// The requests that wait for its 202. If it never had one, no disconnect drops it.
    pub waiting: Vec<Seq>,
    pub expires: Duration,
}

impl SelfHosted {
    pub fn new(workspace: &str) -> Self {
        let workspace = workspace.trim_end_matches('/').to_owned();
        Self { workspace, executor: None, status: ComputeStatus::Pending, requested: false, held: Vec::new() }
    }

    pub fn executor(&self) -> Option<Seq> {
        self.executor
    }

    pub fn status(&self) -> ComputeStatus {
        self.status
    }

    pub fn is_requested(&self) -> bool {
        self.requested
    }

    /// Asks the application for an executor. False if it has been asked already.
    pub fn request(&mut self) -> bool {
        !std::mem::replace(&mut self.requested, true)
    }

    /// Where a scripted path lies on the executor's disk, unless that is outside its workspace.
    pub fn disk_path(&self, path: &str) -> Option<String> {
        let below = [self.workspace.as_str(), "/workspace"]
            .into_iter()
            .find_map(|root| path.strip_prefix(root)?.strip_prefix('/'))?;
        (!below.split('/').any(|part| part == "..")).then(|| format!("{}/{below}", self.workspace))
    }

    /// Returns the input that waited for it.
    pub fn connect(&mut self, executor: Seq) -> Vec<HeldInput> {
        (self.executor, self.status, self.requested) = (Some(executor), ComputeStatus::Connected, false);
        std::mem::take(&mut self.held)
    }

    /// False if a newer executor has replaced this one.
    pub fn disconnect(&mut self, executor: Seq) -> bool {
        let is_newest = self.executor == Some(executor);
        if is_newest {
            (self.executor, self.status) = (None, ComputeStatus::Disconnected);
        }
        is_newest
    }

    pub fn hold(&mut self, input: HeldInput) {
        self.held.push(input);
    }

    /// Lets `request` wait with the held input that has its key. False if there is none.
    pub fn join_held(&mut self, key: Option<&str>, request: Seq) -> bool {
        let held = self.held.iter_mut().find(|held| held.key.as_deref() == key);
        held.map(|held| held.waiting.push(request)).is_some()
    }

    pub fn leave_held(&mut self, request: Seq) {
        self.held.iter_mut().for_each(|held| held.waiting.retain(|waiting| *waiting != request));
    }

    /// Removes the held input that `is_over` picks. The request for an executor goes with the last.
    pub fn drop_held(&mut self, is_over: impl Fn(&HeldInput) -> bool) -> Vec<HeldInput> {
        let dropped: Vec<HeldInput> = self.held.extract_if(.., |held| is_over(held)).collect();
        self.requested &= dropped.is_empty() || !self.held.is_empty();
        dropped
    }
}
