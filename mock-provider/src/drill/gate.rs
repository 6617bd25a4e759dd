//! Request faults, performed the same way in front of the provider and of every service.

use std::sync::{Arc, Mutex, PoisonError};

use futures_util::future::BoxFuture;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{Commit, EntryKind, Reply, Seq};
use scenarios::point::{Boundary, Point, Role};

use super::Drill;
use crate::generation::{LOCKED, QUICK_RETRY, failure_reply};
use crate::http_message::{Answer, Exchange, Incoming};
use crate::protocol::{Handled, Label};
use crate::wire::{Host, Outgoing, Peer, Piece, refusal};

/// A service that the application talks to.
pub trait Backend: Send + Sync + 'static {
    fn name(&self) -> &str;

    /// The header or the field on which the service deduplicates writes.
    fn idempotency(&self) -> Option<&str>;

    /// Applies the request. An error means that the service could not be reached at all.
    fn apply<'a>(&'a self, request: &'a Incoming) -> BoxFuture<'a, Result<Answer, String>>;
}

pub(crate) enum Target {
    Provider,
    Service(Arc<dyn Backend>),
    Unobserved(Arc<dyn Backend>),
    /// The provider's own way to an MCP server. Only the call is recorded, at this point.
    Mcp(Arc<dyn Backend>, Option<Point>),
}

/// The way in to one target.
pub(crate) struct Gate {
    drill: Drill,
    target: Target,
    /// Requests that `commit-late` holds back.
    held: Mutex<Vec<Exchange>>,
    control: Option<Arc<dyn Backend>>,
}

impl Host for Gate {
    /// A request that has arrived is applied even if its client leaves.
    async fn receive(self: Arc<Self>, request: Incoming, peer: Peer) -> Outgoing {
        let drill = self.drill.clone();
        let _serving = drill.begin_serving();
        drill.learn_credentials(&request.headers);
        drill.see_through(async move { self.pass(request, peer).await }).await.unwrap_or_else(|| {
            drill.record(EntryKind::Trouble { text: "faultdrill failed on a request".to_owned() });
            Outgoing::Close
        })
    }

    fn note(&self, what: EntryKind) {
        self.drill.record(what);
    }

    fn needs_plain_bodies(&self) -> bool {
        matches!(self.target, Target::Provider)
    }
}

impl Gate {
    pub fn new(drill: Drill, target: Target) -> Self {
        Self { drill, target, held: Mutex::default(), control: None }
    }

    pub fn with_control(self, control: Arc<dyn Backend>) -> Self {
        Self { control: Some(control), ..self }
    }

