//! A provider with no sockets, and all that its clients would have received.

use std::collections::{BTreeMap, HashSet};

use boundary::{Handled, HttpRequest, ReplyPart, State};
use faultdrill_mock_provider::{Line, McpError, McpOutput, McpTool, Provider, Task, Wake, WakeReason};
use scenarios::fault::{Fault, Kind};
use scenarios::history::{EntryKind, Seq, TurnEnd};
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::protocol::frame::FrameSocket;
use tokio_tungstenite::tungstenite::protocol::frame::coding::{Data, OpCode};

use crate::dice::Dice;

pub const MESSAGE: &str = "Refund order A-1";
/// A task that the provider does by itself: it writes a file and calls an MCP server.
pub const PROVIDER_TASK: &str = "File the receipt";
pub const DELEGATED_TASK: &str = "Change my address";
pub const ANSWER: &str = "Refunded \"A-1\", in full.\nIt reaches you on Monday – danke schön.";

#[derive(Default)]
pub struct Stream {
    /// The data of each whole frame. `[DONE]` is read as a string.
    pub events: Vec<Value>,
    pub ended: bool,
    /// The client closed it.
    pub left: bool,
    /// The request that opened it, if it is a WebSocket.
    pub upgrade: Option<HttpRequest>,
}

impl Stream {
    pub fn of_type<'a>(&'a self, kind: &'a str) -> impl DoubleEndedIterator<Item = &'a Value> {
        self.events.iter().filter(move |event| event["type"] == kind)
    }

    pub fn assert_event_ids_differ(&self) {
        self.assert_ids_differ("event_id");
    }

    pub fn assert_ids_differ(&self, member: &str) {
        let mut seen = HashSet::new();
        let mut ids = self.events.iter().filter_map(|event| event[member].as_str());
        assert_eq!(ids.find(|id| !seen.insert(*id)), None, "two events have one id");
    }

    /// Only a torn frame comes in part, and nothing follows it.
    fn receive(&mut self, bytes: &[u8]) {
        if self.upgrade.is_some() {
            let mut frames = FrameSocket::new(bytes);
            let frames = std::iter::from_fn(|| frames.read(None).expect("a frame"));
            let texts = frames.filter(|frame| frame.header().opcode == OpCode::Data(Data::Text));
            return self.events.extend(texts.map(|frame| parse(frame.payload())));
        }
        let text = String::from_utf8_lossy(bytes);
        let frames = text.split_inclusive("\n\n").filter(|frame| frame.ends_with("\n\n"));
        let data = frames.filter_map(|frame| frame.lines().find_map(|line| line.strip_prefix("data: ")));
        self.events
            .extend(data.map(|data| if data == "[DONE]" { data.into() } else { parse(data.as_bytes()) }));
    }
}

fn parse(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes)
        .unwrap_or_else(|error| panic!("{error}: {}", String::from_utf8_lossy(bytes)))
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn request(method: &str, path: &str, headers: &[(&str, &str)], body: &Value) -> HttpRequest {
    let headers = headers.iter().chain(&[("authorization", "Bearer key")]);
    let headers = headers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let target = if path.starts_with('/') { path.to_owned() } else { format!("/v1/{path}") };
    let body = if body.is_null() { String::new() } else { body.to_string() };
    HttpRequest::new(method.parse().unwrap(), target, headers, body.into())
}

pub struct Bench {
    provider: Provider,
    state: State,
    pub streams: BTreeMap<Seq, Stream>,
    /// The successful replies that came whole, at once or later.
    pub replies: Vec<Value>,
    /// How many calls have reached the MCP server, which fails every third.
    pub mcp_calls: usize,
    unanswered: HashSet<Seq>,
    timers: Vec<Wake>,
    last_ask: Option<Seq>,
}

impl Bench {
    pub fn new(faults: Vec<Fault>) -> Self {
        let call = |tool: &str| json!({"call": tool, "args": {"order_id": "A-1"}});
        let script = json!({"tasks": {"refund": {
            "message": MESSAGE,
            "model": [{"say": "One moment."}, [call("lookup"), call("refund")], {"say": ANSWER}],
            "effects": {"refund": {"tool": "refund", "key": "order_id"}},
        }, "voice": {
            "message": DELEGATED_TASK,
            "model": [{"say": "One moment."}, {"delegate": true}, {"say": ANSWER}],
        }, "filing": {
            "message": PROVIDER_TASK,
            "model": [{"write": "/workspace/receipt.txt", "text": "paid"}, {"call": "file", "mcp": "archive"}, {"say": ANSWER}],
        }}, "agent": {"mcp": {"archive": "http://127.0.0.1:1/mcp"}}});
        let provider =
            Provider::new(serde_json::from_value(script).expect("a script"), 1, Default::default());
        let mut state = State::new(faults);
        // A kill holds its turn until a move lets it go, and so turns come to overlap.
        state.injector.app_running = true;
        Self {
            provider,
            state,
            streams: BTreeMap::new(),
            replies: Vec::new(),
            mcp_calls: 0,
            unanswered: HashSet::new(),
            timers: Vec::new(),
            last_ask: None,
        }
    }

