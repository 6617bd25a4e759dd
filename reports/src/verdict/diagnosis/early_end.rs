//! Why an application ended before it had called the provider, or with a call still open.

use scenarios::claim::{Evidence, Interruption};
use scenarios::config::OtherVendor;
use scenarios::history::Call;

use crate::query::Run;
use crate::text::excerpt;

const ADDRESS: &str =
    "it must take its address from OPENAI_BASE_URL, or be given {provider} in `run` or `env`";
/// In the output of an application that could not reach, or was refused by, a provider other than the mock.
const NETWORK_WORDS: [&str; 6] =
    ["api key", "invalid_api_key", "connect", "fetch failed", "getaddrinfo", "urlopen"];
const APPROVAL_WORDS: [&str; 3] = ["approv", "confirm", "interrupt"];

/// The application's own failure, in a run in which it sent the provider nothing.
fn failure<'a>(run: &Run<'a>) -> Option<&'a Evidence> {
    let is_error = |document: &serde_json::Value| {
        ["type", "status", "event"].iter().any(|field| document[field] == "error")
            || document["error"].is_object()
    };
    let has_called = run.requests().any(|(_, request)| request.point.service.is_none());
    let evidence = run.claims.first().filter(|_| !has_called)?.evidence;
    (evidence.unfilled.is_none() && (!evidence.succeeded() || evidence.documents().iter().any(is_error)))
        .then_some(evidence)
}

pub(super) fn failed_before_the_provider(run: &Run<'_>) -> bool {
    failure(run).is_some()
}

pub(super) fn before_the_provider(run: &Run<'_>) -> Vec<String> {
    let Some(evidence) = failure(run) else {
        if run.claims.first().is_some_and(|claimed| claimed.evidence.unfilled.is_some()) {
            return Vec::new();
        }
        return vec![format!(
            "the application never called the provider; {ADDRESS}; another vendor than OpenAI and Azure must be in [provider] `vendors`; if it caches answers, point its cache at {{state}} in `env`"
        )];
    };
    let ending = evidence.ending();
    let cause = match evidence.status.filter(|_| evidence.interrupted.is_none()) {
        Some(401 | 403) => format!(
            "the application refused the request ({ending}); check the credentials, and sign in with an earlier request, or send them in a header"
        ),
        Some(300..500) => {
            format!("the application refused the request ({ending}); check its method, its path and its body")
        }
        Some(200..300) => format!(
            "the application answered {ending} with an error, before it called the provider; its output should say why"
        ),
        _ => format!(
            "the application failed ({ending}) before it called the provider; its output should say why"
        ),
    };
    let output = [&evidence.stdout, &evidence.stderr, &evidence.log].map(|text| text.to_lowercase()).concat();
    // The error of a reply that broke off is our own client's.
    let is_silent = evidence.interrupted == Some(Interruption::TimedOut);
    let own = output.replacen(
        &evidence.stderr.to_lowercase(),
        "",
        usize::from(evidence.interrupted == Some(Interruption::Cut)),
    );
    let went_elsewhere = is_silent || NETWORK_WORDS.iter().any(|word| own.contains(word));
    let hint = unnamed_vendor(run, &own)
        .or_else(|| went_elsewhere.then(|| format!("if what it could not reach is the provider, {ADDRESS}")));
    std::iter::once(cause).chain(hint).collect()
}

/// Advice for an application whose `output` speaks of a vendor that the config does not point it at.
fn unnamed_vendor(run: &Run<'_>, output: &str) -> Option<String> {
    let is_mentioned = |vendor: &OtherVendor| {
        vendor.words().iter().any(|word| output.contains(word))
            && !run.header.config.provider.vendors.contains(vendor)
    };
    let name = OtherVendor::ALL.into_iter().find(is_mentioned)?.name();
    Some(format!(
        "if it uses that vendor, add \"{name}\" to [provider] `vendors`, which gives it a key and the mock's address"
    ))
}

/// The call after which the application answered its user, without ever giving the model a result.
fn open_call<'a>(run: &Run<'a>) -> Option<&'a Call> {
    let (seq, call) = run.calls().next_back().filter(|(_, call)| run.result_of(call).is_none())?;
    run.claims.last().is_some_and(|claimed| claimed.seq > seq && claimed.evidence.succeeded()).then_some(call)
}

pub(super) fn at_a_call(run: &Run<'_>) -> Option<String> {
    let (call, evidence) = (open_call(run)?, run.claims.last()?.evidence);
    let (tool, output) = (excerpt(&call.tool), evidence.stdout.replace(&call.tool, "").to_lowercase());
    if APPROVAL_WORDS.iter().any(|word| output.contains(word)) {
        return Some(format!(
            "the application seems to wait for an approval of `{tool}`; match that with [app] `claims.waiting`, and set `approve`"
        ));
    }
    (evidence.stdout.contains(&call.id) || evidence.stdout.contains(&call.tool)).then(|| {
        format!(
            "the application returned the call of `{tool}` to its own client, as a tool loop in a browser needs, and \
             faultdrill runs no tools; make `run` a command that plays that client, or remove the `call` step"
        )
    })
}
