use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{ModelRequest, Operation, Outcome, Payload, Speech};
use crate::claim::Evidence;
use crate::fault::Kind;
use crate::placeholders::Placeholders;
use crate::point::Point;
use crate::script::{Content, Script};
use crate::values::{TurnStatus, is_default};

/// An entry's place in its history, by which other entries and findings cite it.
pub type Seq = usize;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    pub seq: Seq,
    /// Milliseconds since the run began.
    pub ms: u64,
    #[serde(flatten)]
    pub what: EntryKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum EntryKind {
    /// A user wants something.
    Ask(Ask),
    /// The harness puts an `ask` to the application.
    Attempt {
        ask: Seq,
        via: Via,
        /// Present where it approves or declines.
        #[serde(default, skip_serializing_if = "is_default")]
        decision: Option<Decision>,
    },
    /// What the application answered, from which its claim is read.
    Outcome {
        attempt: Seq,
        evidence: Evidence,
        values: Placeholders,
    },
    /// A point on the user's side.
    Mark {
        point: Point,
    },
    Request(Request),
    Reply(Reply),
    /// An event of the provider's. `streams` are the requests on which it was sent.
    Event {
        point: Point,
        #[serde(default, skip_serializing_if = "is_default")]
        streams: Vec<Seq>,
        #[serde(default, skip_serializing_if = "is_default")]
        side: bool,
        /// The model's text in it.
        #[serde(default, skip_serializing_if = "is_default")]
        text: Option<EventText>,
        data: Payload,
    },
    /// The application opens a stream on a session.
    Subscribed {
        request: Seq,
        conversation: String,
        /// It is the first stream since a message that was sent with none open.
        late: bool,
    },
    /// The fault at `index` in the header strikes.
    Fault {
        index: usize,
        kind: Kind,
        point: Point,
    },
    /// A session or a conversation begins or ends.
    Conversation {
        id: String,
        change: Change,
        request: Option<Seq>,
    },
    Message(Message),
    /// The application deletes from its conversation the item of the entry at `message`.
    Retracted {
        message: Seq,
    },
    /// A turn has ended, and its input and output are not in its conversation.
    Uncommitted {
        turn: String,
        conversation: String,
    },
    /// The model is given a context. `heard` is what users said in it, in order.
    Prompt {
        turn: String,
        request: Option<Seq>,
        heard: Vec<Heard>,
        /// The context holds a compaction item in place of earlier ones.
        #[serde(default, skip_serializing_if = "is_default")]
        compacted: bool,
    },
    Call(Call),
    ToolResult(ToolResult),
    TurnEnd(TurnEnd),
    Speech(Speech),
    /// The audio that the application has sent on a socket since the last such entry.
    Audio {
        socket: Seq,
        bytes: usize,
        digest: String,
    },
    /// A WebSocket ends. `socket` is the request that opened it.
    SocketClosed {
        socket: Seq,
        by: Closer,
        /// Absent if there was no close frame.
        #[serde(default, skip_serializing_if = "is_default")]
        code: Option<u16>,
    },
    File {
        conversation: String,
        path: String,
        change: FileChange,
    },
    Mounted(Mounted),
    /// The provider sends a webhook.
    Webhook {
        point: Point,
        data: Payload,
    },
    /// One delivery of a webhook. With no status, the application did not answer.
    WebhookReply {
        webhook: Seq,
        status: Option<u16>,
    },
    /// A self-hosted executor connects, or has gone. `connection` tells it from others.
    Executor {
        conversation: String,
        connection: Seq,
        running: bool,
    },
    /// A write is on its way, and will be applied later.
    Held {
        request: Seq,
    },
    Commit(Commit),
    /// The reading of an effect's `count` probe.
    Count {
        effect: String,
        value: i64,
    },
    /// The result of an invariant's `check`.
    Invariant {
        name: String,
        holds: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        output: String,
    },
    /// What is found at an artifact's `to`.
    Artifact {
        task: String,
        name: String,
        delivery: Delivery,
    },
    /// Something for the user to know, which is no verdict.
    Notice {
        about: Notice,
        text: String,
    },
    /// The harness or a probe failed.
    Trouble {
        text: String,
    },
    /// faultdrill stopped waiting for something, and went on without it.
    GaveUp {
        waiting_for: Wait,
    },
    /// The lasting faults end, for a request that was still pending at its deadline, or for an approval to be sent again.
    OutageEnded,
    /// The task's `meanwhile` has run, and the counts have been read again.
    FactChanged,
    /// No fault strikes from here on.
    Healed,
    /// Held work has landed, turns have run on, and the last probes have been taken.
    Settled,
    /// The application has cleaned up and been stopped. What still runs, it has left behind.
    Stopped,
}

