//! Tasks that belong to one case: those that come before a task, and the one that revises it.

use super::{Config, Task};
use crate::source::{Checked, Mistake, require, suggest};

impl Config {
    /// The tasks whose messages the user sends before that of `task`, the earliest first.
    pub fn before<'a>(&'a self, task: &str) -> Vec<&'a str> {
        let earlier = |name: &str| self.tasks.get(name)?.after.as_deref();
        // The limit ends a circle, which validation then reports.
        let mut chain: Vec<&str> =
            std::iter::successors(earlier(task), |name| earlier(name)).take(self.tasks.len()).collect();
        chain.reverse();
        chain
    }

    /// The user's change of mind about `task`.
    pub fn revision_of(&self, task: &str) -> Option<&str> {
        let mut tasks = self.tasks.iter();
        tasks.find(|(_, other)| other.revises.as_deref() == Some(task)).map(|(name, _)| name.as_str())
    }
}

pub(super) fn validate(name: &str, task: &Task, config: &Config) -> Checked {
    require(
        task.after.is_none() || task.revises.is_none(),
        &["revises"],
        "a revision is sent during its task, not after another",
        "keep either `after` or `revises`",
    )?;
    for (key, other) in [("after", &task.after), ("revises", &task.revises)] {
        let Some(other) = other else { continue };
        let Some(named) = config.tasks.get(other).filter(|_| other != name) else {
            let others = config.tasks.keys().map(String::as_str).filter(|each| *each != name);
            return Err(Mistake::new(
                &[key],
                format!("there is no other task `{other}`"),
                suggest(other, others),
            ));
        };
        require(
            named.revises.is_none(),
            &[key],
            "that task is itself a revision",
            "name the task that it revises",
        )?;
        require(
            named.message.trim() != task.message.trim(),
            &["message"],
            "the model could not tell the two tasks' messages apart",
            "word them differently",
        )?;
    }
    require(
        !config.before(name).contains(&name),
        &["after"],
        "the tasks follow each other in a circle",
        "let one begin the case",
    )?;
    require(
        task.revises.as_ref().is_none_or(|other| config.revision_of(other) == Some(name)),
        &["revises"],
        "an earlier task already revises that one",
        "keep one revision for each task",
    )
}
