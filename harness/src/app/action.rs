//! Performing an action: its commands and requests in order, within one deadline.

use std::collections::HashMap;
use std::path::Path;

use nix::sys::signal::{Signal, killpg};
use scenarios::claim::{Evidence, Interruption};
use scenarios::config::{Action, ActionStep, App};
use scenarios::placeholders::Placeholders;
use scenarios::secrets::Secrets;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::cookies::Cookies;
use super::environment;
use super::request::{self, RequestError};
use super::sql;
use super::wait::Deadline;
use super::warm::Warm;
use crate::clock::ClockDriver;
use crate::database::DatabaseError;
use crate::process::fork::Program;
use crate::process::{ProcessSet, SpawnError};

/// An operation could not be performed at all, as opposed to being performed and failing.
#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error(transparent)]
    Spawn(#[from] SpawnError),
    #[error(transparent)]
    Request(#[from] RequestError),
    #[error("cannot reach the database of service `{service}`: {error}")]
    Database { service: String, error: DatabaseError },
    #[error("lost track of `{program}`: {error}")]
    Wait { program: String, error: std::io::Error },
}

/// Where and as whom actions are performed.
pub struct Driver<'a> {
    pub app: &'a App,
    pub folder: &'a Path,
    pub processes: &'a ProcessSet,
    /// The server's processes. If they wait for a core, the action's deadline is extended.
    pub server: &'a ProcessSet,
    pub cookies: &'a Cookies,
    /// The URL of each PostgreSQL service, past its faults.
    pub databases: &'a HashMap<String, Url>,
    pub secrets: Secrets,
    /// The run's clock, if it skips.
    pub clock: Option<&'a ClockDriver>,
    /// Called with each captured value as soon as the user could read it.
    pub on_capture: &'a (dyn Fn(&str, &str) + Sync),
    /// Cancelled when the user closes the connection or presses Ctrl-C.
    pub interrupt: Option<&'a CancellationToken>,
}

impl Driver<'_> {
    /// The evidence of the action's last operation, or of the first one that did not succeed.
    /// What the operations capture is added to `values`. An error means that one could not begin.
    pub async fn perform(
        &self,
        action: &Action,
        values: &mut Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, ActionError> {
        let mut evidence = Evidence::default();
        for operation in &action.0 {
            if let Some(name) = unfilled(self.app, action, operation, values) {
                return Ok(Evidence { unfilled: Some(name.clone()), ..evidence });
            }
            // A step that sends what it captures itself, such as a session's id, begins with none.
            let known = values.or_empty(operation.capture.keys());
            evidence = match operation.http() {
                Some(http) => {
                    let on_body = |so_far: &str| {
                        captures(operation, values, &[so_far])
                            .iter()
                            .for_each(|(name, value)| (self.on_capture)(name, value));
                        !operation.capture.is_empty()
                    };
                    request::send(
                        &http,
                        (&known, self.cookies, &self.secrets),
                        on_body,
                        self.interruption(deadline),
                    )
                    .await?
                }
                None => match operation.service.as_ref().zip(operation.sql.as_ref()) {
                    Some((service, sql)) => self.query(service, sql, &known, deadline).await?,
                    None => self.command(operation, &known, deadline).await?,
                },
            };
            for (name, value) in captures(operation, values, &evidence.outputs()) {
                self.secrets.learn_capture(self.app, name, &value);
                (self.on_capture)(name, &value);
                values.set(name, value);
            }
            if !evidence.succeeded() {
                break;
            }
        }
        Ok(evidence)
    }

    async fn user_interrupts(&self) {
        match self.interrupt {
            Some(interrupt) => interrupt.cancelled().await,
            None => std::future::pending().await,
        }
    }

    async fn interruption(&self, deadline: &Deadline) -> Interruption {
        let process_sets = [self.processes, self.server];
        tokio::select! {
            () = deadline.passed(&process_sets) => Interruption::TimedOut,
            () = self.user_interrupts() => Interruption::Cut,
        }
    }

    async fn query(
        &self,
        service: &str,
        sql: &str,
        values: &Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, ActionError> {
        tokio::select! {
            evidence = sql::perform(&self.databases[service], sql, values) => {
                evidence.map_err(|error| ActionError::Database { service: service.to_owned(), error })
            }
            cause = self.interruption(deadline) => Ok(Evidence { interrupted: Some(cause), ..Evidence::default() }),
        }
    }

    async fn command(
        &self,
        operation: &ActionStep,
        values: &Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, ActionError> {
        let command: Vec<String> = operation.command.iter().map(|word| values.fill(word)).collect();
        let mut environment = environment::for_child(self.app, &self.app.env, values);
        environment.extend(self.clock.map(ClockDriver::variable));
        let mut process = self
            .processes
            .spawn(Program { command: &command, folder: self.folder, environment: &environment }, &Warm)?;
        let (group, process_sets) = (process.group, [self.processes, self.server]);
        let ctrl_c = async {
            self.user_interrupts().await;
            killpg(group, Signal::SIGINT).ok();
            std::future::pending().await
        };
        let (exit, interrupted) = tokio::select! {
            never = ctrl_c => never,
            status = self.processes.wait(&mut process) => {
                let exit = status.map_err(|error| ActionError::Wait { program: command[0].clone(), error })?.code();
                (exit, exit.is_none().then_some(Interruption::Killed))
            }
            () = deadline.passed(&process_sets) => (None, Some(Interruption::TimedOut)),
        };
        if interrupted == Some(Interruption::TimedOut) {
            killpg(group, Signal::SIGKILL).ok();
            self.processes.wait(&mut process).await.ok();
        }
        Ok(Evidence {
            exit,
            interrupted,
            stdout: process.stdout.take(),
            stderr: process.stderr.take(),
            ..Evidence::default()
        })
    }
}

/// A placeholder that `step` of `action` would send, and that nothing has captured.
pub fn unfilled<'a>(
    app: &'a App,
    action: &'a Action,
    step: &ActionStep,
    values: &Placeholders,
) -> Option<&'a String> {
    let mut captured = app.captured_names().chain(action.0.iter().flat_map(|step| step.capture.keys()));
    captured.find(|name| values.get(name).is_none() && !step.capture.contains_key(*name) && step.sends(name))
}

/// The placeholders that `operation` makes from these outputs.
pub fn captures<'a>(
    operation: &'a ActionStep,
    values: &Placeholders,
    outputs: &[&str],
) -> Vec<(&'a str, String)> {
    let found = operation.capture.iter().filter_map(|(name, pattern)| {
        let regex = pattern.regex(values);
        let groups = outputs.iter().find_map(|output| regex.captures(output))?;
        Some((name.as_str(), groups.get(1).or(groups.get(0))?.as_str().to_owned()))
    });
    found.collect()
}
