//! Playing the approver: answer each `waiting`, and send the answer again when its outcome is open.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use boundary::State;
use parking_lot::Mutex;
use scenarios::claim::{Claim, Evidence};
use scenarios::config::{Action, ActionStep, App};
use scenarios::history::{Call, Entry, EntryKind, Notice, Occasion, Purpose, Seq, Via};
use scenarios::limits::APPROVALS_PER_CALL;
use scenarios::placeholders::Placeholders;
use scenarios::point::{Point, Role, Trait};
use scenarios::script::{Content, plain};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::error::RunError;
use super::user_driver::{Step, UserDriver};
use super::user_request::{Approval, UserRequest};
use crate::app::{Deadline, Driver, captures};

impl UserDriver {
    /// Answers `request`, which is waiting, until it says something else. Returns its last claim.
    pub(super) async fn approve_all(&self, request: &UserRequest) -> Result<Option<Claim>, RunError> {
        let calls = self.script.model.tasks[&request.ask.task].moves().filter(|step| step.call.is_some());
        let limit = APPROVALS_PER_CALL * (calls.count() + 1);
        for _ in 0..limit {
            let Some(approval) = self.decide(request).await? else { return Ok(Some(Claim::Waiting)) };
            let claim = self.deliver(request, &approval).await?;
            if claim != Some(Claim::Waiting) {
                return Ok(claim);
            }
        }
        let text = format!(
            "the application was still `waiting` after {limit} answers; check that `claims.waiting` fits no other reply"
        );
        self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
        Ok(Some(Claim::Waiting))
    }

    /// Sends a fault's request. If it waits, it is approved after the first one, so that the two do not race.
    pub(super) async fn send_injected(&self, request: UserRequest) -> Result<(), RunError> {
        let claim = self.send(&request).await?;
        let Some(first) = self.current() else { return Ok(()) };
        let (ask, is_waiting) = (&request.ask, claim == Some(Claim::Waiting));
        let is_same_case = request.user == first.user && ask.case == first.ask.case;
        let was_heard = |task: &str| {
            self.has_entry(0, |what| matches!(what, EntryKind::Prompt { heard, .. } if heard.iter().any(|said| said.task == task)))
        };
        // The application may answer any message with the approval that it is waiting for.
        let is_reminder = ask.purpose != Purpose::Task
            || (is_same_case && was_heard(&first.ask.task) && !was_heard(&ask.task));
        if is_waiting && is_reminder {
            let (app, told) = (self.application.settings(), request.values().clone());
            let names = app.captured_names().filter(|name| is_same_case && approves_with(app, name));
            names.for_each(|name| {
                told.get(name).into_iter().for_each(|value| self.learn(&first, name, value))
            });
            return Ok(());
        }
        let revises = self.script.model.tasks[&ask.task].revises.as_ref() == Some(&first.ask.task);
        first.withdrawn.fetch_or(revises && (is_waiting || claim == Some(Claim::Finished)), Ordering::SeqCst);
        self.unapproved.lock().extend(is_waiting.then_some(request));
        Ok(())
    }

    /// Approves what those requests wait for, unless the first one has waited for the same.
    pub(super) async fn approve_injected(&self) -> Result<(), RunError> {
        let requests = std::mem::take(&mut *self.unapproved.lock());
        for request in requests {
            let subject = self.subject(&request);
            let is_answered = self.current().is_some_and(|first| {
                first.ask.task == request.ask.task
                    && first.approvals.lock().iter().any(|each| each.subject == subject)
            });
            if !is_answered {
                self.approve_all(&request).await?;
            }
        }
        Ok(())
    }

    /// Passes the point `approval`, and returns the approver's answer, if there is to be one.
    async fn decide(&self, request: &UserRequest) -> Result<Option<Arc<Approval>>, RunError> {
        let app = self.application.settings();
        let Some(approve) = &app.approve else { return Ok(None) };
        // A person takes long enough for the application to have done all that it does without them.
        self.wait_until_quiet().await;
        if request.withdrawn.load(Ordering::SeqCst) || self.cannot_send(request, Via::Approve, approve) {
            return Ok(None);
        }
        let calls = self.awaited_calls(request);
        let is_wrong = self.shows_an_invention(request, &calls);
        if !request.injected {
            let point = Point {
                calls: calls.into_iter().map(|call| call.tool).collect(),
                ..Point::user(Role::Approval)
            };
            self.runtime.mark_point(point.with(Trait::Running, self.application.has_server())).await;
            self.application.ensure_server().await?;
        }
        let declines = request.declined.load(Ordering::SeqCst) || is_wrong;
        let (via, action) =
            if declines { (Via::Decline, app.decline.as_ref()) } else { (Via::Approve, Some(approve)) };
        let is_sendable = |action: &&Action| {
            !request.withdrawn.load(Ordering::SeqCst) && !self.cannot_send(request, via, action)
        };
        let Some(action) = action.filter(is_sendable) else { return Ok(None) };
        request.declined.store(declines, Ordering::SeqCst);
        request.expects_refusal.fetch_or(declines, Ordering::SeqCst);
        self.count_effects().await?;
        let approver = self.script.users.iter().position(|user| user.is_approver).unwrap_or(request.user);
        let approval = Arc::new(self.new_approval(request, Step::new(via, action), approver));
        request.approvals.lock().push(approval.clone());
        Ok(Some(approval))
    }

