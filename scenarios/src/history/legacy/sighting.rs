//! What the application put before the model, read back from its requests in any protocol.

use serde_json::Value;

use crate::history::{Access, EntryKind, History, Request};

/// A function that the application offers.
#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    pub name: String,
    pub description: String,
    pub parameters: Value,
}

/// One request that carried words or tools.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Sighting {
    pub route: String,
    pub client: Option<String>,
    pub streamed: bool,
    pub instructions: String,
    /// What users said, in order.
    pub said: Vec<String>,
    pub tools: Vec<Tool>,
    /// The tool that the model is made to call, by name or as the last of those it must choose from.
    pub forced: Option<String>,
    /// The JSON Schema that the answer must fit.
    pub schema: Option<Value>,
}

impl Request {
    pub fn is_read(&self) -> bool {
        Access::of_http(&self.method) == Access::Read
    }
}

impl History {
    pub fn sightings(&self) -> Vec<Sighting> {
        let mut sightings: Vec<Sighting> = Vec::new();
        for entry in &self.entries {
            let EntryKind::Request(request) = &entry.what else { continue };
            let Some(mut seen) = Sighting::of(request) else { continue };
            // A session is given its agent once, and its messages later.
            let is_bare = seen.tools.is_empty() && seen.instructions.is_empty();
            if let Some(earlier) =
                sightings.last().filter(|_| is_bare && seen.route.contains("/agents/sessions"))
            {
                (seen.tools, seen.instructions) = (earlier.tools.clone(), earlier.instructions.clone());
            }
            sightings.push(seen);
        }
        sightings
    }
}

impl Sighting {
    fn of(request: &Request) -> Option<Self> {
        let body: Value =
            serde_json::from_str(&request.body).ok().filter(|_| request.point.service.is_none())?;
        let settings = if body["agent"].is_object() { &body["agent"] } else { &body };
        let tools: Vec<Tool> = list(&settings["tools"]).flat_map(Tool::all_in).collect();
        let choice = &body["tool_choice"];
        let named = choice["name"].as_str().or(choice["function"]["name"].as_str());
        let any = tools.last().filter(|_| choice == "required" || choice["mode"] == "required");
        let formats = [&settings["text"]["format"], &body["response_format"]["json_schema"]];
        let mut seen = Self {
            route: request.point.name.clone(),
            client: request.client.clone(),
            streamed: body["stream"] == true,
            instructions: text_of(&settings["instructions"]),
            forced: named.map(str::to_owned).or(any.map(|tool| tool.name.clone())),
            schema: formats.iter().find_map(|format| format.get("schema")).cloned(),
            tools,
            said: Vec::new(),
        };
        let events = list(&body["events"]).map(|event| &event["input"]);
        [&body["input"], &body["messages"], &body["items"]]
            .into_iter()
            .chain(events)
            .for_each(|input| seen.hear(input));
        (!seen.said.is_empty() || !seen.tools.is_empty() || !seen.instructions.is_empty()).then_some(seen)
    }

    fn hear(&mut self, input: &Value) {
        self.said.extend(input.as_str().map(str::to_owned));
        for item in list(input) {
            let text = text_of(&item["content"]);
            match item["role"].as_str() {
                Some("user") if !text.is_empty() => self.said.push(text),
                Some("system" | "developer") if self.instructions.is_empty() => self.instructions = text,
                _ => {}
            }
        }
    }
}

impl Tool {
    /// A namespace holds several, and a hosted tool is none of the application's.
    fn all_in(entry: &Value) -> Vec<Self> {
        if entry["type"] == "namespace" {
            return list(&entry["tools"]).flat_map(Self::all_in).collect();
        }
        let function = entry.get("function").unwrap_or(entry);
        let name = function["name"].as_str().filter(|_| entry["type"] == "function");
        let tool = |name: &str| Self {
            name: name.to_owned(),
            description: text_of(&function["description"]),
            parameters: function["parameters"].clone(),
        };
        name.map(tool).into_iter().collect()
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The text of content that is a string or a list of parts.
pub fn text_of(content: &Value) -> String {
    let parts = || list(content).filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n");
    content.as_str().map_or_else(parts, str::to_owned)
}
