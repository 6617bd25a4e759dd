//! A generation written as the events of a Realtime response.

use boundary::Frame;
use scenarios::history::TurnStatus;
use serde_json::{Value, json};

use super::conversation::Item;
use super::settings::Settings;
use crate::openai::failure::turn_error;
use crate::openai::item_id;
use crate::openai::socket::{EventIds, event, merge};
use crate::store::Ids;
use crate::turn::generation::{
    EventFormat, Generation, IdKind, ItemKind, ItemStatus, OutputItem, PendingEvent,
};
use crate::voice::{Encoding, MILLIS_PER_DELTA};

/// A delta has this many characters, or fewer if it is its text's last or the text is short.
const CHARS_PER_DELTA: usize = 20;

pub(super) struct ResponseFormat {
    /// The members of the response object that never change.
    constant: Value,
    /// None if it answers in text.
    pub encoding: Option<Encoding>,
    /// The conversation's last item as the response began. None for a response that is out of band.
    pub follows: Option<Option<String>>,
    /// Why it was cancelled.
    pub reason: &'static str,
    ids: EventIds,
}

pub(super) fn new_id(kind: IdKind, ids: &mut Ids) -> String {
    if let IdKind::Call = kind { item_id(kind, ids) } else { ids.generate("item_", 21) }
}

fn audio_millis(text: &str) -> usize {
    text.chars().count() * MILLIS_PER_DELTA / CHARS_PER_DELTA
}

impl ResponseFormat {
    pub fn new(
        settings: &Settings,
        conversation: &str,
        follows: Option<Option<String>>,
        ids: &mut Ids,
    ) -> Self {
        let own = &settings.0;
        let constant = json!({
            "object": "realtime.response", "conversation_id": follows.as_ref().map(|_| conversation),
            "output_modalities": own["output_modalities"], "max_output_tokens": own["max_output_tokens"],
            "audio": { "output": { "format": own["audio"]["output"]["format"], "voice": own["audio"]["output"]["voice"] } },
            "metadata": own["metadata"],
        });
        Self {
            constant,
            encoding: settings.output_encoding(),
            follows,
            reason: "client_cancelled",
            ids: EventIds::new(ids),
        }
    }

    fn part(&self, item: &OutputItem, prefix: &str) -> Value {
        match self.encoding {
            Some(_) => json!({ "type": format!("{prefix}audio"), "transcript": item.text }),
            None => json!({ "type": format!("{prefix}text"), "text": item.text }),
        }
    }

    fn wire_item(&self, item: &OutputItem) -> Value {
        let status = match item.status {
            ItemStatus::Open => "in_progress",
            ItemStatus::Complete => "completed",
            ItemStatus::Incomplete => "incomplete",
        };
        match item.call() {
            Some(call) => json!({
                "id": item.id, "type": "function_call", "status": status,
                "name": call.tool, "call_id": call.id, "arguments": item.text,
            }),
            None => {
                let content = Vec::from_iter((!item.text.is_empty()).then(|| self.part(item, "output_")));
                json!({ "id": item.id, "type": "message", "status": status, "role": "assistant", "content": content })
            }
        }
    }

    /// `item` as its conversation holds it.
    pub fn item(&self, item: &OutputItem) -> Item {
        let is_spoken = self.encoding.is_some() && item.call().is_none();
        Item {
            json: self.wire_item(item),
            meaning: item.in_context(),
            note: None,
            audio_millis: is_spoken.then(|| audio_millis(&item.text)),
        }
    }

    fn response(&self, generation: &Generation) -> Value {
        let (status, details) = match generation.ended {
            None => ("in_progress", Value::Null),
            Some(TurnStatus::Completed) => ("completed", Value::Null),
            Some(TurnStatus::Cancelled) => {
                ("cancelled", json!({ "type": "cancelled", "reason": self.reason }))
            }
            Some(TurnStatus::Incomplete) => {
                ("incomplete", json!({ "type": "incomplete", "reason": "max_output_tokens" }))
            }
            Some(TurnStatus::Failed) => {
                ("failed", json!({ "type": "failed", "error": turn_error(generation.failure_code()).error }))
            }
        };
        let tokens = generation.output_tokens();
        let usage = json!({
            "total_tokens": tokens, "input_tokens": 0, "output_tokens": tokens,
            "input_token_details": { "text_tokens": 0, "audio_tokens": 0, "cached_tokens": 0 },
            "output_token_details": { "text_tokens": tokens, "audio_tokens": 0 },
        });
        let output = Vec::from_iter(generation.output.iter().map(|item| self.wire_item(item)));
        let mut response = json!({
            "id": generation.id(), "status": status, "status_details": details, "output": output,
            "usage": generation.ended.map(|_| usage),
        });
        merge(&mut response, &self.constant);
        response
    }

