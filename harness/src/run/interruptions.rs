//! The user's faults: a second message, or a cancel, while the first request is held at a point.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use scenarios::claim::Claim;
use scenarios::config::{Action, Cancel};
use scenarios::fault::{Fault, Kind};
use scenarios::history::{Entry, EntryKind, Notice, Purpose, Request, Seq, Via};
use scenarios::point::Role;
use scenarios::script::ASIDE_TASK;
use tokio_util::sync::CancellationToken;

use super::asking::Asking;
use super::rig::Rig;
use super::script::task_sent;
use super::trouble;
use super::user::{User, new_id};
use crate::app::Deadline;

const DEFAULT_HOLD: Duration = Duration::from_secs(2);

impl Rig {
    /// Sends what `fault` says. With `overlaps`, the first request is running and waits for it.
    pub async fn send(self: &Arc<Self>, fault: &Fault, overlaps: bool) -> Result<(), String> {
        let (app, own) = (self.app(), self.script.tasks.keys().next().ok_or("the run has no task")?);
        let first = self.current().clone().ok_or("a user was to send before the first request")?;
        let (user, task) =
            (User::sender(&self.users, fault), task_sent(fault, own, &self.project.config, &self.users));
        let purpose = match task {
            ASIDE_TASK => Purpose::Aside,
            _ if fault.follow_up => Purpose::FollowUp,
            _ => Purpose::Task,
        };
        let repeats = user == 0 && task == own && purpose == Purpose::Task;
        let later = !fault.new_case && (first.later || !repeats);
        self.drill.quiet().await;
        let action = app.next.as_ref().filter(|_| later).unwrap_or(&app.run);
        if later && user == 0 && self.lacks_a_capture(action, &first) {
            return Ok(());
        }
        // `next` counts on what `run` has set up, such as a sign-in.
        if later && user > 0 && app.next.is_some() {
            self.put(&Asking { injected: true, ..self.asking(user, ASIDE_TASK, Purpose::Aside, None) })
                .await?;
        }
        // Where users hold their session's id, it is enough to borrow that.
        let borrows = user > 0 && fault.borrows_session() && app.captures(Fault::SESSION);
        let case = match (fault.new_case, borrows) {
            (true, _) => new_id(),
            (_, true) => self.users[user].case.clone(),
            _ => first.ask.case.clone(),
        };
        let asking = Asking { later, injected: true, ..self.asking(user, task, purpose, Some(&case)) };
        let theirs = first.values().clone();
        if user == 0 {
            *asking.values() = theirs.clone();
        }
        match borrows {
            true => asking.values().set(Fault::SESSION, theirs.get(Fault::SESSION).unwrap_or_default()),
            false => asking.values().set("case", if fault.new_case { case } else { theirs.fill("{case}") }),
        }
        first.cancelled.fetch_or(fault.revises, Ordering::SeqCst);
        if !overlaps {
            return self.put(&asking).await.map(drop);
        }
        let (rig, since, ended) = (self.clone(), asking.seq, CancellationToken::new());
        let on_end = ended.clone().drop_guard();
        self.inject(async move {
            let _on_end = on_end;
            rig.put(&asking).await.map(drop)
        });
        self.hold(fault, since, ended.cancelled()).await;
        Ok(())
    }

    pub async fn cancel(self: &Arc<Self>, fault: &Fault) -> Result<(), String> {
        let (Some(first), Some(way)) = (self.current().clone(), &self.app().cancel) else { return Ok(()) };
        self.drill.quiet().await;
        match way {
            Cancel::Action(action) if self.lacks_a_capture(action, &first) => return Ok(()),
            Cancel::Gesture(_) if !first.waiting.load(Ordering::SeqCst) => {
                self.unplayable(
                    "`run` has returned by then, so only an action could cancel; set `cancel` to one"
                        .to_owned(),
                );
                return Ok(());
            }
            _ => first.cancelled.store(true, Ordering::SeqCst),
        }
        let attempt = self.drill.record(EntryKind::Attempt { ask: first.seq, via: Via::Cancel });
        let answered = match way {
            Cancel::Gesture(_) => {
                first.gesture.cancel();
                first.answered.clone()
            }
            Cancel::Action(action) => {
                let answered = CancellationToken::new();
                self.inject(self.clone().cancel_by(action.clone(), first, attempt, answered.clone()));
                answered
            }
        };
        self.hold(fault, attempt, answered.cancelled()).await;
        Ok(())
    }

