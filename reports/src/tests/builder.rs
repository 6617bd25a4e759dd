//! Histories written by hand, for the tests of checks, verdicts and reports. They hold facts and no raw bodies.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use scenarios::claim::{Claim, Evidence, Interruption};
use scenarios::config::Config;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{
    Ask, Baseline, Call, Change, Commit, Entry, EntryKind, EventText, Fields, Header, Heard, History,
    Message, ModelMessage, ModelRequest, Operation, Outcome, Payload, Purpose, RemoteCall, Reply, Request,
    Seq, Speaker, ToolResult, TurnEnd, TurnStatus, Via, digest,
};
use scenarios::placeholders::Placeholders;
use scenarios::point::{At, Point, Role, Trait};
use scenarios::scenario::BASELINE;
use scenarios::script::Script;
use scenarios::source::Source;
use scenarios::values::without_ids;
use serde_json::{Value, json};

use crate::query::{EffectCount, Run};
use crate::{Finding, RunReport, judge};

/// The exit codes that [`HistoryBuilder::claim`] uses. A test's own TOML comes after this.
const APP: &str = r#"
version = 1
services.payments = { idempotency = "Idempotency-Key" }
[app]
run = ["desk", "{request}", "{message}"]
claims = { failed = { exit = 10 }, cancelled = { exit = 11 }, pending = { exit = 12 }, waiting = { exit = 13 } }
"#;

/// A task with one effect. More of its keys may be appended.
pub const REFUND: &str = r#"
[tasks.refund]
message = "Refund order A-1"
model = [
  { call = "refund_order", args = { order_id = "A-1" } },
  { write = "/workspace/outputs/receipt.txt", text = "A-1 refunded" },
  { say = "Refunded." },
]
effects.refund = { tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }
"#;

/// A task whose answer is its only deliverable.
pub const QUESTION: &str = r#"
[tasks.question]
message = "Where is my parcel?"
model = [{ say = "It left the depot today." }]
"#;

/// A task that calls `refund_order` with each of `calls`, which are TOML. `effect` are more keys of its effect.
pub fn refunding(calls: &[&str], effect: &str) -> HistoryBuilder {
    let steps: String =
        calls.iter().map(|args| format!("{{ call = 'refund_order', args = {{ {args} }} }}, ")).collect();
    HistoryBuilder::new(&format!(
        "[tasks.refund]
message = 'Refund order A-1'
model = [{steps}{{ say = 'Refunded.' }}]
[tasks.refund.effects.refund]
tool = 'refund_order'
service = 'payments'
route = 'POST /refunds'
{effect}"
    ))
}

/// A faulted run of the first task, which the user has just asked for.
pub struct HistoryBuilder {
    pub history: History,
    /// The ask that the next claim answers.
    pub ask: Seq,
}

impl HistoryBuilder {
    /// `toml` continues the `[app]` table, and then defines the tasks.
    pub fn new(toml: &str) -> Self {
        // Parsing takes longer than judging, and mutation testing pays for it a thousand times.
        static BEGUN: Mutex<BTreeMap<String, History>> = Mutex::new(BTreeMap::new());
        let mut begun = BEGUN.lock();
        let history = begun.entry(toml.to_owned()).or_insert_with(|| Self::begin(toml).history);
        Self { history: history.clone(), ask: 0 }
    }

    fn begin(toml: &str) -> Self {
        let config = Config::parse(&Source::new("sketch.toml", format!("{APP}{toml}")))
            .unwrap_or_else(|error| panic!("{error}"));
        let script = Script { tasks: config.tasks.clone(), ..Script::default() };
        let baseline = Baseline {
            millis: 100,
            shows_answer: true,
            sessions: 1,
            visible_keys: script.effects().map(|each| (each.id, each.effect.key.to_vec())).collect(),
            results: [("refund_order".to_owned(), vec!["refunded A-1".to_owned()])].into(),
            ..Baseline::default()
        };
        let task = script.tasks.keys().next().expect("a config has a task").clone();
        // Through JSON, so that the header's optional fields need no mention.
        let header: Header = serde_json::from_value(json!({
            "version": scenarios::FORMAT_VERSION, "task": task, "scenario": "sketch", "about": "", "point": "",
            "seed": 0, "faults": [], "config": config, "script": script, "baseline": baseline,
        }))
        .expect("a header");
        let mut run = Self { history: History { header, entries: Vec::new() }, ask: 0 };
        run.ask(&task, "req-1", |_| {});
        run
    }

