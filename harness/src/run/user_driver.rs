//! Playing the user: send a request, poll while it is pending, and try again as a person would.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use boundary::timing::{
    QUIET_AROUND_HOLD_TIMEOUT, USER_POLL_PART_OF_WAIT, USER_POLL_PAUSE_MAX, USER_POLL_PAUSE_MIN,
    USER_POLL_RESTARTS,
};
use boundary::{Runtime, State, clock};
use parking_lot::Mutex;
use scenarios::claim::{Claim, Evidence, Interruption, has_words};
use scenarios::config::Action;
use scenarios::fault::Kind;
use scenarios::history::{Ask, EntryKind, Notice, Occasion, Purpose, Seq, Via, Wait};
use scenarios::placeholders::Placeholders;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::application::Application;
use super::error::{RunError, record_failure};
use super::probes::Probes;
use super::script::RunScript;
use super::user::new_id;
use super::user_request::{Approval, UserRequest};
use super::user_voice::UserVoice;
use crate::app::{Deadline, Driver, unfilled};

pub struct UserDriver {
    /// The first user's latest request.
    current: Mutex<Option<Arc<UserRequest>>>,
    /// The actions that faults have made users perform.
    injected: TaskTracker,
    /// The requests that faults have sent, and that wait for an approval.
    pub(super) unapproved: Mutex<Vec<UserRequest>>,
    pub(super) runtime: Runtime,
    pub(super) script: Arc<RunScript>,
    pub(super) probes: Arc<Probes>,
    pub(super) voice: UserVoice,
    pub(super) application: Arc<Application>,
}

/// One of the application's actions, as it is used for a request.
#[derive(Clone, Copy)]
pub(super) struct Step<'a> {
    pub via: Via,
    pub action: &'a Action,
    pub approval: Option<(&'a Approval, Occasion)>,
}

impl<'a> Step<'a> {
    pub fn new(via: Via, action: &'a Action) -> Self {
        Self { via, action, approval: None }
    }
}

impl UserDriver {
    pub fn new(
        runtime: Runtime,
        script: Arc<RunScript>,
        probes: Arc<Probes>,
        voice: UserVoice,
        application: Arc<Application>,
    ) -> Self {
        let (current, injected, unapproved) = Default::default();
        Self { current, injected, unapproved, runtime, script, probes, voice, application }
    }

    pub fn current(&self) -> Option<Arc<UserRequest>> {
        self.current.lock().clone()
    }

    /// Runs a fault's user action in the background.
    pub fn inject(&self, action: impl Future<Output = Result<(), RunError>> + Send + 'static) {
        let runtime = self.runtime.clone();
        self.injected.spawn(async move { record_failure(&runtime, action).await });
    }

    /// Counts as such an action until it is dropped.
    pub fn begin_injected(&self) -> TaskTrackerToken {
        self.injected.token()
    }

    pub async fn wait_for_injected(&self) {
        self.injected.close();
        self.injected.wait().await;
    }

    /// The first request is held or waits meanwhile, so this is not the application's time.
    pub async fn wait_until_quiet(&self) {
        let (_wait, process_sets) = (self.runtime.injected_waits().begin(), self.application.process_sets());
        let deadline = Deadline::of_injected_wait(QUIET_AROUND_HOLD_TIMEOUT, &self.runtime, &process_sets);
        tokio::select! {
            () = self.runtime.wait_until_quiet() => {}
            () = deadline.passed(&process_sets) => self.runtime.gave_up(Wait::Quiet),
        }
    }

    /// Records that `user` asks for `task`, in their own case unless `case` names another.
    pub fn new_request(&self, user: usize, task: &str, purpose: Purpose, case: Option<&str>) -> UserRequest {
        let (asker, own) = (&self.script.users[user], &self.script.model.tasks[task]);
        let follow_up = own.follow_up.as_ref().filter(|_| purpose == Purpose::FollowUp);
        let is_scripted =
            purpose == Purpose::Task && (user == 0 || self.script.model.tasks.get_index_of(task) != Some(0));
        let ask = Ask {
            request: if is_scripted { self.script.requests[task].fill("{request}") } else { new_id() },
            user: asker.name.clone(),
            case: case.unwrap_or(&asker.case).to_owned(),
            task: task.to_owned(),
            purpose,
            message: follow_up.unwrap_or(&own.message).clone(),
        };
        let values = asker.values().clone();
        UserRequest::new(ask.clone(), self.runtime.record(EntryKind::Ask(ask)), user, values)
    }

