//! Where a config and the application that it describes disagree, each with its fix.

use scenarios::config::Task;
use scenarios::history::{ModelRequest, Notice};
use scenarios::script::Content;
use scenarios::source::suggest;
use serde_json::Value;

use super::arguments::schema_error;
use crate::query::Run;

/// Enough of a prompt to recognise it.
const QUOTED_CHARACTERS: usize = 120;

pub(super) fn causes(run: &Run<'_>, reached_model: bool) -> Vec<String> {
    if !run.requests().any(|(_, request)| request.point.service.is_none()) {
        return super::early_end::before_the_provider(run);
    }
    let unknown = |route: String| {
        format!(
            "faultdrill does not model {route}, and answered 404; turn off the feature that needs it, or point \
             that client at a [services.NAME] with `stubs`"
        )
    };
    let mut causes: Vec<String> = run.notices(Notice::UnknownRoute).into_iter().map(unknown).collect();
    let Some(task) = run.task(&run.header.task) else { return causes };
    let seen: Vec<ModelRequest> = run.history.model_requests().into_iter().map(|(_, model)| model).collect();
    let unmatched = unmatched_message(task, &seen).filter(|_| !reached_model || run.calls().next().is_none());
    let mut mismatches: Vec<String> = match unmatched {
        Some(cause) => vec![cause],
        None => absent_tools(run, task, &seen),
    };
    // The model's own complaints say the same in less detail.
    if mismatches.is_empty() {
        mismatches = run.notices(Notice::OffScript);
    }
    causes.extend(mismatches);
    causes.extend(unfit_arguments(run, &seen));
    if !reached_model && causes.is_empty() {
        causes.push(
            "the model never got the task's `message` together with a tool that the task calls".to_owned(),
        );
    }
    causes
}

fn unmatched_message(task: &Task, seen: &[ModelRequest]) -> Option<String> {
    let mut said = seen.iter().flat_map(ModelRequest::user_texts);
    let last = said.clone().next_back()?;
    let message = task.message.trim();
    let holds = |text: &str| text.contains(message) || Content::new("", text).has_message(message);
    let quoted: String = last.trim().chars().take(QUOTED_CHARACTERS).collect();
    (!said.any(holds)).then(|| {
        format!(
            "no task's `message` is in what the application sent, {quoted:?}; pass {{message}} to the \
             application, or make `message` a part of that text"
        )
    })
}

fn absent_tools(run: &Run<'_>, task: &Task, seen: &[ModelRequest]) -> Vec<String> {
    let mut offered: Vec<&str> =
        seen.iter().flat_map(|each| &each.tools).map(|tool| tool.name.as_str()).collect();
    // A tool that the prompt offers shows only by being called.
    offered.extend(run.calls().map(|(_, call)| call.tool.as_str()));
    offered.sort_unstable();
    offered.dedup();
    let needed = task.moves().filter(|step| !step.optional && step.mcp.is_none());
    let absent = needed.filter_map(|step| step.call.as_deref()).filter(|tool| !offered.contains(tool));
    let explain = |tool: &str| {
        let fix = match offered.is_empty() {
            true => {
                "it offers none, so remove the step, or give it the `text` in which the prompt asks for calls"
                    .to_owned()
            }
            false => suggest(tool, offered.iter().copied()),
        };
        format!("the script calls `{tool}`, which the application does not offer; {fix}")
    };
    absent.filter(|_| !seen.is_empty()).map(explain).collect()
}

fn unfit_arguments(run: &Run<'_>, seen: &[ModelRequest]) -> Vec<String> {
    let mut causes = Vec::new();
    for (_, call) in run.calls() {
        let tool = seen.iter().flat_map(|each| &each.tools).find(|tool| tool.name == call.tool);
        let error =
            tool.and_then(|tool| schema_error(&Value::Object(call.args.clone()), tool.parameters.value()));
        let cause = error
            .map(|error| format!("mend the `args` of `{}`, which do not fit its schema: {error}", call.tool));
        causes.extend(cause.filter(|cause| !causes.contains(cause)));
    }
    causes
}