    async fn pass(&self, request: Incoming, peer: Peer) -> Outgoing {
        let is_for = |control: &&Arc<dyn Backend>| request.path().split('/').nth(1) == Some(control.name());
        if let Some(control) = self.control.as_ref().filter(is_for) {
            return control.apply(&request).await.map_or(Outgoing::Close, Outgoing::Whole);
        }
        if matches!(self.target, Target::Provider)
            && let Some(token) = crate::foundry::token_reply(&request)
        {
            return Outgoing::Whole(token);
        }
        // What is no longer recorded must no longer be applied. Probes and clean-up still pass.
        if !matches!(self.target, Target::Unobserved(_))
            && let Some(text) = self.drill.with(|provider| provider.overflow())
        {
            return Outgoing::Whole(refusal(503, &text));
        }
        let (exchange, faults) = match &self.target {
            // It needs no stream of the server's own, which could not pass here as it never ends.
            Target::Mcp(..) if request.method == "GET" => return Outgoing::Whole(Answer::empty(405)),
            Target::Mcp(_, Some(point)) if request.json()["method"] == "tools/call" => {
                self.drill.with(|provider| provider.admit(request, Label::new(point.clone())))
            }
            Target::Provider => self.drill.with(|provider| {
                let label = provider.label(&request);
                provider.admit(request, label)
            }),
            Target::Service(backend) => self.drill.with(|provider| {
                let label = provider.label_service(backend.name(), backend.idempotency(), &request);
                provider.admit(request, label)
            }),
            Target::Unobserved(backend) | Target::Mcp(backend, _) => {
                let answer = backend.apply(&request).await;
                answer.iter().for_each(|answer| self.drill.learn_credentials(&answer.headers));
                return answer.map_or(Outgoing::Close, Outgoing::Whole);
            }
        };
        self.drill.tell_of_request();
        let seq = exchange.seq;
        let hint = faults.iter().find_map(|fault| fault.retry_after).map(|span| span.0.as_millis() as u64);
        for length in faults.iter().filter_map(|fault| fault.length) {
            self.drill.aside(self.drill.delay(length.0)).await;
        }
        let _acting = self.drill.begin_acting(&faults).await;
        // The application cannot tell a kill before the commit from one after it, and this way it
        // has no time to act on the events that the request sets off.
        // An MCP server may be the application itself, which has to live to apply the call.
        let (acts, acts_last) =
            (self.drill.aside(self.drill.act(&faults, Boundary::Request)), exchange.point.plays(Role::Mcp));
        let mut outgoing;
        if acts_last {
            outgoing = self.perform(exchange, &faults, peer).await;
            acts.await;
        } else {
            acts.await;
            outgoing = self.perform(exchange, &faults, peer).await;
        }
        let answered = outgoing.head_mut().is_some();
        self.drill.with(|provider| {
            let reply = |answer: &Answer, cut: bool| {
                let sent = &answer.body[..if cut { answer.body.len() / 2 } else { answer.body.len() }];
                Reply {
                    request: seq,
                    status: Some(answer.status),
                    cut,
                    retry_after_ms: hint,
                    body: provider.payload(sent),
                    ..Reply::default()
                }
            };
            let reply = match &outgoing {
                Outgoing::Whole(answer) | Outgoing::Stream(answer, _) => reply(answer, false),
                Outgoing::Cut(answer) => reply(answer, true),
                Outgoing::Close | Outgoing::Stall => Reply { request: seq, ..Reply::default() },
            };
            provider.record(EntryKind::Reply(reply));
            provider.stamp(seq, outgoing.head_mut());
            if let (Target::Provider, Some(answer)) = (&self.target, outgoing.head_mut()) {
                *answer = std::mem::take(answer).with_header("x-request-id", provider.mint("req_", 32));
            }
        });
        if answered {
            self.land(seq).await;
        }
        outgoing
    }

    async fn perform(&self, exchange: Exchange, faults: &[Fault], peer: Peer) -> Outgoing {
        let has = |kind| faults.iter().any(|fault| fault.kind == kind);
        let error = faults.iter().find(|fault| fault.kind == Kind::Error);
        // An effect that no service sees has already happened when its result is sent. The crash
        // that repeats it is the one that loses this result.
        let dies_after_effect = matches!(self.target, Target::Provider)
            && faults.iter().any(|fault| fault.kind == Kind::KillApp && aims_at_effect(fault));
        if has(Kind::Refuse) || dies_after_effect {
            return Outgoing::Close;
        }
        if has(Kind::Stall) {
            return Outgoing::Stall;
        }
        if let Some(fault) = error.filter(|fault| !fault.applied) {
            return Outgoing::Whole(self.injected_error(fault));
        }
        if has(Kind::CommitLate) {
            self.drill.record(EntryKind::Held { request: exchange.seq });
            self.held.lock().unwrap_or_else(PoisonError::into_inner).push(exchange);
            return Outgoing::Close;
        }
        if has(Kind::Redeliver) {
            self.apply(&exchange, None).await;
        }
        let outgoing = self.apply(&exchange, (!exchange.deaf).then_some(peer)).await;
        match (error, outgoing) {
            _ if has(Kind::LoseAck) || has(Kind::KillApp) => Outgoing::Close,
            (Some(fault), _) => Outgoing::Whole(self.injected_error(fault)),
            (_, Outgoing::Whole(answer) | Outgoing::Stream(answer, _)) if has(Kind::CutBody) => {
                Outgoing::Cut(answer)
            }
            (_, outgoing) => outgoing,
        }
    }

