//! The context of a request: what its conversation or its parent holds, and then its own input.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::Responses;
use super::compaction::SUMMARY_TOKENS;
use super::item::{Item, Meaning, kind};
use crate::generation::{BYTES_PER_TOKEN, Brief, Function};
use crate::http_message::Refusal;
use crate::mcp::McpServer;
use crate::model::{Model, Said};
use crate::refusals::{invalid, refusal, required, wrong_type};
use crate::stage::Stage;

pub(super) struct Context {
    pub items: Vec<Arc<Item>>,
    /// Where the request's own input begins.
    own: usize,
    /// The input asks for a compaction.
    pub triggers_compaction: bool,
}

pub(super) fn conversation_of(body: &Value) -> Option<&str> {
    body["conversation"].as_str().or(body["conversation"]["id"].as_str())
}

/// Whether the request builds on something that an earlier response left at the provider.
pub(super) fn is_chained(body: &Value) -> bool {
    body["previous_response_id"].is_string() || given(body).any(|item| kind(item) == "item_reference")
}

fn given(body: &Value) -> impl Iterator<Item = &Value> {
    body["input"].as_array().into_iter().flatten()
}

/// Each function that the request offers, with its namespace if it is in one.
pub(super) fn functions(body: &Value) -> impl Iterator<Item = (&Value, Option<&str>)> {
    let tools = body["tools"].as_array().into_iter().flatten();
    let all = tools.flat_map(|tool| {
        let members = tool["tools"].as_array().into_iter().flatten();
        std::iter::once((tool, None)).chain(members.map(|member| (member, tool["name"].as_str())))
    });
    all.filter(|(tool, _)| tool["type"] == "function")
}

/// What the request gives the model beside its context.
fn settings(body: &Value, model: &Model) -> Brief {
    let offered = functions(body).filter_map(|(tool, _)| {
        Some(Function { name: tool["name"].as_str()?, parameters: &tool["parameters"] })
    });
    let mut brief = Brief::new(body, &offered.collect::<Vec<_>>(), &body["text"]["format"], model);
    if let Some(instructions) = body["instructions"].as_str() {
        brief.instruct(instructions);
    }
    brief.mcp.servers = McpServer::among(&body["tools"]);
    brief.tools.extend(model.mcp_tools(&brief.mcp.servers));
    // An agent's definition holds its functions, which are taken to be the script's.
    if body["agent_reference"].is_object() {
        let moves = model.script.tasks.values().flat_map(|task| task.moves());
        brief.tools.extend(moves.filter(|step| step.mcp.is_none()).filter_map(|step| step.call.clone()));
    }
    // A saved prompt brings tools that we cannot see, so they are taken to be the script's.
    if body["prompt"].is_object() && brief.tools.is_empty() {
        let moves = model.script.tasks.values().flat_map(|task| task.moves());
        brief.tools.extend(moves.filter_map(|step| step.call.clone()));
    }
    brief
}

impl Context {
    pub fn input(&self) -> &[Arc<Item>] {
        &self.items[self.own..]
    }

    pub fn brief(&self, body: &Value, stage: &Stage) -> Brief {
        let mut brief = settings(body, &stage.model);
        for item in &self.items {
            brief.context.extend(stage.sessions.written_before(&item.id));
            item.meaning.clone().tell(&mut brief);
        }
        brief
    }

    /// The items after the newest compaction, and whether there is one.
    fn live(&self) -> (&[Arc<Item>], bool) {
        let newest = self.items.iter().rposition(|item| matches!(item.meaning, Meaning::Compaction(_)));
        (&self.items[newest.map_or(0, |place| place + 1)..], newest.is_some())
    }

    pub fn tokens(&self) -> usize {
        let (live, compacted) = self.live();
        let bytes: usize = live.iter().map(|item| item.json.len()).sum();
        bytes.div_ceil(BYTES_PER_TOKEN) + if compacted { SUMMARY_TOKENS } else { 0 }
    }

    pub fn check_approvals(&self) -> Result<(), Refusal> {
        let mut brief = Brief::default();
        let of_mcp = self.items.iter().filter(|item| matches!(item.meaning, Meaning::Mcp(_)));
        of_mcp.for_each(|item| item.meaning.clone().tell(&mut brief));
        brief.mcp.asked.first().map_or(Ok(()), |call| {
            let message =
                format!("The following MCP approval requests do not have an approval: {}.", call.id);
            Err(invalid("input", &message))
        })
    }

