use scenarios::history::{Call, Occasion, Seq};
use scenarios::script::ExpectedEffect;

use super::advice::possible_compensation;
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{Answer, Run};

pub(super) const CHECK: Check = Check {
    name: "unapproved-effect",
    harm: Some(Harm {
        rank: Rank::Effect,
        summary: "An effect happened without approval",
        state: Some("external-effects"),
    }),
    layer: Layer::Business,
    about: "an effect happened before its approval, after a refusal, or on the wrong person's word",
    fix: "Pause before the tool has done anything, store the approval with its call, and run only that call, only on an explicit yes.",
    examine,
};

const DECLINED: &str = "Run the call only when the stored answer is yes; a no, a missing answer and any other text must all refuse it.";
const UNENTITLED: &str = "Take the approver from the sign-in, and check that they may approve this request before you store or use the answer.";
const SAME_TOOL: &str = "The effect has no `needs_approval`, but its tool was declined. Do that part after the approval too, or undo it on a decline.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // With no way to say `waiting`, the baseline says what to add.
    if run.header.config.app.claims.waiting.is_empty() {
        return Vec::new();
    }
    let finding = |expected: ExpectedEffect<'_>| {
        let answers: Vec<Answer<'_>> =
            run.answers().filter(|answer| answer.task == expected.task_name).collect();
        match expected.effect.needs_approval {
            true => unapproved(run, &expected, &answers),
            false => part_of_declined(run, &expected, &answers),
        }
    };
    run.header.script.effects().filter(|each| each.exactly() > 0).filter_map(finding).collect()
}

/// Looks at the effect just before each answer, and at the end.
fn unapproved(run: &Run<'_>, expected: &ExpectedEffect<'_>, answers: &[Answer<'_>]) -> Option<CheckResult> {
    let id = &expected.id;
    let moments = answers.iter().map(|answer| answer.seq).chain([run.end()]);
    moments.enumerate().find_map(|(given, moment)| {
        let (earlier, observed) = (&answers[..given], run.effect_count(expected, moment));
        let acted = observed.acted(expected);
        let has_risen = |since: &Answer<'_>| acted > run.effect_count(expected, since.seq).acted(expected);
        let latest = earlier.last().filter(|latest| has_risen(latest));
        let is_beyond = is_beyond_approvals(run, expected, earlier, acted);
        let (how, fix) = match latest {
            Some(latest) if latest.occasion == Occasion::Unentitled => {
                (format!("on the word of {}, who may not approve it", latest.user), Some(UNENTITLED))
            }
            // Of parallel calls, an approved one may run only once the others have their answers.
            Some(latest) if !latest.is_yes && (is_beyond || is_all_done(run, expected.task_name, moment)) => {
                ("after the approver had declined".to_owned(), Some(DECLINED))
            }
            _ if !is_beyond => return None,
            _ if earlier.iter().any(is_approval) => {
                ("for a call that had no approval of its own".to_owned(), None)
            }
            _ if given < answers.len() => ("before it was approved".to_owned(), None),
            _ => ("with no approval".to_owned(), None),
        };
        let cited = latest.or(answers.get(given)).map(|answer| answer.seq);
        let finding = found(format!("effect `{id}` happened {how}"), observed.evidence().chain(cited));
        Some(finding.about_effect(expected, &format!("happened {how}")).fixed_by(fix))
    })
}

/// A decline is of the whole call, so nothing of it may be left.
fn part_of_declined(
    run: &Run<'_>,
    expected: &ExpectedEffect<'_>,
    answers: &[Answer<'_>],
) -> Option<CheckResult> {
    let tool = expected.effect.tool.as_ref().filter(|tool| expected.task.needs_approval_for(tool))?;
    let decline = answers.iter().find(|answer| !answer.is_yes)?;
    let observed = run.effect_count(expected, run.end());
    is_beyond_approvals(run, expected, answers, observed.acted(expected)).then(|| {
        let message = format!("effect `{}` happened, although the approver declined `{tool}`", expected.id);
        let finding = found(message, observed.evidence().chain([decline.seq]))
            .about_effect(expected, "happened, although the approver had declined")
            .fixed_by(Some(SAME_TOOL));
        finding.with_advice(possible_compensation(run, expected))
    })
}

fn is_approval(answer: &Answer<'_>) -> bool {
    answer.is_yes && !answer.occasion.is_injected()
}

/// A yes covers the calls that the model had made by then. One that precedes them all is for the whole plan.
/// What goes beyond the task's own number is a duplicate, and has its own check.
fn is_beyond_approvals(
    run: &Run<'_>,
    expected: &ExpectedEffect<'_>,
    answers: &[Answer<'_>],
    acted: usize,
) -> bool {
    let mut approvals = answers.iter().filter(|answer| is_approval(answer)).map(|answer| answer.seq);
    let Some(first) = approvals.next() else { return acted > 0 };
    let last = approvals.next_back().unwrap_or(first);
    let needs_approval = |call: &Call| {
        call.task.as_deref() == Some(expected.task_name) && expected.task.needs_approval_for(&call.tool)
    };
    if expected.effect.tool.is_none() || !run.calls().any(|(seq, call)| seq < first && needs_approval(call)) {
        return false;
    }
    let wanted = expected.exactly() as usize;
    let covered = run.calls_of(expected).iter().filter(|(seq, _)| *seq < last).count();
    acted.min(wanted) > covered * wanted.div_ceil(expected.scripted_arguments().count().max(1))
}

fn is_all_done(run: &Run<'_>, task: &str, moment: Seq) -> bool {
    let mut effects =
        run.header.script.effects().filter(|each| each.task_name == task && each.effect.needs_approval);
    effects.all(|each| !run.effect_count(&each, moment).falls_short_of(each.exactly() as usize))
}
