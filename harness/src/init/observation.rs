//! What a run with no script shows of an application.

use indexmap::IndexSet;
use scenarios::claim::Evidence;
use scenarios::history::{EntryKind, History, ModelRequest, OfferedTool, Request};
use scenarios::script::DELEGATION;

/// Enough of a side request's instructions to tell it from the others.
const PATTERN_CHARACTERS: usize = 60;

#[derive(Default)]
pub struct Observation {
    /// The request that does the task.
    pub main: ModelRequest,
    /// Its protocol, and those of the requests that nothing tells apart from it.
    pub protocols: IndexSet<String>,
    /// The client library that sent it.
    pub client: Option<String>,
    pub tools: Vec<OfferedTool>,
    pub sides: Vec<SideRequest>,
    pub has_workspace: bool,
    /// The user said the message in a voice session.
    pub is_spoken: bool,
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
        let seen = history.model_requests();
        let with_user_text = || seen.iter().filter(|(_, model)| model.user_texts().next().is_some());
        let rank = |each: &ModelRequest| {
            let has_message =
                message.is_some_and(|text| each.user_texts().any(|said| said.contains(text.trim())));
            let is_known =
                SideRequest::of(each).is_some_and(|side| known.iter().any(|other| other.when == side.when));
            (
                !is_known,
                has_message,
                each.tools.len() - usize::from(each.forced.is_some() && !each.tools.is_empty()),
                each.streamed,
                each.schema.is_none(),
            )
        };
        let (main_request, main) = with_user_text().rev().max_by_key(|(_, model)| rank(model))?;
        let mut observation = Self { sides: known.to_vec(), ..Self::default() };
        for tool in main.tools.iter().chain(seen.iter().flat_map(|(_, model)| &model.tools)) {
            if observation.tools.iter().all(|known| known.name != tool.name) {
                observation.tools.push(tool.clone());
            }
        }
        let own = SideRequest::of(main).map(|side| side.when);
        let is_like_main = |model: &ModelRequest| {
            model.tools.len() == main.tools.len() && SideRequest::of(model).map(|side| side.when) == own
        };
        let alike = with_user_text().map(|(_, model)| model).filter(|model| is_like_main(model));
        observation.protocols = alike.map(|model| model.protocol.clone()).collect();
        for side in with_user_text()
            .filter(|(_, model)| !model.voice)
            .filter_map(|(_, model)| SideRequest::of(model))
            .filter(|side| Some(&side.when) != own.as_ref())
        {
            let picks_main =
                regex::Regex::new(&side.when).is_ok_and(|when| when.is_match(main.system_prompt()));
            if !picks_main && observation.sides.iter().all(|known| known.when != side.when) {
                observation.sides.push(side);
            }
        }
        observation.has_workspace = history.entries.iter().any(|entry| {
            matches!(&entry.what, EntryKind::Request(Request { model: Some(model), .. }) if model.hosted_sandbox)
        });
        Some(Self { main: main.clone(), client: main_request.client.clone(), ..observation })
    }

    /// Whether the agent was saved at the provider before the run, so that no request shows its tools.
    pub fn has_unseen_agent(&self) -> bool {
        self.main.inherits
            && self.tools.is_empty()
            && self.main.system_prompt().is_empty()
            && !self.main.voice
    }

    /// The requests that could each be the main one, each with an answer of its own. The output then shows which is.
    pub fn rivals(&self) -> Vec<SideRequest> {
        let all = self.sides.iter().cloned().chain(SideRequest::of(&self.main));
        let answered = |(side, number): (SideRequest, usize)| SideRequest {
            answer: side.answer.or(Some(format!("This is reply number {number} of the trial."))),
            ..side
        };
        all.zip(1..).map(answered).collect()
    }

    /// The request in this run that may be a guardrail, answered so that it lets the message pass.
    pub fn guardrail(history: &History) -> Option<SideRequest> {
        history.model_requests().iter().filter(|(_, each)| each.tools.is_empty()).find_map(|(_, each)| {
            let mut answer = mock_provider::example_of(&each.schema.as_ref()?.value(), "Nothing to report.");
            let flags = answer.as_object_mut()?.values_mut().filter(|field| field.is_boolean());
            let lowered = flags.map(|flag| *flag = false.into()).count();
            Some(SideRequest {
                answer: Some(answer.to_string()),
                ..SideRequest::of(each).filter(|_| lowered > 0)?
            })
        })
    }
}

impl SideRequest {
    fn of(seen: &ModelRequest) -> Option<Self> {
        let line = seen.system_prompt().trim().lines().next();
        let field = || {
            Some(format!("\"{}\"", seen.schema.as_ref()?.value()["properties"].as_object()?.keys().next()?))
        };
        let pattern = line.map(|line| line.chars().take(PATTERN_CHARACTERS).collect()).or_else(field)?;
        Some(Self { when: regex::escape(&pattern), answer: None })
    }
}

pub fn last_evidence(history: &History) -> Option<&Evidence> {
    history.entries.iter().rev().find_map(|entry| match &entry.what {
        EntryKind::Outcome { evidence, .. } => Some(evidence),
        _ => None,
    })
}

pub fn succeeded(history: &History) -> bool {
    last_evidence(history).is_some_and(Evidence::succeeded)
}

/// Whether the model never got the result of a call.
pub fn has_open_call(history: &History) -> bool {
    let count =
        |is_one: fn(&EntryKind) -> bool| history.entries.iter().filter(|entry| is_one(&entry.what)).count();
    count(|what| matches!(what, EntryKind::Call(call) if call.tool != DELEGATION))
        > count(|what| matches!(what, EntryKind::ToolResult(_)))
}