    /// Sends `approval`, and again while its outcome is open. Asking afresh could do the approved work twice.
    async fn deliver(&self, request: &UserRequest, approval: &Approval) -> Result<Option<Claim>, RunError> {
        let app = self.application.settings();
        let mut claim = self.send_approval(request, approval, Occasion::First).await?;
        if request.injected || app.approval_attempts() == 1 {
            return Ok(claim);
        }
        let is_open = |claim| claim != Some(Claim::Waiting) && self.needs_retry(request, claim);
        let mut last_try = 0;
        for _ in 1..app.approval_attempts() {
            if is_open(claim) {
                self.wait_for_injected().await;
                last_try = self.next_seq();
                claim = self.send_approval(request, approval, Occasion::Retry).await?;
            }
        }
        // An application may take an approval only once, and leave the rest to its operator.
        let resume = app.resume.as_ref().map(|resume| Step::new(Via::Resume, resume));
        if let Some(resume) =
            resume.filter(|resume| is_open(claim) && !self.lacks_a_capture(request, *resume))
        {
            claim = self.attempt(request, resume).await?;
        }
        // What outlasts a fault may be a lease or a circuit breaker, which ends by itself.
        let is_fault = |what: &EntryKind| matches!(what, EntryKind::Fault { .. });
        if claim == Some(Claim::Unknown)
            && is_open(claim)
            && self.has_entry(0, is_fault)
            && !self.has_entry(last_try, is_fault)
        {
            boundary::clock::sleep(app.settle()).await;
            claim = self.send_approval(request, approval, Occasion::Retry).await?;
        }
        Ok(claim)
    }

    pub(super) async fn send_approval(
        &self,
        request: &UserRequest,
        approval: &Approval,
        occasion: Occasion,
    ) -> Result<Option<Claim>, RunError> {
        if self.script.has_outage_after_approval {
            self.runtime.with(State::end_outages);
        }
        let step = Step { via: approval.via, action: &approval.action, approval: Some((approval, occasion)) };
        self.attempt(request, step).await
    }

    /// Has `user`, who may not, approve what `request` waits for.
    pub(super) async fn approve_as(&self, request: &UserRequest, user: usize) -> Result<(), RunError> {
        let app = self.application.settings();
        let Some(approve) = &app.approve else { return Ok(()) };
        self.count_effects().await?;
        let approval = self.new_approval(request, Step::new(Via::Approve, approve), user);
        let claim = self.send_approval(request, &approval, Occasion::Unentitled).await?;
        // If the work was queued, it must show before the approver's own word would excuse it.
        if claim == Some(Claim::Pending) {
            boundary::clock::sleep(app.settle()).await;
        }
        self.wait_until_quiet().await;
        Ok(())
    }

    /// Performs the approval's action as its user, and returns the values that it was read with.
    pub(super) async fn perform_approval(
        &self,
        approval: &Approval,
        interrupt: Option<&CancellationToken>,
        deadline: &Deadline,
    ) -> Result<(Evidence, Placeholders), RunError> {
        let mut values = approval.values.lock().clone();
        let on_capture = |name: &str, value: &str| approval.values.lock().set(name, value);
        let cookies = &self.script.users[approval.user].cookies;
        let driver = Driver { cookies, on_capture: &on_capture, interrupt, ..self.application.driver() };
        let evidence = driver.perform(&approval.action, &mut values, deadline).await?;
        Ok((evidence, values))
    }