    /// The status and the body, of a reply that comes whole and at once. A relative `path` is below `/v1`.
    pub fn send(&mut self, method: &str, path: &str, body: &Value) -> Option<(u16, Value)> {
        let betas = [("openai-beta", "agents=v1"), ("anthropic-beta", "managed-agents-2026-04-01")];
        let request = request(method, path, &betas, body);
        let (exchange, handled) = self.provider.receive(request, &mut self.state);
        let mut reply = None;
        match handled {
            Handled::Now(answer) if answer.body.is_empty() => reply = Some((answer.status, Value::Null)),
            Handled::Now(answer) => reply = Some((answer.status, self.receive(answer.status, &answer.body))),
            Handled::Stream(..) => drop(
                self.streams.insert(exchange.seq, Stream { left: exchange.reply_lost, ..Stream::default() }),
            ),
            Handled::Later => drop(self.unanswered.insert(exchange.seq)),
        }
        self.collect();
        reply
    }

    pub fn open_socket(&mut self, path: &str) -> Option<Seq> {
        let headers =
            [("upgrade", "websocket"), ("sec-websocket-key", "key"), ("sec-websocket-version", "13")];
        let upgrade = request("GET", path, &headers, &Value::Null);
        let (exchange, handled) = self.provider.receive(upgrade.clone(), &mut self.state);
        let socket = matches!(handled, Handled::Stream(..)).then_some(exchange.seq);
        self.streams
            .extend(socket.map(|socket| (socket, Stream { upgrade: Some(upgrade), ..Stream::default() })));
        self.collect();
        socket
    }

    /// Mostly the newest socket that is open.
    pub fn some_socket(&self, dice: &mut Dice) -> Option<Seq> {
        let open =
            self.streams.iter().rev().filter(|(_, each)| each.upgrade.is_some() && !each.ended && !each.left);
        open.take(1 + dice.below(8).saturating_sub(6)).last().map(|(socket, _)| *socket)
    }

    pub fn send_message(&mut self, socket: Seq, event: &Value) {
        let upgrade = self.streams[&socket].upgrade.as_ref().expect("a socket");
        let message = upgrade.message(socket, event.to_string().into());
        if self.state.replies.is_open(socket) && !self.provider.take_media(&message, &mut self.state) {
            self.provider.receive(message, &mut self.state);
        }
        self.collect();
    }

    /// Has the user of a voice session say `text`, in place of what they said before.
    pub fn add_line(&mut self, text: &str) {
        let ask = self.last_ask.map_or(0, |last| last + 1);
        let line = Line { ask, text: text.to_owned(), during: self.last_ask.replace(ask) };
        self.provider.add_line(line, &mut self.state);
        self.collect();
    }

    pub fn get(&mut self, path: &str) -> Option<Value> {
        self.send("GET", path, &json!({})).filter(|(status, _)| *status == 200).map(|(_, body)| body)
    }

    fn receive(&mut self, status: u16, body: &[u8]) -> Value {
        let body = parse(body);
        match status {
            400.. => assert!(body["error"]["message"].is_string(), "{body}"),
            _ => self.replies.push(body.clone()),
        }
        body
    }

    fn collect(&mut self) {
        for (seq, part) in self.state.replies.take_unsent() {
            match part {
                ReplyPart::Bytes(bytes) => {
                    let stream = self.streams.get_mut(&seq).expect("a stream that was opened");
                    assert!(!stream.ended && !stream.left, "a frame after the end");
                    stream.receive(&bytes);
                }
                ReplyPart::End(_) => {
                    let stream = self.streams.get_mut(&seq).expect("a stream that was opened");
                    stream.ended = true;
                    if stream.upgrade.is_some() {
                        self.provider.disconnected(seq, &mut self.state);
                    }
                }
                ReplyPart::Whole(answer) => {
                    assert!(self.unanswered.remove(&seq), "a second reply");
                    if !answer.body.is_empty() {
                        self.receive(answer.status, &answer.body);
                    }
                }
            }
        }
        for task in self.provider.take_tasks() {
            match task {
                Task::After(_, wake) | Task::WhenQuiet(wake) => self.timers.push(wake),
                Task::Perform(faults, wake) => {
                    faults.iter().for_each(|due| due.fire(&mut self.state.recorder));
                    self.timers.push(wake);
                }
                Task::Mcp(request, id) => {
                    self.mcp_calls += usize::from(request.call.is_some());
                    let result = match request.call {
                        None => Ok(McpOutput::Tools(vec![McpTool {
                            name: "file".to_owned(),
                            ..McpTool::default()
                        }])),
                        Some(_) if self.mcp_calls.is_multiple_of(3) => {
                            Err(McpError::Transport("the server is down".to_owned()))
                        }
                        Some(_) => Ok(McpOutput::Text("filed".to_owned())),
                    };
                    self.timers.push(Wake { id, reason: WakeReason::McpAnswered(result) });
                }
                _ => {}
            }
        }
    }

