//! The queue from which the workers of self-hosted environments take their sessions.
//!
//! A lease lasts five minutes. Where the mock knows that its holder has gone, that time is taken as passed.

use std::collections::HashSet;
use std::time::Duration;

use boundary::timing::{WORK_LEASE, WORK_RECLAIM_AFTER};
use boundary::{Exchange, Handled, HttpReply, HttpRequest};
use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Seq};
use serde_json::{Value, json};

use super::paging::RESOURCES;
use super::routes::WorkRoute;
use super::wire::{Result, new_id, not_found, patch_metadata, text, time};
use crate::anthropic::error::ApiError;
use crate::context::Context;
use crate::task::{Task, Wake, WakeReason};

const NO_HEARTBEAT: &str = "NO_HEARTBEAT";
const LONGEST_BLOCK_MS: u64 = 999;
/// The wake-ups of blocked polls have this before their request's `seq`.
const POLL: &str = "work poll ";

#[derive(Default)]
pub(super) struct WorkQueue {
    items: Vec<Work>,
    /// Each poll that waits, with its environment.
    polls: Vec<(Seq, String)>,
    /// What workers authorize with, which tells their streams from the application's.
    keys: HashSet<String>,
}

struct Work {
    /// As the API shows it.
    object: Value,
    /// Absent while it can be handed out.
    lease: Option<Lease>,
}

struct Lease {
    /// The request that took it.
    since: Seq,
    expires: Duration,
    /// The holder never learned of its latest heartbeat.
    is_out_of_step: bool,
    streams: Vec<Seq>,
}

impl Work {
    fn is(&self, state: &str) -> bool {
        self.object["state"] == state
    }

    fn is_live_for(&self, session: &str) -> bool {
        self.object["data"]["id"] == session && !self.is("stopped") && !self.is("stopping")
    }

    fn enter(&mut self, state: &str, stamp: &str, now: Duration) {
        self.object["state"] = state.into();
        if self.object[stamp].is_null() {
            self.object[stamp] = time(now).into();
        }
    }

    /// Unless it is forced, a worker that is at it has to confirm.
    fn stop(&mut self, is_forced: bool, now: Duration) {
        match self.is("active") && !is_forced {
            true => self.enter("stopping", "stop_requested_at", now),
            false => self.enter("stopped", "stopped_at", now),
        }
    }

    fn requeue_if_abandoned(&mut self, context: &Context<'_>) {
        let is_over = |lease: &mut Lease| {
            let mut since = context.recorder.entries().iter().skip(lease.since);
            let was_killed =
                since.any(|entry| matches!(entry.what, EntryKind::Fault { kind: Kind::KillApp, .. }));
            lease.expires <= context.now || (was_killed && !context.replies.any_open(&lease.streams))
        };
        if self.lease.take_if(is_over).is_some() && !self.is("stopped") {
            self.object["state"] = if self.is("stopping") { "stopped" } else { "queued" }.into();
            self.object["latest_heartbeat_at"] = Value::Null;
        }
    }

    fn renew(&mut self, exchange: &Exchange, context: &Context<'_>) -> &mut Lease {
        let expires = context.now + WORK_LEASE;
        let new = Lease { since: exchange.seq, expires, is_out_of_step: false, streams: Vec::new() };
        let lease = self.lease.get_or_insert(new);
        lease.expires = expires;
        lease
    }

