//! Performing an action: its commands and requests in order, within one deadline.

use std::path::Path;
use std::time::Duration;

use mock_provider::Drill;
use nix::sys::signal::{Signal, killpg};
use scenarios::claim::{Evidence, Interruption};
use scenarios::config::{Action, App, Operation};
use scenarios::placeholders::Placeholders;
use scenarios::secrets::Secrets;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::load::lag;
use super::{Cookies, Family, environment, request};

/// When an attempt's time is up. It leaves out injected waits, our own lag, and waits for a core.
pub struct Deadline {
    began: Instant,
    length: Duration,
    drill: Drill,
    /// What we had made applications wait before it began.
    ours_before: Duration,
}

impl Deadline {
    pub fn new(length: Duration, drill: &Drill) -> Self {
        Self {
            began: Instant::now(),
            length,
            drill: drill.clone(),
            ours_before: drill.injected_wait() + lag::total(),
        }
    }

    /// Completes once the deadline has passed.
    pub async fn passed(&self, families: &[&Family]) {
        let mut end = self.began + self.length;
        loop {
            tokio::time::sleep_until(end).await;
            lag::catch_up().await;
            // A busy loop starves too, so starvation buys only so much.
            let starved = families.iter().map(|family| family.starvation()).max().unwrap_or_default();
            let excused =
                self.drill.injected_wait() + lag::total() - self.ours_before + starved.min(self.length * 2);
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
    /// The server's, which may be what the action waits for.
    pub server: &'a Family,
    pub cookies: &'a Cookies,
    pub secrets: Secrets,
    /// Told of each captured value as soon as the user could read it.
    pub on_capture: &'a (dyn Fn(&str, &str) + Sync),
    /// The user closes the connection, or presses Ctrl-C.
    pub gesture: Option<&'a CancellationToken>,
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
                Some(http) => {
                    let on_body = |so_far: &str| {
                        captures(operation, values, &[so_far])
                            .iter()
                            .for_each(|(name, value)| (self.on_capture)(name, value));
                        !operation.capture.is_empty()
                    };
                    request::send(
                        &http,
                        (values, self.cookies, &self.secrets),
                        on_body,
                        self.interruption(deadline),
                    )
                    .await?
                }
                None => self.command(operation, values, deadline).await?,
            };
            for (name, value) in captures(operation, values, &evidence.outputs()) {
                (self.on_capture)(name, &value);
                values.set(name, value);
            }
            if !evidence.succeeded() {
                break;
            }
        }
        Ok(evidence)
    }

    async fn gesture(&self) {
        match self.gesture {
            Some(gesture) => gesture.cancelled().await,
            None => std::future::pending().await,
        }
    }

    async fn interruption(&self, deadline: &Deadline) -> Interruption {
        let families = [self.family, self.server];
        tokio::select! {
            () = deadline.passed(&families) => Interruption::TimedOut,
            () = self.gesture() => Interruption::Cut,
        }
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
        let (group, families) = (process.group, [self.family, self.server]);
        let ctrl_c = async {
            self.gesture().await;
            killpg(group, Signal::SIGINT).ok();
            std::future::pending().await
        };
        let (exit, interrupted) = tokio::select! {
            never = ctrl_c => never,
            status = self.family.wait(&mut process) => {
                let exit = status.map_err(|error| format!("lost track of `{}`: {error}", command[0]))?.code();
                (exit, exit.is_none().then_some(Interruption::Killed))
            }
            () = deadline.passed(&families) => (None, Some(Interruption::TimedOut)),
        };
        if interrupted == Some(Interruption::TimedOut) {
            killpg(group, Signal::SIGKILL).ok();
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

/// The placeholders that `operation` makes from these outputs.
fn captures<'a>(operation: &'a Operation, values: &Placeholders, outputs: &[&str]) -> Vec<(&'a str, String)> {
    let found = operation.capture.iter().filter_map(|(name, pattern)| {
        let regex = pattern.regex(values);
        let groups = outputs.iter().find_map(|output| regex.captures(output))?;
        Some((name.as_str(), groups.get(1).or(groups.get(0))?.as_str().to_owned()))
    });
    found.collect()
}

/// The end of a failed program's output, to follow a sentence about it.
pub fn last_words(output: &str) -> String {
    let lines: Vec<&str> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(8)..];
    last.iter().map(|line| format!("\n  │ {}", line.chars().take(300).collect::<String>())).collect()
}
