//! Performing an action: its commands and requests in order, within one deadline.

use std::path::Path;
use std::time::Duration;

use mock_provider::Drill;
use scenarios::claim::{Evidence, Interruption};
use scenarios::config::{Action, App, Operation};
use scenarios::placeholders::Placeholders;
use tokio::time::Instant;

use super::{Family, environment, request};

/// When an attempt's time is up. It leaves out injected waits, and time spent waiting for a core.
pub struct Deadline {
    began: Instant,
    length: Duration,
    drill: Drill,
    injected_before: Duration,
}

impl Deadline {
    pub fn new(length: Duration, drill: &Drill) -> Self {
        Self { began: Instant::now(), length, drill: drill.clone(), injected_before: drill.injected_wait() }
    }

    /// Completes once the deadline has passed.
    pub async fn passed(&self, family: &Family) {
        let mut end = self.began + self.length;
        loop {
            tokio::time::sleep_until(end).await;
            // A busy loop starves too, so starvation buys only so much.
            let excused =
                self.drill.injected_wait() - self.injected_before + family.starvation().min(self.length * 2);
            match self.began + self.length + excused {
                later if later > end + Duration::from_millis(10) => end = later,
                _ => return,
            }
        }
    }
}

/// Where and as whom actions are performed.
pub struct Driver<'a> {
    pub app: &'a App,
    pub folder: &'a Path,
    pub family: &'a Family,
}

impl Driver<'_> {
    /// The evidence of the action's last operation, or of the first one that did not succeed.
    /// What the operations capture is added to `values`. An error means that one could not begin.
    pub async fn perform(
        &self,
        action: &Action,
        values: &mut Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, String> {
        let mut evidence = Evidence::default();
        for operation in &action.0 {
            evidence = match operation.http() {
                Some(http) => request::send(&http, values, deadline.passed(self.family)).await?,
                None => self.command(operation, values, deadline).await?,
            };
            for (name, pattern) in &operation.capture {
                let regex = pattern.regex(values);
                let groups = evidence.outputs().into_iter().find_map(|output| regex.captures(output));
                if let Some(found) = groups.and_then(|groups| groups.get(1).or(groups.get(0))) {
                    values.set(name, found.as_str());
                }
            }
            if !evidence.succeeded() {
                break;
            }
        }
        Ok(evidence)
    }

    async fn command(
        &self,
        operation: &Operation,
        values: &Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, String> {
        let command: Vec<String> = operation.command.iter().map(|word| values.fill(word)).collect();
        let environment = environment::for_child(self.app, &self.app.env, values);
        let mut process = self.family.spawn(&command, self.folder, &environment)?;
        let (exit, interrupted) = tokio::select! {
            status = self.family.wait(&mut process) => {
                let exit = status.map_err(|error| format!("lost track of `{}`: {error}", command[0]))?.code();
                (exit, exit.is_none().then_some(Interruption::Killed))
            }
            () = deadline.passed(self.family) => (None, Some(Interruption::TimedOut)),
        };
        if interrupted == Some(Interruption::TimedOut) {
            nix::sys::signal::killpg(process.group, nix::sys::signal::Signal::SIGKILL).ok();
            self.family.wait(&mut process).await.ok();
        }
        Ok(Evidence {
            exit,
            interrupted,
            stdout: process.stdout.take(),
            stderr: process.stderr.take(),
            ..Evidence::default()
        })
    }

    /// Performs an action of the harness's own, which has to succeed.
    pub async fn require(
        &self,
        name: &str,
        action: &Action,
        values: &mut Placeholders,
        deadline: &Deadline,
    ) -> Result<Evidence, String> {
        let evidence =
            self.perform(action, values, deadline).await.map_err(|cause| format!("{name}: {cause}"))?;
        match evidence.succeeded() {
            true => Ok(evidence),
            false => Err(format!(
                "{name} failed ({}){}",
                evidence.ending(),
                last_words(&evidence.outputs().concat())
            )),
        }
    }
}

/// The end of a failed program's output, to follow a sentence about it.
pub fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(8)..];
    last.iter().map(|line| format!("\n  │ {}", line.chars().take(300).collect::<String>())).collect()
}
