//! Foundry's hosted sessions: compute and files, which live and die apart from any conversation.
//! They are on the stage because turns of two protocols run in them.

mod files;
pub(crate) mod identity;

use scenarios::config::Memory;
use scenarios::fault::Kind;
use scenarios::history::{Change, EntryKind, FileChange, Mounted, Seq};
use serde_json::{Value, json};

use super::Stage;
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::model::Said;
use crate::paging;
use crate::recent::Recent;
use crate::refusals::{check_request, expect, invalid, refusal};
use files::Home;

/// Every agent exists, and has this one version.
pub(crate) const VERSION: &str = "1";
const IDLE_SECONDS: u64 = 15 * 60;
const LIFE_SECONDS: u64 = 30 * 24 * 60 * 60;
const ID: &str = "agent_session_id";

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Active,
    Idle,
    Expired,
    Deleted,
}

pub(crate) struct Session {
    id: String,
    agent: String,
    version: String,
    owner: String,
    /// It only sorts the owner's sessions into lists, and fences nobody.
    delegate: Option<String>,
    status: Status,
    created_at: u64,
    pub last_used: u64,
    stopped_at: Option<u64>,
    pub home: Home,
    /// What the agent has kept of its invocations.
    pub memory: Vec<Said>,
    keeps_memory_at_home: bool,
    /// The uploads that went when it expired.
    lost: Vec<String>,
}

