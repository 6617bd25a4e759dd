//! Responses that run behind another protocol, which wraps their events in its own.

use boundary::Frame;
use scenarios::history::ModelRequest;
use serde::Deserialize;
use serde_json::Value;

use super::events::ResponseFormat;
use super::object::ObjectWriter;
use super::output::ItemStyle;
use super::request::ResponseRequest;
use crate::model::Model;
use crate::turn::generation::{EventFormat, Generation, ModelInput, OutputItem, PendingEvent};

/// The members of a request for a response, without its input.
pub(crate) struct Settings(ResponseRequest);

/// Writes the events of one such response.
pub(crate) struct Events(ResponseFormat);

impl Settings {
    pub fn read(settings: &Value) -> Self {
        Self(ResponseRequest::deserialize(settings).unwrap_or_default())
    }

    pub fn model_request(&self) -> ModelRequest {
        self.0.model_request()
    }

    /// With no context yet.
    pub fn model_input(&self, model: &Model) -> ModelInput {
        self.0.model_input(&[], model)
    }

    pub fn events(&self, created_at: u64) -> Events {
        Events(ResponseFormat::new(
            ObjectWriter::new(&self.0, ItemStyle::new(&self.0, &[]), None, 0, created_at),
            false,
        ))
    }
}

impl EventFormat for Events {
    fn name(
        &self,
        event: &PendingEvent,
        item: Option<&OutputItem>,
        generation: &Generation,
    ) -> Option<&'static str> {
        self.0.name(event, item, generation)
    }

    fn frame(&self, name: &'static str, event: &PendingEvent, generation: &Generation) -> Frame {
        self.0.frame(name, event, generation)
    }

    fn whole_texts(&self, event: &PendingEvent, generation: &Generation) -> Vec<String> {
        self.0.whole_texts(event, generation)
    }

    fn sent(&mut self, frame: &Frame) {
        self.0.sent(frame);
    }
}
