//! A session's settings and conversation: what it starts with, and what a fork takes over.

use scenarios::history::{ModelRequest, Notice, Speaker};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::json::{Field, JsonType};
use crate::model::ContextItem;
use crate::openai::audio;
use crate::openai::content::model_messages;
use crate::openai::error::ApiError;
use crate::openai::responses::backend::Settings;
use crate::openai::socket::merge;
use crate::openai::voice_item::VoiceItem;
use crate::turn::generation::BYTES_PER_TOKEN;
use crate::voice::{self, Encoding};

pub(super) const PROTOCOL: &str = "GPT-Live";
const SEED_MESSAGES: usize = 128;
const SEED_TOKENS: usize = 8192;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Given {
    model: Field<String>,
    instructions: Field<String>,
    store: Field<bool>,
    input: Field<Vec<Field<VoiceItem>>>,
}

impl JsonType for Given {}

#[derive(Clone)]
pub(super) struct Recording {
    /// As the session echoes them.
    pub settings: Value,
    pub talk: Vec<ContextItem>,
    /// The texts that the application has added.
    pub notes: Vec<String>,
}

fn read(settings: &Value) -> Given {
    Field::deserialize(settings).ok().and_then(Field::into_value).unwrap_or_default()
}

/// For the history. A fork's settings only say what changes.
pub(super) fn model_request(settings: &Value, is_fork: bool) -> ModelRequest {
    let (given, backend) =
        (read(settings), Settings::read(&settings["delegation"]["responses"]).model_request());
    let of_backend = model_messages([(Speaker::System, backend.instructions.clone())]);
    ModelRequest {
        protocol: PROTOCOL.to_owned(),
        streamed: true,
        voice: true,
        delegates: !is_fork && settings["delegation"]["type"] != "responses",
        inherits: is_fork,
        instructions: given.instructions.into_value().unwrap_or_default(),
        messages: of_backend.into_iter().chain(given.input.valid().flat_map(VoiceItem::messages)).collect(),
        ..backend
    }
}

impl Recording {
    /// What a session begins with, given its own `settings` and the `source` that it forks.
    pub fn for_start(
        source: Option<Self>,
        settings: &Value,
        context: &mut Context<'_>,
    ) -> Result<Self, ApiError> {
        if let Some(mut fork) = source {
            fork.update(settings)?;
            fork.settings["input"] = json!([]);
            return Ok(fork);
        }
        let given = read(settings);
        given.model.required("session.model")?;
        given.instructions.optional("session.instructions")?;
        given.store.optional("session.store")?;
        check_seed(&given.input)?;
        match settings["delegation"]["type"].as_str() {
            None | Some("client") => {}
            Some("responses") if settings["delegation"]["responses"]["model"].is_string() => {}
            Some("responses") => return Err(ApiError::missing("session.delegation.responses.model")),
            Some(other) => {
                context
                    .recorder
                    .notice(Notice::OffScript, format!("faultdrill does not model the delegation `{other}`"));
                return Err(ApiError::wrong_value(
                    "session.delegation.type",
                    other,
                    "'client' or 'responses'",
                ));
            }
        }
        let audio =
            json!({ "format": { "type": "audio/pcm", "rate": 24_000 }, "output": { "voice": "marin" } });
        let mut own =
            json!({ "audio": audio, "delegation": { "type": "client" }, "input": [], "store": false });
        merge(&mut own, settings);
        let talk = given.input.valid().filter_map(VoiceItem::message).collect();
        Ok(Self {
            settings: own,
            talk,
            notes: given.input.valid().map(|item| item.content.joined()).collect(),
        })
    }

    pub fn update(&mut self, changes: &Value) -> Result<(), ApiError> {
        if changes["delegation"]["type"]
            .as_str()
            .is_some_and(|kind| (kind == "responses") != self.has_backend())
        {
            let message = "The delegation type cannot be changed after the session has started.";
            return Err(ApiError::invalid("session.delegation.type", message).code("immutable_field_update"));
        }
        if changes.is_object() {
            merge(&mut self.settings, changes);
        }
        Ok(())
    }

    /// Whether it delegates to Responses, and not to the application.
    pub fn has_backend(&self) -> bool {
        self.settings["delegation"]["type"] == "responses"
    }

    pub fn encoding(&self) -> Encoding {
        audio::encoding(&self.settings["audio"]["format"])
    }

    /// The notes, and the instructions, in which an application may also say what has happened.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let instructions =
            [&self.settings["instructions"], &self.settings["delegation"]["responses"]["instructions"]];
        self.notes.iter().map(String::as_str).chain(instructions.into_iter().filter_map(Value::as_str))
    }

    pub fn context(&self, context: &Context<'_>) -> Vec<ContextItem> {
        voice::context_of(self.talk.iter().cloned(), &Vec::from_iter(self.texts()), context)
    }

    /// Whether the session knows that the user has said `message`.
    pub fn holds(&self, message: &str) -> bool {
        voice::holds(self.talk.iter().filter_map(ContextItem::users_text).chain(self.texts()), message)
    }
}

fn check_seed(input: &Field<Vec<Field<VoiceItem>>>) -> Result<(), ApiError> {
    input.optional("session.input")?;
    for (index, item) in input.list().iter().enumerate() {
        let place = format_args!("session.input[{index}].role");
        let role = item.member(|item| &item.role).required(place)?;
        if !["developer", "user", "assistant"].contains(&role.as_str()) {
            return Err(ApiError::wrong_value(place, role, "'developer', 'user' or 'assistant'"));
        }
    }
    let bytes: usize = input.valid().map(|item| item.content.joined().len()).sum();
    if input.list().len() > SEED_MESSAGES || bytes / BYTES_PER_TOKEN > SEED_TOKENS {
        let message =
            format!("'session.input' may hold at most {SEED_MESSAGES} messages and {SEED_TOKENS} tokens.");
        return Err(ApiError::invalid("session.input", message).code("invalid_value"));
    }
    Ok(())
}
