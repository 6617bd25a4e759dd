//! Advice that several checks give.

use scenarios::script::ExpectedEffect;

use crate::query::Run;

pub(super) const MAIL_ONCE: &str = "A mail server drops no repeat. Save a mark before you send, and send again only after an error reply; after a lost reply or a crash, say that the outcome is unknown.";

pub(super) const UNSPOKEN: &str = "An acknowledgment of commentary does not say that it was spoken. Wait for its words in the output transcript, and send it again if they do not come.";

/// For an effect that stands by our count, although a later write may have undone it.
pub(super) fn possible_compensation(run: &Run<'_>, expected: &ExpectedEffect<'_>) -> Option<String> {
    let first = run.ledger(expected).writes.first().filter(|_| expected.effect.undone_by.is_none())?;
    let mut later = run.undeclared_writes();
    later.retain(|write| write.seq > first.commit);
    let is_same_service = |service: &str| expected.effect.service.as_deref() == Some(service);
    let write = later.iter().find(|write| is_same_service(write.service)).or(later.first())?;
    let service = if is_same_service(write.service) {
        String::new()
    } else {
        format!("service = \"{}\", ", write.service)
    };
    let route = write.request.operation.route();
    let keys = match write.call {
        Some(call) if call.tool => format!("operation = \"{}\"", call.name),
        Some(call) => format!("route = \"{route}\", operation = \"{}\"", call.name),
        None => format!("route = \"{route}\""),
    };
    Some(format!(
        "If the later write {} undoes the effect, say so in the effect: undone_by = {{ {service}{keys} }}.",
        write.request.operation.name
    ))
}