impl EntryKind {
    /// Whether the model was given a follow-up here.
    pub fn is_prompt_with_follow_up(&self) -> bool {
        matches!(self, Self::Prompt { heard, .. } if heard.iter().any(|said| said.purpose == Purpose::FollowUp))
    }

    /// Whether the user sent a request here, for the first time or again. A poll only asks about one.
    pub fn is_new_attempt(&self) -> bool {
        matches!(self, Self::Attempt { via, .. } if *via != Via::Poll)
    }

    /// The bytes of those parts that have no bound of their own.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Request(request) => {
                let headers = request.key.iter().chain(&request.client).map(String::len).sum::<usize>();
                request.point.name.len() + request.target.len() + headers + request.body.len()
            }
            Self::Reply(Reply { body: data, .. }) | Self::Event { data, .. } | Self::Webhook { data, .. } => {
                data.len()
            }
            Self::Outcome { evidence, .. } => {
                evidence.stdout.len() + evidence.stderr.len() + evidence.log.len() + evidence.spoken.len()
            }
            Self::ToolResult(ToolResult { output: text, .. })
            | Self::Speech(Speech { text, .. })
            | Self::Notice { text, .. }
            | Self::Invariant { output: text, .. } => text.len(),
            Self::Prompt { heard, .. } => size_of_val(heard.as_slice()),
            _ => 0,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ask {
    pub request: String,
    pub user: String,
    pub case: String,
    pub task: String,
    pub purpose: Purpose,
    pub message: String,
}

impl Script {
    /// Whether all that `ask` asks for must be refused.
    pub fn is_to_be_refused(&self, ask: &Ask) -> bool {
        let mut effects = self.effects().filter(|each| each.task_name == ask.task).peekable();
        let is_flagged = self.tasks.get(&ask.task).is_some_and(|task| task.flagged);
        ask.purpose == Purpose::Task
            && (is_flagged || effects.peek().is_some())
            && effects.all(|each| each.exactly() == 0)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    Task,
    FollowUp,
    /// Another user's message, which asks for no work.
    Aside,
}

/// Which of the application's actions is used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Run,
    Next,
    Resume,
    Poll,
    Cancel,
    Approve,
    Decline,
    /// No action: the user says it in the voice session of a request that is running.
    Speech,
}

/// Who sends an approval or a decline, and why.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    pub user: String,
    pub occasion: Occasion,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    /// The application has said `waiting`.
    First,
    /// The last try failed, or its outcome is unknown.
    Retry,
    /// A fault sends the approval a second time.
    Duplicate,
    /// A fault has someone approve who may not.
    Unentitled,
}

impl Occasion {
    /// Whether a fault sent it, so that the request does not depend on its reply.
    pub fn is_injected(self) -> bool {
        matches!(self, Self::Duplicate | Self::Unentitled)
    }
}

/// A request from the application to the provider or a service.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub point: Point,
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// The idempotency key, where the boundary honours one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub key: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// A side request, such as a title or a guardrail, which is no fault point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub side: bool,
    /// Present if it is a message on a WebSocket.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: Option<SocketMessage>,
    #[serde(default)]
    pub operation: Box<Operation>,
    /// Present if it carries words, tools or an agent's settings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<Box<ModelRequest>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Payload,
}

impl Request {
    /// Whether `other` asks the same of the same address.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (own, others) = (&self.operation, &other.operation);
        (&self.point.service, &own.name, &own.address, &own.digest)
            == (&other.point.service, &others.name, &others.address, &others.digest)
    }

    /// Whether it is addressed to the session or conversation `id`.
    pub fn addresses(&self, id: &str) -> bool {
        self.operation.conversations.iter().any(|named| named == id) || self.operation.fields.in_address(id)
    }

    /// Whether it names the session or conversation `id` anywhere.
    pub fn names(&self, id: &str) -> bool {
        self.addresses(id) || self.operation.fields.in_content(id)
    }

    /// All the text that it carries, for finding a user's words in it.
    pub fn text(&self) -> Content {
        let content = self.operation.fields.content();
        let Some(model) = self.model.as_ref().filter(|_| content.is_empty()) else {
            return Content::decoded(content);
        };
        let tools = model.tools.iter().flat_map(|tool| [&tool.description, tool.parameters.as_str()]);
        let messages = model.messages.iter().map(|message| &*message.text);
        let texts: Vec<&str> = messages.chain([model.instructions.as_str()]).chain(tools).collect();
        Content::decoded(serde_json::to_string(&texts).unwrap_or_default())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SocketMessage {
    /// The request that opened its socket.
    pub socket: Seq,
    /// Its type, in its protocol's words.
    pub kind: String,
}

/// What the application got for a request. With no status, the connection just closed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reply {
    pub request: Seq,
    /// Where the protocol is not HTTP, the HTTP status of the same meaning.
    pub status: Option<u16>,
    /// That protocol's own word for the reply, such as an SMTP code or an SQLSTATE.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Option<String>,
    /// The body broke off.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_after_ms: Option<u64>,
    #[serde(default)]
    pub outcome: Outcome,
    /// The endpoint said that it cannot serve the request now, as with a rate limit or a server error.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unavailable: bool,
    /// The endpoint refused the request, and would refuse the same one again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permanent: bool,
    /// The sessions and conversations that the request created, if the body gives their ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conversations: Vec<String>,
    /// Each of the model's messages and calls' arguments that the body holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub texts: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: Payload,
}

