//! A session's items, and what they are to the model.

use serde::Deserialize;
use serde_json::Value;

use crate::context::Context;
use crate::json::Field;
use crate::model::ContextItem;
use crate::openai::error::ApiError;
use crate::openai::voice_item::VoiceItem;
use crate::voice;

const LONGEST_ID: usize = 32;

pub(super) struct Item {
    /// As the session echoes it.
    pub json: Value,
    pub meaning: Option<ContextItem>,
    /// The text of a message that the application has added.
    pub note: Option<String>,
    /// The length of the audio that the model has generated for it.
    pub audio_millis: Option<usize>,
}

#[derive(Default)]
pub(super) struct Conversation(Vec<Item>);

impl Item {
    pub fn id(&self) -> &str {
        self.json["id"].as_str().unwrap_or_default()
    }
}

impl Conversation {
    pub fn last_id(&self) -> Option<&str> {
        self.0.last().map(Item::id)
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.0.iter().position(|item| item.id() == id)
    }

    /// `verb` is that of the event which names it.
    fn require(&self, id: &Value, verb: &str) -> Result<usize, ApiError> {
        let id = id.as_str().ok_or_else(|| ApiError::missing("item_id"))?;
        self.position(id).ok_or_else(|| {
            ApiError::refused(400, format!("Item with item_id not found: {id}"))
                .code(&format!("item_{verb}_invalid_item_id"))
        })
    }

    /// Adds an item of the provider's, or replaces its earlier state.
    pub fn set(&mut self, item: Item) {
        match self.position(item.id()) {
            Some(place) => self.0[place] = item,
            None => self.0.push(item),
        }
    }

    /// `conversation.item.create`. Returns the item, and the id of the one before it.
    pub fn create(
        &mut self,
        event: &Value,
        context: &mut Context<'_>,
    ) -> Result<(&Item, Option<&str>), ApiError> {
        let given: Field<VoiceItem> = Field::deserialize(&event["item"]).unwrap_or_default();
        let given = given.required("item")?;
        let place = match event["previous_item_id"].as_str() {
            None => self.0.len(),
            Some("root") => 0,
            Some(_) => self.require(&event["previous_item_id"], "create_previous")? + 1,
        };
        let id = match given.id.optional("item.id")? {
            Some(id) if id.len() > LONGEST_ID => {
                return Err(ApiError::wrong_value("item.id", id, "at most 32 characters"));
            }
            Some(id) if self.position(id).is_some() => {
                let message = format!("Error adding item: an item with id '{id}' already exists.");
                return Err(ApiError::refused(400, message).code("item_create_duplicate_item_id"));
            }
            Some(id) => id.clone(),
            None => context.ids.generate("item_", 21),
        };
        let meaning = self.meaning_of(given, context)?;
        let mut json = event["item"].clone();
        (json["id"], json["type"], json["status"]) = (id.into(), given.kind().into(), "completed".into());
        for part in json
            .get_mut("content")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .filter_map(Value::as_object_mut)
        {
            part.shift_remove("audio");
        }
        let note = (given.kind() == "message").then(|| given.content.joined());
        self.0.insert(place, Item { json, meaning, note, audio_millis: None });
        Ok((&self.0[place], place.checked_sub(1).map(|before| self.0[before].id())))
    }

    fn meaning_of(
        &self,
        given: &VoiceItem,
        context: &mut Context<'_>,
    ) -> Result<Option<ContextItem>, ApiError> {
        match given.kind() {
            "message" => match given.role.required("item.role")?.as_str() {
                "user" | "assistant" | "system" => {
                    given.content.required("item.content").map(|_| given.message()).map_err(Into::into)
                }
                other => Err(ApiError::wrong_value("item.role", other, "'user', 'assistant' or 'system'")),
            },
            "function_call" => {
                given.name.required("item.name")?;
                given.arguments.required("item.arguments")?;
                Ok(Some(ContextItem::call(&given.call())))
            }
            "function_call_output" => {
                let call = given.call_id.required("item.call_id")?;
                given.output.required("item.output")?;
                if !self
                    .0
                    .iter()
                    .any(|item| item.json["type"] == "function_call" && item.json["call_id"] == **call)
                {
                    let message = format!("Tool call ID '{call}' not found in conversation.");
                    return Err(ApiError::invalid("item.call_id", message).code("invalid_tool_call_id"));
                }
                Ok(Some(context.record_result(call, given.output.joined(), false)))
            }
            other => Err(ApiError::wrong_value(
                "item.type",
                other,
                "'message', 'function_call' or 'function_call_output'",
            )),
        }
    }

    pub fn retrieve(&self, event: &Value) -> Result<&Value, ApiError> {
        Ok(&self.0[self.require(&event["item_id"], "retrieve")?].json)
    }

    pub fn delete(&mut self, event: &Value) -> Result<(), ApiError> {
        self.0.remove(self.require(&event["item_id"], "delete")?);
        Ok(())
    }

    /// The model no longer knows what it said in the item.
    pub fn truncate(&mut self, event: &Value) -> Result<(), ApiError> {
        let place = self.require(&event["item_id"], "truncate")?;
        let item = &mut self.0[place];
        let end = event["audio_end_ms"].as_u64().ok_or_else(|| ApiError::missing("audio_end_ms"))? as usize;
        let refusal = || {
            ApiError::refused(400, "Only model output audio messages can be truncated.")
                .code("unsupported_content_type")
        };
        let length = item.audio_millis.ok_or_else(refusal)?;
        if end > length {
            return Err(ApiError::refused(
                400,
                format!("Audio content of {length}ms is already shorter than {end}ms"),
            )
            .code("invalid_value"));
        }
        item.json
            .pointer_mut("/content/0/transcript")
            .into_iter()
            .for_each(|transcript| *transcript = "".into());
        (item.meaning, item.audio_millis) = (Some(ContextItem::Interrupted), Some(end));
        Ok(())
    }

    fn texts<'a>(&'a self, instructions: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter_map(|item| item.note.as_deref()).chain([instructions])
    }

    /// Whether the session knows that the user has said `message`.
    pub fn holds(&self, message: &str, instructions: &str) -> bool {
        let said = self.0.iter().filter_map(|item| item.meaning.as_ref()?.users_text());
        voice::holds(said.chain(self.texts(instructions)), message)
    }

    pub fn context(&self, instructions: &str, context: &Context<'_>) -> Vec<ContextItem> {
        voice::context_of(
            self.0.iter().filter_map(|item| item.meaning.clone()),
            &Vec::from_iter(self.texts(instructions)),
            context,
        )
    }
}
