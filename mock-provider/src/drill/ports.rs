//! Putting the provider and the services on loopback ports.

use std::io;
use std::sync::Arc;

use scenarios::config::Provider as Settings;
use scenarios::point::Point;

use super::Drill;
use super::gate::{Backend, Gate, Target};
use crate::wire::{Entrance, Listener};

impl Drill {
    /// Serves the provider on a free loopback port, until the listener is dropped.
    /// The port is also an HTTPS server and a proxy, if `settings` say so.
    pub fn serve_provider(&self, settings: &Settings) -> io::Result<Listener> {
        self.listen(Gate::new(self.clone(), Target::Provider), 0, Entrance::new(settings)?)
    }

    /// Serves the provider on `port`, and `control` beside it, under its name and with no fault or record.
    pub fn serve_controlled(
        &self,
        settings: &Settings,
        port: u16,
        control: Arc<dyn Backend>,
    ) -> io::Result<Listener> {
        self.listen(
            Gate::new(self.clone(), Target::Provider).with_control(control),
            port,
            Entrance::new(settings)?,
        )
    }

    /// Serves `backend` behind the same faults as the provider.
    pub fn serve_backend(&self, backend: Arc<dyn Backend>) -> io::Result<Listener> {
        self.serve(Target::Service(backend))
    }

    /// Serves `backend` with no fault and no record, for probes.
    pub fn serve_unobserved(&self, backend: Arc<dyn Backend>) -> io::Result<Listener> {
        self.serve(Target::Unobserved(backend))
    }

    /// Serves the way to an MCP server, on which a call is the point `point`.
    pub fn serve_mcp(&self, server: Arc<dyn Backend>, point: Option<Point>) -> io::Result<Listener> {
        self.serve(Target::Mcp(server, point))
    }

    fn serve(&self, target: Target) -> io::Result<Listener> {
        self.listen(Gate::new(self.clone(), target), 0, None)
    }

    fn listen(&self, gate: Gate, port: u16, entrance: Option<Entrance>) -> io::Result<Listener> {
        let gate = Arc::new(gate);
        self.with_core(|core| core.gates.push(Arc::downgrade(&gate)));
        Listener::bind(gate, port, entrance)
    }
}