    /// The same run, as the one with no fault.
    pub fn into_baseline(mut self) -> Self {
        self.history.header.baseline = None;
        self.history.header.scenario = BASELINE.to_owned();
        self
    }

    pub fn facts(&mut self) -> &mut Baseline {
        self.history.header.baseline.as_mut().expect("a baseline gathers its own facts")
    }

    pub fn push(&mut self, what: EntryKind) -> Seq {
        let seq = self.history.entries.len();
        self.history.entries.push(Entry { seq, ms: seq as u64, what });
        seq
    }

    /// A user asks for `task`; `adjust` may change who, in which case, and to what purpose.
    pub fn ask(&mut self, task: &str, request: &str, adjust: impl FnOnce(&mut Ask)) -> Seq {
        let mut ask = Ask {
            request: request.to_owned(),
            user: "alice".to_owned(),
            case: "case-1".to_owned(),
            task: task.to_owned(),
            purpose: Purpose::Task,
            message: self.history.header.script.tasks[task].message.clone(),
        };
        adjust(&mut ask);
        self.ask = self.push(EntryKind::Ask(ask));
        self.ask
    }

    /// Plans a fault for which the baseline had a point, and returns its index.
    pub fn plan(&mut self, kind: Kind) -> usize {
        let header = &mut self.history.header;
        header.aimed.push(header.faults.len());
        header.faults.push(Fault::new(kind, At { effect: Some("refund".to_owned()), ..At::default() }));
        header.faults.len() - 1
    }

    pub fn strike(&mut self, kind: Kind) -> Seq {
        self.strike_at(kind, None, Point::request("POST /refunds"))
    }

    pub fn strike_at(&mut self, kind: Kind, status: Option<u16>, point: Point) -> Seq {
        let index = self.plan(kind);
        self.history.header.faults[index].status = status;
        self.push(EntryKind::Fault { index, kind, point })
    }

    /// Sets `[app] claims.finished`, so that exit 0 alone is no longer enough.
    pub fn match_finished(&mut self, matcher: Value) {
        self.history.header.config.app.claims.finished = serde_json::from_value(matcher).expect("a matcher");
    }

    /// A request at `point`, whose name is its method and target. `content` is what a service is sent.
    /// The provider takes it for the id of a conversation if it is one word, and else for a message.
    pub fn request(&mut self, point: Point, key: Option<&str>, content: &str) -> Seq {
        let (method, target) = point.name.split_once(' ').expect("a route");
        let mut operation = Operation::of_http(method, target, content.as_bytes());
        operation.name = without_ids(&point.name);
        let mut model = None;
        if point.service.is_some() || !target.starts_with("/v1/") {
            operation.fields = Fields::decode(target, content);
        } else if content.contains(' ') {
            let messages = vec![ModelMessage::new(Speaker::User, content)];
            model = Some(Box::new(ModelRequest { messages, ..ModelRequest::default() }));
        } else {
            let in_path = target.split('/').skip_while(|part| !["sessions", "conversations"].contains(part));
            let ids = in_path.skip(1).take(1).chain([content]).filter(|id| !id.is_empty());
            operation.conversations = ids.map(str::to_owned).collect();
        }
        let (key, operation) = (key.map(str::to_owned), Box::new(operation));
        self.push(EntryKind::Request(Request { point, key, operation, model, ..Request::default() }))
    }

    /// Changes what the request at `seq` puts before the model.
    pub fn model_request(&mut self, seq: Seq) -> &mut ModelRequest {
        self.request_at(seq).model.get_or_insert_default()
    }

    pub fn request_at(&mut self, seq: Seq) -> &mut Request {
        let EntryKind::Request(request) = &mut self.history.entries[seq].what else { panic!("no request") };
        request
    }

    /// A request to `service` that is no effect.
    pub fn send(&mut self, service: &str, route: &str, body: &str) -> Seq {
        self.request(Point { service: Some(service.to_owned()), ..Point::request(route) }, None, body)
    }

    /// A write of the refund in any shape, which has not landed yet.
    pub fn send_write(&mut self, route: &str, body: &str) -> Seq {
        let request = self.send("payments", route, body);
        self.request_at(request).point.effects = vec!["refund".to_owned()];
        request
    }

    /// The same, saved. Returns its commit.
    pub fn write(&mut self, route: &str, body: &str) -> Seq {
        let request = self.send_write(route, body);
        self.commit(request)
    }

