//! One run: its own provider, services and state, from set-up to a finished history.

mod application;
mod callouts;
mod clean_up;
mod context;
mod error;
mod harness;
pub mod probes;
mod provenance;
pub mod script;
pub mod secrets;
mod support;
mod user;
mod user_driver;
mod user_faults;
mod user_request;
mod workspace;

use boundary::Runtime;
use scenarios::history::{Header, History};
use scenarios::script::Script;

use crate::plan::PlannedRun;
use crate::process::limits::DescriptorWatch;
use crate::process::scratch;
use context::RunContext;
pub use error::RunError;
use error::record_failure;

/// Makes the run. Whatever goes wrong in it is in the history, never an error.
pub async fn run(planned: &PlannedRun, seed: u64) -> History {
    run_with(planned, seed, RunContext::play).await
}

async fn run_with(
    planned: &PlannedRun,
    seed: u64,
    play: impl AsyncFnOnce(&RunContext) -> Result<(), RunError>,
) -> History {
    let config = &planned.subject.project.config;
    let mut header = header(planned, seed);
    let secrets = secrets::of(config);
    if header.skipped.is_some() {
        return secrets.masked(History { header, entries: Vec::new() });
    }
    let runtime = Runtime::new(header.faults.clone());
    runtime.collect_secrets(&secrets);
    let descriptors = DescriptorWatch::start();
    let attempt = async {
        let context =
            RunContext::build(&planned.subject, &header.faults, provider_seed(planned, seed), &runtime)
                .await?;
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
        let played = play(&context).await;
        if played.is_ok() {
            clean_up::wait(&context.application, &header, &runtime).await;
        }
        let torn_down = context.tear_down().await;
        // These errors come first: an application that could not save its state is not to blame for the rest.
        descriptors.check()?;
        scratch::check_writable()?;
        played.and(torn_down)
    };
    record_failure(&runtime, attempt).await;
    secrets.masked(History { header, entries: runtime.with(|state| state.recorder.take_entries()) })
}

/// The header of a planned run, with an empty script.
pub fn header(planned: &PlannedRun, seed: u64) -> Header {
    Header {
        version: scenarios::FORMAT_VERSION,
        task: planned.subject.task.clone(),
        scenario: planned.scenario.name.clone(),
        about: planned.scenario.about.clone(),
        point: planned.point.clone(),
        seed,
        faults: planned.scenario.faults.clone(),
        config: planned.subject.project.config.clone(),
        script: Script::default(),
        baseline: planned.baseline.as_deref().cloned(),
        aimed: planned.aimed.clone(),
        skipped: planned.skipped.clone(),
        origin: planned.origin.clone(),
        place: planned.place,
        repeat: planned.repeat,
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
    use std::sync::Arc;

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
        let panics = run_with(&planned, 1, async |_| panic!("on purpose"));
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
