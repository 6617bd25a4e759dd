//! What a run with no script shows of an application.

use scenarios::history::{EntryKind, History, Sighting, Tool};
use serde_json::Value;

/// Enough of a side request's instructions to tell it from the others.
const PATTERN_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Observation {
    /// The request that does the task.
    pub main: Sighting,
    pub tools: Vec<Tool>,
    pub sides: Vec<SideRequest>,
    /// A field of the application's JSON output that looks like its status, and its value.
    pub status: Option<(String, Value)>,
    pub has_workspace: bool,
}

/// A title, a guardrail or a specialist.
#[derive(Clone)]
pub struct SideRequest {
    /// A regular expression that picks it out.
    pub when: String,
    pub answer: Option<String>,
}

impl Observation {
    /// None if nothing that a user said reached the model. `known` are side requests found before.
    pub fn of(history: &History, message: Option<&str>, known: &[SideRequest]) -> Option<Self> {
        let seen = history.sightings();
        let spoken = || seen.iter().filter(|each| !each.said.is_empty());
        let rank = |each: &&Sighting| {
            let has_message =
                message.is_some_and(|text| each.said.iter().any(|said| said.contains(text.trim())));
            let is_known =
                SideRequest::of(each).is_some_and(|side| known.iter().any(|other| other.when == side.when));
            (
                has_message,
                !is_known,
                each.tools.len() - usize::from(each.forced.is_some() && !each.tools.is_empty()),
                each.streamed,
                each.schema.is_none(),
            )
        };
        let main = spoken().rev().max_by_key(rank)?.clone();
        let mut observation = Self { sides: known.to_vec(), status: status(history), ..Self::default() };
        for tool in main.tools.iter().chain(seen.iter().flat_map(|each| &each.tools)) {
            if observation.tools.iter().all(|known| known.name != tool.name) {
                observation.tools.push(tool.clone());
            }
        }
        let own = SideRequest::of(&main).map(|side| side.when);
        for side in spoken().filter_map(SideRequest::of).filter(|side| Some(&side.when) != own.as_ref()) {
            let picks_main =
                regex::Regex::new(&side.when).is_ok_and(|when| when.is_match(&main.instructions));
            if !picks_main && observation.sides.iter().all(|known| known.when != side.when) {
                observation.sides.push(side);
            }
        }
        observation.has_workspace = history.entries.iter().any(
            |entry| matches!(&entry.what, EntryKind::Request(request) if request.body.contains("openai_hosted")),
        );
        Some(Self { main, ..observation })
    }

    /// The request in this run that may be a guardrail, answered so that it lets the message pass.
    pub fn guardrail(history: &History) -> Option<SideRequest> {
        history.sightings().iter().filter(|each| each.tools.is_empty()).find_map(|each| {
            let mut answer = mock_provider::example_of(each.schema.as_ref()?, "Nothing to report.");
            let flags = answer.as_object_mut()?.values_mut().filter(|field| field.is_boolean());
            let lowered = flags.map(|flag| *flag = false.into()).count();
            Some(SideRequest {
                answer: Some(answer.to_string()),
                ..SideRequest::of(each).filter(|_| lowered > 0)?
            })
        })
    }

    pub fn protocol(&self) -> &'static str {
        match &self.main.route {
            route if route.contains("/chat/") => "Chat Completions",
            route if route.contains("/agents") => "the Agents API",
            _ => "Responses",
        }
    }
}

impl SideRequest {
    fn of(seen: &Sighting) -> Option<Self> {
        let line = seen.instructions.trim().lines().next();
        let field =
            || Some(format!("\"{}\"", seen.schema.as_ref()?["properties"].as_object()?.keys().next()?));
        let pattern = line.map(|line| line.chars().take(PATTERN_CHARACTERS).collect()).or_else(field)?;
        Some(Self { when: regex::escape(&pattern), answer: None })
    }
}

fn status(history: &History) -> Option<(String, Value)> {
    let documents = history.entries.iter().rev().find_map(|entry| match &entry.what {
        EntryKind::Outcome { evidence, .. } => Some(evidence.documents()),
        _ => None,
    })?;
    documents.iter().rev().find_map(|document| {
        ["/status", "/state", "/ok", "/success", "/done", "/type"].iter().find_map(|pointer| {
            let value = document.pointer(pointer).filter(|value| value.is_string() || value.is_boolean())?;
            Some(((*pointer).to_owned(), value.clone()))
        })
    })
}