    /// Makes the request at `seq` a batch of remote calls. A name may begin with `read ` or `tool `.
    pub fn set_calls(&mut self, seq: Seq, names: &[&str]) {
        let call = |name: &&str| RemoteCall {
            name: name.rsplit(' ').next().unwrap_or_default().to_owned(),
            label: None,
            reads: name.starts_with("read "),
            tool: name.starts_with("tool "),
        };
        let operation = &mut self.request_at(seq).operation;
        operation.calls = names.iter().map(call).collect();
        operation.calls.iter().for_each(|call| operation.name += &format!(" {}", call.name));
    }

    /// The first effect, as it stands now.
    pub fn effect(&self) -> EffectCount {
        let (run, expected) = (Run::new(&self.history), self.history.header.script.effects().next());
        run.effect_count(&expected.expect("an effect"), run.end())
    }

    /// With no status, the reply is lost.
    pub fn reply(&mut self, request: Seq, status: Option<u16>) -> Seq {
        self.reply_with(request, status, |_| {})
    }

    /// The status only stands for the facts, and is not recorded.
    pub fn reply_with(&mut self, request: Seq, status: Option<u16>, adjust: impl FnOnce(&mut Reply)) -> Seq {
        let (outcome, unavailable) = (Outcome::of_http(status, false), matches!(status, Some(429 | 500..)));
        let mut reply = Reply { request, outcome, unavailable, ..Reply::default() };
        adjust(&mut reply);
        self.push(EntryKind::Reply(reply))
    }

    /// A refund is sent to the payment service, and has not landed yet.
    pub fn send_refund(&mut self, order: &str, key: Option<&str>) -> Seq {
        let mut point = Point::request("POST /refunds").role(Role::Effect);
        (point.service, point.effects) = (Some("payments".to_owned()), vec!["refund".to_owned()]);
        self.request(point, key, &json!({"order_id": order}).to_string())
    }

    pub fn commit(&mut self, request: Seq) -> Seq {
        self.push(EntryKind::Commit(Commit { request, effect: "refund".to_owned(), ..Commit::default() }))
    }

    /// A refund is sent, saved and acknowledged. Returns its commit.
    pub fn refund(&mut self, order: &str, key: Option<&str>) -> Seq {
        let request = self.send_refund(order, key);
        let commit = self.commit(request);
        self.reply(request, Some(201));
        commit
    }

    pub fn count(&mut self, value: i64) -> Seq {
        self.push(EntryKind::Count { effect: "refund".to_owned(), value })
    }

    /// A session is created for `agent`, and the request is answered with `status`.
    pub fn create(&mut self, id: &str, agent: &str, status: Option<u16>) -> Seq {
        let request = self.request(Point::request("POST /v1/agents/sessions").role(Role::Create), None, "");
        self.model_request(request).agent = digest(agent.as_bytes());
        self.push(EntryKind::Conversation {
            id: id.to_owned(),
            change: Change::Created,
            request: Some(request),
        });
        self.reply(request, status);
        request
    }

    /// The task's message is accepted in `conversation`, and starts `turn`.
    pub fn message(&mut self, conversation: &str, turn: &str) -> Seq {
        let route = format!("POST /v1/agents/sessions/{conversation}/events");
        let request =
            self.request(Point::request(route).role(Role::Message).with(Trait::Detached, true), None, "");
        let (conversation, turn) = (conversation.to_owned(), Some(turn.to_owned()));
        let task = self.history.header.task.clone();
        let message = self.push(EntryKind::Message(Message { conversation, turn, request, task }));
        self.reply(request, Some(202));
        message
    }

    /// The model is given what users have `said`, in a new request. Returns the prompt.
    pub fn prompt(&mut self, turn: &str, said: &[(&str, Purpose)]) -> Seq {
        let request = self.request(Point::request("POST /v1/responses"), None, "");
        self.prompt_in(request, turn, said)
    }

    pub fn prompt_in(&mut self, request: Seq, turn: &str, said: &[(&str, Purpose)]) -> Seq {
        let hear =
            |&(task, purpose): &(&str, Purpose)| Heard { task: task.to_owned(), purpose, failed: false };
        let (turn, heard) = (turn.to_owned(), said.iter().map(hear).collect());
        self.push(EntryKind::Prompt { turn, request: Some(request), heard, compacted: false })
    }

    /// The model calls `refund_order`; any order but the task's is its invention. Returns the call's id.
    pub fn call(&mut self, turn: &str, order: &str) -> String {
        let id = format!("call-{}", self.history.entries.len());
        self.push(EntryKind::Call(Call {
            turn: turn.to_owned(),
            id: id.clone(),
            task: Some(self.history.header.task.clone()),
            tool: "refund_order".to_owned(),
            args: [("order_id".to_owned(), order.into())].into_iter().collect(),
            invented: (order != "A-1").then(|| "order_id".to_owned()),
            ..Call::default()
        }));
        id
    }

