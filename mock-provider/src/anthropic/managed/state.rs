//! All that a session stores, and how it is shown.

use std::collections::VecDeque;

use scenarios::config::Move;
use scenarios::history::{EntryKind, FileChange, Seq, TurnStatus};
use serde_json::{Value, json};

use super::agent::Agent;
use super::call::{OpenCall, Write};
use super::files::File;
use super::log::Log;
use super::wire::{
    Result, copy_members, new_id, not_found, objects, patch_metadata, required, text, time, with_defaults,
};
use crate::context::Context;
use crate::model::ContextItem;
use crate::store::Sandbox;

pub(super) struct SessionState {
    pub id: String,
    /// The members of its object that do not follow from the rest.
    pub settings: Value,
    pub status: Status,
    /// The application has read the session since it last ran, so it knows the stored status.
    pub was_read_idle: bool,
    /// The first is the primary one.
    pub threads: Vec<Thread>,
    pub turn: Option<Turn>,
    /// The turns of the messages that wait, in order.
    pub inbox: VecDeque<Turn>,
    /// A turn has failed, so those wait for another message.
    pub is_stalled: bool,
    pub calls: Vec<OpenCall>,
    /// The calls that the latest idle event listed, unless input has come since.
    pub announced: Vec<String>,
    /// The id of the `span.model_request_start` that has no end yet.
    pub open_request: Option<String>,
    pub is_self_hosted: bool,
    pub sandbox: Sandbox,
    pub outputs: Vec<File>,
    pub output_tokens: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Status {
    Idle,
    Running,
    Rescheduling,
    Terminated,
}

/// The API has no such object. It is the work on the messages of one request.
pub(super) struct Turn {
    pub id: String,
    pub request: Seq,
    pub side: bool,
    /// The type, the id and the text of each message.
    pub messages: Vec<(&'static str, String, String)>,
    /// How it ends is decided, though the events may be still to come.
    pub is_closing: bool,
}

pub(super) struct Thread {
    pub id: String,
    pub agent: Agent,
    pub log: Log,
    pub context: Vec<ContextItem>,
    pub is_running: bool,
    /// The model's last words in this turn, once it has said them.
    pub answer: Option<String>,
    /// Absent for the primary one.
    pub subagent: Option<Subagent>,
    created_at: String,
}

pub(super) struct Subagent {
    pub task: Option<String>,
    pub script: Move,
    pub ended: Option<TurnStatus>,
    /// The streams on its own route.
    pub streams: Vec<Seq>,
}

impl Thread {
    pub fn new(agent: Agent, subagent: Option<Subagent>, context: &mut Context<'_>) -> Self {
        let (id, created_at) = (new_id("sthr_", context.ids), time(context.now));
        Self {
            id,
            agent,
            log: Log::default(),
            context: Vec::new(),
            is_running: false,
            answer: None,
            subagent,
            created_at,
        }
    }

    pub fn name(&self) -> &str {
        text(&self.agent.object["name"])
    }
}

impl SessionState {
    pub fn new(agent: Agent, is_self_hosted: bool, given: &Value, context: &mut Context<'_>) -> Result<Self> {
        let now = time(context.now);
        let mut settings = json!({
            "type": "session", "title": null, "vault_ids": [], "budget": null, "outcome_evaluations": [],
            "async_tools": with_defaults(&given["async_tools"], json!({"type": "disabled"})),
            "created_at": now, "updated_at": now, "archived_at": null, "stats": {},
        });
        copy_members(&mut settings, given, &["environment_id", "title", "vault_ids", "budget"]);
        patch_metadata(&mut settings, given)?;
        let resources = objects(given, "", "resources")?.iter().map(|given| resource(given, context));
        settings["resources"] = resources.collect::<Result<_>>()?;
        Ok(Self {
            id: new_id("sesn_", context.ids),
            settings,
            status: Status::Idle,
            was_read_idle: false,
            threads: vec![Thread::new(agent, None, context)],
            turn: None,
            inbox: VecDeque::new(),
            is_stalled: false,
            calls: Vec::new(),
            announced: Vec::new(),
            open_request: None,
            is_self_hosted,
            sandbox: Sandbox::default(),
            outputs: Vec::new(),
            output_tokens: 0,
        })
    }

    pub fn environment(&self) -> &str {
        text(&self.settings["environment_id"])
    }

    pub fn is_busy(&self) -> bool {
        matches!(self.status, Status::Running | Status::Rescheduling)
    }

    pub fn has_open_turn(&self) -> bool {
        self.turn.as_ref().is_some_and(|turn| !turn.is_closing)
    }

    pub fn blocking_calls(&self) -> impl Iterator<Item = &OpenCall> {
        self.calls.iter().filter(|open| open.blocks())
    }

    /// The place of the thread that a route names. With no id it is the primary one.
    pub fn thread_index(&self, id: Option<&str>) -> Result<usize> {
        let Some(id) = id else { return Ok(0) };
        self.threads.iter().position(|thread| thread.id == id).ok_or_else(|| not_found("Thread", id))
    }

    pub fn take_call(&mut self, id: &str) -> Option<OpenCall> {
        self.calls.extract_if(.., |open| open.call.id == id).next()
    }

    /// Shows the model what has become of a call. It takes a write for done, whether or not it was.
    pub fn learn_result(&mut self, open: &OpenCall, output: String, failed: bool, context: &mut Context<'_>) {
        let learned = match open.write.clone() {
            Some(Write { path, text }) => {
                let change = if failed { FileChange::Lost } else { FileChange::Written };
                self.sandbox.files.extend((!failed).then(|| (path.clone(), text.into())));
                context.record(EntryKind::File { conversation: self.id.clone(), path: path.clone(), change });
                ContextItem::Wrote(path)
            }
            None => context.record_result(&open.call.id, output, failed),
        };
        self.threads[open.thread].context.push(learned);
    }

    pub fn usage(&self) -> Value {
        let input_tokens = self.threads[0].context.len();
        json!({"input_tokens": input_tokens, "output_tokens": self.output_tokens, "cache_read_input_tokens": 0})
    }

    pub fn object(&self) -> Value {
        let status = match self.status {
            Status::Idle => "idle",
            Status::Running => "running",
            Status::Rescheduling => "rescheduling",
            Status::Terminated => "terminated",
        };
        let mut object = self.settings.clone();
        let agent = self.threads[0].agent.snapshot();
        for (name, value) in [
            ("id", self.id.as_str().into()),
            ("status", status.into()),
            ("agent", agent),
            ("usage", self.usage()),
        ] {
            object[name] = value;
        }
        object
    }

    pub fn thread_object(&self, thread: &Thread) -> Value {
        json!({
            "id": thread.id, "type": "session_thread", "session_id": self.id, "agent": thread.agent.snapshot(),
            "parent_thread_id": thread.subagent.as_ref().map(|_| &self.threads[0].id),
            "status": if thread.is_running { "running" } else { "idle" },
            "created_at": thread.created_at, "updated_at": thread.created_at, "archived_at": null,
        })
    }
}

/// The script reads no file, so a resource is only shown.
fn resource(given: &Value, context: &mut Context<'_>) -> Result<Value> {
    required(given, "resources.", "type")?;
    let (id, now) = (new_id("sesrsc_", context.ids), time(context.now));
    let mount_path = format!("/mnt/session/uploads/{}", given["file_id"].as_str().unwrap_or(&id));
    let mut resource = with_defaults(
        given,
        json!({"id": id, "created_at": now, "updated_at": now, "mount_path": mount_path}),
    );
    resource.as_object_mut().and_then(|members| members.shift_remove("authorization_token"));
    Ok(resource)
}
