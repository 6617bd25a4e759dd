use serde_json::Value;

use super::{Check, Layer, Severity, Sign, found};
use crate::run::Run;

pub(super) const CHECK: Check = Check {
    name: "uncapped-subagents",
    severity: Severity::Warning,
    layer: Layer::Execution,
    about: "subagents were enabled with no cap of the application's own",
    fix: "Set multi_agent.max_concurrent_subagents to what your tools and budget can bear; the default is 6, and they all share one filesystem.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<Sign> {
    let is_uncapped = |body: &str| {
        let body: Value = serde_json::from_str(body).unwrap_or_default();
        let settings = body["agent"].get("multi_agent").unwrap_or(&body["multi_agent"]);
        settings["enabled"] == true && settings["max_concurrent_subagents"].is_null()
    };
    let mut to_provider = run.requests().filter(|(_, request)| request.point.service.is_none());
    let first =
        to_provider.find(|(_, request)| request.body.contains("multi_agent") && is_uncapped(&request.body));
    first
        .map(|(seq, _)| found("subagents were enabled without `max_concurrent_subagents`".to_owned(), [seq]))
        .into_iter()
        .collect()
}
