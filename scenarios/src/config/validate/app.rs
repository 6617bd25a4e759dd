//! The rules for `[app]`, its server and its actions.

use super::known_service;
use crate::config::{Action, App, Cancel, Config, Gesture, ServiceProtocol};
use crate::limits;
use crate::source::{Checked, Mistake, at_most, require, suggest};

pub(super) fn validate(config: &Config) -> Checked {
    let app = &config.app;
    require(app.attempts != Some(0), &["attempts"], "no attempt would be made", "write 1 or more")?;
    at_most(limits::ATTEMPTS, app.attempts() as usize, "attempts", &["attempts"], "make fewer")?;
    require(!app.deadline().is_zero(), &["deadline"], "the deadline is zero", "write, say, \"30s\"")?;
    require(
        !app.parallel || app.port.is_none(),
        &["parallel"],
        "runs cannot share a fixed `port`",
        "give the server {port}, or remove `parallel`",
    )?;
    validate_server(app)?;
    validate_approvals(config)?;
    for (key, entry) in app.actions() {
        validate_action(entry, config).map_err(|mistake| mistake.under(&[key]))?;
    }
    app.claims.validate().map_err(|mistake| mistake.under(&["claims"]))
}

fn validate_approvals(config: &Config) -> Checked {
    let app = &config.app;
    require(
        app.approve.is_none() || !app.claims.waiting.is_empty(),
        &["approve"],
        "nothing tells when to approve",
        "match the reply that asks for an approval with `claims.waiting`",
    )?;
    for (key, is_set) in [("decline", app.decline.is_some()), ("approver", app.approver.is_some())] {
        require(!is_set || app.approve.is_some(), &[key], "nothing could be approved", "add `approve`")?;
    }
    match &app.approver {
        Some(name) if config.users.is_empty() => Err(Mistake::new(
            &["approver"],
            "there are no [users]",
            format!("add [users.NAME] for the user who asks, and then [users.{name}]"),
        )),
        Some(name) if !config.users.contains_key(name) => Err(Mistake::new(
            &["approver"],
            format!("there is no [users.{name}]"),
            suggest(name, config.users.keys().map(String::as_str)),
        )),
        _ => Ok(()),
    }
}

fn validate_server(app: &App) -> Checked {
    match &app.start {
        Some(start) => start.require_one_command()?,
        None => {
            for (key, set) in [("ready", app.ready.is_some()), ("port", app.port.is_some())] {
                require(!set, &[key], "this describes a server, and there is none", "add `start`")?;
            }
        }
    }
    require(app.port != Some(0), &["port"], "port 0 is no fixed port", "remove it, and pass \"{port}\"")?;
    if let Some(ready) = &app.ready {
        require(ready.starts_with('/'), &["ready"], "`ready` is a path", "write, say, \"/health\"")?;
        reaches(app, ready).map_err(|mistake| mistake.under(&["ready"]))?;
    }
    if let Some(webhook) = &app.webhook {
        reaches(app, &webhook.path).map_err(|mistake| mistake.under(&["webhook", "path"]))?;
    }
    let waits_on_request = app.run.0.last().is_some_and(|operation| operation.http().is_some());
    match app.cancel {
        Some(Cancel::Gesture(Gesture::Disconnect)) => require(
            waits_on_request,
            &["cancel"],
            "`run` is a command, with no connection",
            "write \"SIGINT\"",
        ),
        Some(Cancel::Gesture(Gesture::Sigint)) => require(
            !waits_on_request,
            &["cancel"],
            "`run` is a request, not a process",
            "write \"disconnect\"",
        ),
        _ => Ok(()),
    }
}

/// Whether a request to `path` has somewhere to go.
fn reaches(app: &App, path: &str) -> Checked {
    if !path.starts_with('/') {
        let is_url = ["{", "http://", "https://"].iter().any(|start| path.starts_with(start));
        return require(is_url, &[], "neither a path nor a URL", &format!("write \"/{path}\""));
    }
    require(
        app.start.is_some(),
        &[],
        "there is no server to send this request to",
        "add `start` to [app], or begin the path with a service, as in \"{services.NAME}/refunds\"",
    )?;
    require(
        app.listens(),
        &[],
        "the server's port is unknown",
        "pass \"{port}\" in `start` or `env`, or name its fixed `port`",
    )
}

pub(super) fn validate_action(action: &Action, config: &Config) -> Checked {
    let app = &config.app;
    for name in action.0.iter().filter_map(|step| step.service.as_ref()) {
        known_service(Some(name), config)?;
        let is_database = config.services[name].protocol() == ServiceProtocol::Postgres;
        let help = format!("give [services.{name}] a `postgresql://` upstream");
        require(is_database, &["service"], "only a PostgreSQL service takes `sql`", &help)?;
    }
    let mut requests = action.0.iter().filter_map(|operation| operation.http());
    requests.try_for_each(|http| reaches(app, http.path)).map_err(|mistake| mistake.under(&["path"]))
}