    /// Sends the first user's next message, with its approvals. Returns whether the case is ready for another
    /// message: it was answered before its deadline, and nothing is left waiting.
    pub async fn ask(&self, task: &str, purpose: Purpose, continues_case: bool) -> Result<bool, RunError> {
        let request = Arc::new(UserRequest { continues_case, ..self.new_request(0, task, purpose, None) });
        *self.current.lock() = Some(request.clone());
        let mut claim = self.send(&request).await?;
        // A follow-up asks for no work, so its `waiting` is a reminder.
        if claim == Some(Claim::Waiting) && purpose == Purpose::Task {
            claim = self.approve_all(&request).await?;
        }
        self.wait_for_injected().await;
        self.approve_injected().await?;
        Ok(claim.is_some() && (claim != Some(Claim::Waiting) || purpose != Purpose::Task))
    }

    /// Sends `request`, and retries it as its user would. There is no claim if it had none by its deadline.
    pub async fn send(&self, request: &UserRequest) -> Result<Option<Claim>, RunError> {
        let app = self.application.settings();
        let first = match &app.next {
            Some(next) if request.continues_case => Step::new(Via::Next, next),
            _ => Step::new(Via::Run, &app.run),
        };
        let retry = app.resume.as_ref().map_or(first, |resume| Step::new(Via::Resume, resume));
        if self.lacks_a_capture(request, first) {
            return Ok(None);
        }
        let mut claim = self.attempt(request, first).await?;
        for _ in 1..if request.injected { 1 } else { app.attempts() } {
            if self.needs_retry(request, claim) {
                self.wait_for_injected().await;
                if self.lacks_a_capture(request, retry) {
                    break;
                }
                claim = self.attempt(request, retry).await?;
            }
        }
        Ok(claim)
    }

    pub(super) fn needs_retry(&self, request: &UserRequest, claim: Option<Claim>) -> bool {
        let (app, expects_refusal) =
            (self.application.settings(), request.expects_refusal.load(Ordering::SeqCst));
        let is_open = match claim {
            Some(Claim::Pending) => app.poll.is_none(),
            Some(Claim::Failed) => !expects_refusal && !self.script.model.is_to_be_refused(&request.ask),
            // A `spoken` that is worded for the task need not fit another message.
            Some(Claim::Unknown) if request.ask.purpose != Purpose::Task => !self
                .voice
                .scripted_answer(request)
                .is_some_and(|answer| has_words(&self.voice.transcript(request), answer)),
            Some(Claim::Unknown) => true,
            // The reply may have broken off before it said what to approve.
            Some(Claim::Waiting) => {
                let lacks = |approve| app.lacking_capture(approve, &self.values_of(request)).is_some();
                request.ask.purpose == Purpose::Task && app.approve.as_ref().is_some_and(lacks)
            }
            Some(Claim::Finished | Claim::Cancelled) | None => false,
        };
        is_open && !request.cancelled.load(Ordering::SeqCst)
    }

    /// One action and the polls that follow it, under one deadline.
    pub(super) async fn attempt(
        &self,
        request: &UserRequest,
        step: Step<'_>,
    ) -> Result<Option<Claim>, RunError> {
        self.application.ensure_server().await?;
        let _attempt = self.application.begin_attempt();
        let _line = step.approval.is_none().then(|| self.voice.offer_line(request));
        let mut deadline = self.application.deadline();
        let claim = self.claim_and_poll(request, step, &mut deadline).await?;
        let is_stall = |what: &EntryKind| matches!(what, EntryKind::Fault { kind: Kind::Stall, .. });
        if deadline.was_cut_short() && self.has_entry(0, is_stall) {
            let text = "the clock could not skip the stall; add `deadline` to [app]".to_owned();
            self.runtime.record(EntryKind::Notice { about: Notice::Unplayable, text });
        }
        Ok(claim)
    }