    async fn apply(&self, exchange: &Exchange, peer: Option<Peer>) -> Outgoing {
        let (Target::Service(backend) | Target::Unobserved(backend) | Target::Mcp(backend, _)) = &self.target
        else {
            return match self.drill.handle(exchange, peer) {
                (Handled::Now(answer), _) => Outgoing::Whole(answer),
                (Handled::Stream(status), pieces) => {
                    Outgoing::Stream(Answer::bytes(status, "text/event-stream; charset=utf-8", ""), pieces)
                }
                (Handled::Later, mut pieces) => match self.drill.aside(pieces.recv()).await {
                    Some(Piece::Whole(answer)) => Outgoing::Whole(answer),
                    _ => Outgoing::Close,
                },
            };
        };
        match backend.apply(&exchange.request).await {
            // A server that is down is for the model to cope with, and its reply commits no effect.
            reply if matches!(self.target, Target::Mcp(..)) => reply.map_or(Outgoing::Close, Outgoing::Whole),
            Ok(answer) => {
                // 302 and 303 follow a form that was accepted; other redirects ask for it again.
                let accepted = matches!(answer.status, 200..300 | 302 | 303);
                if let Some(effect) = exchange.point.effects.first().filter(|_| accepted) {
                    self.drill
                        .record(EntryKind::Commit(Commit { request: exchange.seq, effect: effect.clone() }));
                }
                Outgoing::Whole(answer)
            }
            Err(cause) => {
                self.drill.record(EntryKind::Trouble {
                    text: format!("service `{}` failed: {cause}", backend.name()),
                });
                Outgoing::Close
            }
        }
    }

    /// Applies the held requests that arrived before `request`.
    pub async fn land(&self, request: Seq) {
        let due: Vec<Exchange> = self
            .held
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extract_if(.., |held| held.seq < request)
            .collect();
        for exchange in due {
            self.apply(&exchange, None).await;
        }
    }

    fn injected_error(&self, fault: &Fault) -> Answer {
        let status = fault.status.unwrap_or(500);
        let (kind, code, message) = match status {
            429 => ("rate_limit_error", "rate_limit_exceeded", "Rate limit reached. Please try again later."),
            409 => ("conflict_error", "conflict_error", "The request conflicts with the current state."),
            503 => ("service_unavailable_error", "server_is_overloaded", "The service is unavailable."),
            504 => ("server_error", "gateway_timeout", "The gateway timed out waiting for the service."),
            500.. => {
                ("server_error", "internal_error", "The server had an error while processing your request.")
            }
            _ => ("invalid_request_error", "invalid_request_error", "The request was refused."),
        };
        let answer = match fault.code.as_deref() {
            Some(code @ (LOCKED | "context_length_exceeded" | "insufficient_quota")) => {
                Answer { status, ..failure_reply(code) }
            }
            chosen => Answer::error(status, kind, chosen.or(Some(code)), None, message),
        };
        match (fault.retry_after, &self.target) {
            (Some(wait), _) => answer
                .with_header("retry-after", wait.0.as_millis().div_ceil(1000).max(1))
                .with_header("retry-after-ms", wait.0.as_millis()),
            (None, Target::Provider) => answer.with_header("retry-after-ms", QUICK_RETRY.as_millis()),
            (None, _) => answer,
        }
    }
}

fn aims_at_effect(fault: &Fault) -> bool {
    fault.at.role.contains(&Role::Effect) || (fault.at.effect.is_some() && fault.at.role.is_empty())
}