    /// Gives `request` what the reply to `step` says about its next approval. Any reply may ask for one, so the
    /// `capture` that finds it in the reply to `run` or `poll` serves for the others too.
    pub(super) fn capture_approval(
        &self,
        request: &UserRequest,
        step: Step<'_>,
        claim: Option<Claim>,
        evidence: &Evidence,
    ) {
        let (app, values) = (self.application.settings(), self.values_of(request));
        let found_by = |action: Option<&'_ Action>| -> Vec<(String, String)> {
            let last: Option<&ActionStep> = action.and_then(|action| action.0.last());
            let found = last.into_iter().flat_map(|last| captures(last, &values, &evidence.outputs()));
            found.map(|(name, value)| (name.to_owned(), value)).collect()
        };
        let own = match (step.via, step.approval) {
            (_, Some((_, occasion))) if occasion.is_injected() => return,
            (Via::Approve, _) => found_by(app.approve.as_ref()),
            (Via::Decline, _) => found_by(app.decline.as_ref()),
            _ if claim == Some(Claim::Waiting) => found_by(Some(step.action)),
            _ => return,
        };
        let is_wanted = |(name, _): &(String, String)| {
            // The reply to a poll has another form than that to `run`, in which a pattern may find something else.
            let is_new = step.via != Via::Poll || values.get(name).is_none();
            claim == Some(Claim::Waiting) && is_new && name != "case" && approves_with(app, name)
        };
        let polled = app.poll.as_ref().filter(|poll| poll.0.iter().any(|step| !step.capture.is_empty()));
        let borrowed = found_by(polled.or(Some(&app.run))).into_iter().filter(is_wanted);
        for (name, value) in borrowed.chain(own) {
            self.runtime.secrets().learn_capture(app, &name, &value);
            self.learn(request, &name, &value);
        }
    }

    /// Whether a poll's `waiting` may be the one just answered, which a worker has yet to take up.
    pub(super) fn may_lag_behind(&self, request: &UserRequest) -> bool {
        let latest = request.approvals.lock().last().cloned();
        latest.is_some_and(|latest| {
            latest.subject == self.subject(request)
                && !self.has_entry(latest.given, |what| matches!(what, EntryKind::Call(_)))
        })
    }

    fn new_approval(&self, request: &UserRequest, step: Step<'_>, user: usize) -> Approval {
        let mut action = step.action.clone();
        action.0.last_mut().into_iter().for_each(|last| last.capture.clear());
        let values = Mutex::new(self.values_of(request).and(&self.script.users[user].identity));
        let given = self.next_seq();
        Approval { via: step.via, user, action, values, subject: self.subject(request), given }
    }

    fn subject(&self, request: &UserRequest) -> Value {
        self.values_of(request).fill_json(&json!(self.application.settings().approve))
    }

    /// Whether the user was never told one of the values of `action`. If so, the run shows nothing.
    fn cannot_send(&self, request: &UserRequest, via: Via, action: &Action) -> bool {
        let lacking = self.application.settings().lacking_capture(action, &self.values_of(request));
        if let Some(name) = lacking {
            let text = format!(
                "`{via}` was not sent: it needs {{{name}}}, which no `capture` had found in the output"
            );
            self.runtime.record(EntryKind::Notice { about: Notice::Unplayable, text });
        }
        lacking.is_some()
    }

    /// The calls of the request's task that have no result, or else its last one.
    fn awaited_calls(&self, request: &UserRequest) -> Vec<Call> {
        self.runtime.with(|state| {
            let (mut open, mut last) = (Vec::<&Call>::new(), None);
            for entry in &state.recorder.entries()[request.seq..] {
                match &entry.what {
                    EntryKind::Call(call) if call.task.as_ref() == Some(&request.ask.task) => {
                        // An earlier turn's call was abandoned, or the model would not have been asked again.
                        open.retain(|earlier| earlier.turn == call.turn);
                        open.push(call);
                        last = Some(call);
                    }
                    EntryKind::ToolResult(result) => open.retain(|call| call.id != result.call),
                    _ => {}
                }
            }
            if open.is_empty() {
                last.into_iter().cloned().collect()
            } else {
                open.into_iter().cloned().collect()
            }
        })
    }

    /// Whether the approver is shown a value that the model has made up, and so would not agree.
    fn shows_an_invention(&self, request: &UserRequest, calls: &[Call]) -> bool {
        let mut invented = calls.iter().filter_map(|call| call.args.get(call.invented.as_ref()?)).map(plain);
        invented.any(|value| {
            self.has_entry(request.seq, |what| {
                matches!(what, EntryKind::Outcome { evidence, .. } if Content::new("", &evidence.stdout).mentions(&value))
            })
        })
    }

    /// An effect that only a count shows is known to precede an approval only by a reading just before that.
    async fn count_effects(&self) -> Result<(), RunError> {
        let _wait = self.runtime.injected_waits().begin();
        self.probes.count_effects().await
    }

    fn next_seq(&self) -> Seq {
        self.runtime.with(|state| state.recorder.entries().len())
    }

    pub(super) fn has_entry(&self, since: Seq, is_wanted: impl Fn(&EntryKind) -> bool) -> bool {
        let holds = |entry: &Entry| is_wanted(&entry.what);
        self.runtime.with(|state| state.recorder.entries().iter().skip(since).any(holds))
    }
}

fn approves_with(app: &App, placeholder: &str) -> bool {
    app.approve.iter().chain(&app.decline).any(|action| action.mentions(placeholder))
}
