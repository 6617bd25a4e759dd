//! The Invocations protocol, on which the platform keeps no history and the agent defines both bodies.

use bytes::Bytes;
use scenarios::config::Memory;
use scenarios::history::TurnStatus;
use scenarios::placeholders::Placeholders;
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use super::surfaces::mcp_tools;
use crate::generation::{
    Beat, Brief, Conclusion, Delivery, Dialect, Foreground, Generation, Piece, failure_json, failure_reply,
};
use crate::http_message::{Answer, Exchange, Incoming, Refusal};
use crate::mcp::McpServer;
use crate::model::{Model, Said, text_of};
use crate::protocol::{Handled, Label};
use crate::stage::hosted::Sessions;
use crate::stage::{Frame, Stage};

const TOKEN: &str = "invocation.token";
const DONE: &str = "invocation.done";
const ERROR: &str = "invocation.error";

pub(super) struct Invocation {
    session: String,
    /// What the agent adds to its memory if the turn completes.
    heard: Option<Vec<Said>>,
}

/// What a body of any shape says, and whether it is a transcript rather than one more message.
fn read(request: &Incoming, model: &Model) -> (Vec<Said>, bool) {
    let (mut transcript, mut texts) = (Vec::new(), Vec::new());
    match request.json() {
        Value::Null => texts.push(String::from_utf8_lossy(&request.body).into_owned()),
        body => gather(body, &mut transcript, &mut texts),
    }
    texts.retain(|text| !model.recognise(text).is_empty());
    let is_whole = !transcript.is_empty() || texts.iter().flat_map(|text| model.recognise(text)).count() > 1;
    // Members come in any order, and the newest message is the one that the model has to answer.
    texts.sort_by_key(|text| model.is_small_talk(text));
    texts.dedup();
    let mut latest: Vec<Said> = texts.into_iter().map(Said::User).collect();
    latest.retain(|said| transcript.last() != Some(said));
    transcript.extend(latest);
    (transcript, is_whole)
}

fn gather(value: &Value, transcript: &mut Vec<Said>, texts: &mut Vec<String>) {
    match value {
        Value::String(text) => texts.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                let text = || text_of(item.get("content").unwrap_or(&item["text"]));
                match item["role"].as_str() {
                    Some("user") => transcript.push(Said::User(text())),
                    Some("system" | "developer") => texts.push(text()),
                    Some(_) => transcript.push(Said::Assistant(text())),
                    None => gather(item, transcript, texts),
                }
            }
        }
        Value::Object(members) => members.values().for_each(|member| gather(member, transcript, texts)),
        _ => {}
    }
}

fn brief(context: Vec<Said>, model: &Model) -> Brief {
    let mut brief = Brief::default();
    brief.mcp.servers = McpServer::among(&mcp_tools(&model.script).collect());
    brief.tools = model.mcp_tools(&brief.mcp.servers).into_iter().collect();
    context.into_iter().for_each(|said| brief.hear(said));
    brief
}

pub(super) fn label(point: Point, request: &Incoming, stage: &Stage) -> Label {
    let (context, _) = read(request, &stage.model);
    brief(context, &stage.model).label(point.role(Role::Invocation), &stage.model)
}

pub(super) fn invoke(
    running: &mut Foreground<Invocation>,
    exchange: &Exchange,
    stage: &mut Stage,
) -> Result<Handled, Refusal> {
    let request = &exchange.request;
    let named = request.param("agent_session_id").filter(|id| !id.is_empty());
    let session = Sessions::for_turn(named.as_deref(), None, exchange, stage)?;
    let (heard, is_whole) = read(request, &stage.model);
    let remembers = !is_whole && stage.model.script.agent.memory != Memory::None;
    let memory = stage.sessions.live(&session).filter(|_| remembers).map(|session| session.memory.clone());
    let mut brief = brief(memory.into_iter().flatten().chain(heard.clone()).collect(), &stage.model);
    brief.session = Some(session.clone());
    let streamed = request.json()["stream"] == true
        || request.header("accept").is_some_and(|accept| accept.contains("text/event-stream"));
    let id = stage.ids.mint("inv_", 32);
    stage.sessions.add_header(exchange.seq, "x-agent-invocation-id", &id);
    let mut generation =
        Generation::new(id, brief, Delivery { streamed, background: false }, exchange, stage);
    generation.traits.push(Trait::Unnumbered);
    Ok(running.begin(generation, Invocation { session, heard: remembers.then_some(heard) }, stage))
}

impl Conclusion for Invocation {
    fn conclude(self, generation: &Generation, stage: &mut Stage) -> Option<Answer> {
        let completed = generation.ended == Some(TurnStatus::Completed);
        if let (Some(heard), Some(session), true) =
            (self.heard, stage.sessions.live(&self.session), completed)
        {
            session.memory.extend(heard.into_iter().chain([Said::Assistant(answer(generation))]));
        }
        if generation.delivery.streamed {
            return None;
        }
        if !completed {
            return Some(
                failure_reply(failure(generation)).with_header("x-platform-error-source", "upstream"),
            );
        }
        let values = Placeholders::default()
            .with("answer", answer(generation))
            .with("session", self.session)
            .with("invocation", &generation.id);
        let usual =
            json!({"response": "{answer}", "session_id": "{session}", "invocation_id": "{invocation}"});
        Some(match values.fill_json(stage.model.script.agent.reply.as_ref().unwrap_or(&usual)) {
            Value::String(text) => Answer::bytes(200, "text/plain; charset=utf-8", text),
            body => Answer::json(200, &body),
        })
    }
}

fn answer(generation: &Generation) -> String {
    generation.output.iter().filter(|piece| piece.is_answer()).map(|piece| piece.text.as_str()).collect()
}

fn failure(generation: &Generation) -> &str {
    generation.error.as_deref().unwrap_or("server_error")
}

impl Dialect for Invocation {
    fn name(&self, beat: &Beat, piece: Option<&Piece>, _: &Generation) -> Option<&'static str> {
        match beat {
            Beat::Delta(_) if piece.is_some_and(Piece::is_answer) => Some(TOKEN),
            Beat::Ended(TurnStatus::Completed) => Some(DONE),
            Beat::Ended(_) => Some(ERROR),
            _ => None,
        }
    }

    fn frame(&mut self, name: &'static str, beat: &Beat, generation: &Generation) -> Frame {
        let data = match beat {
            Beat::Delta(word) => json!({"type": "token", "content": word.text}).to_string(),
            _ if name == DONE => json!({
                "type": "done", "full_text": answer(generation),
                "session_id": self.session, "invocation_id": generation.id,
            })
            .to_string(),
            _ => format!(r#"{{"type":"error","error":{}}}"#, failure_json(failure(generation))),
        };
        Frame { name: name.strip_prefix("invocation.").filter(|_| name != TOKEN).map(Into::into), data }
    }

    fn keepalive(&mut self) -> Bytes {
        Bytes::from_static(b": keep-alive\n\n")
    }
}