    /// `deadline` begins anew when an outage ends.
    async fn claim_and_poll(
        &self,
        request: &UserRequest,
        step: Step<'_>,
        deadline: &mut Deadline,
    ) -> Result<Option<Claim>, RunError> {
        let app = self.application.settings();
        // An outage lasts as long as it does in real time, and not for the day that a user may then wait.
        let outage = Deadline::new(app.deadline(), &self.runtime);
        let claim = self.claim(request, step, deadline).await?;
        let poll = app.poll.as_ref().map(|poll| Step::new(Via::Poll, poll));
        let is_awaited = claim == Some(Claim::Pending)
            && !step.approval.is_some_and(|(_, occasion)| occasion.is_injected());
        let Some(poll) = poll.filter(|poll| is_awaited && !self.lacks_a_capture(request, *poll)) else {
            return Ok(claim);
        };
        let claim = self.poll(request, poll, deadline, &outage).await?;
        // `pending` is true for as long as an outage keeps the work from being done.
        if matches!(claim, Some(Claim::Pending) | None) && self.runtime.with(State::end_outages) {
            *deadline = self.application.deadline();
        } else if claim != Some(Claim::Pending) || !deadline.is_extended() || deadline.was_cut_short() {
            return Ok(claim);
        }
        self.poll(request, poll, deadline, deadline).await
    }

    /// Polls a pending request until its claim changes, or `deadline` or `until` passes.
    async fn poll(
        &self,
        request: &UserRequest,
        poll: Step<'_>,
        deadline: &Deadline,
        until: &Deadline,
    ) -> Result<Option<Claim>, RunError> {
        let (mut claim, mut pause, process_sets) =
            (Some(Claim::Pending), USER_POLL_PAUSE_MIN, self.application.process_sets());
        let (mut skipped_before, mut restarts) = (clock::skipped(), 0);
        let take_up = Deadline::new(self.application.settings().settle(), &self.runtime);
        while claim == Some(Claim::Pending) || (claim == Some(Claim::Waiting) && self.may_lag_behind(request))
        {
            tokio::select! {
                biased;
                () = take_up.passed(&process_sets), if claim == Some(Claim::Waiting) => break,
                () = deadline.passed(&process_sets) => break,
                () = until.passed(&process_sets) => break,
                () = clock::sleep_exactly_until(clock::now() + pause) => {}
                // The work may be about to end, and its result may not be kept for long.
                () = self.runtime.next_request(), if pause > USER_POLL_PAUSE_MAX && restarts < USER_POLL_RESTARTS => {
                    (pause, skipped_before, restarts) = (USER_POLL_PAUSE_MAX, clock::skipped(), restarts + 1);
                    continue;
                }
            }
            // Each poll costs real time, which jumps do not. The last one has to come just before the deadline.
            let grown = (clock::skipped() - skipped_before) / USER_POLL_PART_OF_WAIT;
            pause = USER_POLL_PAUSE_MAX
                .min(pause * 2)
                .max(grown.min(deadline.remaining().min(until.remaining()) * 3 / 4));
            self.runtime.wait_for_kills().await;
            self.application.ensure_server().await?;
            claim = self.claim(request, poll, deadline).await?;
        }
        Ok(claim)
    }

    /// Whether `action` cannot begin, since the user was never told one of its values. If so, that is recorded.
    pub(super) fn lacks_a_capture(&self, request: &UserRequest, Step { via, action, .. }: Step<'_>) -> bool {
        let values = self.values_of(request);
        let lacking =
            action.0.first().and_then(|first| unfilled(self.application.settings(), action, first, &values));
        if let Some(name) = lacking {
            let about = if request.injected { Notice::Unplayable } else { Notice::Unfilled };
            let text = format!(
                "`{via}` was not sent: it needs {{{name}}}, which no `capture` had found in the output"
            );
            self.runtime.record(EntryKind::Notice { about, text });
        }
        lacking.is_some()
    }

    pub(super) fn values_of(&self, request: &UserRequest) -> Placeholders {
        let ask = &request.ask;
        self.script
            .shared
            .clone()
            .and(&request.values())
            .with("request", &ask.request)
            .with("message", &ask.message)
    }

