//! The tasks that the model must know in one run, each filled for the request that asks for it.

use indexmap::IndexMap;
use scenarios::config::{Config, Move, Task};
use scenarios::fault::{Fault, Kind};
use scenarios::history::{Baseline, Purpose};
use scenarios::placeholders::Placeholders;
use scenarios::point::Role;
use scenarios::script::{ASIDE_ANSWER, ASIDE_MESSAGE, ASIDE_TASK, BUILT_IN_FOLLOW_UP, Script};
use scenarios::values::OneOrMany;

use super::user::{User, new_id};
use crate::plan::PlannedRun;

/// What the model and the users say in one run, with the values of the placeholders.
pub(super) struct RunScript {
    pub model: Script,
    pub users: Vec<User>,
    /// The placeholders that are the same for every user and request.
    pub shared: Placeholders,
    /// For each of the model's tasks, its `{request}` and `{message}`. The run's own task is first.
    pub requests: IndexMap<String, Placeholders>,
    /// A fault follows an approval, and lasts only until that is sent again.
    pub has_outage_after_approval: bool,
}

/// The task whose message or follow-up a `send` fault sends, in a run of `own`.
pub(super) fn task_sent<'a>(fault: &'a Fault, own: &'a str, config: &'a Config, users: &[User]) -> &'a str {
    match &fault.task {
        Some(task) => task,
        None if fault.revises => config.revision_of(own).unwrap_or(own),
        None if User::sender(users, fault) > 0 && !fault.follow_up => ASIDE_TASK,
        None => own,
    }
}

/// What a `send` fault sends `task` for.
pub(super) fn purpose_of(fault: &Fault, task: &str) -> Purpose {
    match task {
        ASIDE_TASK => Purpose::Aside,
        _ if fault.follow_up => Purpose::FollowUp,
        _ => Purpose::Task,
    }
}

/// Whether the task gets the built-in follow-up after a kill. Only an application with state can be left broken.
pub(super) fn has_built_in_follow_up(config: &Config, task: &str) -> bool {
    let app = &config.app;
    app.takes("message") && (app.copy || app.mentions("state")) && config.tasks[task].follow_up.is_none()
}

impl RunScript {
    pub fn new(planned: &PlannedRun, shared: Placeholders, users: Vec<User>) -> Self {
        let (config, own, faults) =
            (&planned.subject.project.config, planned.subject.task.as_str(), &planned.scenario.faults);
        let answer = Move { say: Some(ASIDE_ANSWER.to_owned()), ..Move::default() };
        let aside = Task {
            message: ASIDE_MESSAGE.to_owned(),
            model: vec![OneOrMany(vec![answer])],
            ..Task::default()
        };
        let sends = faults.iter().filter(|fault| fault.kind == Kind::Send);
        let sent = sends.map(|fault| (task_sent(fault, own, config, &users), User::sender(&users, fault)));
        let of_the_case = std::iter::once(own).chain(config.before(own)).map(|name| (name, 0));
        let (mut tasks, mut requests) = (IndexMap::new(), IndexMap::new());
        for (name, user) in of_the_case.chain(sent) {
            if !tasks.contains_key(name) {
                let request = Placeholders::default().with("request", new_id());
                let values = shared.clone().and(&users[user].values()).and(&request);
                let task = config.tasks.get(name).unwrap_or(&aside).filled(&values);
                requests.insert(name.to_owned(), request.with("message", &task.message));
                tasks.insert(name.to_owned(), task);
            }
        }
        let values = shared.clone().and(&users[0].values()).and(&requests[0]);
        if faults.iter().any(|fault| fault.kind == Kind::KillApp) && has_built_in_follow_up(config, own) {
            tasks[0].follow_up = Some(BUILT_IN_FOLLOW_UP.to_owned());
        }
        let model = for_tasks(tasks, config, &values, planned.baseline.as_deref());
        let has_outage_after_approval = faults.iter().any(|fault| *fault.at.role == [Role::Approved]);
        Self { model, users, shared, requests, has_outage_after_approval }
    }

    /// The placeholders of the first user's request for the run's own task.
    pub fn values(&self) -> Placeholders {
        self.shared.clone().and(&self.users[0].values()).and(&self.requests[0])
    }
}

/// The model's script for `tasks`, whose placeholders are already filled.
pub fn for_tasks(
    tasks: IndexMap<String, Task>,
    config: &Config,
    values: &Placeholders,
    baseline: Option<&Baseline>,
) -> Script {
    Script {
        tasks,
        helpers: config.helpers.iter().map(|(name, helper)| (name.clone(), helper.filled(values))).collect(),
        tool_error: config.app.tool_error.clone(),
        usual_results: baseline.map(|baseline| baseline.results.clone()).unwrap_or_default(),
        agent: config.provider.agent.filled(values),
    }
}
