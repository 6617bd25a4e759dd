//! One run: its own provider, services and state, from set-up to a finished history.

mod asking;
mod probes;
mod rig;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use mock_provider::{Drill, Provider};
use scenarios::history::{Happening, Header, History, Purpose};
use scenarios::point::Role;
use scenarios::script::Script;

use crate::plan::Planned;
use rig::Rig;

/// Makes the run. Whatever goes wrong in it is in the history, never an error.
pub async fn run(planned: &Planned, seed: u64) -> History {
    let config = &planned.subject.project.config;
    let mut header = Header {
        version: scenarios::FORMAT_VERSION,
        task: planned.subject.task.clone(),
        scenario: planned.scenario.name.clone(),
        about: planned.scenario.about.clone(),
        point: planned.point.clone(),
        seed,
        faults: planned.scenario.faults.clone(),
        config: config.clone(),
        script: Script::default(),
        baseline: planned.baseline.as_deref().cloned(),
        aimed: planned.aimed.clone(),
        skipped: planned.skipped.clone(),
        origin: planned.origin.clone(),
        place: planned.place,
        repeat: planned.repeat,
        provenance: crate::provenance::of(&planned.subject.project),
    };
    if header.skipped.is_some() {
        return History { header, entries: Vec::new() };
    }
    let drill = Drill::new(Script::default(), header.faults.clone(), provider_seed(planned, seed));
    let attempt = async {
        let rig = Rig::build(&planned.subject, &drill).await?;
        header.script = rig.script.clone();
        if let Some(timeline) = planned.timeline.clone() {
            timeline.follow(&header, &drill, &rig.application);
        }
        let played = play(&rig).await;
        let dismantled = rig.dismantle().await;
        played.and(dismantled)
    };
    let outcome = AssertUnwindSafe(attempt).catch_unwind().await;
    if let Err(text) = outcome.unwrap_or_else(|_| Err("faultdrill itself failed in this run".to_owned())) {
        drill.record(Happening::Trouble { text });
    }
    let mut history = History { header, entries: drill.with(Provider::take_entries) };
    crate::secrets::mask(&mut history, &config.app);
    history
}

async fn play(rig: &Arc<Rig>) -> Result<(), String> {
    rig.set_up().await?;
    rig.count_effects().await?;
    let (name, task) = rig.script.tasks.first().ok_or("the run has no task")?;
    rig.drill.mark(Role::Start).await;
    let answered = rig.ask(rig.request_for(name, Purpose::Task, &task.message)).await?;
    rig.drill.mark(Role::Done).await;
    rig.drill.with(Provider::heal);
    if let Some(follow_up) = task.follow_up.as_ref().filter(|_| answered) {
        rig.ask(rig.request_for(name, Purpose::FollowUp, follow_up)).await?;
    }
    rig.application.wait_until_idle().await;
    rig.drill.settle().await;
    rig.probe().await?;
    rig.drill.record(Happening::Settled);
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
