use scenarios::history::{Access, EntryKind, Seq};

use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "late-subscribe",
    harm: None,
    layer: Layer::Conversation,
    about: "the stream was opened after the message was sent, with no read to catch up",
    fix: "Subscribe before you send the message, or read the session right after subscribing; events are never sent again.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let late = |(seq, what): (Seq, &EntryKind)| {
        let EntryKind::Subscribed { request, conversation, late: true } = what else { return None };
        let stream = &run.request(*request)?.point.name;
        let attempt = run.all().skip(seq).take_while(|(_, what)| !matches!(what, EntryKind::Attempt { .. }));
        let mut later = attempt.filter_map(|(seq, _)| run.request(seq));
        let next = later.find(|request| request.addresses(conversation) && request.point.name != *stream);
        let message = "the application subscribed after sending its message, and relied on the stream alone";
        (!next.is_some_and(|request| request.operation.access == Access::Read))
            .then(|| found(message.to_owned(), [seq]))
    };
    run.all().filter_map(late).collect()
}
