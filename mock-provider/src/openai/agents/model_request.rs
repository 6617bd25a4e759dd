//! What a request puts before the model, for the history. A request that will be refused is read too.

use boundary::HttpRequest;
use scenarios::history::{ModelRequest, Speaker, digest};
use serde::Deserialize;
use serde_json::Value;

use super::agent::{SubagentOptions, TextOptions};
use super::body;
use super::environment::EnvironmentRequest;
use super::routes::Route;
use crate::json::{Echoed, Field, JsonType, TextOr};
use crate::openai::content::{Content, model_messages, speaker};
use crate::openai::tools::Tool;

#[derive(Default, Deserialize)]
#[serde(default)]
struct SessionBody {
    agent: Echoed<AgentBody>,
    agent_id: Value,
    environment: Field<EnvironmentRequest>,
    stream: Field<bool>,
    input: Messages,
    events: Field<Vec<Field<EventBody>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AgentBody {
    instructions: Echoed<String>,
    tools: Echoed<Vec<Field<Tool>>>,
    text: Field<TextOptions>,
    multi_agent: Field<SubagentOptions>,
    default_environment: Field<EnvironmentRequest>,
}

type Messages = Field<TextOr<Vec<Field<MessageBody>>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct EventBody {
    input: Messages,
    output: Content,
    error: Content,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct MessageBody {
    role: Field<String>,
    content: Content,
}

impl JsonType for SessionBody {}
impl JsonType for AgentBody {}
impl JsonType for EventBody {}
impl JsonType for MessageBody {}

/// None if the request has nothing for the model.
pub(super) fn read(route: Route, request: &HttpRequest) -> Option<ModelRequest> {
    let (mut model, streamed, in_session) = match route {
        Route::CreateSession | Route::UpdateSession | Route::Submit => {
            let body: SessionBody = body::read(request);
            (body.model_request(), body.stream.is_true(), true)
        }
        Route::CreateAgent | Route::UpdateAgent => {
            let body: AgentBody = body::read(request);
            let agent = digest_of([&body.instructions.given, &body.tools.given]);
            (ModelRequest { agent, ..body.model_request() }, false, false)
        }
        _ => return None,
    };
    if model == ModelRequest::default() {
        return None;
    }
    model.inherits = in_session && model.tools.is_empty() && model.system_prompt().is_empty();
    Some(ModelRequest { protocol: "the Agents API".to_owned(), streamed, ..model })
}

impl SessionBody {
    fn model_request(&self) -> ModelRequest {
        let of_agent = self.agent.parsed.get().map(AgentBody::model_request).unwrap_or_default();
        let inputs = [&self.input].into_iter().chain(self.events.valid().map(|event| &event.input));
        let results = self.events.valid().flat_map(|event| [&event.output, &event.error]);
        let texts = inputs.flat_map(texts).chain(results.map(|result| (Speaker::Tool, result.joined())));
        ModelRequest {
            messages: model_messages(texts),
            agent: digest_of([&self.agent.given, &self.agent_id]),
            hosted_sandbox: of_agent.hosted_sandbox || is_hosted(&self.environment),
            ..of_agent
        }
    }
}

impl AgentBody {
    fn model_request(&self) -> ModelRequest {
        ModelRequest {
            instructions: self.instructions.parsed.get().cloned().unwrap_or_default(),
            tools: self.tools.parsed.valid().flat_map(Tool::functions).filter_map(Tool::offered).collect(),
            absent_tools: self.tools.parsed.valid().filter_map(Tool::absent_kind).collect(),
            schema: self.text.get().and_then(TextOptions::schema).map(Into::into),
            hosted_sandbox: is_hosted(&self.default_environment),
            uncapped_subagents: self.multi_agent.get().is_some_and(SubagentOptions::is_uncapped),
            ..ModelRequest::default()
        }
    }
}

fn is_hosted(environment: &Field<EnvironmentRequest>) -> bool {
    environment.get().is_some_and(EnvironmentRequest::is_hosted)
}

fn texts(messages: &Messages) -> Vec<(Speaker, String)> {
    let text = |message: &MessageBody| (speaker(message.role.text()), message.content.joined());
    match messages.get() {
        Some(TextOr::Text(text)) => vec![(Speaker::User, text.clone())],
        Some(TextOr::Other(messages)) => messages.iter().filter_map(Field::get).map(text).collect(),
        None => Vec::new(),
    }
}

/// Empty if the request has neither member.
fn digest_of(members: [&Value; 2]) -> String {
    if members.iter().all(|member| member.is_null()) {
        return String::new();
    }
    let mut settings: Value = members.into_iter().cloned().collect();
    settings.sort_all_objects();
    digest(settings.to_string().as_bytes())
}