    fn heartbeat(&mut self, exchange: &Exchange, context: &Context<'_>) -> HttpReply {
        let is_live = !self.is("stopping") && !self.is("stopped");
        let last = self.object["latest_heartbeat_at"].as_str().unwrap_or(NO_HEARTBEAT).to_owned();
        if is_live
            && exchange.request.param("expected_last_heartbeat").is_some_and(|expected| expected != last)
        {
            // The SDK's worker gives up on this refusal.
            self.lease
                .iter_mut()
                .filter(|lease| lease.is_out_of_step)
                .for_each(|lease| lease.expires = context.now);
            let current_state = json!({"state": self.object["state"], "last_heartbeat": last, "ttl_seconds": WORK_LEASE.as_secs(), "lease_extended": false});
            let details =
                json!({"error_code": "heartbeat_precondition_failed", "current_state": current_state});
            let message = "expected_last_heartbeat does not match the last heartbeat";
            let error = json!({"type": "invalid_request_error", "message": message, "details": details});
            return HttpReply::json(412, &json!({"type": "error", "error": error}));
        }
        if is_live {
            self.renew(exchange, context).is_out_of_step = exchange.reply_lost;
            self.enter("active", "started_at", context.now);
            self.object["latest_heartbeat_at"] = time(context.now).into();
        }
        let reply = json!({
            "type": "work_heartbeat", "state": self.object["state"], "lease_extended": is_live,
            "last_heartbeat": text(&self.object["latest_heartbeat_at"]), "ttl_seconds": WORK_LEASE.as_secs(),
        });
        HttpReply::json(200, &reply)
    }
}

impl WorkQueue {
    /// Gives the session an item, unless it has one that has not been stopped.
    pub fn ensure(&mut self, environment: &str, session: &str, context: &mut Context<'_>) {
        if !self.items.iter().any(|work| work.is_live_for(session)) {
            let object = json!({
                "id": new_id("work_", context.ids), "type": "work", "state": "queued", "environment_id": environment,
                "data": {"type": "session", "id": session}, "metadata": {}, "secret": null, "created_at": time(context.now),
                "acknowledged_at": null, "started_at": null, "latest_heartbeat_at": null, "stop_requested_at": null, "stopped_at": null,
            });
            self.items.push(Work { object, lease: None });
        }
        self.answer_polls(context);
    }

    pub fn stop_for(&mut self, session: &str, now: Duration) {
        let live = self.items.iter_mut().filter(|work| work.is_live_for(session));
        live.for_each(|work| work.stop(false, now));
    }

    /// Keeps only the items of these sessions.
    pub fn retain(&mut self, is_kept: impl Fn(&str) -> bool) {
        self.items.retain(|work| is_kept(text(&work.object["data"]["id"])));
    }

    pub fn is_workers(&self, request: &HttpRequest) -> bool {
        request.header("authorization").is_some_and(|key| self.keys.contains(key))
    }

    /// Whether the stream that `exchange` opens on `session` is a worker's.
    pub fn note_stream(&mut self, session: &str, exchange: &Exchange) -> bool {
        let is_workers = self.is_workers(&exchange.request);
        let leases = self.items.iter_mut().filter(|work| is_workers && work.is_live_for(session));
        leases.flat_map(|work| &mut work.lease).for_each(|lease| lease.streams.push(exchange.seq));
        is_workers
    }

    pub fn disconnected(&mut self, request: Seq) {
        self.polls.retain(|(poll, _)| *poll != request);
    }

    pub fn wake(&mut self, wake: &Wake, context: &mut Context<'_>) {
        let Some(request) = wake.id.strip_prefix(POLL).and_then(|seq| seq.parse().ok()) else { return };
        if self.polls.extract_if(.., |(poll, _)| *poll == request).count() > 0 {
            context.replies.reply(request, HttpReply::json(200, &Value::Null));
        }
    }

