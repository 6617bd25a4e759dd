//! The user's faults: a second message, a cancel or an approval, while the first request is held at a point.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use boundary::timing::{COUNT_BEFORE_KILL_TIMEOUT, DEFAULT_USER_HOLD, DEFAULT_VOICE_HOLD};
use boundary::{DueFault, Runtime};
use scenarios::claim::Claim;
use scenarios::config::{Action, Cancel};
use scenarios::fault::{Fault, Kind};
use scenarios::history::{
    Access, Entry, EntryKind, Intent, Notice, Occasion, Purpose, Request, Seq, Via, Wait,
};
use scenarios::point::{Boundary, Role, Trait};
use scenarios::script::ASIDE_TASK;
use tokio_util::sync::CancellationToken;

use super::application::Application;
use super::error::RunError;
use super::script::{RunScript, purpose_of, task_sent};
use super::user::{User, new_id};
use super::user_driver::UserDriver;
use super::user_request::UserRequest;
use crate::app::Deadline;

#[derive(Clone)]
pub struct UserFaults {
    runtime: Runtime,
    script: Arc<RunScript>,
    driver: Arc<UserDriver>,
    application: Arc<Application>,
}

impl UserFaults {
    pub fn new(
        runtime: Runtime,
        script: Arc<RunScript>,
        driver: Arc<UserDriver>,
        application: Arc<Application>,
    ) -> Self {
        Self { runtime, script, driver, application }
    }

    /// Performs a `send` fault. Unless its point is on the user's side, the first request is held meanwhile.
    pub async fn send(&self, due: &DueFault) -> Result<(), RunError> {
        let fault = due.fault();
        let (app, own) =
            (self.application.settings(), self.script.model.tasks.keys().next().ok_or(RunError::NoTask)?);
        let first = self.driver.current().ok_or(RunError::SendBeforeFirstRequest)?;
        let (user, task) = (
            User::sender(&self.script.users, fault),
            task_sent(fault, own, self.application.config(), &self.script.users),
        );
        let is_on_voice = self.runtime.with(|state| state.injector.during.contains(&Trait::DuringVoice));
        if fault.revises && is_on_voice && self.driver.voice.has_spoken(first.seq) {
            return self.say_revision(due, &first, task).await;
        }
        let purpose = purpose_of(fault, task);
        let repeats = user == 0 && task == own && purpose == Purpose::Task;
        let continues_case = !fault.new_case && (first.continues_case || !repeats);
        self.driver.wait_until_quiet().await;
        let action = app.next.as_ref().filter(|_| continues_case).unwrap_or(&app.run);
        if continues_case && user == 0 && self.lacks_a_capture(action, &first, due) {
            return Ok(());
        }
        self.runtime.fire(due);
        // `next` counts on what `run` has set up, such as a sign-in.
        if continues_case && user > 0 && app.next.is_some() {
            self.driver
                .send(&UserRequest {
                    injected: true,
                    ..self.driver.new_request(user, ASIDE_TASK, Purpose::Aside, None)
                })
                .await?;
        }
        // Where users hold their session's id, it is enough to borrow that.
        let borrows = user > 0 && fault.borrows_session() && app.captures(Fault::SESSION);
        let case = match (fault.new_case, borrows) {
            (true, _) => new_id(),
            (_, true) => self.script.users[user].case.clone(),
            _ => first.ask.case.clone(),
        };
        let request = UserRequest {
            continues_case,
            injected: true,
            ..self.driver.new_request(user, task, purpose, Some(&case))
        };
        let first_values = first.values().clone();
        if user == 0 {
            *request.values() = first_values.clone();
        }
        match borrows {
            true => {
                request.values().set(Fault::SESSION, first_values.get(Fault::SESSION).unwrap_or_default())
            }
            false => {
                request.values().set("case", if fault.new_case { case } else { first_values.fill("{case}") })
            }
        }
        first.cancelled.fetch_or(fault.revises, Ordering::SeqCst);
        // A message may have to wait for the approval, which must then not wait for it.
        if due.point().boundary == Boundary::User && !due.point().plays(Role::Approval) {
            self.driver.send_injected(request).await?;
            return self.driver.approve_injected().await;
        }
        let (driver, since, ended) = (self.driver.clone(), request.seq, CancellationToken::new());
        let on_end = ended.clone().drop_guard();
        self.driver.inject(async move {
            let _on_end = on_end;
            driver.send_injected(request).await
        });
        self.hold(fault, since, ended.cancelled()).await;
        Ok(())
    }

