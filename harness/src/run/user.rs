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
    pub cookies: Cookies,
    /// Their name and fields, and all that their actions have captured so far.
    values: Mutex<Placeholders>,
}

impl User {
    /// The users of `[users]`, with generated ones added until there are two.
    pub fn all(config: &Config) -> Vec<Self> {
        let user = |index: usize| {
            let (name, fields) = config.users.get_index(index).unzip();
            let (name, case) = (name.cloned().unwrap_or_else(|| format!("user-{}", index + 1)), new_id());
            let mut values = Placeholders::default().with("user", &name).with("case", &case);
            for (field, value) in fields.into_iter().flatten() {
                values.set(format!("user.{field}"), plain(value));
            }
            Self { name, case, is_first: index == 0, cookies: Cookies::default(), values: Mutex::new(values) }
        };
        (0..config.users.len().max(2)).map(user).collect()
    }

    /// The index of the user who sends in `fault`.
    pub fn sender(users: &[Self], fault: &Fault) -> usize {
        let named = |name: &String| users.iter().position(|user| user.name == *name).unwrap_or(1);
        fault.user.as_ref().map_or(0, named)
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