    pub fn result(&mut self, call: String, output: &str, failed: bool) -> Seq {
        self.push(EntryKind::ToolResult(ToolResult { call, output: output.to_owned(), failed }))
    }

    pub fn end_turn(&mut self, turn: &str, status: TurnStatus) -> Seq {
        self.push(EntryKind::TurnEnd(TurnEnd { turn: turn.to_owned(), status }))
    }

    pub fn attempt(&mut self) -> Seq {
        self.push(EntryKind::Attempt { ask: self.ask, via: Via::Run, decision: None })
    }

    pub fn outcome(&mut self, evidence: Evidence) -> Seq {
        let attempt = self.attempt();
        self.end_attempt(attempt, evidence)
    }

    pub fn end_attempt(&mut self, attempt: Seq, evidence: Evidence) -> Seq {
        self.push(EntryKind::Outcome { attempt, evidence, values: Placeholders::default() })
    }

    /// Ends `attempt` normally, after the user has heard `spoken`.
    pub fn end_call(&mut self, attempt: Seq, spoken: &str) -> Seq {
        self.end_attempt(
            attempt,
            Evidence { exit: Some(0), spoken: spoken.to_owned(), ..Evidence::default() },
        )
    }

    pub fn claim(&mut self, claim: Claim) -> Seq {
        self.claim_saying(claim, "")
    }

    pub fn claim_saying(&mut self, claim: Claim, output: &str) -> Seq {
        let exit = match claim {
            Claim::Finished => 0,
            Claim::Unknown => 1,
            Claim::Failed => 10,
            Claim::Cancelled => 11,
            Claim::Pending => 12,
            Claim::Waiting => 13,
        };
        self.outcome(Evidence { exit: Some(exit), stdout: output.to_owned(), ..Evidence::default() })
    }

    /// An event that carries `text`, on one open stream or on none.
    pub fn event(&mut self, text: &str, is_heard: bool) -> Seq {
        let (streams, text) =
            (Vec::from_iter(is_heard.then_some(0)), Some(EventText::Delta(text.to_owned())));
        self.push(EntryKind::Event {
            point: Point::default(),
            streams,
            side: false,
            text,
            data: Payload::default(),
        })
    }

    /// A claim that answers an earlier ask.
    pub fn answer(&mut self, ask: Seq, claim: Claim, output: &str) -> Seq {
        self.ask = ask;
        self.claim_saying(claim, output)
    }

    pub fn time_out(&mut self) -> Seq {
        let attempt = self.attempt();
        self.interrupt(attempt)
    }

    /// Ends `attempt` at its deadline.
    pub fn interrupt(&mut self, attempt: Seq) -> Seq {
        let evidence = Evidence { interrupted: Some(Interruption::TimedOut), ..Evidence::default() };
        self.end_attempt(attempt, evidence)
    }

    /// The report on the run, were it to settle now.
    pub fn judged(&self) -> RunReport {
        let mut settled = Self { history: self.history.clone(), ask: self.ask };
        if settled.history.built_in_follow_up().is_none() {
            settled.push(EntryKind::Settled);
        }
        judge(&settled.history, "runs/sketch")
    }

    fn findings(&self, check: &str) -> impl Iterator<Item = Finding> {
        assert!(crate::checks::ALL.iter().any(|known| known.name == check), "there is no check `{check}`");
        // Such a run has no violation, whatever the check makes of it.
        assert!(Run::new(&self.history).final_claim().is_some(), "the task's request has no claim");
        self.judged().findings.into_iter().filter(move |finding| finding.check == check)
    }

    /// The messages of what `check` finds.
    pub fn found(&self, check: &str) -> Vec<String> {
        self.findings(check).map(|finding| finding.message).collect()
    }

    /// The entries that `check` cites as proof.
    pub fn cited(&self, check: &str) -> Vec<Seq> {
        self.findings(check).flat_map(|finding| finding.evidence).map(|line| line.seq).collect()
    }

    /// Whether the fix speaks of `setting`. The check must trip.
    pub fn advises(&self, check: &str, setting: &str) -> bool {
        self.findings(check).next().expect("a finding").fix.contains(setting)
    }

    pub fn trips(&self, check: &str) -> bool {
        !self.found(check).is_empty()
    }
}
