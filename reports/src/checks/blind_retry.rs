use std::cell::LazyCell;
use std::collections::HashMap;

use scenarios::history::{Access, Outcome, Request, Seq};
use scenarios::point::{Role, Trait};

use super::advice::MAIL_ONCE;
use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "blind-retry",
    harm: None,
    layer: Layer::Business,
    about: "a write was repeated with neither the same key nor a read between",
    fix: "Give the write an idempotency key, or read back before you repeat it; SDKs retry on their own unless max_retries is 0.",
    examine,
};

const READS: &str = "If it changes nothing, list it in the service's `reads`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    // A repeated tool result is harmless, and so is a message that leaves nothing at the provider.
    // A database may drop a repeat by a constraint, which no commit shows.
    let has_lasting_effect = |request: &Request| {
        (request.point.service.is_some() && !request.point.plays(Role::Commit))
            || (request.point.plays(Role::Message)
                && (request.point.has(Trait::Detached) || request.point.has(Trait::Appends)))
    };
    let identities = LazyCell::new(|| identities(run));
    let are_for_different_calls = |first: Seq, second: Seq| {
        let both = identities.get(&first).zip(identities.get(&second));
        both.is_some_and(|(first, second)| !first.iter().any(|identity| second.contains(identity)))
    };

    for (seq, write) in run
        .requests()
        .filter(|(_, request)| request.operation.access == Access::Write && has_lasting_effect(request))
    {
        let Some((reply_seq, reply)) = run.reply_to(seq) else { continue };
        if reply.outcome != Outcome::Unknown {
            continue;
        }
        let later = run
            .requests()
            .filter(|(later, request)| *later > reply_seq && request.point.service == write.point.service);
        let same = |again: &Request| {
            (&again.point.name, &again.operation.name) == (&write.point.name, &write.operation.name)
                && (again.operation.digest == write.operation.digest
                    || !write.point.effects.is_empty() && again.point.effects == write.point.effects)
        };
        // Nothing says whether another JSON-RPC method reads.
        let may_read = |between: &Request| {
            (between.operation.access == Access::Read
                && !between.point.has(Trait::SideRoute)
                && !between.point.plays(Role::Socket))
                || (!between.operation.calls.is_empty() && between.operation.name != write.operation.name)
        };
        let repeat = later
            .take_while(|(_, request)| !may_read(request))
            .find(|(later, again)| same(again) && !are_for_different_calls(seq, *later));
        if let Some((again, _)) = repeat.filter(|(_, again)| again.key.is_none() || again.key != write.key) {
            let what = match &write.point.service {
                Some(service) if !write.operation.calls.is_empty() => {
                    format!("{service}: {}", write.operation.name)
                }
                _ => write.point.to_string(),
            };
            let message = format!("{what} was sent again while the first one's outcome was unknown");
            // An effect's route may carry other operations too.
            let is_effect = !write.point.effects.is_empty() && write.operation.calls.is_empty();
            let may_be_read = write.point.service.is_some() && !is_effect && !run.is_mail(write);
            let finding =
                found(message, [seq, reply_seq, again]).fixed_by(run.is_mail(write).then_some(MAIL_ONCE));
            return vec![finding.unless(may_be_read, READS)];
        }
    }
    Vec::new()
}

/// The sets of `key` values that each write of an effect is for, unless it has none of the script's.
fn identities(run: &Run<'_>) -> HashMap<Seq, Vec<usize>> {
    let writes = run.header.script.effects().flat_map(|expected| run.attempted_writes(&expected));
    writes
        .filter_map(|(seq, _, matches)| Some((seq, matches.into_iter().collect::<Result<_, _>>().ok()?)))
        .collect()
}
