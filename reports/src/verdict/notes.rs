//! What a reader should know about a run besides its verdict.

use scenarios::fault::Family;
use scenarios::history::{EntryKind, Notice, Wait};
use scenarios::point::Role;

use super::Verdict;
use crate::query::{Run, taken_for_success};
use crate::text::excerpt;

/// The scenario's own sentence, unless the fault had to strike at another moment than it says.
pub(super) fn about(run: &Run<'_>) -> String {
    if run.spoken_revision().is_some() && run.header.faults.len() == 1 {
        return "The user changes their mind aloud while the work runs, and the old result comes last."
            .to_owned();
    }
    let at_result = run.all().find_map(|(_, what)| {
        let EntryKind::Fault { index, kind, point } = what else { return None };
        let is_aimed_at_write = run.header.faults.get(*index)?.at.role.contains(&Role::Effect);
        let is_at_provider = point.service.is_none() && !point.plays(Role::Mcp);
        (is_aimed_at_write && is_at_provider && kind.family() == Family::Request).then_some(kind)
    });
    match at_result.filter(|_| run.header.faults.len() == 1) {
        Some(kind) => format!(
            "No service sees the write, so it is left alone. As the tool's result goes to the provider, {}.",
            kind.about()
        ),
        None => run.header.about.clone(),
    }
}

pub(super) fn of(run: &Run<'_>, verdict: Verdict) -> Vec<String> {
    let unknown = run.notices(Notice::UnknownRoute).into_iter();
    let mut notes: Vec<String> =
        unknown.map(|route| format!("faultdrill does not model {route}, and answered 404")).collect();
    notes.extend(
        [Notice::OffScript, Notice::Mishap, Notice::Unfilled, Notice::RealTime]
            .into_iter()
            .flat_map(|about| run.notices(about)),
    );
    match (verdict, run.is_baseline()) {
        (Verdict::Recovered, true) => {
            notes.extend(failed_calls(run).chain(super::diagnosis::repeated_call(run)))
        }
        (Verdict::Recovered, false) => notes.extend(run.misread_after_a_fault().map(taken_for_success)),
        (_, true) => notes.extend(run.notices(Notice::Withheld)),
        (_, false) => {}
    }
    if run.all().any(|(_, what)| *what == EntryKind::GaveUp { waiting_for: Wait::Audio }) {
        notes.push("a voice session got no audio, so each run waited 2 s for it; the real service says nothing until audio flows".to_owned());
    }
    if run.is_baseline() && verdict != Verdict::Recovered && run.header.skipped_ms > 0 {
        notes.push("the clock skipped in a baseline that failed; if the application waits for something that faultdrill does not see, such as a file that another program writes, remove [app] `clock`".to_owned());
    }
    notes.extend(uncounted_strays(run));
    notes
}

/// A call that must be refused is meant to fail.
fn failed_calls<'r>(run: &'r Run<'_>) -> impl Iterator<Item = String> + 'r {
    run.calls().filter_map(|(_, call)| {
        let (_, result) = run.result_of(call).filter(|(_, result)| result.failed)?;
        let mut effects = call.task.iter().flat_map(|task| run.header.script.effects_of(task, &call.tool));
        (!effects.any(|each| each.exactly() == 0)).then(|| {
            format!(
                "in the baseline, a call of `{}` failed and the script went on: {}",
                call.tool,
                excerpt(&result.output)
            )
        })
    })
}

fn uncounted_strays<'r>(run: &'r Run<'_>) -> impl Iterator<Item = String> + 'r {
    run.header.script.effects().filter(|each| each.effect.count.is_some()).filter_map(|each| {
        let has_stray = run.ledger(&each).writes.iter().any(|write| write.matched.is_err() && write.undone.is_none());
        (has_stray && run.effect_count(&each, run.end()).strays.is_empty()).then(|| {
            format!(
                "the service accepted a write of effect `{}` with other values than the task's; its `count` did not rise for that, so it is no violation",
                each.id
            )
        })
    })
}
