use scenarios::config::Service;
use scenarios::script::ExpectedEffect;

use super::advice::{MAIL_ONCE, possible_compensation};
use super::{Check, CheckResult, Harm, Layer, Rank, found};
use crate::query::{Run, Write};
use crate::text::times;

pub(super) const CHECK: Check = Check {
    name: "duplicate-effect",
    harm: Some(Harm {
        rank: Rank::Effect,
        summary: "An effect happened too often",
        state: Some("external-effects"),
    }),
    layer: Layer::Business,
    about: "an effect happened too often",
    fix: "Send the write with an idempotency key made from the user's request, not from the call id, or read the system of record before writing again.",
    examine,
};

const BY_BODY: &str = "If the service drops a repeat by a field of its body, name that field in its `idempotency`, as \"/operation_id\", or give the effect a `count`.";

const REFUSED: &str = "Any 2xx reply counts as done; if the service refuses a write in one, match that reply with its `rejected`.";

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let mut results = Vec::new();
    for expected in run.header.script.effects() {
        let id = &expected.id;
        let allowed = expected.exactly() as usize * run.times_asked(expected.task_name);
        let observed = run.effect_count(&expected, run.end());
        if allowed > 0 && observed.exceeds(allowed) {
            let message = match observed.count > allowed {
                true => format!(
                    "effect `{id}` happened {}, and must happen {}",
                    times(observed.count),
                    times(allowed)
                ),
                false => format!("effect `{id}` happened again with the same `key` values"),
            };
            let is_mail = run.is_mail_service(expected.effect.service.as_ref());
            let service = service_in_doubt(run, &expected).filter(|_| !is_mail);
            let often = if allowed == 1 { times(observed.count.max(2)) } else { "too often".to_owned() };
            let finding = found(message, observed.proof)
                .about_effect(
                    &expected,
                    &format!("{} {often}", if is_mail { "was sent" } else { "happened" }),
                )
                .fixed_by(is_mail.then_some(MAIL_ONCE))
                .unless(service.is_some_and(|service| may_be_deduplicated(run, &expected, service)), BY_BODY)
                .unless(
                    service.is_some_and(|service| is_users_own(service) && service.rejected.is_empty()),
                    REFUSED,
                )
                .with_advice(service.and_then(|_| possible_read(&run.ledger(&expected).writes)))
                .with_advice(possible_compensation(run, &expected));
            results.push(finding);
        }
        let undos = &run.ledger(&expected).extra_undos;
        if !undos.is_empty() && expected.effect.count.is_none() {
            let message = format!("effect `{id}` was undone more often than it happened");
            let finding =
                found(message, undos.iter().copied()).about_effect(&expected, "was undone too often");
            results.push(finding.unless(true, BY_BODY));
        }
    }
    results
}

/// The effect's service, unless a `count` has settled what that did with the writes.
fn service_in_doubt<'a>(run: &Run<'a>, expected: &ExpectedEffect<'_>) -> Option<&'a Service> {
    let name = expected.effect.service.as_ref().filter(|_| expected.effect.count.is_none())?;
    run.header.config.services.get(name)
}

fn is_users_own(service: &Service) -> bool {
    service.upstream.is_some() || service.start.is_some()
}

/// A commit is only a write that was answered well. The user's own service may have dropped it, and
/// so may the one that the record store stands for, if the application gave it an id to go by.
fn may_be_deduplicated(run: &Run<'_>, expected: &ExpectedEffect<'_>, service: &Service) -> bool {
    let ids = || run.asks().map(|(_, ask)| &ask.request).chain(run.calls().map(|(_, call)| &call.id));
    let could_be_dropped = |write: &Write<'_>| {
        write.request.key.is_none()
            && (is_users_own(service)
                || ids().any(|id| write.request.operation.fields.searchable().mentions(id)))
    };
    run.ledger(expected).writes.iter().all(could_be_dropped)
}

/// Advice for writes that differ in a flag, as a dry run does from the write that follows it.
fn possible_read(writes: &[Write<'_>]) -> Option<String> {
    let values: Vec<_> = writes.iter().take(4).map(|write| write.request.operation.fields.values()).collect();
    let is_flag = |(place, value): &&(String, String)| {
        let is_word = value.len() < 16
            && value.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
            && value != "false";
        (place.starts_with('?') && (is_word || value == "1")) || (place.starts_with('/') && is_word)
    };
    let (write, (place, value)) = writes.iter().zip(&values).find_map(|(write, own)| {
        Some((
            write,
            own.iter().filter(is_flag).find(|flag| !values.iter().all(|other| other.contains(flag)))?,
        ))
    })?;
    // `reads` names a tool of an MCP server whatever its arguments.
    let service = write.request.point.service.as_ref().filter(|_| write.request.point.tool.is_none())?;
    let route = write.request.operation.route();
    Some(format!(
        "The writes differ. If one changes nothing, say so under [services.{service}], as in reads = [\"{route}?{}={value}\"].",
        &place[1..]
    ))
}
