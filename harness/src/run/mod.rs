//! One run: its own provider, services and state, from set-up to a finished history.

mod application;
mod callouts;
mod clean_up;
mod context;
mod controls;
mod error;
mod harness;
mod late_work;
pub mod probes;
mod provenance;
pub mod script;
pub mod secrets;
mod support;
mod user;
mod user_approvals;
mod user_driver;
mod user_faults;
mod user_request;
mod user_voice;
mod workspace;

use std::sync::Arc;

use boundary::Runtime;
use boundary::clock::SkippingClock;
use context::RunContext;
pub use controls::ControlRuns;
pub use error::RunError;
use error::record_failure;
use scenarios::claim::Interruption;
use scenarios::fault::{Fault, Kind};
use scenarios::history::{Control, Entry, EntryKind, Header, History, Notice};
use scenarios::script::Script;
pub use workspace::is_copied;

use crate::app::environment;
use crate::clock::{self, ClockDriver, Obstacle};
use crate::plan::PlannedRun;
use crate::process::limits::DescriptorWatch;
use crate::process::scratch;

/// Makes the run. Whatever goes wrong in it is in the history, never an error.
pub async fn run(planned: &PlannedRun, seed: u64) -> History {
    let play = async |context: &RunContext, header: &Header, runtime: &Runtime| {
        if header.baseline.is_none() {
            note_withheld(context, runtime);
        }
        context.play().await?;
        clean_up::wait(&context.application, header, runtime).await;
        let is_kill = |what: &EntryKind| matches!(what, EntryKind::Fault { kind: Kind::KillApp, .. });
        let has_hung = |what: &EntryKind| matches!(what, EntryKind::Outcome { evidence, .. } if evidence.interrupted == Some(Interruption::TimedOut));
        if context.has_recorded(is_kill) && !context.has_recorded(has_hung) {
            context.follow_up_after_kill().await?;
        }
        Ok(())
    };
    run_with(planned, seed, planned.scenario.faults.clone(), play).await
}

/// Makes a run with no fault, and also records what the application does after it has answered.
pub async fn run_with_late_work(planned: &PlannedRun, seed: u64) -> History {
    let play = async |context: &RunContext, _: &Header, runtime: &Runtime| {
        note_withheld(context, runtime);
        context.play().await?;
        late_work::wait(&context.application, runtime).await;
        runtime.settle().await;
        Ok(())
    };
    run_with(planned, seed, Vec::new(), play).await
}

/// If the baseline fails, a variable that the application did not get may be the cause.
fn note_withheld(context: &RunContext, runtime: &Runtime) {
    let names = environment::withheld_credentials(context.application.settings(), &context.script.values());
    if !names.is_empty() {
        let text = format!(
            "these variables are named like credentials, and were withheld from the application: {}; list any that it needs under [app] `pass_env`",
            names.join(", ")
        );
        runtime.record(EntryKind::Notice { about: Notice::Withheld, text });
    }
}

/// `faults` are those in force, which in a control run are not those of `planned`.
async fn run_with(
    planned: &PlannedRun,
    seed: u64,
    faults: Vec<Fault>,
    play: impl AsyncFnOnce(&RunContext, &Header, &Runtime) -> Result<(), RunError> + Send + 'static,
) -> History {
    if !planned.subject.project.config.app.skips() || planned.skipped.is_some() {
        return make(planned, seed, faults, Ok(None), play).await;
    }
    if let Err(obstacle) = ClockDriver::check_system() {
        return make(planned, seed, faults, Err(obstacle), play).await;
    }
    let own = planned.clone();
    let made = clock::on_own_thread(async move |clock| make(&own, seed, faults, Ok(Some(clock)), play).await);
    made.await.unwrap_or_else(|error| {
        let what = EntryKind::Trouble { text: RunError::Clock(error).to_string() };
        let history = History { header: header(planned, seed), entries: vec![Entry { seq: 0, ms: 0, what }] };
        secrets::of(&planned.subject.project.config).masked(history)
    })
}

