//! One run: its own provider, services and state, from set-up to a finished history.

mod asking;
mod copy;
mod director;
mod interruptions;
mod lifecycle;
pub mod probes;
mod rig;
pub mod script;
pub mod trouble;
mod user;

use std::sync::Arc;

use mock_provider::{Drill, Provider};
use scenarios::history::{EntryKind, Header, History, Purpose};
use scenarios::point::Role;
use scenarios::script::Script;

use crate::app::scratch;
use crate::machine::Shortage;
use crate::plan::Planned;
use rig::Rig;

/// Makes the run. Whatever goes wrong in it is in the history, never an error.
pub async fn run(planned: &Planned, seed: u64) -> History {
    run_by(planned, seed, play).await
}

async fn run_by(
    planned: &Planned,
    seed: u64,
    play: impl AsyncFnOnce(&Arc<Rig>) -> Result<(), String>,
) -> History {
    let config = &planned.subject.project.config;
    let mut header = header(planned, seed);
    let secrets = crate::secrets::of(config);
    if header.skipped.is_some() {
        return secrets.masked(History { header, entries: Vec::new() });
    }
    let drill = Drill::new(Script::default(), header.faults.clone(), provider_seed(planned, seed));
    drill.guard(&secrets);
    let shortage = Shortage::watch();
    let attempt = async {
        let rig = Rig::build(&planned.subject, &header.faults, &drill).await?;
        header.script = rig.script.clone();
        crate::secrets::learn(&secrets, config, &rig.values());
        if let Some(timeline) = planned.timeline.clone() {
            rig.server.family.show_to(timeline.clone());
            timeline.follow(&header, &drill, &rig.application);
        }
        let played = play(&rig).await;
        if played.is_ok() {
            rig.await_clean_up(&header).await;
        }
        let dismantled = rig.dismantle().await;
        // An application that could not save its state is not to blame for what followed.
        shortage.check().and_then(|()| scratch::try_writing()).and(played).and(dismantled)
    };
    trouble::recorded(&drill, attempt).await;
    secrets.masked(History { header, entries: drill.with(Provider::take_entries) })
}

/// What was planned, before the script is written.
pub fn header(planned: &Planned, seed: u64) -> Header {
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
        provenance: crate::provenance::of(&planned.subject.project),
    }
}

async fn play(rig: &Arc<Rig>) -> Result<(), String> {
    rig.set_up().await?;
    rig.count_effects().await?;
    let (name, task) = rig.script.tasks.first().ok_or("the run has no task")?;
    let before = rig.project.config.before(name);
    for (position, earlier) in before.iter().enumerate() {
        rig.ask(earlier, Purpose::Task, position > 0).await?;
        rig.drill.quiet().await;
    }
    rig.drill.mark(Role::Start).await;
    let answered = rig.ask(name, Purpose::Task, !before.is_empty()).await?;
    rig.injected_asks_end().await;
    // A server may still be at work after it has answered.
    rig.drill.quiet().await;
    rig.drill.mark(Role::Done).await;
    rig.drill.with(Provider::heal);
    if task.follow_up.is_some() && answered {
        rig.ask(name, Purpose::FollowUp, true).await?;
    }
    rig.settle().await;
    rig.probe().await?;
    rig.drill.record(EntryKind::Settled);
    Ok(())
}

/// Each run has its own ids. Where runs share state they must differ between commands too, since
/// an application may use a call id as a key that a shared service still remembers.
fn provider_seed(planned: &Planned, seed: u64) -> u64 {
    use sha2::Digest;
    let salt = planned.subject.project.config.shared_state().map_or(0, |_| rand::random::<u64>());
    let digest = sha2::Sha256::digest(format!("{seed}/{salt}/{}", planned.dir()));
    digest.iter().take(8).fold(0, |seed, byte| seed << 8 | u64::from(*byte))
}