    fn check(&self) -> Result<(), Refusal> {
        let mut ids = HashSet::new();
        if let Some(item) = self.items.iter().find(|item| !ids.insert(&item.id)) {
            let message = format!(
                "Duplicate item found with id {}. Remove duplicate items from your input and try again.",
                item.id
            );
            return Err(invalid("input", &message));
        }
        let (mut calls, mut unanswered) = (HashSet::new(), Vec::new());
        for said in self.live().0.iter().filter_map(|item| item.said()) {
            match said {
                Said::Call { id, .. } if calls.insert(id) => unanswered.push(id),
                Said::Result { id, .. } if calls.contains(id) => unanswered.retain(|call| *call != id),
                Said::Result { id, .. } => {
                    let message = format!("No tool call found for function call output with call_id {id}.");
                    return Err(invalid("input", &message));
                }
                _ => {}
            }
        }
        unanswered.first().map_or(Ok(()), |id| {
            Err(invalid("input", &format!("No tool output found for function call {id}.")))
        })
    }
}

impl Responses {
    /// The items that the request inherits.
    fn inherited(&self, body: &Value) -> Result<&[Arc<Item>], Refusal> {
        match (conversation_of(body), body["previous_response_id"].as_str()) {
            (Some(_), Some(_)) => Err(refusal(
                400,
                Some("mutually_exclusive_parameters"),
                None,
                "Mutually exclusive parameters. Ensure you are only providing one of: \
                 'previous_response_id' or 'conversation'.",
            )),
            (Some(id), None) => Ok(&self.conversation(id)?.items),
            (None, Some(id)) => {
                self.stored.get(id).map(|parent| parent.lineage.as_slice()).ok_or_else(|| {
                    let message = format!("Previous response with id '{id}' not found.");
                    refusal(400, Some("previous_response_not_found"), Some("previous_response_id"), &message)
                })
            }
            (None, None) => Ok(&[]),
        }
    }

    /// What the model would be given, as far as that can be told of a request that may be refused.
    pub(super) fn preview(&self, body: &Value, model: &Model) -> Brief {
        let mut brief = settings(body, model);
        self.inherited(body).into_iter().flatten().for_each(|item| item.meaning.clone().tell(&mut brief));
        if let Some(text) = body["input"].as_str() {
            brief.hear(Said::User(text.to_owned()));
        }
        given(body).for_each(|item| self.meaning(item, model).tell(&mut brief));
        brief
    }

    pub(super) fn meaning(&self, item: &Value, model: &Model) -> Meaning {
        match item["id"].as_str().filter(|_| kind(item) == "item_reference") {
            Some(id) => self.items.get(id).map_or(Meaning::Nothing, |item| item.meaning.clone()),
            None => Meaning::of(item, model),
        }
    }

    pub(super) fn context(&self, body: &Value, stage: &mut Stage) -> Result<Context, Refusal> {
        let mut items = self.inherited(body)?.to_vec();
        let own = items.len();
        match &body["input"] {
            Value::String(text) => items.push(Item::user_message(text, stage)),
            Value::Array(given) => items.extend(self.parse_items(given, "input", stage)?),
            Value::Null => {}
            _ => return Err(wrong_type("input", "a string or an array")),
        }
        let triggers_compaction = given(body).any(|item| kind(item) == "compaction_trigger");
        let context = Context { items, own, triggers_compaction };
        context.check().map(|()| context)
    }

    /// The items in the list at `param`, with each reference replaced by what it names.
    pub(super) fn parse_items(
        &self,
        given: &[Value],
        param: &str,
        stage: &mut Stage,
    ) -> Result<Vec<Arc<Item>>, Refusal> {
        let mut items = Vec::with_capacity(given.len());
        for (index, item) in given.iter().enumerate() {
            let place = || format!("{param}[{index}]");
            match kind(item) {
                "compaction_trigger" => {}
                "item_reference" => {
                    let id = required(item, "id", || place() + ".")?;
                    items.push(self.items.get(id).cloned().ok_or_else(|| {
                        let message = format!(
                            "Item with id '{id}' not found. Items are not persisted when `store` is set to false."
                        );
                        refusal(404, None, Some(param), &message)
                    })?);
                }
                _ => items.push(Item::parse(item, &place, stage)?),
            }
        }
        Ok(items)
    }
}
