//! What the model is given for one generation, whichever protocol carried it.

use std::collections::HashMap;

use boundary::Description;
use scenarios::point::Point;
use scenarios::script::LEARNING_TASK;
use serde_json::Value;

use super::call_kind::CallKind;
use super::hosted::{HostedKind, HostedTools};
use super::mcp::{McpRecord, McpState};
use crate::context::Context;
use crate::mcp::{McpServer, scripted_tools};
use crate::model::{ContextItem, Model, Prompt, TextTools};

/// A function that the application offers.
pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub parameters: &'a Value,
}

/// Who runs a tool, and what its calls look like.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ToolKind {
    Application(CallKind),
    Hosted(HostedKind),
}

#[derive(Clone, Copy)]
pub(crate) enum ToolChoice<'a> {
    Auto,
    None,
    Required,
    Named(&'a str),
}

#[derive(Default)]
pub(crate) struct ModelInput {
    pub context: Vec<ContextItem>,
    pub tools: Vec<String>,
    /// Those of `tools` that are no functions.
    pub kinds: HashMap<String, ToolKind>,
    pub hosted: HostedTools,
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
    /// The id of the workspace in which the model can write files.
    pub workspace: Option<String>,
    /// The session decides the output itself, so the tools say nothing about whether it is a side request.
    pub is_voiced: bool,
    /// The rest is set by [`Self::receive`].
    pub text_tools: TextTools,
    /// For each task, the places in the context where such a result could stand.
    pub slots: HashMap<String, usize>,
}

impl ModelInput {
    pub fn new(
        functions: &[Function<'_>],
        choice: ToolChoice<'_>,
        schema: Option<Value>,
        model: &Model,
    ) -> Self {
        let is_scripted = |name: &str| {
            let mut helpers = model.script.helpers.values().flat_map(|helper| &helper.model);
            model.script.tasks.contains_key(LEARNING_TASK)
                || model.script.tasks.values().any(|task| task.calls(name))
                || helpers.any(|step| step.iter().any(|step| step.call.as_deref() == Some(name)))
        };
        let mut unscripted = functions.iter().filter(|function| !is_scripted(function.name));
        let answer_tool = match choice {
            ToolChoice::Named(name) => unscripted.find(|function| function.name == name),
            // Frameworks add their output tool after the application's own.
            ToolChoice::Required => unscripted.next_back(),
            ToolChoice::Auto | ToolChoice::None => None,
        };
        let offered = functions.iter().filter(|_| !matches!(choice, ToolChoice::None));
        Self {
            tools: offered.map(|function| function.name.to_owned()).collect(),
            schema: answer_tool.map(|function| function.parameters.clone()).or(schema),
            answer_tool: answer_tool.map(|function| function.name.to_owned()),
            ..Self::default()
        }
    }

    pub(super) fn kind_of(&self, tool: &str) -> ToolKind {
        self.kinds.get(tool).copied().unwrap_or(ToolKind::Application(CallKind::Function))
    }

    pub fn set_mcp_servers(&mut self, mut servers: Vec<McpServer>, model: &Model) {
        for server in &mut servers {
            server.scripted = scripted_tools(std::slice::from_ref(server), model);
            self.tools.extend(server.scripted.iter().cloned());
        }
        self.mcp.servers = servers;
    }

    pub fn add_instructions(&mut self, text: &str) {
        if !self.instructions.is_empty() {
            self.instructions.push('\n');
        }
        self.instructions.push_str(text);
    }

    pub fn push(&mut self, item: ContextItem) {
        match item {
            // A handoff may fold all that was said into one opening message of the assistant's.
            ContextItem::Assistant(transcript) if self.context.is_empty() => ContextItem::User(transcript),
            item => item,
        }
        .append_to(&mut self.context);
    }

    /// Finds the tools that are offered in text, and returns the results that are given in it, by their call.
    fn read_text(&mut self, model: &Model) -> HashMap<String, String> {
        model.drop_remarks_on_results(&mut self.context);
        self.text_tools = model.text_tools(&self.prompt());
        self.tools.extend(self.text_tools.names.iter().cloned());
        self.slots = model.count_slots(&self.context);
        let Some(read) = model.text_results(&self.context) else { return HashMap::new() };
        self.context = read.context;
        read.outputs
    }

    pub fn push_mcp(&mut self, record: McpRecord) {
        let is_listing = matches!(record, McpRecord::Listed { .. });
        self.context.extend(self.mcp.apply(record));
        // Only a listing tells which tools are read-only.
        for server in self.mcp.servers.iter().filter(|_| is_listing) {
            self.tools.retain(|tool| !server.scripted.contains(tool) || server.allows(tool));
        }
    }

    pub(super) fn prompt(&self) -> Prompt<'_> {
        Prompt {
            context: &self.context,
            tools: &self.tools,
            instructions: &self.instructions,
            schema: self.schema.as_ref(),
            has_workspace: self.workspace.is_some() || self.hosted.sandbox.is_some(),
            has_subagents: false,
        }
    }

    /// Describes the request that carries this input.
    pub fn describe(mut self, point: Point, model: &Model) -> Description {
        model.restore_call_ids(&mut self.context);
        self.read_text(model);
        let has_message = self.new_items().iter().any(|item| matches!(item, ContextItem::User(_)));
        let point = model.label_input(point, has_message, self.submitted(model));
        Description { side: model.is_side(&self.prompt()), ..Description::new(point) }
    }

    /// Reads the request's text, and records the results that it submits. `output` finds the text of one that
    /// has the protocol's own form, by its call.
    pub fn receive(&mut self, output: impl Fn(&str) -> String, context: &mut Context<'_>) {
        let renamed = context.model.restore_call_ids(&mut self.context);
        let output = |call: &str| output(renamed.get(call).map_or(call, String::as_str));
        for item in &mut self.context {
            if let ContextItem::Result { id, failed } = item
                && renamed.contains_key(id)
            {
                *failed |= context.model.is_failure(id, &output(id));
            }
        }
        let mut in_text = self.read_text(context.model);
        let submitted: Vec<String> = self.submitted(context.model).map(str::to_owned).collect();
        for call in submitted {
            let failed = self.context.contains(&ContextItem::Result { id: call.clone(), failed: true });
            let output = in_text.remove(&call).unwrap_or_else(|| {
                context.model.stop_awaiting(&call);
                output(&call)
            });
            context.record_result(&call, output, failed);
        }
    }

    /// What the application added after the model last spoke.
    fn new_items(&self) -> &[ContextItem] {
        let is_models =
            |item: &ContextItem| !matches!(item, ContextItem::User(_) | ContextItem::Result { .. });
        &self.context[self.context.iter().rposition(is_models).map_or(0, |last| last + 1)..]
    }

    /// The calls whose results this request submits, as opposed to repeating them as history.
    fn submitted<'a>(&'a self, model: &Model) -> impl Iterator<Item = &'a str> {
        let turn_of = |id: &str| model.calls.get(id).filter(|call| call.mcp.is_none()).map(|call| &call.turn);
        // Some frameworks put each result of parallel calls right after its call.
        let latest = results(self.new_items()).next_back().and_then(turn_of);
        results(&self.context).filter(move |id| latest.is_some() && turn_of(id) == latest)
    }
}

fn results(context: &[ContextItem]) -> impl DoubleEndedIterator<Item = &str> {
    context.iter().filter_map(|item| match item {
        ContextItem::Result { id, .. } => Some(id.as_str()),
        _ => None,
    })
}
