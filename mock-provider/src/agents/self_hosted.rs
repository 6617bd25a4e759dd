//! A session whose compute is the application's own: input waits for it, and it comes and goes.

use std::time::Duration;

use scenarios::history::Seq;
use serde_json::json;

use super::errands::Errand;
use super::events::Beat;
use super::executors::Order;
use super::input::Input;
use super::session::Session;
use crate::http_message::{Answer, Exchange};
use crate::stage::{Output, Stage, Wake};

/// How long the real service holds input for an executor.
const CONNECTION_WAIT: Duration = Duration::from_secs(300);
pub(super) const DISCONNECTED: &str = "exec-server transport disconnected";

pub(super) struct SelfHosted {
    pub workspace: String,
    /// The connection of the newest executor, while it lives.
    pub executor: Option<Seq>,
    pub status: &'static str,
    /// An `environment_connection` is among the required actions.
    pub wanted: bool,
    held: Vec<HeldInput>,
}

struct HeldInput {
    inputs: Vec<Input>,
    request: Seq,
    side: bool,
    key: Option<String>,
    /// The requests that wait for its 202. With none, it stands without them.
    waiting: Vec<Seq>,
    until: Duration,
}

impl SelfHosted {
    pub fn new(workspace: &str) -> Self {
        let workspace = workspace.trim_end_matches('/').to_owned();
        Self { workspace, executor: None, status: "pending", wanted: false, held: Vec::new() }
    }

    /// Where a scripted path lies on the executor's disk, unless that is outside its workspace.
    pub fn place(&self, path: &str) -> Option<String> {
        let below = [self.workspace.as_str(), "/workspace"]
            .into_iter()
            .find_map(|root| path.strip_prefix(root)?.strip_prefix('/'))?;
        (!below.split('/').any(|part| part == "..")).then(|| format!("{}/{below}", self.workspace))
    }
}

impl Session {
    pub(super) fn own_compute(&self) -> Option<&SelfHosted> {
        self.environment.as_ref()?.self_hosted.as_ref()
    }

    fn own_compute_mut(&mut self) -> Option<&mut SelfHosted> {
        self.environment.as_mut()?.self_hosted.as_mut()
    }

    pub(super) fn executor(&self) -> Option<Seq> {
        self.own_compute()?.executor
    }

    /// Only input that starts a turn asks for compute; a disconnect in mid-turn asks for nothing.
    pub(super) fn lacks_compute_for(&self, inputs: &[Input]) -> bool {
        let lacks = self.own_compute().is_some_and(|compute| compute.executor.is_none());
        lacks && self.open_turn().is_none() && inputs.iter().any(Input::is_message)
    }

    /// Keeps `inputs` until an executor connects. `waits` leaves the request unanswered until then.
    pub(super) fn hold(&mut self, inputs: Vec<Input>, exchange: &Exchange, waits: bool, stage: &mut Stage) {
        let Some(compute) = self.own_compute_mut() else { return };
        let key = exchange.request.header("idempotency-key").map(str::to_owned);
        let (waiting, until) =
            (waits.then_some(exchange.seq).into_iter().collect(), stage.now + CONNECTION_WAIT);
        compute.held.push(HeldInput {
            inputs,
            request: exchange.seq,
            side: exchange.side,
            key,
            waiting,
            until,
        });
        stage.outbox.push(Output::After(CONNECTION_WAIT, Wake::Look { id: self.id.clone() }));
        if self.ask_for_compute(stage) {
            self.beats.push_back(Beat::ComputeWanted);
        }
        if stage.any_open(&self.streams) {
            self.curtain.raise();
        }
    }

    /// Returns whether it had not been asked for already.
    fn ask_for_compute(&mut self, stage: &mut Stage) -> bool {
        let is_news =
            self.own_compute_mut().is_some_and(|compute| !std::mem::replace(&mut compute.wanted, true));
        if is_news {
            self.require_action("environment_connection", stage);
        }
        is_news
    }

