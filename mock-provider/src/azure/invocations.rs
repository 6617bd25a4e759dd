//! The Invocations protocol, on which the platform keeps no history and the agent defines both bodies.

use std::sync::Arc;

use boundary::{Description, Exchange, Frame, Handled, HttpReply, HttpRequest};
use parking_lot::Mutex;
use scenarios::config::Memory;
use scenarios::history::{ModelRequest, Speaker, TurnStatus};
use scenarios::placeholders::Placeholders;
use scenarios::point::{Point, Role, Trait};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sessions::{SESSION_ID, Sessions};
use crate::context::Context;
use crate::json::{Field, JsonType};
use crate::mcp::McpServer;
use crate::model::{ContextItem, Model};
use crate::openai::content::{Content, model_messages, speaker};
use crate::openai::error::{ApiError, ErrorObject};
use crate::openai::failure::turn_error;
use crate::openai::item_id;
use crate::openai::request::unchecked_body;
use crate::openai::responses::{Host, HostedSession};
use crate::turn::generation::{
    EventFormat, Foreground, ForegroundFormat, Generation, Mode, ModelInput, OutputItem, PendingEvent,
};

const TOKEN: &str = "invocation.token";
const DONE: &str = "invocation.done";
const ERROR: &str = "invocation.error";

#[derive(Default, Deserialize)]
#[serde(default)]
struct Options {
    stream: Field<bool>,
}

/// An element of any list in the body. With a `role`, it is taken for a message.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    role: Field<String>,
    content: Content,
    text: Content,
}

impl JsonType for Options {}
impl JsonType for Message {}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Event<'a> {
    Token { content: &'a str },
    Done { full_text: String, session_id: &'a str, invocation_id: &'a str },
    Error { error: ErrorObject },
}

/// The reply of an agent for which the config gives none.
#[derive(Serialize)]
struct UsualReply<'a> {
    response: &'a str,
    session_id: &'a str,
    invocation_id: &'a str,
}

pub(super) struct Invocation {
    sessions: Arc<Mutex<Sessions>>,
    session: HostedSession,
    /// What the agent adds to its memory if the turn completes.
    to_remember: Option<Vec<ContextItem>>,
}

/// Every text in a body of any shape.
fn texts(request: &HttpRequest) -> Vec<(Speaker, String)> {
    let mut texts = Vec::new();
    match request.json() {
        Value::Null => texts.push((Speaker::Other, String::from_utf8_lossy(&request.body).into_owned())),
        body => collect_texts(body, &mut texts),
    }
    texts
}