    /// An event from inside the open item.
    fn inner_event(
        &self,
        name: &'static str,
        mut members: Value,
        item: &OutputItem,
        generation: &Generation,
    ) -> Frame {
        merge(
            &mut members,
            &json!({ "response_id": generation.id(), "item_id": item.id, "output_index": generation.open }),
        );
        match item.call() {
            Some(call) => members["call_id"] = call.id.as_str().into(),
            None => members["content_index"] = 0.into(),
        }
        event(name, self.ids.next(), members)
    }

    fn conversation_event(&self, name: &'static str, generation: &Generation) -> Option<Frame> {
        let before = generation.open.checked_sub(1).map(|before| &generation.output[before].id);
        let previous = before.or(self.follows.as_ref()?.as_ref());
        Some(event(
            name,
            self.ids.next(),
            json!({ "previous_item_id": previous, "item": self.wire_item(generation.open_item()?) }),
        ))
    }
}

impl EventFormat for ResponseFormat {
    fn name(&self, event: &PendingEvent, item: Option<&OutputItem>, _: &Generation) -> Option<&'static str> {
        use PendingEvent as E;
        let is_call = matches!(item.map(|item| &item.kind), Some(ItemKind::Call { .. }));
        Some(match (event, self.encoding) {
            (E::Created, _) => "response.created",
            (E::ItemAdded, _) => "response.output_item.added",
            (E::Delta(_), _) if is_call => "response.function_call_arguments.delta",
            (E::TextDone, _) if is_call => "response.function_call_arguments.done",
            (E::PartAdded, _) => "response.content_part.added",
            (E::Delta(_), Some(_)) => "response.output_audio_transcript.delta",
            (E::Delta(_), None) => "response.output_text.delta",
            (E::TextDone, Some(_)) => "response.output_audio_transcript.done",
            (E::TextDone, None) => "response.output_text.done",
            (E::PartDone, _) => "response.content_part.done",
            (E::ItemDone, _) => "response.output_item.done",
            (E::Error, _) => "error",
            (E::Ended(_), _) => "response.done",
            _ => return None,
        })
    }

    fn frame(&self, name: &'static str, pending: &PendingEvent, generation: &Generation) -> Frame {
        use PendingEvent as E;
        let own = |members| event(name, self.ids.next(), members);
        let item = match (pending, generation.open_item()) {
            (E::Error, _) => return own(json!({ "error": turn_error(generation.failure_code()).error })),
            (E::Created | E::Ended(_), _) | (_, None) => {
                return own(json!({ "response": self.response(generation) }));
            }
            (_, Some(item)) => item,
        };
        let members = match (pending, item.call()) {
            (E::ItemAdded | E::ItemDone, _) => {
                return own(
                    json!({ "response_id": generation.id(), "output_index": generation.open, "item": self.wire_item(item) }),
                );
            }
            (E::Delta(delta), _) => json!({ "delta": delta.text }),
            (E::TextDone, Some(call)) => json!({ "name": call.tool, "arguments": item.text }),
            (E::TextDone, None) if self.encoding.is_some() => json!({ "transcript": item.text }),
            (E::TextDone, None) => json!({ "text": item.text }),
            _ => json!({ "part": self.part(item, "") }),
        };
        self.inner_event(name, members, item, generation)
    }

    fn lead(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        if let PendingEvent::ItemDone = event {
            return self.conversation_event("conversation.item.done", generation);
        }
        let (encoding, item) = (self.encoding?, generation.open_item().filter(|item| item.call().is_none())?);
        let (name, members) = match event {
            PendingEvent::Delta(delta) => {
                ("response.output_audio.delta", json!({ "delta": encoding.tone(audio_millis(&delta.text)) }))
            }
            PendingEvent::TextDone => ("response.output_audio.done", json!({})),
            _ => return None,
        };
        Some(self.inner_event(name, members, item, generation))
    }

    fn trail(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        matches!(event, PendingEvent::ItemAdded)
            .then(|| self.conversation_event("conversation.item.added", generation))?
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        match event {
            PendingEvent::TextDone | PendingEvent::PartDone | PendingEvent::ItemDone => {
                generation.open_item().and_then(OutputItem::model_text).into_iter().collect()
            }
            PendingEvent::Ended(_) => generation.model_texts(),
            _ => Vec::new(),
        }
    }
}
