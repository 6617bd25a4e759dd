//! Assembles the parts of one run, and takes them through its phases.

use std::sync::Arc;

use boundary::{Listener, Runtime, State};
use mock_provider::ProviderServer;
use scenarios::config::Action;
use scenarios::fault::Fault;
use scenarios::history::{EntryKind, Notice, Purpose};
use scenarios::point::Role;
use scenarios::script::Script;

use super::application::Application;
use super::error::RunError;
use super::harness::RunHarness;
use super::late_work;
use super::probes::Probes;
use super::script::{RunScript, has_built_in_follow_up, purpose_of, task_sent};
use super::support::SupportActions;
use super::user::User;
use super::user_driver::UserDriver;
use super::user_faults::UserFaults;
use super::user_request::UserRequest;
use super::user_voice::UserVoice;
use super::workspace::Workspace;
use crate::app::{free_port, trust};
use crate::plan::PlannedRun;
use crate::services::Services;

/// Each part uses only those listed after it.
pub struct RunContext {
    /// The runtime and the provider hold only weak references to it.
    _harness: Arc<RunHarness>,
    users: Arc<UserDriver>,
    probes: Arc<Probes>,
    support: Arc<SupportActions>,
    services: Arc<Services>,
    pub application: Arc<Application>,
    pub script: Arc<RunScript>,
    _provider: Listener,
    runtime: Runtime,
}

impl RunContext {
    /// `seed` fixes the provider's ids.
    pub async fn build(planned: &PlannedRun, seed: u64, runtime: &Runtime) -> Result<Self, RunError> {
        let (project, config) = (&planned.subject.project, &planned.subject.project.config);
        let workspace = Workspace::create(project)?;
        let provider = ProviderServer::new(runtime, Script::default(), seed);
        let listener = provider.listen(&config.provider, 0).map_err(RunError::Port)?;
        let mut shared =
            trust::values(config, &listener.url())?.with("state", workspace.state.path().to_string_lossy());
        if config.app.listens() {
            shared
                .set("port", config.app.port.map_or_else(free_port, Ok).map_err(RunError::Port)?.to_string());
        }
        let users = User::all(config);
        let of_first_user = shared.clone().and(&users[0].values());
        let services = Arc::new(Services::start(config, &workspace.folder, &of_first_user, &provider).await?);
        let script = Arc::new(RunScript::new(planned, services.for_app(shared), users));
        provider.set_script(script.model.clone());
        runtime.with(|state| {
            (state.injector.paused, state.injector.app_running) = (true, config.app.start.is_some())
        });

        let application = Arc::new(Application::new(
            planned,
            runtime.clone(),
            script.clone(),
            services.databases(config),
            workspace,
        ));
        let support = Arc::new(SupportActions::new(
            runtime.clone(),
            script.clone(),
            services.clone(),
            application.clone(),
        ));
        let probes =
            Arc::new(Probes::new(runtime.clone(), script.clone(), support.clone(), application.folder()));
        let voice = UserVoice {
            runtime: runtime.clone(),
            provider: provider.clone(),
            script: script.clone(),
            application: application.clone(),
        };
        let users = Arc::new(UserDriver::new(
            runtime.clone(),
            script.clone(),
            probes.clone(),
            voice,
            application.clone(),
        ));
        let harness = Arc::new(RunHarness {
            runtime: runtime.clone(),
            script: script.clone(),
            user_faults: UserFaults::new(runtime.clone(), script.clone(), users.clone(), application.clone()),
            probes: probes.clone(),
            support: support.clone(),
            services: services.clone(),
            application: application.clone(),
        });
        runtime.set_harness(Arc::downgrade(&harness) as _);
        provider.set_callouts(Arc::downgrade(&harness) as _, config.app.webhook.is_some());
        let runtime = runtime.clone();
        Ok(Self {
            _harness: harness,
            users,
            probes,
            support,
            services,
            application,
            script,
            _provider: listener,
            runtime,
        })
    }

