//! Sends the start of a reply while its request is still being served, so that a proxy can stream.

use std::pin::Pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::{Ending, Framing, Outgoing, ReplyPart};
use crate::message::HttpReply;

/// Clones share one reply.
#[derive(Debug, Clone)]
pub(crate) struct Relay(Arc<Mutex<Stage>>, mpsc::UnboundedSender<ReplyPart>);

#[derive(Debug)]
enum Stage {
    Unstarted(oneshot::Sender<HttpReply>),
    /// The reply that the request gets in the end is the rest of the body.
    Started,
    /// The reply has gone out whole, or a task of the endpoint's sends the rest.
    Done,
}

impl Relay {
    /// What to do about a request, as soon as `serve` has started its relay or has finished.
    pub async fn serve<F: Future<Output = Outgoing> + Send + 'static>(
        serve: impl FnOnce(Self) -> F,
    ) -> Outgoing {
        let ((head, started), (sender, parts)) = (oneshot::channel(), mpsc::unbounded_channel());
        let relay = Self(Arc::new(Mutex::new(Stage::Unstarted(head))), sender);
        let (head, served): (_, Pin<Box<dyn Future<Output = Outgoing> + Send>>) =
            match select(started, Box::pin(serve(relay.clone()))).await {
                Either::Left((head, served)) => (head.unwrap_or_default(), served),
                Either::Right((outgoing, mut started)) => match started.try_recv() {
                    Ok(head) => (head, Box::pin(async { outgoing })),
                    Err(_) => {
                        *relay.0.lock() = Stage::Done;
                        return outgoing;
                    }
                },
            };
        let status = head.status;
        tokio::spawn(async move { relay.finish(status, served.await) });
        Outgoing::Stream(head, Framing::Raw, parts)
    }

    /// Sends the head, unless one has been sent. Returns whether the body is open for [`Self::send`].
    pub fn start(&self, head: &HttpReply) -> bool {
        let mut stage = self.0.lock();
        *stage = match std::mem::replace(&mut *stage, Stage::Done) {
            Stage::Unstarted(sender) => sender.send(head.clone()).map_or(Stage::Done, |()| Stage::Started),
            other => other,
        };
        matches!(*stage, Stage::Started)
    }

    /// Sends the head, and leaves the whole body to the caller, who must [`Self::end`] it.
    pub fn take_over(&self, head: &HttpReply) -> bool {
        let is_open = self.start(head);
        *self.0.lock() = Stage::Done;
        is_open
    }

    pub fn send(&self, bytes: impl Into<Vec<u8>>) {
        self.1.send(ReplyPart::Bytes(bytes.into())).ok();
    }

    pub fn end(&self, ending: Ending) {
        self.1.send(ReplyPart::End(ending)).ok();
    }

    /// Completes when the application no longer reads the reply.
    pub async fn closed(&self) {
        self.1.closed().await;
    }

    fn finish(&self, status: u16, outgoing: Outgoing) {
        if matches!(std::mem::replace(&mut *self.0.lock(), Stage::Done), Stage::Done) {
            return;
        }
        match outgoing {
            Outgoing::Whole(reply) if reply.status == status => {
                self.send(reply.body);
                return self.end(Ending::Clean);
            }
            Outgoing::Cut(reply) => self.send(&reply.body[..reply.body.len() / 2]),
            // It is too late for another status.
            Outgoing::Whole(_)
            | Outgoing::Stream(..)
            | Outgoing::Socket(..)
            | Outgoing::Close
            | Outgoing::Stall => {}
        }
        self.end(Ending::Reset);
    }
}
