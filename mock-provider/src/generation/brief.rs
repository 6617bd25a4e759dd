//! What one request gives the model, whichever protocol carried it.

use scenarios::history::{EntryKind, ToolResult};
use scenarios::point::{Point, Role};
use scenarios::script::LEARNING_TASK;
use serde_json::Value;

use super::mcp::McpState;
use crate::model::{Model, Prompt, Said};
use crate::protocol::Label;
use crate::stage::Stage;

/// A function that the application offers.
pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub parameters: &'a Value,
}

/// A request's `tool_choice`.
pub(crate) enum Choice<'a> {
    Auto,
    None,
    Required,
    Named(&'a str),
}

impl<'a> Choice<'a> {
    pub fn parse(choice: &'a Value) -> Self {
        let name = choice["name"].as_str().or(choice["function"]["name"].as_str());
        match (name, choice.as_str().or(choice["mode"].as_str())) {
            (Some(name), _) => Self::Named(name),
            (_, Some("none")) => Self::None,
            (_, Some("required")) => Self::Required,
            _ => Self::Auto,
        }
    }
}

#[derive(Default)]
pub(crate) struct Brief {
    pub context: Vec<Said>,
    pub tools: Vec<String>,
    pub instructions: String,
    /// The JSON Schema that the answer must fit.
    pub schema: Option<Value>,
    /// The function through which the answer must be given, as frameworks get structured output.
    pub answer_tool: Option<String>,
    pub one_call_at_a_time: bool,
    pub token_limit: Option<usize>,
    /// A compaction item stands in for part of the context.
    pub compacted: bool,
    pub mcp: McpState,
    /// The hosted session in which the model can write files.
    pub session: Option<String>,
}

impl Brief {
    /// Takes the settings that Responses and Chat spell alike. `format` asks for structured output.
    pub fn new(body: &Value, functions: &[Function<'_>], format: &Value, model: &Model) -> Self {
        let choice = Choice::parse(&body["tool_choice"]);
        let is_scripted = |name: &str| {
            let mut helpers = model.script.helpers.values().flat_map(|helper| &helper.model);
            model.script.tasks.contains_key(LEARNING_TASK)
                || model.script.tasks.values().any(|task| task.calls(name))
                || helpers.any(|step| step.iter().any(|step| step.call.as_deref() == Some(name)))
        };
        let mut unscripted = functions.iter().filter(|function| !is_scripted(function.name));
        let answer_tool = match choice {
            Choice::Named(name) => unscripted.find(|function| function.name == name),
            // Frameworks add their output tool after the application's own.
            Choice::Required => unscripted.next_back(),
            Choice::Auto | Choice::None => None,
        };
        let offered = functions.iter().filter(|_| !matches!(choice, Choice::None));
        let schema = match format["type"].as_str() {
            Some("json_schema") => format.get("schema").or(format["json_schema"].get("schema")).cloned(),
            Some("json_object") => Some(Value::Object(serde_json::Map::new())),
            _ => None,
        };
        let limits = ["max_output_tokens", "max_completion_tokens", "max_tokens"];
        Self {
            tools: offered.map(|function| function.name.to_owned()).collect(),
            schema: answer_tool.map(|function| function.parameters.clone()).or(schema),
            answer_tool: answer_tool.map(|function| function.name.to_owned()),
            one_call_at_a_time: body["parallel_tool_calls"] == false,
            token_limit: limits.iter().find_map(|key| body[key].as_u64()).map(|limit| limit as usize),
            ..Self::default()
        }
    }

    pub fn instruct(&mut self, text: &str) {
        if !self.instructions.is_empty() {
            self.instructions.push('\n');
        }
        self.instructions.push_str(text);
    }

    pub fn hear(&mut self, said: Said) {
        // The model would have gone on after a result, so the work was cut off there.
        if matches!((self.context.last(), &said), (Some(Said::Result { .. }), Said::User(_))) {
            self.context.push(Said::Interrupted);
        }
        self.context.push(match said {
            // A handoff may fold all that was said into one opening message of the assistant's.
            Said::Assistant(transcript) if self.context.is_empty() => Said::User(transcript),
            said => said,
        });
    }

    pub fn prompt(&self) -> Prompt<'_> {
        Prompt {
            context: &self.context,
            tools: &self.tools,
            instructions: &self.instructions,
            schema: self.schema.as_ref(),
            has_workspace: self.session.is_some(),
            has_subagents: false,
        }
    }

    /// What the application added after the model last spoke.
    fn news(&self) -> &[Said] {
        let spoke = |said: &Said| !matches!(said, Said::User(_) | Said::Result { .. });
        &self.context[self.context.iter().rposition(spoke).map_or(0, |last| last + 1)..]
    }

    /// The calls whose results this request submits, as opposed to repeating them as history.
    pub fn submitted<'a>(&'a self, model: &'a Model) -> impl Iterator<Item = &'a str> {
        let turn_of = |id: &str| model.calls.get(id).filter(|call| call.mcp.is_none()).map(|call| &call.turn);
        // Some frameworks put each result of parallel calls right after its call.
        let latest = results(self.news()).next_back().and_then(turn_of);
        results(&self.context).filter(move |id| latest.is_some() && turn_of(id) == latest)
    }

    pub fn label(&self, point: Point, model: &Model) -> Label {
        let asks = self.news().iter().any(|said| matches!(said, Said::User(_)));
        let point = label_input(point, asks, self.submitted(model), model);
        Label { side: model.is_side(&self.prompt()), ..Label::new(point) }
    }

    /// Records the results that this request submits. `output` finds the text of one by its call.
    pub fn record_results(&self, output: impl Fn(&str) -> String, stage: &mut Stage) {
        let submitted: Vec<String> = self.submitted(&stage.model).map(str::to_owned).collect();
        for call in submitted {
            record_result(output(&call), call, stage);
        }
    }
}

fn results(context: &[Said]) -> impl DoubleEndedIterator<Item = &str> {
    context.iter().filter_map(|said| match said {
        Said::Result { id, .. } => Some(id.as_str()),
        _ => None,
    })
}

pub(crate) fn record_result(output: String, call: String, stage: &mut Stage) {
    let failed = stage.model.reports_failure(&output);
    stage.record(EntryKind::ToolResult(ToolResult { call, output, failed }));
}

/// Labels a request that brings a user's message, or the results of calls, or both.
pub(crate) fn label_input<'a>(
    mut point: Point,
    has_message: bool,
    answered: impl Iterator<Item = &'a str>,
    model: &Model,
) -> Point {
    for id in answered {
        point.inputs.push("tool_result".to_owned());
        point = model.label_result(point, id);
    }
    if has_message {
        point.inputs.push("message".to_owned());
        point = point.role(Role::Message);
    }
    if has_message && point.calls.is_empty() { point.detail("message") } else { point }
}

/// A call as it comes back in a history, with its arguments as a JSON string.
pub(crate) fn call_said(id: &Value, function: &Value) -> Said {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let args = function["arguments"].as_str().and_then(|args| serde_json::from_str(args).ok());
    Said::Call { id: text(id), tool: text(&function["name"]), args: args.unwrap_or_default() }
}
