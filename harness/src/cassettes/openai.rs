//! Recordings of OpenAI and Azure OpenAI.

use std::collections::HashMap;

use scenarios::config::Move;
use scenarios::script::Script;
use serde_json::{Map, Value};
use url::Url;

use super::body::Message;
use super::file::runs_model;
use super::ids::Ids;
use super::reply::{Reply, list, text};
use super::vendor::{Vendor, say, script_of};

/// The items that the mock adds by its own rules, which are part of what is compared.
const UNSCRIPTED: [&str; 5] =
    ["reasoning", "compaction", "mcp_list_tools", "tool_search_call", "tool_search_output"];

#[derive(Default)]
pub struct OpenAi {
    ids: Ids,
    /// The calls since the user last spoke, by the id of the response or conversation that holds them.
    calls: HashMap<String, Vec<Move>>,
}

impl Vendor for OpenAi {
    fn name(&self) -> &'static str {
        "OpenAI and Azure"
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["api.openai.com", "openai.azure.com", "cognitiveservices.azure.com", "services.ai.azure.com"]
    }

    fn runs_model(&self, url: &Url) -> bool {
        runs_model(url)
    }

    fn read(&self, reply: &Message) -> Reply {
        Reply::of(reply)
    }

    fn is_finished(&self, reply: &Reply) -> bool {
        reply.is_finished()
    }

    fn event_order(&self, reply: &Reply) -> Vec<String> {
        reply.event_order()
    }

    fn script(&mut self, request: &Value, later: &[Reply]) -> Script {
        // A background response shows its output only when it is read again.
        let finished =
            later.iter().find(|each| each.object["id"] == later[0].object["id"] && each.is_finished());
        let reply = &finished.unwrap_or(&later[0]).object;
        let conversation = request["conversation"].get("id").unwrap_or(&request["conversation"]);
        let parent = request["previous_response_id"].as_str().or(conversation.as_str());
        let inherited = parent.filter(|_| !request["input"].is_string()).and_then(|id| self.calls.get(id));
        let mut earlier = inherited.cloned().unwrap_or_default();
        for item in list(&request["input"]).iter().chain(list(&request["messages"])) {
            match item["role"] == "user" {
                true => earlier.clear(),
                false => earlier.extend(moves(item).into_iter().filter(|step| step.call.is_some())),
            }
        }
        let with_runner = |item: &Value| {
            let is_clients = item["tool_calls"].is_array() || item["call_id"].is_string();
            moves(item).into_iter().map(move |step| (is_clients && step.call.is_some(), step))
        };
        let new: Vec<(bool, Move)> = output(reply).flat_map(with_runner).collect();
        let script = script_of(&earlier, &new);
        earlier.extend(new.into_iter().map(|(_, step)| step).filter(|step| step.call.is_some()));
        for id in [&reply["id"], conversation].into_iter().filter_map(Value::as_str) {
            self.calls.insert(id.to_owned(), earlier.clone());
        }
        script
    }

    fn learn(&mut self, recorded: &Reply, ours: &Reply) {
        self.ids.learn(recorded, ours);
    }

    fn rewrite(&self, request: &mut Value) {
        self.ids.replace_in(request);
    }

    fn target(&self, url: &Url) -> String {
        self.ids.target(url)
    }

    fn unscriptable(&self, request: &Value, reply: &Value) -> Option<String> {
        if request["n"].as_u64() > Some(1) {
            return Some("several choices".to_owned());
        }
        output(reply).find_map(|item| match item["type"].as_str() {
            _ if !text(&item["refusal"]).is_empty() => Some("a refusal".to_owned()),
            _ if list(&item["content"]).iter().any(|part| part["type"] == "refusal") => {
                Some("a refusal".to_owned())
            }
            None | Some("message") => None,
            Some(kind) => (!UNSCRIPTED.contains(&kind) && call(item).is_none()).then(|| format!("`{kind}`")),
        })
    }
}

/// A response's items, or a completion's message.
fn output(reply: &Value) -> impl Iterator<Item = &Value> {
    list(&reply["output"]).iter().chain(reply["choices"][0].get("message"))
}

fn moves(item: &Value) -> Vec<Move> {
    let parts = list(&item["content"]).iter().filter(|part| part["type"] == "output_text");
    let words: String = parts.map(|part| text(&part["text"])).chain(item["content"].as_str()).collect();
    say(&words).into_iter().chain(list(&item["tool_calls"]).iter().chain([item]).filter_map(call)).collect()
}

fn call(item: &Value) -> Option<Move> {
    let one = |name: &str, value: &Value| Map::from_iter([(name.to_owned(), value.clone())]);
    let members = |object: &Value| object.as_object().cloned().unwrap_or_default();
    let kind = item["type"].as_str()?;
    // Chat Completions keeps a call's members under its type.
    let own = item.get(kind).unwrap_or(item);
    let (tool, args) = match kind {
        "function" | "function_call" | "mcp_call" | "mcp_approval_request" => {
            (text(&own["name"]), serde_json::from_str(text(&own["arguments"])).unwrap_or_default())
        }
        "custom" | "custom_tool_call" => (text(&own["name"]), one("input", &own["input"])),
        "shell_call" => ("shell", members(&item["action"])),
        "local_shell_call" => ("local_shell", one("command", &item["action"]["command"])),
        "tool_search_call" if item["execution"] == "client" => ("tool_search", members(&item["arguments"])),
        "apply_patch_call" => ("apply_patch", members(&item["operation"])),
        "web_search_call" => ("web_search", one("query", &item["action"]["query"])),
        "file_search_call" => ("file_search", one("query", &item["queries"][0])),
        "code_interpreter_call" => ("code_interpreter", one("code", &item["code"])),
        _ => return None,
    };
    let mcp = item["server_label"].as_str().map(str::to_owned);
    Some(Move { call: Some(tool.to_owned()), args, mcp, ..Move::default() })
}