fn collect_texts(value: &Value, texts: &mut Vec<(Speaker, String)>) {
    match value {
        Value::String(text) => texts.push((Speaker::Other, text.clone())),
        Value::Array(items) => {
            for item in items {
                match Field::<Message>::deserialize(item) {
                    Ok(Field::Valid(Message { role: Field::Valid(role), content, text })) => {
                        texts.push((
                            speaker(Some(&role)),
                            if content.is_absent() { text } else { content }.joined(),
                        ));
                    }
                    _ => collect_texts(item, texts),
                }
            }
        }
        Value::Object(members) => members.values().for_each(|member| collect_texts(member, texts)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// What `texts` say to the model, and whether they are a whole transcript rather than one more message.
fn to_context(texts: Vec<(Speaker, String)>, model: &Model) -> (Vec<ContextItem>, bool) {
    let (mut transcript, mut loose) = (Vec::new(), Vec::new());
    for (speaker, text) in texts {
        match speaker {
            Speaker::User => transcript.push(ContextItem::User(text)),
            Speaker::Model | Speaker::Tool => transcript.push(ContextItem::Assistant(text)),
            Speaker::System | Speaker::Other => loose.push(text),
        }
    }
    loose.retain(|text| !model.recognise(text).is_empty());
    let is_whole = !transcript.is_empty() || loose.iter().flat_map(|text| model.recognise(text)).count() > 1;
    // Members come in any order, and the newest message is the one that the model has to answer.
    loose.sort_by_key(|text| model.asks_no_work(text));
    loose.dedup();
    let mut latest: Vec<ContextItem> = loose.into_iter().map(ContextItem::User).collect();
    latest.retain(|item| transcript.last() != Some(item));
    transcript.extend(latest);
    (transcript, is_whole)
}

fn model_input(items: impl IntoIterator<Item = ContextItem>, model: &Model) -> ModelInput {
    let server = |(label, url): (&String, &String)| McpServer {
        label: label.clone(),
        url: Some(url.clone()),
        ..McpServer::default()
    };
    let mut input = ModelInput::default();
    input.set_mcp_servers(model.script.agent.mcp.iter().map(server).collect(), model);
    items.into_iter().for_each(|item| input.push(item));
    input
}

fn named_session(request: &HttpRequest) -> Option<String> {
    request.param(SESSION_ID).filter(|id| !id.is_empty())
}

fn is_streamed(request: &HttpRequest) -> bool {
    unchecked_body::<Options>(request).stream.is_true()
        || request.header("accept").is_some_and(|accept| accept.contains("text/event-stream"))
}

pub(super) fn describe(point: Point, request: &HttpRequest, context: &Context<'_>) -> Description {
    let texts = texts(request);
    let model = context.for_history(|| {
        let (streamed, messages) = (is_streamed(request), model_messages(texts.clone()));
        Some(ModelRequest {
            protocol: "Invocations".to_owned(),
            streamed,
            messages,
            ..ModelRequest::default()
        })
    });
    let input = model_input(to_context(texts, context.model).0, context.model);
    let conversations = named_session(request).into_iter().collect();
    Description { model, conversations, ..input.describe(point.role(Role::Invocation), context.model) }
}

pub(super) fn invoke(
    agent: &str,
    sessions: &Arc<Mutex<Sessions>>,
    running: &mut Foreground<Invocation>,
    exchange: &Exchange,
    context: &mut Context<'_>,
) -> Result<Handled, ApiError> {
    let (request, named) = (&exchange.request, named_session(&exchange.request));
    let (given, is_whole) = to_context(texts(request), context.model);
    let remembers = !is_whole && context.model.script.agent.memory != Memory::None;
    let (session, memory) = {
        let mut all = sessions.lock();
        let mut own = all.of_agent(agent, exchange, context);
        own.named = named.as_deref();
        let session = own.session_for_turn(None, context)?;
        let memory = if remembers { own.open(&session.id)?.memory.clone() } else { Vec::new() };
        (session, memory)
    };
    let mut input = model_input(memory.into_iter().chain(given.clone()), context.model);
    input.workspace = Some(session.id.clone());
    let (id, mode) =
        (context.ids.generate("inv_", 32), Mode { streamed: is_streamed(request), background: false });
    context.outbox.headers.push((exchange.seq, "x-agent-invocation-id", id.clone()));
    let mut generation = Generation::new(id, input, mode, item_id, exchange, context);
    generation.traits.push(Trait::Unnumbered);
    let invocation =
        Invocation { sessions: sessions.clone(), session, to_remember: remembers.then_some(given) };
    Ok(running.start(generation, invocation, context))
}

fn answer(generation: &Generation) -> String {
    generation.output.iter().filter(|item| item.is_answer()).map(|item| item.text.as_str()).collect()
}

impl EventFormat for Invocation {
    fn name(&self, event: &PendingEvent, item: Option<&OutputItem>, _: &Generation) -> Option<&'static str> {
        match event {
            PendingEvent::Delta(_) if item.is_some_and(OutputItem::is_answer) => Some(TOKEN),
            PendingEvent::Ended(TurnStatus::Completed) => Some(DONE),
            PendingEvent::Ended(_) => Some(ERROR),
            _ => None,
        }
    }

    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame {
        let (session_id, invocation_id) = (self.session.id.as_str(), generation.id());
        match event {
            PendingEvent::Delta(delta) => Frame::json(None, &Event::Token { content: &delta.text }),
            _ if name == DONE => Frame::json(
                Some("done"),
                &Event::Done { full_text: answer(generation), session_id, invocation_id },
            ),
            _ => Frame::json(
                Some("error"),
                &Event::Error { error: turn_error(generation.failure_code()).error },
            ),
        }
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        matches!(event, PendingEvent::Ended(TurnStatus::Completed))
            .then(|| answer(generation))
            .into_iter()
            .collect()
    }
}

impl ForegroundFormat for Invocation {
    fn finish(self, generation: &Generation, context: &mut Context<'_>) -> Option<HttpReply> {
        let (completed, answer) = (generation.ended == Some(TurnStatus::Completed), answer(generation));
        if let Some(given) = self.to_remember.filter(|_| completed)
            && let Some(session) = self.sessions.lock().alive(&self.session.id)
        {
            session.memory.extend(given.into_iter().chain([ContextItem::Assistant(answer.clone())]));
        }
        if generation.mode.streamed {
            return None;
        }
        if !completed {
            let reply = turn_error(generation.failure_code()).reply();
            return Some(reply.with_header("x-platform-error-source", "upstream"));
        }
        let (session_id, invocation_id) = (self.session.id.as_str(), generation.id());
        let template = context.model.script.agent.reply.as_ref();
        let values = Placeholders::default()
            .with("answer", &answer)
            .with("session", session_id)
            .with("invocation", invocation_id);
        let reply = match template.map(|template| values.fill_json(template)) {
            None => HttpReply::json(200, &UsualReply { response: &answer, session_id, invocation_id }),
            Some(Value::String(text)) => HttpReply::bytes(200, "text/plain; charset=utf-8", text),
            Some(body) => HttpReply::json(200, &body),
        };
        let gives_id = template.is_none_or(|template| template.to_string().contains("{session}"));
        let conversations =
            (self.session.is_new && gives_id).then_some(self.session.id).into_iter().collect();
        Some(HttpReply { conversations, texts: vec![answer], ..reply })
    }
}
