//! What a protocol works with while it handles one request or one wake-up.

use std::time::Duration;

use boundary::{DueFault, Frame, Injector, Recorder, Replies};
use scenarios::history::{Call, EntryKind, Payload, Seq, ToolResult};
use scenarios::point::Point;

use crate::mcp::{McpResult, McpServer};
use crate::model::{ContextItem, Model};
use crate::store::{
    Container, ContainerError, Containers, FILE_PREFIX, FileSettings, Ids, StoredFile, StoredFiles,
    VectorStores, Workspaces,
};
use crate::task::Task;
use crate::voice::Caller;
use crate::webhook::Webhook;

/// What the protocols leave for the provider to do.
#[derive(Default)]
pub(crate) struct Outbox {
    pub tasks: Vec<Task>,
    /// Headers for the replies to these requests, whatever those turn out to be.
    pub headers: Vec<(Seq, &'static str, String)>,
    /// A `forget` fault has fired. No protocol can empty itself from inside its own turn.
    pub forget: bool,
    /// Roughly the bytes that have been stored since the state last aged.
    pub stored_bytes: usize,
}

/// It borrows each part from its owner: the first three from the boundary, the rest from the provider.
pub(crate) struct Context<'a> {
    pub recorder: &'a mut Recorder,
    pub injector: &'a mut Injector,
    pub replies: &'a mut Replies,
    pub model: &'a mut Model,
    pub ids: &'a mut Ids,
    pub workspaces: &'a mut Workspaces,
    pub containers: &'a mut Containers,
    pub files: &'a mut StoredFiles,
    pub vector_stores: &'a mut VectorStores,
    pub caller: &'a mut Caller,
    pub outbox: &'a mut Outbox,
    /// The Unix time, and the same in whole seconds.
    pub now: Duration,
    pub unix_time: u64,
    pub sends_webhooks: bool,
    /// A `hurry` fault that the protocol has accepted for this request.
    pub hurry: Option<DueFault>,
}

impl Context<'_> {
    pub fn record(&mut self, what: EntryKind) -> Seq {
        self.recorder.record(what)
    }

    /// Records a fault. Call it just before performing the fault, and only then.
    pub fn fire(&mut self, due: &DueFault) {
        due.fire(self.recorder);
    }

    pub fn start(&mut self, task: Task) {
        self.outbox.tasks.push(task);
    }

    /// Whether the history or a fault depends on what the points are. If not, they need no labels.
    pub fn needs_points(&self) -> bool {
        self.recorder.keeps_history() || !self.injector.is_empty()
    }

    /// `make()`, unless no history is kept that it would go into.
    pub fn for_history<T: Default>(&self, make: impl FnOnce() -> T) -> T {
        if self.recorder.keeps_history() { make() } else { T::default() }
    }

    /// Whether the turn must run before the request is answered. If so, that fault fires.
    pub fn take_hurry(&mut self) -> bool {
        self.hurry.take().map(|due| self.fire(&due)).is_some()
    }

    /// Performs the `forget` fault, which takes effect when the protocol at work returns.
    pub fn forget(&mut self, due: &DueFault) {
        self.fire(due);
        self.outbox.forget = true;
    }

    /// The file that a request refers to. Applications often store theirs in advance, so one whose id
    /// the mock did not issue exists, and is empty.
    pub fn referenced_file(&mut self, id: &str) -> Option<&StoredFile> {
        // The second prefix is Azure's.
        let is_foreign = [FILE_PREFIX, "assistant-"].iter().any(|prefix| self.ids.is_foreign(prefix, id));
        if is_foreign && self.files.get(id, self.unix_time).is_none() {
            let settings =
                FileSettings { filename: id.to_owned(), purpose: "assistants".to_owned(), lifetime: None };
            let (id, content) = (id.to_owned(), bytes::Bytes::new());
            self.files.insert(StoredFile { id, settings, content, created_at: self.unix_time });
        }
        self.files.get(id, self.unix_time)
    }

    /// Makes a container that holds copies of these stored files. The error is the id of one that is unknown.
    pub fn create_container<'i>(
        &mut self,
        name: &str,
        file_ids: &[&'i str],
    ) -> Result<&mut Container, &'i str> {
        let copy = |file: &StoredFile| (file.settings.filename.clone(), file.content.clone());
        let files = file_ids.iter().map(|id| self.referenced_file(id).map(copy).ok_or(*id));
        let files = files.collect::<Result<Vec<_>, _>>()?;
        let container = self.containers.create(name, self.unix_time, self.ids);
        for (filename, content) in files {
            container.upload(&filename, content, self.unix_time, self.ids);
        }
        Ok(container)
    }

    /// The container for any use, which resets its idle timer.
    pub fn open_container(&mut self, id: &str) -> Result<&mut Container, ContainerError> {
        self.containers.open(id, self.unix_time, self.recorder)
    }

    /// Sends an event and records it. No fault strikes here; see [`crate::turn`] for that.
    pub fn emit(&mut self, point: Point, frame: &Frame, streams: &[Seq], side: bool) {
        self.replies.send(streams, frame);
        if self.recorder.keeps_history() {
            let streams = streams.iter().copied().filter(|stream| self.replies.is_open(*stream)).collect();
            let data = frame.summary.as_deref().unwrap_or(&frame.data);
            let (text, data) = (frame.text.clone(), Payload::new(data.as_bytes()));
            self.record(EntryKind::Event { point, streams, side, text, data });
        }
    }

    /// `point` is absent for a side request's webhook, which is neither recorded nor faulted.
    pub fn send_webhook(&mut self, id: String, body: String, point: Option<Point>) {
        let mut webhook = Webhook { id, body, ..Webhook::default() };
        if let Some(point) = point {
            let (due, data) = (self.injector.due_at(&point), Payload::new(webhook.body.as_bytes()));
            webhook.seq = Some(self.record(EntryKind::Webhook { point, data }));
            webhook.apply_faults(&due, self.recorder);
        }
        self.start(Task::Webhook(webhook));
    }

    /// Makes `call` final, and records that the model makes it.
    pub fn record_call(&mut self, call: &mut Call) {
        self.model.announce(call);
        self.record(EntryKind::Call(call.clone()));
    }

    /// Records the result of the call `id`, and returns what the model learns.
    /// `flagged` is set where the protocol itself says that the call failed.
    pub fn record_result(&mut self, id: &str, output: String, flagged: bool) -> ContextItem {
        let failed = flagged || self.model.is_failure(id, &output);
        self.record(EntryKind::ToolResult(ToolResult { call: id.to_owned(), output, failed }));
        ContextItem::Result { id: id.to_owned(), failed }
    }

    /// Has the harness make `call`, or list the tools, and then wake the session or response `id`.
    pub fn call_mcp(&mut self, server: &McpServer, call: Option<&Call>, id: &str) {
        self.start(Task::Mcp(Box::new(server.request(call, self.model)), id.to_owned()));
    }

    pub fn record_mcp_result(&mut self, id: &str, result: &McpResult) -> ContextItem {
        let output = result.as_ref().map_or_else(ToString::to_string, |output| output.text().to_owned());
        self.record_result(id, output, result.is_err())
    }
}
