//! One request of one user, from its first action to its last claim.

use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, MutexGuard};
use scenarios::history::{Ask, Seq};
use scenarios::placeholders::Placeholders;
use tokio_util::sync::CancellationToken;

pub struct UserRequest {
    pub ask: Ask,
    /// The position of `ask` in the history.
    pub seq: Seq,
    /// The user's index.
    pub user: usize,
    /// Its case has had an earlier message, so it is sent with `next`.
    pub continues_case: bool,
    /// A fault sent it. It is tried only once, and what it captures is not always kept for its user.
    pub injected: bool,
    /// Its user's values, and what it has captured since.
    pub values: Mutex<Placeholders>,
    /// The user is waiting for the application's reply, as opposed to polling.
    pub waiting: AtomicBool,
    pub cancelled: AtomicBool,
    /// Closes its connection, or sends its command SIGINT.
    pub interrupt: CancellationToken,
    /// Cancelled once its first action has returned.
    pub answered: CancellationToken,
}

impl UserRequest {
    pub fn new(ask: Ask, seq: Seq, user: usize, values: Placeholders) -> Self {
        Self {
            ask,
            seq,
            user,
            continues_case: false,
            injected: false,
            values: Mutex::new(values),
            waiting: AtomicBool::new(false),
            cancelled: AtomicBool::new(false),
            interrupt: CancellationToken::new(),
            answered: CancellationToken::new(),
        }
    }

    pub fn values(&self) -> MutexGuard<'_, Placeholders> {
        self.values.lock()
    }
}
