//! A proxy to PostgreSQL that follows the wire protocol, so that faults can strike at commits.

mod connection;
mod evidence;
mod failure;
mod operation;
mod progress;
mod session;
mod sql;
mod startup;
mod transaction;
mod upstream;
mod wire;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use scenarios::config::Service;
use scenarios::history::EntryKind;
use scenarios::values::Read;
use tokio::net::TcpStream;
use tokio::sync::{Notify, broadcast};

use self::connection::Connection;
use self::operation::{Label, Operation};
use self::progress::Progress;
pub use self::session::Session;
pub use self::wire::next_frame;
use crate::clock;
use crate::fault_layer::FaultLayer;
use crate::runtime::Runtime;
use crate::service::EffectIndex;
use crate::state::State;
use crate::timing::LATE_COMMIT_QUERIES;
use crate::transport::Listener;

/// Serves the connections of all databases. A query is so short that waking a second thread costs more than it saves.
static THREAD: LazyLock<io::Result<tokio::runtime::Runtime>> =
    LazyLock::new(|| tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build());

/// Where the real server is.
pub struct Address {
    pub host: String,
    pub port: u16,
    /// A connection to the first database gets the second.
    pub redirect: (String, String),
}

/// Serves the service `name` on loopback until the listener is dropped.
pub fn listen(
    runtime: &Runtime,
    name: &str,
    service: &Service,
    address: Address,
    effects: Arc<dyn EffectIndex>,
) -> io::Result<Listener> {
    let database = Arc::new(Database {
        name: name.to_owned(),
        reads: service.reads.to_vec(),
        address,
        effects,
        runtime: runtime.clone(),
        progress: Mutex::default(),
        went_down: Notify::new(),
        cancels: broadcast::Sender::new(64),
        queries_since_hold: AtomicUsize::new(0),
        trouble: std::sync::Once::new(),
    });
    let layer = FaultLayer::new(runtime, Operation::new(database.clone(), Label::connect(&database), None));
    // A clock that skips watches only the run's own thread.
    let _thread =
        if clock::skips() { None } else { Some(THREAD.as_ref().map_err(io::Error::other)?.enter()) };
    Listener::tcp(runtime, move |client, number| {
        Connection::new(database.clone(), layer.clone(), client, number).serve()
    })
}

/// What the connections of one service share.
struct Database {
    name: String,
    reads: Vec<Read>,
    address: Address,
    effects: Arc<dyn EffectIndex>,
    runtime: Runtime,
    progress: Mutex<Progress>,
    /// Ends all open connections.
    went_down: Notify,
    /// The key of each cancel request.
    cancels: broadcast::Sender<Vec<u8>>,
    queries_since_hold: AtomicUsize,
    trouble: std::sync::Once,
}

impl Database {
    async fn connect(&self) -> io::Result<TcpStream> {
        let Address { host, port, .. } = &self.address;
        let _hold = clock::hold();
        let connected = TcpStream::connect((host.as_str(), *port)).await;
        let server = connected
            .inspect_err(|error| self.fail(&format!("{host}:{port}: {error}; start PostgreSQL there")))?;
        server.set_nodelay(true)?;
        Ok(server)
    }

    fn follow<T>(&self, work: impl FnOnce(&mut Progress, &State) -> T) -> T {
        self.runtime.with(|state| {
            let mut progress = self.progress.lock();
            progress.catch_up(&self.name, state);
            work(&mut progress, state)
        })
    }

    /// Whether the service's `reads` has `table`, with its schema or without.
    fn ignores(&self, table: &str) -> bool {
        let names = [Some(table), table.rsplit('.').next()];
        self.reads.iter().any(|read| matches!(read, Read::Operation(name) if names.contains(&Some(name))))
    }

    fn is_down(&self) -> bool {
        self.follow(|progress, state| progress.is_down(state))
    }

    /// An application may wait for a late commit by trying its lock, which is no operation.
    fn count_query(&self, layer: &Arc<FaultLayer>) {
        if layer.holds_any() && self.queries_since_hold.fetch_add(1, Ordering::SeqCst) >= LATE_COMMIT_QUERIES
        {
            self.queries_since_hold.store(0, Ordering::SeqCst);
            layer.release_held();
        }
    }

    /// A connection has ended by `error`. Only our own limit is worth a record.
    fn note(&self, error: &io::Error) {
        if error.kind() == io::ErrorKind::FileTooLarge {
            self.fail(&error.to_string());
        }
    }

    /// The application is not to blame, so the run proves nothing.
    fn fail(&self, cause: &str) {
        let text = format!("service `{}` failed: {cause}", self.name);
        self.trouble.call_once(|| _ = self.runtime.record(EntryKind::Trouble { text }));
    }
}
