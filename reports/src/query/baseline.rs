//! What the checks of later runs need to know of the baseline.

use std::collections::HashSet;

use scenarios::history::{Baseline, EntryKind, History, Notice, Purpose};
use scenarios::script::FOLLOW_UP_ANSWER;

use super::Run;
use super::leftovers::{Leftovers, leaves_behind};

pub fn baseline_facts(history: &History) -> Baseline {
    Run::new(history).baseline
}

pub(super) fn gather(run: &Run<'_>) -> Baseline {
    let mut facts = Baseline { unknown_routes: run.notices(Notice::UnknownRoute), ..Baseline::default() };
    let ms = |seq: usize| run.history.entries[seq].ms;
    for claimed in &run.claims {
        let first = run.claims.iter().find(|first| first.ask_seq == claimed.ask_seq).unwrap_or(claimed);
        // Each approval has a deadline of its own.
        let began = run.answers_before(claimed).next_back().map_or(first.attempt, |answer| answer.seq);
        facts.millis = facts.millis.max(ms(claimed.seq).saturating_sub(ms(began)));
    }
    let answer = run.task(&run.header.task).and_then(|task| task.answer());
    if let Some((claimed, answer)) = run.final_claim().zip(answer) {
        facts.shows_answer = run.outputs_until(claimed).any(|evidence| evidence.shows(answer));
        facts.answers_in_stdout = run.outputs_until(claimed).any(|evidence| evidence.shows_in_stdout(answer));
    }
    facts.spoken_answer = run.final_claim().and_then(|claimed| run.spoken_answer(claimed));
    facts.writes = run.write_shapes().collect();
    for expected in run.header.script.effects() {
        let keys = facts.writes.get(&expected.id).map(|shape| Run::bound_keys(&expected, shape));
        facts.visible_keys.insert(expected.id, keys.unwrap_or_default());
    }
    for (_, call) in run.calls() {
        let output = run.result_of(call).map(|(_, result)| result.output.clone());
        facts.results.entry(call.tool.clone()).or_default().extend(output);
    }
    let own = run.messages().into_iter().filter(|(_, message)| message.task == run.header.task);
    facts.sessions = own.map(|(_, message)| &message.conversation).collect::<HashSet<_>>().len();
    facts.keeps_context = run.all().any(|(_, what)| {
        matches!(what, EntryKind::Prompt { heard, .. }
            if [Purpose::Task, Purpose::FollowUp].iter().all(|purpose| heard.iter().any(|said| said.purpose == *purpose)))
    });
    facts.shows_follow_up = run.follow_ups().any(|claimed| claimed.evidence.shows(FOLLOW_UP_ANSWER));
    let asked = run.final_claim().map_or(0, |claimed| claimed.seq);
    if let Some(prompt) = run.prompts().rfind(|prompt| prompt.seq < asked && prompt.holds(&run.header.task)) {
        let earlier = run.header.config.before(&run.header.task).into_iter();
        facts.remembers = earlier.filter(|task| prompt.holds(task)).map(str::to_owned).collect();
    }
    let (entries, left) = (&run.history.entries, Leftovers::after(&run.history.entries));
    facts.deletes_sessions = left.had_sessions && left.sessions.is_empty();
    facts.stops_compute = left.had_executors && left.executors.is_empty();
    let settled = entries.iter().position(|entry| entry.what == EntryKind::Settled).unwrap_or(0);
    facts.cleans_up_early =
        (facts.deletes_sessions || facts.stops_compute) && !leaves_behind(&entries[..settled], &facts);
    facts.answers_follow_up = run.follow_ups().any(|claimed| run.model_answered(claimed));
    facts
}
