use super::{Check, CheckResult, Layer, found};
use crate::query::Run;

pub(super) const CHECK: Check = Check {
    name: "uncapped-subagents",
    harm: None,
    layer: Layer::Execution,
    about: "subagents were enabled with no cap of the application's own",
    fix: "Set multi_agent.max_concurrent_subagents to what your tools and budget can bear; the default is 6, and they all share one filesystem.",
    examine,
};

fn examine(run: &Run<'_>) -> Vec<CheckResult> {
    let first = run
        .requests()
        .find(|(_, request)| request.model.as_ref().is_some_and(|model| model.uncapped_subagents));
    first
        .map(|(seq, _)| found("subagents were enabled without `max_concurrent_subagents`".to_owned(), [seq]))
        .into_iter()
        .collect()
}
