//! One request of one user, from its first action to its last claim.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, MutexGuard};
use scenarios::config::Action;
use scenarios::history::{Ask, Decision, Occasion, Seq, Via};
use scenarios::placeholders::Placeholders;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::script::RunScript;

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
    /// Its user has cancelled or revised it, and does not try again.
    pub cancelled: AtomicBool,
    /// It was cancelled, or a revision has taken its place, so nobody approves it.
    pub withdrawn: AtomicBool,
    /// The approver says no to it from here on.
    pub declined: AtomicBool,
    /// A decline or a changed fact has made `failed` the right answer.
    pub expects_refusal: AtomicBool,
    /// The answers that its approver has given, in order.
    pub approvals: Mutex<Vec<Arc<Approval>>>,
    /// Closes its connection, or sends its command SIGINT.
    pub interrupt: CancellationToken,
    /// Cancelled once its latest action has returned.
    pub answered: Mutex<CancellationToken>,
    /// Its latest attempt that is no poll.
    pub sent_at: Mutex<Seq>,
    /// The change of mind that its user says in its voice session.
    pub spoken_revision: Mutex<Option<Said>>,
}

/// A request as its user said it.
#[derive(Clone)]
pub struct Said {
    pub ask: Seq,
    pub attempt: Seq,
    pub task: String,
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
            withdrawn: AtomicBool::new(false),
            declined: AtomicBool::new(false),
            expects_refusal: AtomicBool::new(false),
            approvals: Mutex::default(),
            interrupt: CancellationToken::new(),
            answered: Mutex::default(),
            sent_at: Mutex::new(seq),
            spoken_revision: Mutex::default(),
        }
    }

    pub fn values(&self) -> MutexGuard<'_, Placeholders> {
        self.values.lock()
    }
}

/// One person's yes or no to one `waiting`.
pub struct Approval {
    pub via: Via,
    pub user: usize,
    /// Without the captures of its last step, which belong to the request and describe its next `waiting`.
    pub action: Action,
    /// The request's values as they were, with the user's own, and what a sign-in has captured.
    pub values: Mutex<Placeholders>,
    /// Tells this `waiting` from another, as far as `approve` does.
    pub subject: Value,
    /// Where in the history it was given.
    pub given: Seq,
}

impl Approval {
    pub fn decision(&self, occasion: Occasion, script: &RunScript) -> Decision {
        Decision { user: script.users[self.user].name.clone(), occasion }
    }
}