    async fn cancel_by(
        self: Arc<Self>,
        action: Action,
        first: Arc<Asking>,
        attempt: Seq,
        answered: CancellationToken,
    ) -> Result<(), String> {
        let on_answer = answered.drop_guard();
        let deadline = Deadline::new(self.app().deadline(), &self.drill);
        let (evidence, values) = self.perform(&first, &action, None, &deadline).await?;
        drop(on_answer);
        // A plain 200 says that the wish was heard, and nothing about the request.
        if self.app().claims.read(&evidence, &values) == Some(Claim::Cancelled) {
            self.hear(attempt, evidence, values).await?;
        }
        Ok(())
    }

    /// Waits until the user's action has reached the provider or been answered, or `hold` is over.
    async fn hold(&self, fault: &Fault, since: Seq, answered: impl Future<Output = ()>) {
        let is_the_action = |entry: &Entry| matches!(&entry.what, EntryKind::Request(request) if carries_out(fault.kind, request));
        let length = fault.hold.map_or(DEFAULT_HOLD, |span| span.0);
        let (began, deadline, families) =
            (Instant::now(), Deadline::new(length, &self.drill), self.families());
        tokio::select! {
            () = self.drill.until(|entries| entries[since..].iter().any(is_the_action)) => {}
            () = answered => {}
            () = deadline.passed(&families) => {}
        }
        self.drill.quiet().await;
        self.drill.excuse(began.elapsed());
    }

    /// Whether `action` needs something that `run` has not told the user yet, which is then noted.
    fn lacks_a_capture(&self, action: &Action, first: &Asking) -> bool {
        let values = first.values();
        let is_unknown = |name: &&String| match name.as_str() {
            "case" => values.get("case") == Some(&first.ask.case),
            name => values.get(name).is_none(),
        };
        let mut captured = self.app().run.0.iter().flat_map(|operation| operation.capture.keys());
        let own = |name: &String| {
            name != "case" && action.0.iter().any(|operation| operation.capture.contains_key(name))
        };
        let lacking = captured.find(|name| action.mentions(name) && !own(name) && is_unknown(name));
        if let Some(name) = lacking {
            self.unplayable(format!("the application has not told the user {{{name}}} by then"));
        }
        lacking.is_some()
    }

    fn unplayable(&self, text: String) {
        self.drill.record(EntryKind::Notice { about: Notice::Unplayable, text });
    }

    fn inject(self: &Arc<Self>, work: impl Future<Output = Result<(), String>> + Send + 'static) {
        let drill = self.drill.clone();
        self.injected.spawn(async move { trouble::recorded(&drill, work).await });
    }

    pub async fn injected_asks_end(&self) {
        self.injected.close();
        self.injected.wait().await;
    }
}

/// Whether `request` is what the user asked for by a fault of this `kind`. One that only prepares for
/// it is not: a read, a guardrail, an upload, or creating a conversation.
fn carries_out(kind: Kind, request: &Request) -> bool {
    let point = &request.point;
    if point.service.is_some() || request.side || request.is_read() {
        return false;
    }
    // An application may cancel the running turn, and send the new message only once that has ended.
    let cancels = point.inputs.iter().chain([&point.name]).any(|name| name.ends_with("cancel"));
    point.plays(Role::Message)
        || cancels
        || (kind == Kind::Cancel && !point.plays(Role::Result) && !point.plays(Role::Create))
}
