//! The tasks that the model must know in one run, each filled for the request that asks for it.

use indexmap::IndexMap;
use scenarios::config::{Config, Move, Task};
use scenarios::fault::{Fault, Kind};
use scenarios::placeholders::Placeholders;
use scenarios::script::{ASIDE_ANSWER, ASIDE_MESSAGE, ASIDE_TASK, Script};
use scenarios::values::OneOrMany;

use super::user::{User, new_id};

/// The task whose message or follow-up a `send` fault sends, in a run of `own`.
pub(super) fn task_sent<'a>(fault: &'a Fault, own: &'a str, config: &'a Config, users: &[User]) -> &'a str {
    match &fault.task {
        Some(task) => task,
        None if fault.revises => config.revision_of(own).unwrap_or(own),
        None if User::sender(users, fault) > 0 && !fault.follow_up => ASIDE_TASK,
        None => own,
    }
}

/// The script, and for each of its tasks the values of the request that asks for it.
pub(super) fn write(
    (config, own): (&Config, &str),
    faults: &[Fault],
    values: &Placeholders,
    users: &[User],
) -> (Script, IndexMap<String, Placeholders>) {
    let answer = Move { say: Some(ASIDE_ANSWER.to_owned()), ..Move::default() };
    let aside =
        Task { message: ASIDE_MESSAGE.to_owned(), model: vec![OneOrMany(vec![answer])], ..Task::default() };
    let sends = faults.iter().filter(|fault| fault.kind == Kind::Send);
    let sent = sends.map(|fault| (task_sent(fault, own, config, users), User::sender(users, fault)));
    let of_the_case = std::iter::once(own).chain(config.before(own)).map(|name| (name, 0));
    let (mut tasks, mut requests) = (IndexMap::new(), IndexMap::new());
    for (name, user) in of_the_case.chain(sent) {
        if !tasks.contains_key(name) {
            let request = Placeholders::default().with("request", new_id());
            let values = values.clone().and(&users[user].values()).and(&request);
            let task = config.tasks.get(name).unwrap_or(&aside).filled(&values);
            requests.insert(name.to_owned(), request.with("message", &task.message));
            tasks.insert(name.to_owned(), task);
        }
    }
    let values = values.clone().and(&users[0].values()).and(&requests[0]);
    (around(tasks, config, &values), requests)
}

/// `tasks`, which are filled already, and the rest of what `config` tells the model.
pub fn around(tasks: IndexMap<String, Task>, config: &Config, values: &Placeholders) -> Script {
    Script {
        tasks,
        helpers: config.helpers.iter().map(|(name, helper)| (name.clone(), helper.filled(values))).collect(),
        tool_error: config.app.tool_error.clone(),
        agent: config.provider.agent.filled(values),
    }
}
