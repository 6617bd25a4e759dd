//! The backend of Responses delegation: its responses, whose events are nested in the session's.

use boundary::Frame;
use serde_json::{Value, json};

use crate::openai::responses::backend::ResponseFormat;
use crate::openai::socket::{EventIds, event};
use crate::turn::generation::{EventFormat, Generation, OutputItem, PendingEvent};

/// One task of the backend's, which may take several responses.
pub(super) struct Delegation {
    pub id: String,
    pub running: Option<(Generation, Nested)>,
    /// The calls of its latest response.
    pub calls: Vec<String>,
    /// `response.create` came while its response was running.
    pub continues: bool,
}

#[derive(Default)]
pub(super) struct Backend {
    pub delegations: Vec<Delegation>,
    /// The items and bytes that have been sent since the last response began.
    pub queued: (usize, usize),
}

pub(super) struct Nested {
    pub events: ResponseFormat,
    pub delegation: String,
    pub ids: EventIds,
    pub sent: Vec<Frame>,
}

impl EventFormat for Nested {
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        generation: &Generation,
    ) -> Option<&'static str> {
        self.events.name(event, item, generation)
    }

    fn frame(&self, name: &'static str, pending: &PendingEvent, generation: &Generation) -> Frame {
        let mut inner: Value =
            serde_json::from_str(&self.events.frame(name, pending, generation).data).unwrap_or_default();
        if let Some(output) = inner.pointer_mut("/response/output") {
            *output = json!([]);
        }
        event("response.event", self.ids.next(), json!({ "delegation_id": self.delegation, "event": inner }))
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        if let PendingEvent::Ended(_) = event {
            Vec::new()
        } else {
            self.events.whole_texts(event, generation)
        }
    }

    fn sent(&mut self, frame: &Frame) {
        self.events.sent(frame);
        self.sent.push(frame.clone());
    }
}

impl Backend {
    pub fn generations(&mut self) -> impl Iterator<Item = &mut Generation> {
        self.delegations.iter_mut().filter_map(|each| Some(&mut each.running.as_mut()?.0))
    }

    pub fn has_made(&self, call: &str) -> bool {
        self.delegations.iter().any(|each| {
            let mut running = each
                .running
                .iter()
                .flat_map(|(generation, _)| &generation.output)
                .filter_map(OutputItem::call);
            each.calls.iter().any(|own| own == call) || running.any(|own| own.id == call)
        })
    }
}
