//! The people who use the application in one run.

use parking_lot::{Mutex, MutexGuard};
use scenarios::config::Config;
use scenarios::fault::Fault;
use scenarios::placeholders::Placeholders;
use scenarios::script::plain;

use crate::app::Cookies;

/// A UUID is accepted as an id nearly everywhere, and is new to any service that outlives the run.
pub fn new_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

pub struct User {
    pub name: String,
    /// Our id for this user's own case.
    pub case: String,
    is_first: bool,
    pub is_approver: bool,
    pub cookies: Cookies,
    /// Their name and fields.
    pub identity: Placeholders,
    /// Their name and fields, and all that their actions have captured so far.
    values: Mutex<Placeholders>,
}

impl User {
    /// The users of `[users]`, with generated ones added until there are two.
    pub fn all(config: &Config) -> Vec<Self> {
        let user = |index: usize| {
            let (name, fields) = config.users.get_index(index).unzip();
            let (name, case) = (name.cloned().unwrap_or_else(|| format!("user-{}", index + 1)), new_id());
            let mut identity = Placeholders::default().with("user", &name);
            for (field, value) in fields.into_iter().flatten() {
                identity.set(format!("user.{field}"), plain(value));
            }
            let values = Mutex::new(identity.clone().with("case", &case));
            let is_approver = config.app.approver.as_ref() == Some(&name);
            Self {
                name,
                case,
                is_first: index == 0,
                is_approver,
                cookies: Cookies::default(),
                identity,
                values,
            }
        };
        (0..config.users.len().max(2)).map(user).collect()
    }

    /// The index of the user who sends in `fault`.
    pub fn sender(users: &[Self], fault: &Fault) -> usize {
        // An approver may rightly see other people's cases.
        let other = users.iter().position(|user| !user.is_first && !user.is_approver).unwrap_or(1);
        fault.user.as_ref().map_or(0, |name| Self::named(users, name).unwrap_or(other))
    }

    /// The index of the user who approves in `fault` although they may not, if it has one.
    pub fn unentitled(users: &[Self], fault: &Fault) -> Option<usize> {
        Self::named(users, fault.user.as_ref()?).or(users.iter().position(|user| !user.is_approver))
    }

    fn named(users: &[Self], name: &str) -> Option<usize> {
        users.iter().position(|user| user.name == name)
    }

    /// Stores a value that a support action captured. A case belongs to one user, so only the first gets it.
    pub fn learn(&self, name: &str, value: &str) {
        if name != "case" || self.is_first {
            self.values().set(name, value);
        }
    }

    pub fn values(&self) -> MutexGuard<'_, Placeholders> {
        self.values.lock()
    }
}
