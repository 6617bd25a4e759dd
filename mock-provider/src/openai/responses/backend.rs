//! Responses that run behind another protocol, which wraps their events in its own.

use scenarios::history::ModelRequest;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use super::events::ResponseFormat;
use super::object::ObjectWriter;
use super::output::ItemStyle;
use super::request::ResponseRequest;
use crate::model::Model;
use crate::turn::generation::ModelInput;

/// The members of a request for a response, without its input.
pub(crate) struct Settings(ResponseRequest);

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

    pub fn events(&self, created_at: u64) -> ResponseFormat {
        ResponseFormat::new(
            ObjectWriter::new(&self.0, ItemStyle::new(&self.0, &[]), None, 0, created_at),
            false,
        )
    }
}
