//! Carrying out what the provider asks for: replies and frames, timers, and calls to the application.

use std::sync::Arc;

use scenarios::history::Seq;
use scenarios::point::Boundary;
use tokio::sync::mpsc;

use super::webhooks::Ticket;
use super::{Core, Drill};
use crate::http_message::Exchange;
use crate::protocol::Handled;
use crate::stage::{Curtain, Output, Wake};
use crate::wire::{Peer, Piece};

/// The way to a connection whose reply is still open.
pub(super) struct Outlet {
    pieces: mpsc::UnboundedSender<Piece>,
    peer: Option<Peer>,
}

impl Drill {
    /// Applies a request to the provider. The rest of a reply that is not whole comes in pieces.
    pub(super) fn handle(
        &self,
        exchange: &Exchange,
        peer: Option<Peer>,
    ) -> (Handled, mpsc::UnboundedReceiver<Piece>) {
        let (pieces, receiver) = mpsc::unbounded_channel();
        let handled = self.with_core(|core| {
            core.notice_disconnects();
            let handled = core.provider.handle(exchange);
            match handled {
                Handled::Now(_) => {}
                Handled::Stream(_) if exchange.deaf => {}
                _ => drop(core.outlets.insert(exchange.seq, Outlet { pieces, peer })),
            }
            handled
        });
        (handled, receiver)
    }

    /// Takes note of the connections that have been closed.
    pub fn look_at_connections(&self) {
        self.with_core(Core::notice_disconnects);
    }

    pub(super) fn carry_out(&self, output: Output, core: &mut Core) {
        let outlets = &mut core.outlets;
        let deliver = |outlet: Option<&Outlet>, piece| outlet.map(|outlet| outlet.pieces.send(piece));
        match output {
            Output::Frames(stream, bytes) => drop(deliver(outlets.get(&stream), Piece::Bytes(bytes))),
            Output::End(stream, ending) => {
                drop(deliver(outlets.remove(&stream).as_ref(), Piece::End(ending)))
            }
            Output::Reply(request, answer) => {
                drop(deliver(outlets.remove(&request).as_ref(), Piece::Whole(answer)))
            }
            Output::After(wait, wake) => {
                // A timer must not keep a finished run in memory.
                let shared = Arc::downgrade(&self.0);
                tokio::spawn(async move {
                    tokio::time::sleep(wait).await;
                    if let Some(shared) = shared.upgrade() {
                        Self(shared).wake(&wake);
                    }
                });
            }
            Output::IfRead(streams, linger, wake) => {
                for peer in streams.iter().filter_map(|stream| outlets.get(stream)?.peer.clone()) {
                    let (shared, wake, read) =
                        (Arc::downgrade(&self.0), wake.clone(), peer.clone().reads_on());
                    tokio::spawn(async move {
                        if tokio::time::timeout(Curtain::PATIENCE, read).await != Ok(true) {
                            return;
                        }
                        if !linger.is_zero() {
                            tokio::time::sleep(linger).await;
                        }
                        if let Some(shared) = shared.upgrade().filter(|_| !peer.has_left()) {
                            Self(shared).wake(&wake);
                        }
                    });
                }
            }
            Output::WhenQuiet(wake) => {
                let (drill, ticket) = (self.clone(), Ticket::after(&mut core.last_ticket));
                self.spawn_request(async move {
                    ticket.called().await;
                    drop(ticket);
                    drill.quiet().await;
                    drill.wake(&wake);
                });
            }
            Output::Webhook(parcel) => {
                self.spawn_request(self.clone().deliver(parcel, Ticket::after(&mut core.last_ticket)));
            }
            Output::Mcp(request, id) => {
                let drill = self.clone();
                self.spawn_request(async move {
                    let result = match drill.director() {
                        Some(director) => director.mcp(*request).await,
                        None => Err("this mock makes no MCP calls".to_owned()),
                    };
                    drill.wake(&Wake::Mcp { id, result });
                });
            }
            Output::Act(faults, wake) => {
                let drill = self.clone();
                self.spawn_request(async move {
                    let _acting = drill.begin_acting(&faults).await;
                    drill.act(&faults, Boundary::Event).await;
                    drill.wake(&wake);
                });
            }
        }
    }

    fn wake(&self, wake: &Wake) {
        self.with_core(|core| {
            core.notice_disconnects();
            core.provider.wake(wake);
        });
    }
}

impl Core {
    /// Asks the sockets themselves, since the task that would report a close may not have run yet,
    /// and a turn must not play to a stream that the application left before its next request.
    fn notice_disconnects(&mut self) {
        let gone =
            |outlet: &Outlet| outlet.pieces.is_closed() || outlet.peer.as_ref().is_some_and(Peer::has_left);
        let mut closed: Vec<Seq> =
            self.outlets.extract_if(|_, outlet| gone(outlet)).map(|(seq, _)| seq).collect();
        closed.sort_unstable();
        closed.into_iter().for_each(|request| self.provider.disconnected(request));
    }
}