    pub fn hang_up(&mut self, stream: Seq) {
        self.streams.get_mut(&stream).expect("a stream that was opened").left = true;
        self.state.replies.mark_closed(stream);
        self.provider.disconnected(stream, &mut self.state);
        self.collect();
    }

    /// What happens beside requests: a timer or a hold ends, or a client hangs up.
    pub fn pass_time(&mut self, dice: &mut Dice) {
        if dice.one_in(4) {
            if let Some((&seq, _)) = self.streams.iter().rfind(|(_, stream)| !stream.ended) {
                self.hang_up(seq);
            }
        } else if !self.timers.is_empty() {
            let wake = self.timers.remove(dice.below(self.timers.len()));
            self.provider.wake(&wake, &mut self.state);
        }
        self.collect();
    }

    /// Lets the timers run out that are set now.
    pub fn run_timers(&mut self) {
        std::mem::take(&mut self.timers).iter().for_each(|wake| self.provider.wake(wake, &mut self.state));
        self.collect();
    }

    pub fn settle(&mut self) {
        self.state.heal();
        loop {
            self.provider.settle(&mut self.state);
            self.collect();
            let Some(wake) = self.timers.pop() else { break };
            self.provider.wake(&wake, &mut self.state);
        }
        assert!(self.unanswered.is_empty(), "a request was never answered");
    }

    pub fn history(&self) -> impl Iterator<Item = &EntryKind> {
        self.state.recorder.entries().iter().map(|entry| &entry.what)
    }

    /// Whether every stream that its client did not leave must have run to its end.
    pub fn streams_are_whole(&self) -> bool {
        let cuts = [Kind::ResetStream, Kind::EndStream, Kind::TearStream];
        !self.history().any(|what| matches!(what, EntryKind::Fault { kind, .. } if cuts.contains(kind)))
    }

    /// All that the history says the user heard in `session`.
    pub fn heard_in(&self, session: &Value) -> String {
        let heard = self.history().filter_map(|what| match what {
            EntryKind::Speech(speech) if !speech.by_user && *session == speech.session => Some(&*speech.text),
            _ => None,
        });
        heard.collect()
    }

    pub fn ends(&self, turn: &str) -> Vec<&TurnEnd> {
        let ends = self.history().filter_map(|what| match what {
            EntryKind::TurnEnd(end) if end.turn == turn => Some(end),
            _ => None,
        });
        ends.collect()
    }

    pub fn assert_each_turn_ended_once(&self) {
        for what in self.history() {
            if let EntryKind::Prompt { turn, .. } = what {
                assert_eq!(self.ends(turn).len(), 1, "{turn}");
            }
        }
    }

    /// A whole list, oldest first. Small pages in the other order must give the same.
    pub fn list(&mut self, path: &str) -> Option<Vec<Value>> {
        let mut read = |query: &str| {
            let (mut all, mut after) = (Vec::new(), String::new());
            loop {
                let page = self.get(&format!("{path}?{query}{after}"))?;
                all.extend(each(&page["data"]).cloned());
                if page["has_more"] == false {
                    return Some(all);
                }
                after = format!(
                    "&after={}",
                    form_urlencoded::byte_serialize(text(&page["last_id"]).as_bytes()).collect::<String>()
                );
            }
        };
        let oldest_first = read("order=asc&limit=100")?;
        assert!(read("limit=3")?.iter().rev().eq(&oldest_first), "the pages of {path} differ");
        let ids: HashSet<String> = oldest_first.iter().map(|element| text(&element["id"])).collect();
        assert_eq!(ids.len(), oldest_first.len(), "{path} lists an id twice");
        Some(oldest_first)
    }

    /// The ids of every object of this kind that has been received.
    pub fn ids(&self, object: &str) -> Vec<String> {
        let first_events = self.streams.values().filter_map(|stream| stream.events.first());
        let announced = first_events.flat_map(|event| [&event["response"], &event["session"]]);
        let mut seen = HashSet::new();
        let objects = self.replies.iter().chain(announced).filter(|reply| reply["object"] == object);
        objects.map(|reply| text(&reply["id"])).filter(|id| seen.insert(id.clone())).collect()
    }
}