    /// `ids` are the environment's and then the item's.
    pub fn serve(
        &mut self,
        route: WorkRoute,
        ids: &[&str],
        exchange: &Exchange,
        context: &mut Context<'_>,
    ) -> Result<Handled> {
        let request = &exchange.request;
        if matches!(route, WorkRoute::Poll | WorkRoute::Heartbeat) {
            self.keys.extend(request.header("authorization").map(str::to_owned));
        }
        let mut own = self.items.iter_mut().filter(|work| work.object["environment_id"] == ids[0]);
        let work = match route {
            WorkRoute::Poll => return self.poll(ids[0], exchange, context),
            WorkRoute::List => {
                return Ok(Handled::Now(
                    RESOURCES.page(own.map(|work| &work.object), |_| true, request)?.reply(),
                ));
            }
            WorkRoute::Stats => {
                let (pending, free): (Vec<_>, Vec<_>) =
                    own.filter(|work| work.is("queued")).partition(|work| work.lease.is_some());
                let stats = json!({
                    "type": "work_queue_stats", "depth": free.len(), "pending": pending.len(), "workers_polling": self.polls.len(),
                    "oldest_queued_at": free.first().map(|work| &work.object["created_at"]),
                });
                return Ok(Handled::Now(HttpReply::json(200, &stats)));
            }
            _ => {
                own.find(|work| work.object["id"] == ids[1]).ok_or_else(|| not_found("Work item", ids[1]))?
            }
        };
        match route {
            WorkRoute::Update => patch_metadata(&mut work.object, request.json())?,
            WorkRoute::Ack if work.is("queued") => {
                work.renew(exchange, context);
                work.enter("starting", "acknowledged_at", context.now);
            }
            WorkRoute::Heartbeat => {
                let reply = work.heartbeat(exchange, context);
                self.answer_polls(context);
                return Ok(Handled::Now(reply));
            }
            WorkRoute::Stop if work.is("stopped") => {
                let refusal = ApiError::new(409, "The work item is already stopped.").reply();
                return Ok(Handled::Now(refusal.with_header("x-should-retry", false)));
            }
            WorkRoute::Stop => work.stop(request.json()["force"] == true, context.now),
            WorkRoute::Poll | WorkRoute::List | WorkRoute::Stats | WorkRoute::Read | WorkRoute::Ack => {}
        }
        Ok(Handled::Now(HttpReply::json(200, &work.object)))
    }

    fn poll(&mut self, environment: &str, exchange: &Exchange, context: &mut Context<'_>) -> Result<Handled> {
        let block = milliseconds(&exchange.request, "block_ms", LONGEST_BLOCK_MS)?;
        let work = self.hand_out(environment, exchange.seq, context);
        let Some(block) = block.filter(|_| work.is_null()) else {
            return Ok(Handled::Now(HttpReply::json(200, &work)));
        };
        self.polls.push((exchange.seq, environment.to_owned()));
        context.start(Task::After(block, Wake::new(&format!("{POLL}{}", exchange.seq), WakeReason::Timer)));
        Ok(Handled::Later)
    }

    fn answer_polls(&mut self, context: &mut Context<'_>) {
        for (request, environment) in std::mem::take(&mut self.polls) {
            match self.hand_out(&environment, request, context) {
                Value::Null => self.polls.push((request, environment)),
                work => context.replies.reply(request, HttpReply::json(200, &work)),
            }
        }
    }

    /// The oldest item that nobody holds, or null.
    fn hand_out(&mut self, environment: &str, request: Seq, context: &Context<'_>) -> Value {
        self.items.iter_mut().for_each(|work| work.requeue_if_abandoned(context));
        let is_free = |work: &&mut Work| {
            work.object["environment_id"] == environment && work.is("queued") && work.lease.is_none()
        };
        let Some(work) = self.items.iter_mut().find(is_free) else { return Value::Null };
        let expires = context.now + WORK_RECLAIM_AFTER;
        work.lease = Some(Lease { since: request, expires, is_out_of_step: false, streams: Vec::new() });
        work.object.clone()
    }
}

fn milliseconds(request: &HttpRequest, name: &str, most: u64) -> Result<Option<Duration>> {
    let read = |given: String| {
        let number = given.parse().ok().filter(|number| (1..=most).contains(number));
        number
            .map(Duration::from_millis)
            .ok_or_else(|| ApiError::invalid(format!("{name}: must be from 1 to {most}")))
    };
    request.param(name).map(read).transpose()
}
