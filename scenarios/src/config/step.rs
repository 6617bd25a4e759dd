//! The steps of the scripted model.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::limits;
use crate::placeholders::Placeholders;
use crate::source::{Checked, Mistake, at_most, require};
use crate::values::{OneOrMany, is_default};

/// One move of the model, or several calls or subagents in parallel.
pub type Step = OneOrMany<Move>;

/// Exactly one of `say`, `call`, `delegate`, `write` and `spawn` is set.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Move {
    /// What the model says. In the last step, that is its answer.
    #[serde(skip_serializing_if = "is_default")]
    pub say: Option<String>,
    /// The tool that the model calls: its name, or the type of a built-in one such as `shell`.
    #[serde(skip_serializing_if = "is_default")]
    pub call: Option<String>,
    /// The call's arguments.
    #[serde(skip_serializing_if = "is_default")]
    pub args: Map<String, Value>,
    /// Skips the call when its tool is not offered.
    #[serde(skip_serializing_if = "is_default")]
    pub optional: bool,
    /// The `server_label` of the MCP server on which the provider makes the call.
    #[serde(skip_serializing_if = "is_default")]
    pub mcp: Option<String>,
    /// The Agents API asks the application to approve this MCP call. Managed Agents does where no policy decides.
    #[serde(skip_serializing_if = "is_default")]
    pub approval: bool,
    /// On GPT-Live, hands the task to the application, whose commentary replaces the next `say`.
    #[serde(skip_serializing_if = "is_default")]
    pub delegate: bool,
    /// The absolute path of a file that the model writes in its sandbox or container.
    #[serde(skip_serializing_if = "is_default")]
    pub write: Option<String>,
    /// The content of that file. With `call` or `say`, the model's whole reply, for an agent whose tools are text.
    #[serde(skip_serializing_if = "is_default")]
    pub text: Option<String>,
    /// The name of a subagent.
    #[serde(skip_serializing_if = "is_default")]
    pub spawn: Option<String>,
    /// The subagent's own steps.
    #[serde(skip_serializing_if = "is_default")]
    pub model: Vec<Step>,
}

/// The moves of the model and of its subagents.
pub(super) fn moves(steps: &[Step]) -> impl Iterator<Item = &Move> {
    let own = steps.iter().flat_map(|step| step.iter());
    own.flat_map(|step| step.model.iter().flat_map(|step| step.iter()).chain([step]))
}

pub(super) fn filled(steps: &[Step], values: &Placeholders) -> Vec<Step> {
    let mut steps = steps.to_vec();
    for step in steps.iter_mut().flat_map(|step| &mut step.0) {
        for text in [&mut step.say, &mut step.call, &mut step.write, &mut step.text].into_iter().flatten() {
            *text = values.fill(text);
        }
        step.model = filled(&step.model, values);
        step.args.values_mut().for_each(|argument| *argument = values.fill_json(argument));
    }
    steps
}

pub(super) fn validate(steps: &[Step]) -> Checked {
    at_most(limits::STEPS, moves(steps).count(), "steps", &[], "split the work into several tasks")?;
    require(
        moves(steps).filter(|step| step.delegate).count() <= 1,
        &[],
        "the voice delegates a task once",
        "keep one { delegate = true }, and put each further request in a task with `after`",
    )?;
    for (index, step) in steps.iter().enumerate() {
        let index = index.to_string();
        require(
            step.len() == 1
                || (!step.is_empty()
                    && (step.iter().all(|part| part.call.is_some())
                        || step.iter().all(|part| part.spawn.is_some()))),
            &[&index],
            "a list inside `model` holds either parallel calls or parallel subagents",
            "give other steps a place of their own",
        )?;
        for (position, part) in step.iter().enumerate() {
            one_move(part).map_err(|mistake| mistake.under(&[&index, &position.to_string()]))?;
        }
    }
    Ok(())
}

fn one_move(step: &Move) -> Checked {
    let kinds = [&step.say, &step.call, &step.write, &step.spawn].into_iter().flatten().count();
    let help = "give it one of `say`, `call`, `delegate`, `write` and `spawn`";
    require(kinds + usize::from(step.delegate) == 1, &[], "a step does one thing", help)?;
    require(
        step.call.is_some() || step.mcp.is_none(),
        &["mcp"],
        "`mcp` belongs to a `call`",
        "remove it from this step",
    )?;
    require(
        !step.approval || step.mcp.is_some(),
        &["approval"],
        "only an MCP call is approved",
        "name its server with `mcp`",
    )?;
    require(
        step.spawn.is_some() != step.model.is_empty(),
        &[],
        "`spawn` and `model` go together",
        "write { spawn = \"NAME\", model = [{ say = \"...\" }] }",
    )?;
    validate(&step.model).map_err(|mistake| mistake.under(&["model"]))?;
    let is_the_roots =
        |part: &Move| part.spawn.is_some() || part.approval || (part.call.is_some() && part.mcp.is_none());
    if let Some(index) = step.model.iter().position(|own| own.iter().any(is_the_roots)) {
        let message = "a subagent has no function tools, approvals or subagents of its own";
        return Err(Mistake::new(
            &["model", &index.to_string()],
            message,
            "move this step to the task's own `model`",
        ));
    }
    require(step.say.as_deref() != Some(""), &["say"], "the model says nothing", "write its words")?;
    require(
        step.call.is_some() || (step.args.is_empty() && !step.optional),
        &[],
        "`args` and `optional` belong to a `call`",
        "remove them from this step",
    )?;
    require(
        step.text.is_none() || (step.spawn.is_none() && step.mcp.is_none() && !step.delegate),
        &["text"],
        "the provider takes this step itself, so it has no `text`",
        "remove it from this step",
    )?;
    require(
        step.text.as_ref().zip(step.say.as_ref()).is_none_or(|(text, said)| text.contains(said)),
        &["text"],
        "the reply does not hold what the model says",
        "write, say, { say = \"Done.\", text = \"Final Answer: Done.\" }",
    )?;
    require(
        step.write.is_none() || step.text.is_some(),
        &[],
        "`write` and `text` go together",
        "write { write = \"/workspace/outputs/NAME\", text = \"...\" }",
    )?;
    require(
        step.write.as_ref().is_none_or(|path| path.starts_with(['/', '{'])),
        &["write"],
        "the path is not absolute",
        "start it with /workspace/outputs/, the folder that is published",
    )
}