    /// Sets the application up, sends the task under its faults, heals them, and lets the run settle.
    pub async fn play(&self) -> Result<(), RunError> {
        let Self { runtime, users, probes, application, .. } = self;
        self.set_up().await?;
        probes.count_effects().await?;
        probes.check_invariants(application.config()).await?;
        let name = self.task()?;
        let before = application.config().before(name);
        for (position, earlier) in before.iter().enumerate() {
            users.ask(earlier, Purpose::Task, position > 0).await?;
            runtime.wait_until_quiet().await;
        }
        runtime.mark(Role::Start).await;
        let answered = users.ask(name, Purpose::Task, !before.is_empty()).await?;
        users.wait_for_injected().await;
        // A server may still be at work after it has answered.
        runtime.wait_until_quiet().await;
        runtime.mark(Role::Done).await;
        runtime.with(State::heal);
        if application.config().tasks[name].follow_up.is_some() && answered {
            users.ask(name, Purpose::FollowUp, true).await?;
        }
        application.wait_for_restarts().await;
        if answered {
            late_work::watch(application, &self.script.model, runtime).await;
        }
        runtime.settle().await;
        probes.record_all().await?;
        probes.check_invariants(application.config()).await?;
        probes.note_unread();
        runtime.record(EntryKind::Settled);
        Ok(())
    }

    /// Sends the built-in follow-up, if the task has it. It comes after all that the other checks read.
    pub async fn follow_up_after_kill(&self) -> Result<(), RunError> {
        let (name, config) = (self.task()?, self.application.config());
        if self.script.model.tasks[name].follow_up.is_none() || !has_built_in_follow_up(config, name) {
            return Ok(());
        }
        let answered = self.users.ask(name, Purpose::FollowUp, true).await?;
        self.runtime.settle().await;
        // The killed process may have held a lock that has yet to expire.
        if answered && !self.has_recorded(EntryKind::is_prompt_with_follow_up) {
            boundary::clock::sleep(config.app.settle()).await;
            self.users.ask(name, Purpose::FollowUp, true).await?;
            self.runtime.settle().await;
        }
        Ok(())
    }

    pub fn has_recorded(&self, is_wanted: impl Fn(&EntryKind) -> bool) -> bool {
        self.runtime.with(|state| state.recorder.entries().iter().any(|entry| is_wanted(&entry.what)))
    }

    /// Sends only the message of the `send` fault `fault`, in a case of its sender's own.
    pub async fn play_alone(&self, fault: &Fault) -> Result<(), RunError> {
        self.set_up().await?;
        let (users, config) = (&self.script.users, self.application.config());
        let task = task_sent(fault, self.task()?, config, users);
        let request = self.users.new_request(User::sender(users, fault), task, purpose_of(fault, task), None);
        self.users.send(&UserRequest { injected: true, ..request }).await?;
        self.runtime.settle().await;
        Ok(())
    }

    fn task(&self) -> Result<&String, RunError> {
        self.script.model.tasks.keys().next().ok_or(RunError::NoTask)
    }

    /// `setup` runs before the server starts, unless it is a request to the server.
    async fn set_up(&self) -> Result<(), RunError> {
        if let Some(setup) = &self.application.settings().setup {
            self.support.perform("`setup`", setup, 0).await?;
        }
        self.application.ensure_server().await
    }

    async fn clean_up(&self, cleanup: &Action) -> Result<(), RunError> {
        let evidence = self.support.attempt("`cleanup`", cleanup, 0).await?;
        if evidence.unfilled.is_none() {
            return SupportActions::require_success("`cleanup`", evidence).map(drop);
        }
        let text = format!("`cleanup` {}, which no `capture` had found in the output", evidence.ending());
        self.runtime.record(EntryKind::Notice { about: Notice::Mishap, text });
        Ok(())
    }

    /// Stops every child. `cleanup` runs after the server stops, unless it is a request to the server.
    pub async fn tear_down(&self) -> Result<(), RunError> {
        let Self { runtime, application, .. } = self;
        let cleanup = application.settings().cleanup.as_ref();
        if !cleanup.is_some_and(|cleanup| application.settings().is_for_server(cleanup)) {
            application.server.terminate(runtime).await;
        }
        let cleaned = match cleanup {
            Some(cleanup) => self.clean_up(cleanup).await,
            None => Ok(()),
        };
        application.server.terminate(runtime).await;
        runtime.wait_until_quiet().await;
        runtime.check_connections(|_| ());
        runtime.record(EntryKind::Stopped);
        application.kill_all().await;
        self.support.kill_all().await;
        self.services.stop().await;
        cleaned
    }
}
