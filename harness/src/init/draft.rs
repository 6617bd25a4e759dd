//! What `init` knows of the config so far.

use anyhow::Result;
use indexmap::IndexMap;
use scenarios::claim::{Evidence, Matcher};
use scenarios::config::{Config, Move};
use scenarios::history::History;
use scenarios::script::LEARNING_TASK;
use scenarios::source::Source;
use serde_json::{Map, Value};

use super::approval::Approval;
use super::claims::{Ending, Output};
use super::effects::Effects;
use super::speed::Speed;
use super::{Invocation, Observation, arguments};

#[derive(Default)]
pub struct Draft {
    /// Absent in a config for `serve`.
    pub invocation: Option<Invocation>,
    pub observation: Observation,
    pub task: &'static str,
    pub message: String,
    pub steps: Vec<Vec<Move>>,
    /// The arguments that we made up, by tool.
    pub made_up: IndexMap<String, Vec<String>>,
    /// The run in which the model called no tool.
    pub without_calls: Option<History>,
    pub ending: Ending,
    /// The part of the output that reported an error.
    pub error: Option<Matcher>,
    pub approval: Option<Approval>,
    pub effects: Effects,
    pub speed: Speed,
}

impl Draft {
    pub fn new(invocation: Option<Invocation>, task: &'static str, message: String) -> Self {
        Self { invocation, task, message, ..Self::default() }
    }

    /// Adds a call of an observed tool. `given` overrides the arguments made up for it.
    pub fn call(&mut self, name: &str, given: Map<String, Value>) {
        self.steps.push(vec![Move { call: Some(name.to_owned()), args: given, ..Move::default() }]);
        self.made_up.entry(name.to_owned()).or_default();
        self.complete_calls(false);
    }

    /// Adds the step with which the voice hands the task to the application. Any commentary then ends a trial.
    pub fn delegate(&mut self) {
        self.steps.insert(0, vec![Move { delegate: true, ..Move::default() }]);
        self.ending = Ending::heard(".");
    }

    /// Gives the calls that we added the arguments that they lack. Returns whether there were any.
    pub fn complete_calls(&mut self, with_nullable: bool) -> bool {
        let mut has_added = false;
        for step in self.steps.iter_mut().flatten() {
            let tool = self.observation.tools.iter().find(|tool| step.call.as_ref() == Some(&tool.name));
            let Some((tool, listed)) = tool.and_then(|tool| Some((tool, self.made_up.get_mut(&tool.name)?)))
            else {
                continue;
            };
            let mut own = arguments::for_tool(tool, &self.message, with_nullable);
            has_added |= own.values.keys().any(|name| !step.args.contains_key(name));
            listed.extend(own.made_up.into_iter().filter(|name| !step.args.contains_key(name)));
            own.values.append(&mut step.args);
            step.args = own.values;
        }
        has_added
    }

    /// Whether the application asks for an approval that we cannot give.
    pub fn waits(&self) -> bool {
        self.approval.is_some()
            && self.invocation.as_ref().is_some_and(|invocation| invocation.approve.is_empty())
    }

    pub fn is_queued(&self) -> bool {
        self.invocation.as_ref().is_some_and(|invocation| invocation.is_queued)
    }

    pub fn learn_claims(&mut self, evidence: &Evidence) {
        let output = Output::of(evidence);
        self.ending = Ending::of_speech(&evidence.spoken).unwrap_or_else(|| output.ending());
        self.error = output.error().filter(|_| evidence.succeeded());
    }

    /// The config for a trial run. Unlike its text, it has the databases' passwords.
    pub fn config(&self) -> Result<Config> {
        let mut config = Config::parse(&Source::new("the config made from your options", self.text()))?;
        // Until the vendors are known, an application could find a real key or login of its own.
        config.provider.redirects_all = self.task == LEARNING_TASK;
        for (name, url) in self.invocation.iter().flat_map(|invocation| &invocation.wiring.logins) {
            config.services[name].upstream = Some(url.clone());
        }
        Ok(config)
    }
}