    /// Has the user of a voice session change their mind. The work on `first` is held until they have an answer.
    async fn say_revision(&self, due: &DueFault, first: &UserRequest, task: &str) -> Result<(), RunError> {
        if due.point().has(Trait::Voice) {
            let text = "the work sends no request that could be held while the user speaks; route it through a [services.NAME]";
            self.record_unplayable(due, text.to_owned());
            return Ok(());
        }
        // The run must not end while the old work is held.
        let _holding = self.driver.begin_injected();
        self.driver.wait_until_quiet().await;
        let (wait, process_sets) = (self.runtime.injected_waits().begin(), self.application.process_sets());
        // A server that is held in a request may not answer a probe.
        match tokio::time::timeout(COUNT_BEFORE_KILL_TIMEOUT, self.driver.probes.count_effects()).await {
            Ok(counted) => counted?,
            Err(_) => {
                self.record_unplayable(
                    due,
                    "a `count` probe got no answer while the work was held".to_owned(),
                );
                return Ok(());
            }
        }
        self.runtime.fire(due);
        let revision = self.driver.new_request(0, task, Purpose::Task, Some(&first.ask.case));
        let attempt =
            self.runtime.record(EntryKind::Attempt { ask: revision.seq, via: Via::Speech, decision: None });
        first.cancelled.store(true, Ordering::SeqCst);
        self.driver.voice.interject(first, &revision, attempt);
        let length = due.fault().hold.map_or(DEFAULT_VOICE_HOLD, |span| span.0);
        let deadline = Deadline::of_injected_wait(length, &self.runtime, &process_sets);
        tokio::select! {
            () = self.driver.voice.wait_for_answer(&revision) => {}
            () = deadline.passed(&process_sets) => self.runtime.gave_up(Wait::UserAction),
        }
        drop(wait);
        if !self.driver.voice.has_spoken(revision.seq) {
            self.record_unplayable(due, "the session did not listen while the work was held".to_owned());
        }
        self.driver.wait_until_quiet().await;
        Ok(())
    }