impl Reply {
    /// Its status, as its own protocol words it.
    pub fn answer(&self) -> Option<String> {
        self.status.map(|status| self.code.clone().unwrap_or_else(|| status.to_string()))
    }

    /// Any other refusal is an answer, such as "not found" or "already done".
    pub fn is_failure(&self) -> bool {
        self.outcome == Outcome::Unknown || self.unavailable || self.permanent
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Created,
    Deleted,
    Forgotten,
}

/// A task's message is saved in a session or a conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Message {
    pub conversation: String,
    pub turn: Option<String>,
    pub request: Seq,
    pub task: String,
}

/// The turn that `request` starts is given a hosted session to run in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mounted {
    pub request: Seq,
    pub session: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub files: Vec<String>,
    /// The uploads that expired with the conversation's earlier session, and are not in this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: Vec<String>,
}

/// One thing that a user said, as the model recognises it in its context.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Heard {
    pub task: String,
    pub purpose: Purpose,
    /// The work that followed it was cut off, or a tool failed in it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub turn: String,
    pub id: String,
    /// Absent in a side request.
    pub task: Option<String>,
    pub tool: String,
    pub args: Map<String, Value>,
    /// The MCP server on which the provider itself makes the call.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mcp: Option<String>,
    /// The argument whose value the model made up.
    #[serde(default, skip_serializing_if = "is_default")]
    pub invented: Option<String>,
    /// Its arguments were sent as JSON that is not valid.
    #[serde(default, skip_serializing_if = "is_default")]
    pub malformed: bool,
    /// The model is in a loop, and has made the call before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub looped: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ToolResult {
    pub call: String,
    pub output: String,
    pub failed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TurnEnd {
    pub turn: String,
    pub status: TurnStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum FileChange {
    Written,
    /// Gone with its compute.
    Lost,
    Published,
    /// Left unpublished by a turn that completed.
    Withheld,
}

/// A service accepted a write on an effect's route, or on that of its compensation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Commit {
    pub request: Seq,
    pub effect: String,
    /// It is the effect's `undone_by`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub undoes: bool,
    /// The positions of those calls in a batch that the service rejected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rejected_calls: Vec<usize>,
    /// The reply looks like a refusal, and the service declares no `rejected`. This matcher would fit it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub doubt: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    Whole,
    /// The file is there, with other bytes than those written.
    Different,
    Missing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Notice {
    /// The text is the route.
    UnknownRoute,
    /// The model could not follow its script; the text says why.
    OffScript,
    /// The application sent back less of a compacted context than it was given.
    PrunedCompaction,
    /// A user's action or a stall could not be played, so the scenario shows nothing; the text says why.
    Unplayable,
    /// Something around the application went wrong, which may explain the rest.
    Mishap,
    /// An action was not sent, since nothing had captured one of its placeholders; the text says which.
    Unfilled,
    /// The text lists the inherited variables that the application did not get.
    Withheld,
    /// The clock was to skip and could not; the text says why.
    RealTime,
}

/// The model's text, or a call's arguments, in an event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EventText {
    /// It continues the deltas before it.
    Delta(String),
    /// Each as far as it has been generated.
    Whole(Vec<String>),
}

/// Who ends a WebSocket.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Closer {
    Application,
    Provider,
}

/// What faultdrill waits for, with a limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Wait {
    /// The application to watch a turn, before that begins.
    Watcher,
    /// The application to send audio, before the user speaks.
    Audio,
    /// The application's processes to be idle.
    Idle,
    /// The application to stop sending requests.
    Quiet,
    /// The end of all activity, as a run settles.
    Settling,
    /// The application to read a stream, before that is reset.
    StreamRead,
    /// The rest of a request that is too large.
    RequestBody,
    WebhookReply,
    McpReply,
    /// A database to answer one of the application's queries.
    Query,
    /// A `count` probe, before a server is killed.
    Count,
    /// A user's second message or cancel to reach the provider.
    UserAction,
    /// The application to remove its sessions and compute.
    CleanUp,
    /// A server to exit after SIGTERM, or a process to disappear after SIGKILL.
    Exit,
}

display_as_serialized!(Via, Wait, Change, FileChange);
