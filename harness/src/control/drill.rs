//! A drill made through the control routes: a run in which a test plays the user and states the claims.

use boundary::{Listener, Runtime, State};
use mock_provider::ProviderServer;
use parking_lot::Mutex;
use reports::RunReport;
use scenarios::claim::{Claim, Evidence};
use scenarios::history::{
    Ask, Baseline, Decision, EntryKind, Header, History, Occasion, Purpose, Seq, Via, transcript_for,
};
use scenarios::placeholders::Placeholders;
use scenarios::point::Role;
use scenarios::script::Script;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::error::ControlError;
use crate::plan::PlannedRun;
use crate::process::scratch::Folder;
use crate::run::{RunError, probes, script};
use crate::services::Services;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClaimBody {
    claim: Claim,
    /// What the user was shown.
    output: Option<String>,
}

struct ClaimState {
    attempt: Seq,
    count: usize,
    has_output: bool,
    judged: bool,
}

pub struct ControlledDrill {
    pub id: String,
    header: Header,
    runtime: Runtime,
    values: Placeholders,
    services: Services,
    ask: Seq,
    claims: Mutex<ClaimState>,
    settled: OnceCell<()>,
    state: Folder,
    _provider: Listener,
}

impl ControlledDrill {
    pub async fn start(planned: PlannedRun, baseline: Option<Baseline>) -> Result<Self, RunError> {
        let (project, id) = (&planned.subject.project, uuid::Uuid::new_v4().simple().to_string());
        let mut header = crate::run::header(&planned, rand::random::<u32>().into());
        header.baseline = baseline.filter(|_| !header.faults.is_empty());
        let runtime = Runtime::new(header.faults.clone());
        runtime.collect_secrets(&crate::run::secrets::of(&project.config));
        let provider = ProviderServer::new(&runtime, Script::default(), header.seed);
        provider.allow_web_pages();
        let listener = provider.listen(&project.config.provider, 0).map_err(RunError::Port)?;
        let state = Folder::new()?;
        let values = crate::app::trust::values(&project.config, &listener.url())?
            .with("state", state.path().to_string_lossy())
            .with("request", &id)
            .with("case", &id)
            .with("user", "user");
        let services = Services::start(&project.config, &project.folder, &values, &provider).await?;
        let values = services.for_app(values);
        let task = project.config.tasks[&header.task].filled(&values);
        let (values, message) = (values.with("message", &task.message), task.message.clone());
        header.script = script::for_tasks(
            [(header.task.clone(), task)].into(),
            &project.config,
            &values,
            header.baseline.as_ref(),
        );
        provider.set_script(header.script.clone());
        runtime.mark(Role::Start).await;
        let (request, case, user, task) = (id.clone(), id.clone(), "user".to_owned(), header.task.clone());
        let ask = runtime.record(EntryKind::Ask(Ask {
            request,
            user,
            case,
            task,
            purpose: Purpose::Task,
            message,
        }));
        let attempt = runtime.record(EntryKind::Attempt { ask, via: Via::Run, decision: None });
        let claims = Mutex::new(ClaimState { attempt, count: 0, has_output: false, judged: false });
        Ok(Self {
            id,
            header,
            runtime,
            values,
            services,
            ask,
            claims,
            settled: OnceCell::new(),
            state,
            _provider: listener,
        })
    }

    pub fn description(&self) -> Value {
        let value = |name: &str| json!(self.values.get(name));
        let names = self.header.config.services.keys();
        let services: Map<_, _> =
            names.map(|name| (name.clone(), value(&format!("services.{name}")))).collect();
        let mut description = json!({
            "id": self.id,
            "scenario": self.header.scenario,
            "base_url": value("provider"),
            "services": services,
            "message": value("message"),
            "state": value("state"),
        });
        // Absent without `vendors`, since the first Python package refuses a member that it does not know.
        for variable in crate::app::vendors::added_by(&self.header.config.provider.vendors, &self.values) {
            description["vendor_env"][variable.name] = variable.value.into();
        }
        description
    }

    pub fn claim(&self, ClaimBody { claim, output }: ClaimBody) -> Result<(), ControlError> {
        let mut claims = self.claims.lock();
        if claims.judged {
            return Err(ControlError::AlreadyJudged);
        }
        self.probe_artifacts();
        claims.count += 1;
        claims.has_output |= output.is_some();
        let (exit, stdout) = (Some(i32::from(claim != Claim::Finished)), output.unwrap_or_default());
        let spoken =
            self.runtime.with(|state| transcript_for(self.ask, &state.recorder.entries()[claims.attempt..]));
        let evidence = Evidence { exit, stdout, spoken, log: claim.to_string(), ..Evidence::default() };
        self.runtime.record(EntryKind::Outcome {
            attempt: claims.attempt,
            evidence,
            values: self.values.clone(),
        });
        if claim != Claim::Finished {
            // A test states `waiting` just before it approves.
            let (via, decision) = match claim {
                Claim::Pending => (Via::Poll, None),
                Claim::Waiting => {
                    (Via::Approve, Some(Decision { user: "user".to_owned(), occasion: Occasion::First }))
                }
                _ => (Via::Run, None),
            };
            claims.attempt = self.runtime.record(EntryKind::Attempt { ask: self.ask, via, decision });
        }
        Ok(())
    }

    fn probe_artifacts(&self) {
        let (name, task) = (&self.header.task, &self.header.script.tasks[0]);
        for (artifact, declared) in &task.artifacts {
            let Some(path) = declared.to.as_ref().map(|to| self.state.path().join(to)) else { continue };
            let delivery = probes::delivery(&path, task.written(&declared.from).unwrap_or_default());
            self.runtime.record(EntryKind::Artifact { task: name.clone(), name: artifact.clone(), delivery });
        }
    }

    pub fn history(&self) -> History {
        let mut history = History {
            header: self.header.clone(),
            entries: self.runtime.with(|state| state.recorder.entries().to_vec()),
        };
        if history.header.baseline.is_none() && !history.header.faults.is_empty() {
            // With no baseline, the only known keys are those that this run's own writes show.
            let (Baseline { visible_keys, writes, .. }, shows_answer) =
                (reports::baseline_facts(&history), self.claims.lock().has_output);
            history.header.baseline =
                Some(Baseline { visible_keys, writes, shows_answer, ..Baseline::default() });
        }
        self.runtime.secrets().masked(history)
    }

    /// Heals the faults, applies held work and judges the history. That ends the drill.
    pub async fn verdict(&self) -> Result<RunReport, ControlError> {
        {
            let mut claims = self.claims.lock();
            if claims.count == 0 {
                return Err(ControlError::NoClaim);
            }
            claims.judged = true;
        }
        let settle = async || {
            self.runtime.mark(Role::Done).await;
            self.runtime.with(State::heal);
            self.runtime.settle().await;
            self.probe_artifacts();
            self.runtime.record(EntryKind::Settled);
        };
        self.settled.get_or_init(settle).await;
        Ok(reports::judge(&self.history(), ""))
    }

    pub async fn stop(&self) {
        self.services.stop().await;
    }
}
