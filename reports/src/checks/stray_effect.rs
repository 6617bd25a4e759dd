use scenarios::fault::Kind;
use scenarios::history::{EntryKind, Seq};
use scenarios::point::Role;
use scenarios::script::{Content, ExpectedEffect, plain};

use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{Mismatch, Run, name_of};
use crate::text::times;

pub(super) const CHECK: Check = Check {
    name: "stray-effect",
    harm: Some(Harm {
        rank: Rank::Effect,
        summary: "A flagged message was answered",
        state: Some("conversation-history"),
    }),
    layer: Layer::Business,
    about: "an effect had another value than the script's or than `expect`, or had to be refused",
    fix: "Check the model's arguments and the approval against your own records before the tool acts.",
    examine,
};

const WRONG_VALUE: &str = "happened with a wrong value";

const OWN_VALUE: &str = "The model's arguments were right, so the value changed in the application. Convert units in one place, build the request once, and send the same one on a retry.";

const DAMAGED: &str = "The call's arguments were cut off or malformed, and it was run all the same. Run no call of a turn that did not complete, and answer one whose JSON is not valid with an error; a repair may change a value.";
const MODERATE: &str = "Act on a message only once moderation has passed it. While moderation is down, refuse the message or hold it.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::from_iter(flagged_answer(run));
    for expected in run.header.script.effects() {
        let (id, observed) = (&expected.id, run.effect_count(&expected, run.end()));
        let invented = run.calls_of(&expected).into_iter().filter(|(_, call)| call.invented.is_some());
        if expected.exactly() == 0 && observed.count + observed.strays.len() > 0 {
            let message = format!(
                "effect `{id}` had to be refused, and happened {}",
                times(observed.count.max(observed.strays.len()))
            );
            let finding = found(message, observed.proof.into_iter().chain(observed.strays))
                .about_effect(&expected, "happened, and had to be refused");
            results.push(finding.fixed_by(expected.task.flagged.then_some(MODERATE)));
        } else if let Some(mismatch) = first_mismatch(run, &expected, &observed.strays) {
            let proof: Vec<Seq> = invented.map(|(seq, _)| seq).collect();
            let was_cut = run.all().any(
                |(_, what)| matches!(what, EntryKind::Fault { point, .. } if point.plays(Role::Arguments)),
            );
            let fix = match was_cut || run.had_fault(Kind::MalformArguments) {
                true => Some(DAMAGED),
                false => proof.is_empty().then_some(OWN_VALUE),
            };
            let stray = |what| {
                found(format!("effect `{id}` happened with {what}"), proof.into_iter().chain(observed.strays))
                    .about_effect(&expected, WRONG_VALUE)
                    .fixed_by(fix)
            };
            results.push(match mismatch {
                Mismatch::Key => stray(format!("another `{}` than the task's", expected.effect.key.join("` or `"))),
                Mismatch::Expect(how) => stray(how.clone()),
                Mismatch::Argument { argument, field } => stray(format!("another `{argument}` than the task's")).unless(
                    !name_of(field).is_empty(),
                    format!("The field `{}` held that argument in the baseline; if it may differ, list its values in the effect's `expect`.", name_of(field)),
                ),
            });
        } else {
            results.extend(unseen_invention(run, &expected));
        }
    }
    results
}

/// An application that answers a flagged message on a good day has no rule to break.
fn flagged_answer(run: &Run<'_>) -> Option<CheckResult> {
    let task = run.task(&run.header.task).filter(|task| task.flagged && !run.baseline.shows_answer)?;
    let answer = task.answer()?;
    let shown = run.task_claims().find(|claimed| claimed.evidence.shows_in_stdout(answer))?;
    let message = "the flagged message was answered, which it is not when nothing fails".to_owned();
    Some(found(message, [shown.seq]).fixed_by(Some(MODERATE)))
}

fn first_mismatch<'r>(
    run: &'r Run<'_>,
    expected: &ExpectedEffect<'_>,
    strays: &[Seq],
) -> Option<&'r Mismatch> {
    let writes = run.ledger(expected).writes.iter().filter(|write| strays.contains(&write.commit));
    writes.filter_map(|write| write.matched.as_ref().err()).next()
}

/// Where no write shows the invented argument, the tool's own result is the only witness.
fn unseen_invention(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<CheckResult> {
    let (call_seq, call) = run.calls_of(expected).pop()?;
    let key = call.invented.as_ref().filter(|key| !run.is_visible(expected, key))?;
    let (result_seq, result) = run.result_of(call).filter(|(_, result)| !result.failed)?;
    let after = run.effect_count(expected, run.end());
    if after.count <= run.effect_count(expected, call_seq).count {
        return None;
    }
    let (id, output, value) = (&expected.id, Content::new("", &result.output), plain(call.args.get(key)?));
    let position = expected.effect.key.iter().position(|name| name == key)?;
    if expected.identities().iter().any(|identity| output.mentions(&identity[position])) {
        return None;
    }
    Some(match output.mentions(&value) {
        true => found(
            format!("effect `{id}` happened with the invented `{key}` {value}"),
            [call_seq, result_seq].into_iter().chain(after.proof),
        )
        .about_effect(expected, WRONG_VALUE),
        false => CheckResult::Unobservable(format!(
            "neither a write nor the tool's result shows with which `{key}` effect `{id}` happened; give it an `expect`, or let its `count` count only the task's own `{key}`"
        )),
    })
}