    /// Performs one action, and returns the claim that its answer makes.
    async fn claim(
        &self,
        request: &UserRequest,
        step: Step<'_>,
        deadline: &Deadline,
    ) -> Result<Option<Claim>, RunError> {
        let Step { via, action, approval } = step;
        let decision = approval.map(|(approval, occasion)| approval.decision(occasion, &self.script));
        let (attempt, kills) = (
            self.runtime.record(EntryKind::Attempt { ask: request.seq, via, decision }),
            self.application.server.kills(),
        );
        let interrupt = (via != Via::Poll).then_some(&request.interrupt);
        if via != Via::Poll {
            *request.sent_at.lock() = attempt;
        }
        let (mut evidence, values) = match approval {
            Some((approval, occasion)) if occasion.is_injected() => {
                self.perform_approval(approval, None, deadline).await?
            }
            _ => {
                *request.answered.lock() = CancellationToken::new();
                request.waiting.store(via != Via::Poll, Ordering::SeqCst);
                let performed = match approval {
                    Some((approval, _)) => self.perform_approval(approval, interrupt, deadline).await,
                    None if via == Via::Poll => self.perform(request, action, None, deadline).await,
                    None => self.perform_until_hung_up(request, action, deadline).await,
                };
                request.waiting.store(false, Ordering::SeqCst);
                request.answered.lock().cancel();
                performed?
            }
        };
        // A reply that ends with its connection looks whole, even when a kill has ended it.
        if self.application.server.kills() != kills && evidence.status == Some(200) {
            evidence.interrupted.get_or_insert(Interruption::Killed);
        }
        // The server may be shutting down, and the next attempt must not reach it in that state.
        if evidence.interrupted.is_some() {
            self.application.wait_until_server_is_idle().await;
        }
        self.runtime.wait_for_kills().await;
        // Whether a poll coincides with the kill is chance, and a user would just poll again.
        if via == Via::Poll && self.application.server.kills() != kills && !evidence.succeeded() {
            return Ok(Some(Claim::Pending));
        }
        evidence.spoken = self.voice.transcript(request);
        let attempt = self.voice.revision_of(request).map_or(attempt, |revision| revision.attempt);
        let claim = self.record_outcome(attempt, evidence.clone(), values).await?;
        self.capture_approval(request, step, claim, &evidence);
        Ok(claim)
    }

    /// A user who hangs up ends the action as one who cancels does.
    async fn perform_until_hung_up(
        &self,
        request: &UserRequest,
        action: &Action,
        deadline: &Deadline,
    ) -> Result<(Evidence, Placeholders), RunError> {
        let (interrupt, values) = (request.interrupt.child_token(), self.values_of(request));
        let mut performing = pin!(self.perform(request, action, Some(&interrupt), deadline));
        tokio::select! {
            biased;
            performed = &mut performing => return performed,
            () = self.voice.wait_to_hang_up(request, &values) => interrupt.cancel(),
        }
        let (evidence, values) = performing.await?;
        // The user has their answer, however long the application then takes to exit.
        Ok((Evidence { hung_up: true, interrupted: Some(Interruption::Cut), ..evidence }, values))
    }

    /// Stores a value that the application has told the user of `request`.
    pub(super) fn learn(&self, request: &UserRequest, name: &str, value: &str) {
        request.values().set(name, value);
        if !request.injected
            || request.user > 0
            || request.ask.request == self.script.requests[0].fill("{request}")
        {
            self.script.users[request.user].values().set(name, value);
        }
    }

    /// Performs `action` as the user of `request`, and returns the values that it was read with.
    pub async fn perform(
        &self,
        request: &UserRequest,
        action: &Action,
        interrupt: Option<&CancellationToken>,
        deadline: &Deadline,
    ) -> Result<(Evidence, Placeholders), RunError> {
        let mut values = self.values_of(request);
        let on_capture = |name: &str, value: &str| self.learn(request, name, value);
        let driver = Driver {
            cookies: &self.script.users[request.user].cookies,
            on_capture: &on_capture,
            interrupt,
            ..self.application.driver()
        };
        let evidence = driver.perform(action, &mut values, deadline).await?;
        Ok((evidence, values))
    }

    /// Records what the application answered, and returns its claim.
    pub async fn record_outcome(
        &self,
        attempt: Seq,
        mut evidence: Evidence,
        values: Placeholders,
    ) -> Result<Option<Claim>, RunError> {
        let claims = &self.application.settings().claims;
        if claims.read_the_log() {
            self.application.wait_until_server_is_idle().await;
        }
        evidence.log = self.application.server.take_log();
        let claim = claims.read(&evidence, &values);
        // Probes come first, since a claim is judged against the entries before it.
        let probed = if claim == Some(Claim::Pending) { Ok(()) } else { self.probes.record_all().await };
        self.runtime.record(EntryKind::Outcome { attempt, evidence, values });
        probed.map(|()| claim)
    }
}
