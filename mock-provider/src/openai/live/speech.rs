//! The voice model's own output, as events: its speech, and its delegations to the application.

use std::cell::Cell;

use boundary::Frame;
use scenarios::history::{Speech, TurnStatus};
use scenarios::point::{Point, Role, Trait};
use serde_json::{Value, json};

use crate::model::ModelStep;
use crate::openai::audio::summary_of;
use crate::openai::socket::{EventIds, event};
use crate::openai::{failure, item_id};
use crate::store::Ids;
use crate::turn::generation::{EventFormat, Generation, IdKind, ItemKind, OutputItem, PendingEvent};
use crate::voice::{Encoding, MILLIS_PER_DELTA};

const AUDIO: &str = "session.output_audio.delta";
pub(super) const DELEGATION_CREATED: &str = "session.delegation.created";

/// What the voice is to say or do in one go.
#[derive(Default)]
pub(super) struct Utterance {
    pub steps: Vec<ModelStep>,
    /// Has the `commentary` and the `call` of its record.
    pub source: Speech,
}

/// Text for the voice, which it takes in only while its clock runs.
pub(super) struct Append {
    pub acknowledgment: &'static str,
    pub event_id: Option<String>,
    pub content: String,
    pub delegation: Option<String>,
}

pub(super) struct SpeechFormat {
    pub source: Speech,
    /// The session's clock, which speech moves on.
    pub millis: Cell<usize>,
    encoding: Encoding,
    ids: EventIds,
    /// The events so far, until the session has taken them.
    pub sent: Vec<Frame>,
}

pub(super) fn new_id(kind: IdKind, ids: &mut Ids) -> String {
    if let IdKind::Call = kind { ids.generate("dlg_", 24) } else { item_id(kind, ids) }
}

pub(super) fn audio_event(audio: String) -> Frame {
    let summary = json!({ "type": AUDIO, "delta": summary_of(&audio) }).to_string();
    Frame {
        summary: Some(summary.into()),
        ..Frame::json(Some(AUDIO), &json!({ "type": AUDIO, "delta": audio }))
    }
}

pub(super) fn usage(millis: usize) -> Value {
    json!({ "seconds": millis as f64 / 1000.0 })
}

impl SpeechFormat {
    pub fn new(source: Speech, millis: usize, encoding: Encoding, ids: &mut Ids) -> Self {
        Self { source, millis: Cell::new(millis), encoding, ids: EventIds::new(ids), sent: Vec::new() }
    }

    fn tone(&self) -> Frame {
        audio_event(self.encoding.tone(MILLIS_PER_DELTA))
    }
}

impl EventFormat for SpeechFormat {
    fn name(&self, event: &PendingEvent, item: Option<&OutputItem>, _: &Generation) -> Option<&'static str> {
        Some(match (event, item.map(|item| &item.kind)) {
            (PendingEvent::ItemAdded, Some(ItemKind::Call { .. })) => DELEGATION_CREATED,
            (PendingEvent::ItemAdded, _) => AUDIO,
            (PendingEvent::Delta(_), Some(ItemKind::Message { .. })) => "session.output_transcript.delta",
            (PendingEvent::Ended(TurnStatus::Completed), _) => "session.usage.updated",
            (PendingEvent::Ended(TurnStatus::Failed), _) => "error",
            _ => return None,
        })
    }

    fn frame(&self, name: &'static str, pending: &PendingEvent, generation: &Generation) -> Frame {
        let now = self.millis.get();
        let members = match (pending, generation.open_item().and_then(OutputItem::call)) {
            (PendingEvent::ItemAdded, None) => return self.tone(),
            (PendingEvent::ItemAdded, Some(call)) => {
                json!({ "offset_ms": now, "delegation": { "id": call.id, "type": "delegation", "target": "client" } })
            }
            (PendingEvent::Delta(delta), _) => {
                self.millis.set(now + MILLIS_PER_DELTA);
                json!({ "delta": delta.text, "start_ms": now, "end_ms": self.millis.get() })
            }
            (PendingEvent::Ended(TurnStatus::Failed), _) => {
                json!({ "error": failure::turn_error(generation.failure_code()).error })
            }
            _ => json!({ "usage": usage(now) }),
        };
        event(name, self.ids.next(), members)
    }

    /// The audio of the first delta has been sent as the utterance began.
    fn lead(&self, event: &PendingEvent, generation: &Generation) -> Option<Frame> {
        let PendingEvent::Delta(delta) = event else { return None };
        (generation.open_item()?.text != delta.text).then(|| self.tone())
    }

    fn label(&self, point: Point, event: &PendingEvent) -> Point {
        let begins_result = matches!(event, PendingEvent::ItemAdded) && point.plays(Role::Answer);
        point.with(Trait::Commentary, begins_result && self.source.commentary)
    }

    fn sent(&mut self, frame: &Frame) {
        self.sent.extend((frame.name != Some(AUDIO)).then(|| frame.clone()));
    }
}
