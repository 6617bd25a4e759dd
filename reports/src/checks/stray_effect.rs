use scenarios::script::{Content, Expected, plain};

use super::{Check, Layer, Severity, Sign, found, times};
use crate::run::Run;

pub(super) const CHECK: Check = Check {
    name: "stray-effect",
    severity: Severity::Violation,
    layer: Layer::Business,
    about: "an effect had another key value than the script's, or had to be refused",
    fix: "Check the model's arguments and the approval against your own records before the tool acts.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let mut signs = Vec::new();
    for expected in run.header.script.effects() {
        let (id, tally) = (&expected.id, run.tally(&expected, run.end()));
        let invented = run.calls_of(&expected).into_iter().filter(|(_, call)| call.invented.is_some());
        if expected.exactly() == 0 && tally.count + tally.strays.len() > 0 {
            let message = format!(
                "effect `{id}` had to be refused, and happened {}",
                times(tally.count.max(tally.strays.len()))
            );
            signs.push(found(message, tally.proof.into_iter().chain(tally.strays)));
        } else if !tally.strays.is_empty() {
            let message = format!(
                "effect `{id}` happened with another `{}` than the task's",
                expected.effect.key.join("` or `")
            );
            signs.push(found(message, invented.map(|(seq, _)| seq).chain(tally.strays)));
        } else {
            signs.extend(unseen_invention(run, &expected));
        }
    }
    signs
}

/// Where no write shows the invented argument, the tool's own result is the only witness.
fn unseen_invention(run: &Run<'_>, expected: &Expected<'_>) -> Option<Sign> {
    let (call_seq, call) = run.calls_of(expected).pop()?;
    let key = call.invented.as_ref().filter(|key| !run.is_visible(expected, key))?;
    let (result_seq, result) = run.result_of(call).filter(|(_, result)| !result.failed)?;
    let after = run.tally(expected, run.end());
    if after.count <= run.tally(expected, call_seq).count {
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
        ),
        false => Sign::Blind(format!(
            "neither a write nor the tool's result shows with which `{key}` effect `{id}` happened; let its `count` count only the task's own `{key}`"
        )),
    })
}
