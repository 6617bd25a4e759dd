//! One drill of a test suite's: a run in which the test plays the user and states the claims.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mock_provider::{Drill, Listener, Provider};
use reports::RunReport;
use scenarios::claim::{Claim, Evidence};
use scenarios::history::{Ask, Baseline, EntryKind, Header, History, Purpose, Seq, Via};
use scenarios::placeholders::Placeholders;
use scenarios::point::Role;
use scenarios::script::Script;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::Refusal;
use crate::app::scratch::Folder;
use crate::plan::Planned;
use crate::run::{probes, script};
use crate::services::Services;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    claim: Claim,
    /// What the user was shown.
    output: Option<String>,
}

struct Progress {
    attempt: Seq,
    claims: usize,
    has_output: bool,
    judged: bool,
}

pub struct Rehearsal {
    pub id: String,
    header: Header,
    drill: Drill,
    values: Placeholders,
    services: Services,
    ask: Seq,
    progress: Mutex<Progress>,
    settled: OnceCell<()>,
    state: Folder,
    _provider: Listener,
}

impl Rehearsal {
    pub async fn start(planned: Planned, baseline: Option<Baseline>) -> Result<Self, String> {
        let (project, id) = (&planned.subject.project, uuid::Uuid::new_v4().simple().to_string());
        let mut header = crate::run::header(&planned, rand::random::<u32>().into());
        header.baseline = baseline.filter(|_| !header.faults.is_empty());
        let drill = Drill::new(Script::default(), header.faults.clone(), header.seed);
        drill.guard(&crate::secrets::of(&project.config));
        let provider = drill
            .serve_provider(&project.config.provider)
            .map_err(|error| format!("cannot open a port: {error}"))?;
        let state = Folder::new()?;
        let values = crate::app::trust::values(&project.config.provider, &provider.url())?
            .with("state", state.path().to_string_lossy())
            .with("request", &id)
            .with("case", &id)
            .with("user", "user");
        let services = Services::start(&project.config, &project.folder, &values, &drill).await?;
        let values = services.for_app(values);
        let task = project.config.tasks[&header.task].filled(&values);
        let (values, message) = (values.with("message", &task.message), task.message.clone());
        header.script = script::around([(header.task.clone(), task)].into(), &project.config, &values);
        drill.with(|provider| provider.set_script(header.script.clone()));
        drill.mark(Role::Start).await;
        let (request, case, user, task) = (id.clone(), id.clone(), "user".to_owned(), header.task.clone());
        let ask =
            drill.record(EntryKind::Ask(Ask { request, user, case, task, purpose: Purpose::Task, message }));
        let attempt = drill.record(EntryKind::Attempt { ask, via: Via::Run });
        let progress = Mutex::new(Progress { attempt, claims: 0, has_output: false, judged: false });
        Ok(Self {
            id,
            header,
            drill,
            values,
            services,
            ask,
            progress,
            settled: OnceCell::new(),
            state,
            _provider: provider,
        })
    }

    pub fn description(&self) -> Value {
        let value = |name: &str| json!(self.values.get(name));
        let names = self.header.config.services.keys();
        let services: Map<_, _> =
            names.map(|name| (name.clone(), value(&format!("services.{name}")))).collect();
        json!({
            "id": self.id,
            "scenario": self.header.scenario,
            "base_url": value("provider"),
            "services": services,
            "message": value("message"),
            "state": value("state"),
        })
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn claim(&self, Statement { claim, output }: Statement) -> Result<(), Refusal> {
        let mut progress = self.progress();
        if progress.judged {
            return Err((409, "this drill has been judged, and takes no further claim".to_owned()));
        }
        self.look_at_artifacts();
        progress.claims += 1;
        progress.has_output |= output.is_some();
        let (exit, stdout) = (Some(i32::from(claim != Claim::Finished)), output.unwrap_or_default());
        let evidence = Evidence { exit, stdout, log: claim.to_string(), ..Evidence::default() };
        self.drill.record(EntryKind::Outcome {
            attempt: progress.attempt,
            evidence,
            values: self.values.clone(),
        });
        if claim != Claim::Finished {
            let via = if claim == Claim::Pending { Via::Poll } else { Via::Run };
            progress.attempt = self.drill.record(EntryKind::Attempt { ask: self.ask, via });
        }
        Ok(())
    }

    fn look_at_artifacts(&self) {
        let (name, task) = (&self.header.task, &self.header.script.tasks[0]);
        for (artifact, declared) in &task.artifacts {
            let Some(path) = declared.to.as_ref().map(|to| self.state.path().join(to)) else { continue };
            let delivery = probes::delivery(&path, task.written(&declared.from).unwrap_or_default());
            self.drill.record(EntryKind::Artifact { task: name.clone(), name: artifact.clone(), delivery });
        }
    }

    pub fn history(&self) -> History {
        let mut history = History {
            header: self.header.clone(),
            entries: self.drill.with(|provider| provider.entries().to_vec()),
        };
        if history.header.baseline.is_none() && !history.header.faults.is_empty() {
            // With no good day to go by, only the keys that this run's own writes show are known.
            let (visible_keys, shows_answer) =
                (reports::baseline_facts(&history).visible_keys, self.progress().has_output);
            history.header.baseline = Some(Baseline { visible_keys, shows_answer, ..Baseline::default() });
        }
        self.drill.secrets().masked(history)
    }

    /// Heals the faults and lets held work land, which ends the drill.
    pub async fn verdict(&self) -> Result<RunReport, Refusal> {
        {
            let mut progress = self.progress();
            if progress.claims == 0 {
                return Err((
                    409,
                    "there is nothing to judge; first state what the application claimed".to_owned(),
                ));
            }
            progress.judged = true;
        }
        let settle = async || {
            self.drill.mark(Role::Done).await;
            self.drill.with(Provider::heal);
            self.drill.settle().await;
            self.look_at_artifacts();
            self.drill.record(EntryKind::Settled);
        };
        self.settled.get_or_init(settle).await;
        Ok(reports::judge(&self.history(), ""))
    }

    pub async fn stop(&self) {
        self.services.stop().await;
    }
}
