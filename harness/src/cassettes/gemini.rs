//! Recordings of the Gemini API.

use std::collections::HashMap;

use scenarios::config::{Move, OtherVendor};
use scenarios::script::{Script, items};
use serde_json::{Value, json};
use url::{Position, Url};

use super::body::Message;
use super::reply::{Reply, list, text};
use super::vendor::{Vendor, call, say, script_of_blocks};

const SIGNATURE: &str = "thoughtSignature";
/// The members of a part that a script, or the mock by its own rules, can give.
const SCRIPTABLE: [&str; 4] = ["text", "thought", "functionCall", SIGNATURE];

/// What the mock gave in place of each recorded call's id and signature. Null where it gave none.
#[derive(Default)]
pub struct Gemini(HashMap<String, Value>);

impl Vendor for Gemini {
    fn name(&self) -> &'static str {
        "Gemini"
    }

    fn hosts(&self) -> &'static [&'static str] {
        &["generativelanguage.googleapis.com"]
    }

    fn other(&self) -> Option<OtherVendor> {
        Some(OtherVendor::Gemini)
    }

    fn runs_model(&self, url: &Url) -> bool {
        [":generateContent", ":streamGenerateContent"].iter().any(|method| url.path().ends_with(method))
    }

    fn read(&self, reply: &Message) -> Reply {
        let reply = Reply::assembled(reply, whole);
        // Without `alt=sse`, the chunks are one array.
        reply
            .object
            .as_array()
            .map(|chunks| Reply { object: whole(chunks), events: Vec::new() })
            .unwrap_or(reply)
    }

    fn is_finished(&self, reply: &Reply) -> bool {
        reply.events.iter().any(|chunk| chunk["candidates"][0]["finishReason"].is_string())
    }

    fn event_order(&self, reply: &Reply) -> Vec<String> {
        let mut names: Vec<String> = reply.events.iter().map(chunk_name).collect();
        // The last of a run of texts may carry the finish reason.
        names.reverse();
        names.dedup_by(|earlier, later| {
            ["text", "thought"].contains(&earlier.as_str()) && later.split('+').next() == Some(earlier)
        });
        names.reverse();
        names
    }

    fn unscriptable(&self, request: &Value, reply: &Value) -> Option<String> {
        if request["generationConfig"]["candidateCount"].as_u64() > Some(1) {
            return Some("several choices".to_owned());
        }
        let mut members = parts(reply).iter().filter_map(Value::as_object).flat_map(|part| part.keys());
        members.find(|name| !SCRIPTABLE.contains(&name.as_str())).map(|name| format!("`{name}`"))
    }

    fn script(&mut self, request: &Value, later: &[Reply]) -> Script {
        let history = items(&request["contents"]).iter().flat_map(|content| {
            items(&content["parts"]).iter().map(|part| (part, content["role"] != "model"))
        });
        script_of_blocks(history, parts(&later[0].object), step)
    }

    fn learn(&mut self, recorded: &Reply, ours: &Reply) {
        let is_call = |part: &&Value| part["functionCall"].is_object();
        let [recorded, ours] = [recorded, ours].map(|reply| parts(&reply.object).iter().filter(is_call));
        for (theirs, own) in recorded.zip(ours) {
            for pointer in ["/functionCall/id", "/thoughtSignature"] {
                let own = own.pointer(pointer).cloned().unwrap_or_default();
                self.0.extend(theirs.pointer(pointer).map(|theirs| (url_safe(text(theirs)), own)));
            }
        }
    }

    fn rewrite(&self, request: &mut Value) {
        match request {
            Value::Array(elements) => elements.iter_mut().for_each(|element| self.rewrite(element)),
            Value::Object(members) => members.retain(|name, member| {
                let is_handle = ["id", SIGNATURE, "thought_signature"].contains(&name.as_str());
                match member.as_str().filter(|_| is_handle).and_then(|handle| self.0.get(&url_safe(handle))) {
                    Some(Value::Null) => return false,
                    Some(own) => member.clone_from(own),
                    None => self.rewrite(member),
                }
                true
            }),
            _ => {}
        }
    }

    /// The query may hold the key.
    fn target(&self, url: &Url) -> String {
        let mut target = url.clone();
        target.query_pairs_mut().clear().extend_pairs(url.query_pairs().filter(|(name, _)| name != "key"));
        target[Position::BeforePath..Position::AfterQuery].to_owned()
    }
}

/// The Python SDK sends a signature back in base64's other alphabet.
fn url_safe(signature: &str) -> String {
    signature.replace('+', "-").replace('/', "_")
}

fn parts(reply: &Value) -> &[Value] {
    list(&reply["candidates"][0]["content"]["parts"])
}

fn step(part: &Value) -> Option<Move> {
    match part.get("functionCall").or(part.get("function_call")) {
        Some(made) => call(&made["name"], &made["args"]),
        None => say(text(&part["text"])).filter(|_| part["thought"] != true),
    }
}

fn part_name(part: &Value) -> &str {
    match part["text"].as_str() {
        _ if part["functionCall"].is_object() => "call",
        Some("") => "empty",
        Some(_) if part["thought"] == true => "thought",
        Some(_) => "text",
        None => "other",
    }
}

/// A chunk has no type, so it is named for what it carries.
fn chunk_name(chunk: &Value) -> String {
    let finish = chunk["candidates"][0]["finishReason"].as_str().map(|reason| format!("finish({reason})"));
    let carried: Vec<&str> = parts(chunk).iter().map(part_name).chain(finish.as_deref()).collect();
    if carried.is_empty() { "nothing".to_owned() } else { carried.join("+") }
}

/// The reply that these chunks add up to.
fn whole(chunks: &[Value]) -> Value {
    let all: Vec<&Value> = chunks.iter().flat_map(parts).collect();
    let is_text = |part: &Value| ["text", "empty"].contains(&part_name(part));
    let joined = |run: &[&Value]| match run {
        [only] => (*only).clone(),
        _ => json!({"text": run.iter().map(|part| text(&part["text"])).collect::<String>()}),
    };
    let parts: Vec<Value> = all.chunk_by(|last, next| is_text(last) && is_text(next)).map(joined).collect();
    json!({"candidates": [{"content": {"parts": parts}}]})
}
