//! Playing the user: send a request, poll while it is pending, and try again as a person would.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use scenarios::claim::{Claim, Evidence, Interruption};
use scenarios::config::Action;
use scenarios::history::{Ask, EntryKind, Purpose, Seq, Via};
use scenarios::placeholders::Placeholders;
use tokio_util::sync::CancellationToken;

use super::rig::Rig;
use super::user::new_id;
use crate::app::{Deadline, Driver};

const FIRST_POLL_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_POLL_PAUSE: Duration = Duration::from_millis(500);

/// One request of one user, from its first action to its last claim.
pub struct Asking {
    pub ask: Ask,
    pub seq: Seq,
    /// The asker's place among the users.
    pub user: usize,
    /// Its case has had a message before, so `next` sends it.
    pub later: bool,
    /// A fault sent it. It is tried once, and what it captures is its own.
    pub injected: bool,
    /// Its user's values, and what it has captured since.
    pub values: Mutex<Placeholders>,
    /// The user waits for the application's reply, as opposed to polling.
    pub waiting: AtomicBool,
    pub cancelled: AtomicBool,
    /// Closes its connection, or sends its command SIGINT.
    pub gesture: CancellationToken,
    pub answered: CancellationToken,
}

impl Asking {
    pub fn values(&self) -> MutexGuard<'_, Placeholders> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Rig {
    /// Records that `user` asks for `task`, in their own case unless `case` names another.
    pub fn asking(&self, user: usize, task: &str, purpose: Purpose, case: Option<&str>) -> Asking {
        let (asker, own) = (&self.users[user], &self.script.tasks[task]);
        let follow_up = own.follow_up.as_ref().filter(|_| purpose == Purpose::FollowUp);
        let is_scripted =
            purpose == Purpose::Task && (user == 0 || self.script.tasks.get_index_of(task) != Some(0));
        let ask = Ask {
            request: if is_scripted { self.requests[task].fill("{request}") } else { new_id() },
            user: asker.name.clone(),
            case: case.unwrap_or(&asker.case).to_owned(),
            task: task.to_owned(),
            purpose,
            message: follow_up.unwrap_or(&own.message).clone(),
        };
        let values = asker.values().clone();
        Asking {
            seq: self.drill.record(EntryKind::Ask(ask.clone())),
            ask,
            user,
            later: false,
            injected: false,
            values: Mutex::new(values),
            waiting: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            gesture: CancellationToken::new(),
            answered: CancellationToken::new(),
        }
    }

    /// Sends the first user's next message, and returns whether it was answered before its deadline.
    pub async fn ask(&self, task: &str, purpose: Purpose, later: bool) -> Result<bool, String> {
        let asking = Arc::new(Asking { later, ..self.asking(0, task, purpose, None) });
        *self.current() = Some(asking.clone());
        self.put(&asking).await
    }

    pub async fn put(&self, asking: &Asking) -> Result<bool, String> {
        let app = self.app();
        let first = match &app.next {
            Some(next) if asking.later => (Via::Next, next),
            _ => (Via::Run, &app.run),
        };
        let again = app.resume.as_ref().map_or(first, |resume| (Via::Resume, resume));
        let mut claim = self.attempt(asking, first).await?;
        for _ in 1..if asking.injected { 1 } else { app.attempts() } {
            let unsure = claim == Some(Claim::Pending) && app.poll.is_none();
            let is_refusal = claim == Some(Claim::Failed) && self.script.is_to_be_refused(&asking.ask);
            let lacking = unsure || (matches!(claim, Some(Claim::Failed | Claim::Unknown)) && !is_refusal);
            // Whoever has cancelled or changed their mind does not ask again.
            if lacking && !asking.cancelled.load(Ordering::SeqCst) {
                self.injected_asks_end().await;
                claim = self.attempt(asking, again).await?;
            }
        }
        Ok(claim.is_some())
    }

    /// One action and the polls that follow it, under one deadline.
    async fn attempt(&self, asking: &Asking, action: (Via, &Action)) -> Result<Option<Claim>, String> {
        self.ensure_server().await?;
        let _running = self.running();
        let (deadline, families) = (Deadline::new(self.app().deadline(), &self.drill), self.families());
        let mut claim = self.claim(asking, action, &deadline).await?;
        let mut pause = FIRST_POLL_PAUSE;
        while let (Some(Claim::Pending), Some(poll)) = (claim, &self.app().poll) {
            tokio::select! {
                biased;
                () = deadline.passed(&families) => break,
                () = tokio::time::sleep(pause) => pause = LONGEST_POLL_PAUSE.min(pause * 2),
            }
            self.drill.calm().await;
            self.ensure_server().await?;
            claim = self.claim(asking, (Via::Poll, poll), &deadline).await?;
        }
        Ok(claim)
    }

    async fn claim(
        &self,
        asking: &Asking,
        (via, action): (Via, &Action),
        deadline: &Deadline,
    ) -> Result<Option<Claim>, String> {
        let (attempt, kills) =
            (self.drill.record(EntryKind::Attempt { ask: asking.seq, via }), self.server.kills());
        asking.waiting.store(via != Via::Poll, Ordering::SeqCst);
        let performed =
            self.perform(asking, action, (via != Via::Poll).then_some(&asking.gesture), deadline).await;
        asking.waiting.store(false, Ordering::SeqCst);
        asking.answered.cancel();
        let (mut evidence, values) = performed?;
        // A reply that ends with its connection looks whole, even when a kill has ended it.
        if self.server.kills() != kills && evidence.status == Some(200) {
            evidence.interrupted.get_or_insert(Interruption::Killed);
        }
        // The server may be on its way down, and then the next attempt must not find it so.
        if evidence.interrupted.is_some() {
            self.server.family.wait_until_idle().await;
        }
        self.drill.calm().await;
        // Whether a poll meets the kill is chance, and a user would just look again.
        if via == Via::Poll && self.server.kills() != kills && !evidence.succeeded() {
            return Ok(Some(Claim::Pending));
        }
        self.hear(attempt, evidence, values).await
    }

    /// Performs `action` as the user of `asking`, and returns the values that it was read with.
    pub async fn perform(
        &self,
        asking: &Asking,
        action: &Action,
        gesture: Option<&CancellationToken>,
        deadline: &Deadline,
    ) -> Result<(Evidence, Placeholders), String> {
        let (ask, user) = (&asking.ask, &self.users[asking.user]);
        let mut values = self
            .base
            .clone()
            .and(&asking.values())
            .with("request", &ask.request)
            .with("message", &ask.message);
        let on_capture = |name: &str, value: &str| {
            asking.values().set(name, value);
            if !asking.injected || asking.user > 0 || ask.request == self.requests[0].fill("{request}") {
                user.values().set(name, value);
            }
        };
        let driver = Driver { cookies: &user.cookies, on_capture: &on_capture, gesture, ..self.driver() };
        let evidence = driver.perform(action, &mut values, deadline).await?;
        Ok((evidence, values))
    }

    /// Records what the application answered, and returns its claim.
    pub async fn hear(
        &self,
        attempt: Seq,
        mut evidence: Evidence,
        values: Placeholders,
    ) -> Result<Option<Claim>, String> {
        let claims = &self.app().claims;
        if claims.read_the_log() {
            self.server.family.wait_until_idle().await;
        }
        evidence.log = self.server.take_log();
        let claim = claims.read(&evidence, &values);
        // The truth that a claim is held against is all that stands before it in the history.
        let probed = if claim == Some(Claim::Pending) { Ok(()) } else { self.probe().await };
        self.drill.record(EntryKind::Outcome { attempt, evidence, values });
        probed.map(|()| claim)
    }
}