    /// Lets a repeat of held input wait with it, and returns whether it is one.
    pub(super) fn joins_held(&mut self, key: Option<&str>, request: Seq) -> bool {
        let held = self
            .own_compute_mut()
            .and_then(|compute| compute.held.iter_mut().find(|held| held.key.as_deref() == key));
        held.map(|held| held.waiting.push(request)).is_some()
    }

    /// Drops the held input that `is_over` picks, and answers its requests with this error.
    fn drop_held(
        &mut self,
        is_over: impl Fn(&HeldInput) -> bool,
        (code, message): (&str, &str),
        stage: &mut Stage,
    ) {
        let Some(compute) = self.own_compute_mut() else { return };
        let dropped: Vec<HeldInput> = compute.held.extract_if(.., |held| is_over(held)).collect();
        if !dropped.is_empty() && compute.held.is_empty() {
            compute.wanted = false;
            self.beats.retain(|beat| !matches!(beat, Beat::ComputeWanted));
        }
        for held in dropped {
            held.key.and_then(|key| self.keys.remove(&key));
            let refusal = Answer::error(400, "invalid_request_error", Some(code), None, message);
            stage
                .outbox
                .extend(held.waiting.into_iter().map(|request| Output::Reply(request, refusal.clone())));
        }
    }

    /// `all` does not wait for the five minutes to be over.
    pub(super) fn expire_held(&mut self, all: bool, stage: &mut Stage) {
        let (now, error) = (
            stage.now,
            ("environment_connection_timeout", "No executor connected to the environment in time."),
        );
        self.drop_held(|held| all || held.until <= now, error, stage);
    }

    pub(super) fn cancel_held(&mut self, stage: &mut Stage) {
        self.drop_held(|_| true, ("invalid_request_error", "The input was cancelled before it ran."), stage);
    }

    /// There is no durable queue: held input goes with the last connection that waits for it.
    pub(super) fn abandon_held(&mut self, request: Seq, stage: &mut Stage) {
        self.drop_held(|held| held.waiting == [request], ("", ""), stage);
        for held in self.own_compute_mut().into_iter().flat_map(|compute| &mut compute.held) {
            held.waiting.retain(|waiting| *waiting != request);
        }
    }

    pub(super) fn connect(&mut self, executor: Seq, stage: &mut Stage) {
        let Some(compute) = self.own_compute_mut() else { return };
        (compute.executor, compute.status, compute.wanted) = (Some(executor), "connected", false);
        let held = std::mem::take(&mut compute.held);
        self.beats.retain(|beat| !matches!(beat, Beat::ComputeWanted));
        self.beats.push_back(Beat::Environment("connected"));
        // The real service passes through `idle` here, which is no cue to stop the compute.
        self.beats.extend((!held.is_empty()).then_some(Beat::Lull));
        for input in held {
            self.accept(input.inputs, (input.request, input.side), stage);
            stage
                .outbox
                .extend(input.waiting.into_iter().map(|request| Output::Reply(request, Answer::empty(202))));
        }
        if stage.any_open(&self.streams) {
            self.curtain.raise();
        }
        self.play(stage);
    }

    pub(super) fn disconnect(&mut self, executor: Seq, stage: &mut Stage) {
        let Some(compute) = self.own_compute_mut().filter(|compute| compute.executor == Some(executor))
        else {
            return;
        };
        (compute.executor, compute.status) = (None, "disconnected");
        self.announce("environment.disconnected", self.environment_fields("disconnected"), stage);
        self.finish_writing(Some(DISCONNECTED.to_owned()), stage);
        self.errand.take_if(|errand| matches!(errand, Errand::Death));
        self.play(stage);
    }

    pub(super) fn kill_executor(&mut self, stage: &mut Stage) {
        let Some(executor) = self.executor() else { return };
        Order::Die.give(executor, stage);
        self.lose_files(stage);
        self.begin_errand(Errand::Death, stage);
    }

    /// The `late-start` fault. With its executor still there, the session only repeats an old request.
    pub(super) fn ask_for_compute_late(&mut self, stage: &mut Stage) {
        if self.executor().is_some() {
            self.require_action("environment_connection", stage);
        } else if self.ask_for_compute(stage) {
            self.announce("requires_action", json!({"session": self.to_json()}), stage);
        }
    }
}