/// `clock` is none in real time, or says why that is so against the config.
async fn make(
    planned: &PlannedRun,
    seed: u64,
    faults: Vec<Fault>,
    clock: Result<Option<Arc<SkippingClock>>, Obstacle>,
    play: impl AsyncFnOnce(&RunContext, &Header, &Runtime) -> Result<(), RunError>,
) -> History {
    let config = &planned.subject.project.config;
    let mut header = header(planned, seed);
    let secrets = secrets::of(config);
    if header.skipped.is_some() {
        return secrets.masked(History { header, entries: Vec::new() });
    }
    let runtime = Runtime::new(faults);
    runtime.collect_secrets(&secrets);
    let descriptors = DescriptorWatch::start();
    let attempt = async {
        let context = RunContext::build(planned, provider_seed(planned, seed), &runtime).await?;
        header.script = context.script.model.clone();
        secrets::learn(&secrets, config, &context.script.values());
        if let Some(observer) = planned.observer.clone() {
            context
                .application
                .process_sets()
                .iter()
                .for_each(|processes| processes.set_observer(observer.clone()));
            observer.follow(&header, &runtime);
        }
        match clock {
            Ok(clock) => clock.map_or(Ok(()), |clock| context.application.skip_waits(clock))?,
            Err(obstacle) => _ = runtime.record(obstacle.notice()),
        }
        let played = play(&context, &header, &runtime).await;
        let torn_down = context.tear_down().await;
        // These errors come first: an application that could not save its state is not to blame for the rest.
        descriptors.check()?;
        scratch::check_writable()?;
        played.and(torn_down)
    };
    record_failure(&runtime, attempt).await;
    header.skipped_ms = boundary::clock::skipped().as_millis() as u64;
    secrets.masked(History { header, entries: runtime.with(|state| state.recorder.take_entries()) })
}

/// The header of a planned run, with an empty script.
pub fn header(planned: &PlannedRun, seed: u64) -> Header {
    Header {
        version: scenarios::FORMAT_VERSION,
        task: planned.subject.task.clone(),
        scenario: planned.scenario.name.clone(),
        about: planned.scenario.about.clone(),
        group: planned.scenario.group,
        seen: Some(planned.seen || !planned.scenario.seen.is_empty()),
        point: planned.point.clone(),
        seed,
        faults: planned.scenario.faults.clone(),
        must_recover: planned.must_recover(),
        config: planned.subject.project.config.clone(),
        script: Script::default(),
        baseline: planned.baseline.as_deref().cloned(),
        control: Control::default(),
        aimed: planned.aimed.clone(),
        skipped: planned.skipped.as_ref().map(|skip| skip.reason.clone()),
        needs_config: planned.skipped.as_ref().map(|skip| skip.needs_config),
        origin: planned.origin.clone(),
        place: planned.place,
        repeat: planned.repeat,
        skipped_ms: 0,
        provenance: provenance::of(&planned.subject.project),
    }
}

/// Each run has its own ids. Where runs share state they must differ between commands too, since
/// an application may use a call id as a key that a shared service still remembers.
fn provider_seed(planned: &PlannedRun, seed: u64) -> u64 {
    use sha2::Digest;
    let salt = planned.subject.project.config.shared_state().map_or(0, |_| rand::random::<u64>());
    let digest = sha2::Sha256::digest(format!("{seed}/{salt}/{}", planned.dir()));
    digest.iter().take(8).fold(0, |seed, byte| seed << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use reports::{RunReport, Verdict};

    use super::*;
    use crate::output::{PANIC_MESSAGE, with_panic_guard};
    use crate::process::{guardian, mark};
    use crate::project::Subject;

    fn baseline() -> PlannedRun {
        let mut project = crate::demo::project("refund").unwrap();
        project.config.app.run.0[0].command = vec!["true".to_owned()];
        PlannedRun::baseline(Subject { project: Arc::new(project), task: "refund".to_owned() })
    }

    fn assert_blames_us(report: &RunReport) {
        assert_eq!((report.verdict, report.reason.as_deref()), (Verdict::Inconclusive, Some(PANIC_MESSAGE)));
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_panic_makes_its_run_inconclusive_and_no_other() {
        let planned = baseline();
        let panics = run_with(&planned, 1, Vec::new(), async |_, _, _| panic!("on purpose"));
        let (broken, other) = tokio::join!(panics, run(&planned, 1));
        guardian::shut_down();
        scratch::remove(&scratch::of(*mark::COMMAND));

        assert_blames_us(&reports::judge(&broken, ""));
        assert!(reports::judge(&other, "").reason.unwrap().contains("never called the provider"));
        assert_blames_us(&with_panic_guard(&other, |history| {
            assert!(history != &other, "on purpose");
            reports::judge(history, "")
        }));
    }
}