    /// Has the approver say no to what the first request waits for, and to all that it asks later.
    pub fn decline(&self, due: &DueFault) -> Result<(), RunError> {
        let first = self.driver.current().ok_or(RunError::SendBeforeFirstRequest)?;
        self.runtime.fire(due);
        first.declined.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub fn expect_refusal(&self) {
        self.driver.current().inspect(|first| first.expects_refusal.store(true, Ordering::SeqCst));
    }

    /// Has the fault's `user` approve, or else sends the latest approval a second time.
    pub async fn approve(&self, due: &DueFault) -> Result<(), RunError> {
        let first = self.driver.current().ok_or(RunError::SendBeforeFirstRequest)?;
        if let Some(user) = User::unentitled(&self.script.users, due.fault()) {
            self.runtime.fire(due);
            return self.driver.approve_as(&first, user).await;
        }
        let latest = first.approvals.lock().last().cloned();
        let Some(approval) = latest.filter(|approval| approval.via == Via::Approve) else {
            self.record_unplayable(due, "nothing has been approved by then".to_owned());
            return Ok(());
        };
        self.driver.wait_until_quiet().await;
        self.runtime.fire(due);
        let (driver, ended) = (self.driver.clone(), CancellationToken::new());
        let (on_end, since) =
            (ended.clone().drop_guard(), self.runtime.with(|state| state.recorder.entries().len()));
        let duplicate = async move {
            let _on_end = on_end;
            driver.send_approval(&first, &approval, Occasion::Duplicate).await.map(drop)
        };
        if due.point().boundary == Boundary::User {
            return duplicate.await;
        }
        self.driver.inject(duplicate);
        self.hold(due.fault(), since, ended.cancelled()).await;
        Ok(())
    }

    /// Cancels the first request, in the way that `[app] cancel` gives.
    pub async fn cancel(&self, due: &DueFault) -> Result<(), RunError> {
        let (Some(first), Some(method)) = (self.driver.current(), &self.application.settings().cancel) else {
            return Ok(());
        };
        // The user's next message must not overtake the turn or the write that is held.
        let _holding = self.driver.begin_injected();
        self.driver.wait_until_quiet().await;
        match method {
            Cancel::Action(action) if self.lacks_a_capture(action, &first, due) => return Ok(()),
            Cancel::Gesture(_) if !first.waiting.load(Ordering::SeqCst) => {
                self.record_unplayable(
                    due,
                    "`run` has returned by then, so only an action could cancel; set `cancel` to one"
                        .to_owned(),
                );
                return Ok(());
            }
            _ => first.cancelled.store(true, Ordering::SeqCst),
        }
        first.withdrawn.store(true, Ordering::SeqCst);
        self.runtime.fire(due);
        let attempt =
            self.runtime.record(EntryKind::Attempt { ask: first.seq, via: Via::Cancel, decision: None });
        let answered = match method {
            Cancel::Gesture(_) => {
                first.interrupt.cancel();
                first.answered.lock().clone()
            }
            Cancel::Action(action) => {
                let answered = CancellationToken::new();
                self.driver.inject(self.clone().cancel_by(action.clone(), first, attempt, answered.clone()));
                answered
            }
        };
        self.hold(due.fault(), attempt, answered.cancelled()).await;
        Ok(())
    }

    async fn cancel_by(
        self,
        action: Action,
        first: Arc<UserRequest>,
        attempt: Seq,
        answered: CancellationToken,
    ) -> Result<(), RunError> {
        let on_answer = answered.drop_guard();
        let deadline = self.application.deadline();
        let (evidence, values) = self.driver.perform(&first, &action, None, &deadline).await?;
        drop(on_answer);
        // A plain 200 only acknowledges the cancel, and claims nothing about the request.
        if self.application.settings().claims.read(&evidence, &values) == Some(Claim::Cancelled) {
            self.driver.record_outcome(attempt, evidence, values).await?;
        }
        Ok(())
    }

    /// Waits until the user's action has reached the provider or been answered, or `hold` is over.
    async fn hold(&self, fault: &Fault, since: Seq, answered: impl Future<Output = ()>) {
        let is_the_action = |entry: &Entry| matches!(&entry.what, EntryKind::Request(request) if carries_out(fault.kind, request));
        let length = fault.hold.map_or(DEFAULT_USER_HOLD, |span| span.0);
        let wait = self.runtime.injected_waits().begin();
        let process_sets = self.application.process_sets();
        let deadline = Deadline::of_injected_wait(length, &self.runtime, &process_sets);
        tokio::select! {
            () = self.runtime.wait_until(|entries| entries[since..].iter().any(is_the_action)) => {}
            () = answered => {}
            // Nothing has arrived that the application could still be reacting to.
            () = deadline.passed(&process_sets) => return self.runtime.gave_up(Wait::UserAction),
        }
        drop(wait);
        self.driver.wait_until_quiet().await;
    }

    /// Whether `action` needs a value that `run` has not captured yet. If so, the fault is recorded as
    /// unplayable.
    fn lacks_a_capture(&self, action: &Action, first: &UserRequest, due: &DueFault) -> bool {
        let values = first.values();
        let is_unknown = |name: &&String| match name.as_str() {
            "case" => values.get("case") == Some(&first.ask.case),
            name => values.get(name).is_none(),
        };
        let mut captured =
            self.application.settings().run.0.iter().flat_map(|operation| operation.capture.keys());
        let own = |name: &String| {
            name != "case" && action.0.iter().any(|operation| operation.capture.contains_key(name))
        };
        let lacking = captured.find(|name| action.mentions(name) && !own(name) && is_unknown(name));
        if let Some(name) = lacking {
            self.record_unplayable(due, format!("the application has not told the user {{{name}}} by then"));
        }
        lacking.is_some()
    }

    /// The run is then skipped, so the fault is not tried again at a later point.
    pub fn record_unplayable(&self, due: &DueFault, text: String) {
        due.discard();
        self.runtime.record(EntryKind::Notice { about: Notice::Unplayable, text });
    }
}

/// Whether `request` is what the user asked for by a fault of this `kind`. One that only prepares for
/// it is not: a read, a guardrail, an upload, or creating a conversation.
fn carries_out(kind: Kind, request: &Request) -> bool {
    let point = &request.point;
    if kind == Kind::Approve && point.plays(Role::Effect) {
        return true;
    }
    let is_aside = point.service.is_some() || request.side || point.has(Trait::SideRoute);
    if is_aside || request.operation.access == Access::Read {
        return false;
    }
    // An application may cancel the running turn, and send the new message only once that has ended.
    let cancels = request.operation.intent == Some(Intent::Cancel);
    point.plays(Role::Message)
        || cancels
        || (kind == Kind::Cancel && !point.plays(Role::Result) && !point.plays(Role::Create))
}