struct Binding {
    session: String,
    /// The uploads that expired with its earlier sessions, and have not been made again.
    lost: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Sessions {
    all: Recent<Session>,
    /// By conversation.
    bindings: Recent<Binding>,
    /// The paths that were written, by the item that came next, since no item shows a write.
    writes: Recent<Vec<String>>,
    /// For replies that have not been sent yet.
    headers: Vec<(Seq, &'static str, String)>,
}

impl Session {
    fn lives(&self) -> bool {
        matches!(self.status, Status::Active | Status::Idle)
    }

    pub fn json(&self) -> Value {
        let status = match self.status {
            Status::Active => "active",
            Status::Idle => "idle",
            Status::Expired => "expired",
            Status::Deleted => "deleted",
        };
        let mut json = json!({
            ID: self.id, "version_indicator": {"type": "version_ref", "agent_version": self.version},
            "status": status, "created_at": self.created_at, "last_accessed_at": self.last_used,
            "expires_at": self.last_used + LIFE_SECONDS,
        });
        self.stopped_at.into_iter().for_each(|time| json["stopped_at"] = time.into());
        json
    }

    pub fn stop(&mut self, now: u64) {
        self.stopped_at.get_or_insert(now);
        self.lose_compute();
    }

    fn lose_compute(&mut self) {
        self.status = Status::Idle;
        if !self.keeps_memory_at_home {
            self.memory.clear();
        }
    }

    /// Returns what the history has to say of it.
    fn end(&mut self, status: Status, request: Option<Seq>) -> Vec<EntryKind> {
        let (home, id) = (std::mem::take(&mut self.home), &self.id);
        (self.status, self.memory) = (status, Vec::new());
        if request.is_some() {
            return vec![EntryKind::Conversation { id: id.clone(), change: Change::Deleted, request }];
        }
        self.lost = home.uploads().collect();
        let lost = |path| EntryKind::File { conversation: id.clone(), path, change: FileChange::Lost };
        let gone = EntryKind::Conversation { id: id.clone(), change: Change::Forgotten, request };
        home.paths().into_iter().map(lost).chain([gone]).collect()
    }
}

fn not_found(id: &str) -> Refusal {
    refusal(404, Some("session_not_found"), None, &format!("Session '{id}' not found."))
}

impl Sessions {
    pub fn any_lives(&self) -> bool {
        self.all.values().any(Session::lives)
    }

    pub(crate) fn age(&mut self) {
        self.all.age();
        self.bindings.age();
        self.writes.age();
    }

    /// A session of the request's agent and caller, even if it has expired.
    pub(crate) fn find(&self, id: &str, request: &Incoming) -> Result<&Session, Refusal> {
        let is_there = |session: &&Session| {
            session.status != Status::Deleted && Some(&session.agent) == request.agent.as_ref()
        };
        let session = self.all.get(id).filter(is_there).ok_or_else(|| not_found(id))?;
        if session.owner != identity::caller(request) {
            let message = format!("Session '{id}' belongs to another identity.");
            return Err(refusal(403, Some("session_not_accessible"), None, &message));
        }
        Ok(session)
    }

    /// A session that still has its files.
    pub(crate) fn open(&mut self, id: &str, request: &Incoming) -> Result<&mut Session, Refusal> {
        self.find(id, request)?;
        self.live(id).ok_or_else(|| not_found(id))
    }

    pub(crate) fn live(&mut self, id: &str) -> Option<&mut Session> {
        self.all.get_mut(id).filter(|session| session.lives())
    }

    pub(crate) fn list(&self, request: &Incoming) -> Vec<Value> {
        let is_listed = |session: &&Session| {
            self.find(&session.id, request).is_ok()
                && session.delegate.as_deref() == identity::delegate(request)
        };
        self.all.values().filter(is_listed).map(Session::json).collect()
    }

    pub(crate) fn add_header(&mut self, request: Seq, name: &'static str, value: &str) {
        self.headers.push((request, name, value.to_owned()));
    }

    /// Gives the reply to `request`, if it has one, the headers that name its session.
    pub fn stamp(&mut self, request: Seq, mut answer: Option<&mut Answer>) {
        for (_, name, value) in self.headers.extract_if(.., |(of, ..)| *of == request) {
            answer.iter_mut().for_each(|answer| **answer = std::mem::take(*answer).with_header(name, &value));
        }
    }

    /// The session in which a turn is to run: the one `named`, its conversation's, or a new one.
    pub fn for_turn(
        named: Option<&str>,
        conversation: Option<&str>,
        exchange: &Exchange,
        stage: &mut Stage,
    ) -> Result<String, Refusal> {
        keep_time(stage);
        let (now, sessions) = (stage.unix_time(), &stage.sessions);
        let binding = conversation.and_then(|id| sessions.bindings.get(id));
        let bound = binding.and_then(|binding| sessions.all.get(&binding.session));
        let lost = binding.into_iter().flat_map(|binding| &binding.lost);
        let mut lost: Vec<String> =
            lost.chain(bound.into_iter().flat_map(|bound| &bound.lost)).cloned().collect();
        let is_usable =
            |bound: &&Session| bound.lives() && Some(&bound.agent) == exchange.request.agent.as_ref();
        let id = match named.or(bound.filter(is_usable).map(|bound| bound.id.as_str())).map(str::to_owned) {
            Some(id) if sessions.all.contains_key(&id) => id,
            chosen => start(chosen.as_deref(), VERSION, exchange, stage)?,
        };
        let session = stage.sessions.open(&id, &exchange.request)?;
        (session.status, session.last_used, session.stopped_at) = (Status::Active, now, None);
        lost.retain(|path| !session.home.holds(path));
        lost.sort();
        lost.dedup();
        if !exchange.side {
            let (session, files, missing) = (id.clone(), session.home.paths(), lost.clone());
            stage.record(EntryKind::Mounted(Mounted { request: exchange.seq, session, files, missing }));
        }
        if let Some(conversation) = conversation {
            stage.sessions.bindings.insert(conversation.to_owned(), Binding { session: id.clone(), lost });
        }
        stage.sessions.add_header(exchange.seq, "x-agent-session-id", &id);
        Ok(id)
    }

    /// What the model remembers having written just before the item `id`. Whether the files are
    /// still there, it does not look.
    pub fn written_before(&self, id: &str) -> impl Iterator<Item = Said> {
        self.writes.get(id).into_iter().flatten().cloned().map(Said::Wrote)
    }

    pub fn note_writes(&mut self, before: &str, paths: Vec<String>) {
        if !paths.is_empty() {
            self.writes.insert(before.to_owned(), paths);
        }
    }

    pub fn write(session: &str, path: String, text: String, stage: &mut Stage) {
        let now = stage.unix_time();
        if let Some(live) = stage.sessions.live(session) {
            live.home.write(&path, text, now);
            stage.record(EntryKind::File {
                conversation: session.to_owned(),
                path,
                change: FileChange::Written,
            });
        }
    }

    /// Performs a fault that strikes between two messages.
    pub fn suffer(kind: Kind, stage: &mut Stage) {
        match kind {
            Kind::RecycleCompute => each_living(stage, |session| {
                session.lose_compute();
                Vec::new()
            }),
            Kind::ExpireSession => each_living(stage, |session| session.end(Status::Expired, None)),
            _ => {}
        }
    }
}

fn each_living(stage: &mut Stage, change: impl FnMut(&mut Session) -> Vec<EntryKind>) {
    let living = stage.sessions.all.values_mut().filter(|session| session.lives());
    for what in living.flat_map(change).collect::<Vec<_>>() {
        stage.record(what);
    }
}

pub(crate) fn forget(stage: &mut Stage) {
    each_living(stage, |session| session.end(Status::Deleted, None));
}

/// Lets the sessions idle and expire by the clock, which only a mock that serves for long sees.
pub(crate) fn keep_time(stage: &mut Stage) {
    let now = stage.unix_time();
    each_living(stage, |session| {
        match now.saturating_sub(session.last_used) {
            LIFE_SECONDS.. => return session.end(Status::Expired, None),
            IDLE_SECONDS.. => session.lose_compute(),
            _ => {}
        }
        Vec::new()
    });
}

fn start(
    chosen: Option<&str>,
    version: &str,
    exchange: &Exchange,
    stage: &mut Stage,
) -> Result<String, Refusal> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if chosen.is_some_and(|id| !(1..=128).contains(&id.len()) || !id.chars().all(is_allowed)) {
        return Err(invalid(ID, "A session id has 1 to 128 letters, digits and `._-`."));
    }
    let id = chosen.map_or_else(|| stage.ids.mint("", 48), str::to_owned);
    let (request, now) = (&exchange.request, stage.unix_time());
    let session = Session {
        id: id.clone(),
        agent: request.agent.clone().unwrap_or_default(),
        version: version.to_owned(),
        owner: identity::caller(request),
        delegate: identity::delegate(request).map(str::to_owned),
        status: Status::Active,
        created_at: now,
        last_used: now,
        stopped_at: None,
        home: Home::default(),
        memory: Vec::new(),
        keeps_memory_at_home: stage.model.script.agent.memory == Memory::Home,
        lost: stage.sessions.all.shift_remove(&id).map_or(Vec::new(), |earlier| earlier.lost),
    };
    stage.sessions.all.insert(id.clone(), session);
    stage.record(EntryKind::Conversation {
        id: id.clone(),
        change: Change::Created,
        request: Some(exchange.seq),
    });
    Ok(id)
}

pub(crate) fn create(exchange: &Exchange, stage: &mut Stage) -> Result<Value, Refusal> {
    check_request(&exchange.request)?;
    let body = exchange.request.json();
    expect(body, &[ID], Value::is_string, "a string")?;
    expect(body, &["version_indicator"], Value::is_object, "an object")?;
    let chosen = body[ID].as_str();
    if let Some(taken) = chosen.filter(|id| stage.sessions.live(id).is_some()) {
        return Err(conflict("session_already_exists", &format!("Session '{taken}' already exists.")));
    }
    let id = start(
        chosen,
        body["version_indicator"]["agent_version"].as_str().unwrap_or(VERSION),
        exchange,
        stage,
    )?;
    Ok(stage.sessions.find(&id, &exchange.request)?.json())
}

/// Deleting a session that is not there succeeds.
pub(crate) fn delete(id: &str, exchange: &Exchange, stage: &mut Stage) -> Result<(), Refusal> {
    match stage.sessions.find(id, &exchange.request) {
        Err(refusal) if refusal.status == 404 => return Ok(()),
        found => found?,
    };
    let ended =
        stage.sessions.all.get_mut(id).map(|session| session.end(Status::Deleted, Some(exchange.seq)));
    for what in ended.into_iter().flatten() {
        stage.record(what);
    }
    Ok(())
}

/// One page of `elements`, which go by their `key`, under the name `member`.
pub(crate) fn page(
    request: &Incoming,
    mut elements: Vec<Value>,
    key: &str,
    member: &str,
) -> Result<Value, Refusal> {
    elements.iter_mut().for_each(|element| element["id"] = element[key].clone());
    let unknown = |id: &str| refusal(404, Some("not_found"), Some("after"), &format!("'{id}' not found."));
    let mut page = paging::strict_page(request, elements, unknown)?;
    let mut elements = page.as_object_mut().and_then(|page| page.shift_remove("data")).unwrap_or_default();
    for element in elements.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
        element.shift_remove("id");
    }
    page[member] = elements;
    Ok(page)
}

pub(crate) fn conflict(code: &str, message: &str) -> Refusal {
    Box::new(Answer::error(409, "conflict", Some(code), None, message))
}
