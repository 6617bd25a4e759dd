//! A session's settings, and what they give the model.

use scenarios::history::ModelRequest;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::json::Field;
use crate::model::Model;
use crate::openai::audio;
use crate::openai::error::ApiError;
use crate::openai::socket::merge;
use crate::openai::tools::{Choice, Tool, ToolSettings};
use crate::turn::generation::ModelInput;
use crate::voice::Encoding;

pub(super) const PROTOCOL: &str = "Realtime";

/// As the session echoes them.
#[derive(Clone)]
pub(super) struct Settings(pub Value);

#[derive(Default, Deserialize)]
#[serde(default)]
struct ForModel {
    instructions: Field<String>,
    tools: Field<Vec<Field<Tool>>>,
    tool_choice: Field<Choice>,
    parallel_tool_calls: Field<bool>,
    max_output_tokens: Field<u64>,
}

impl ForModel {
    fn tools(&self) -> ToolSettings<'_> {
        ToolSettings {
            tools: self.tools.valid().collect(),
            choice: &self.tool_choice,
            format: None,
            parallel_calls: &self.parallel_tool_calls,
            token_limit: self.max_output_tokens.get().copied(),
        }
    }
}

impl Default for Settings {
    fn default() -> Self {
        let format = json!({ "type": "audio/pcm", "rate": 24_000 });
        let detection = json!({
            "type": "server_vad", "threshold": 0.5, "prefix_padding_ms": 300, "silence_duration_ms": 200,
            "create_response": true, "interrupt_response": true,
        });
        Self(json!({
            "type": "realtime", "object": "realtime.session", "model": "gpt-realtime", "output_modalities": ["audio"],
            "instructions": "", "tools": [], "tool_choice": "auto", "max_output_tokens": "inf",
            "audio": {
                "input": { "format": format, "transcription": null, "noise_reduction": null, "turn_detection": detection },
                "output": { "format": format, "voice": "alloy", "speed": 1.0 },
            },
        }))
    }
}

impl Settings {
    pub fn update(&mut self, changes: &Value) -> Result<(), ApiError> {
        match changes["type"].as_str() {
            Some("realtime") => {}
            Some(other) => return Err(ApiError::wrong_value("session.type", other, "'realtime'")),
            None => return Err(ApiError::missing("session.type")),
        }
        merge(&mut self.0, changes);
        // A tool may leave its type out.
        for tool in self.0["tools"].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut) {
            tool.entry("type").or_insert("function".into());
        }
        Ok(())
    }

    /// With what one response sets for itself.
    pub fn with(&self, response: &Value) -> Self {
        let mut own = self.clone();
        for (name, value) in response.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            merge(&mut own.0[name], value);
        }
        own
    }

    pub fn resource(&self, id: &str, expires_at: u64) -> Value {
        let mut resource = self.0.clone();
        (resource["id"], resource["expires_at"]) = (id.into(), expires_at.into());
        resource
    }

    pub fn instructions(&self) -> &str {
        self.0["instructions"].as_str().unwrap_or_default()
    }

    /// None if it answers in text.
    pub fn output_encoding(&self) -> Option<Encoding> {
        (self.0["output_modalities"] != json!(["text"]))
            .then(|| audio::encoding(&self.0["audio"]["output"]["format"]))
    }

    pub fn input_encoding(&self) -> Encoding {
        audio::encoding(&self.0["audio"]["input"]["format"])
    }

    pub fn transcribes(&self) -> bool {
        self.0["audio"]["input"]["transcription"].is_object()
    }

    pub fn detects_turns(&self) -> bool {
        self.0["audio"]["input"]["turn_detection"].is_object()
    }

    /// Whether the user's speech does what this member of `turn_detection` is about.
    pub fn on_speech(&self, member: &str) -> bool {
        self.detects_turns() && self.0["audio"]["input"]["turn_detection"][member] != false
    }

    /// With no context yet.
    pub fn model_input(&self, model: &Model) -> ModelInput {
        let mut input = ForModel::deserialize(&self.0).unwrap_or_default().tools().model_input(model);
        input.add_instructions(self.instructions());
        input
    }

    pub fn model_request(&self) -> ModelRequest {
        let given = ForModel::deserialize(&self.0).unwrap_or_default();
        let mut request = given.tools().model_request(PROTOCOL);
        request
            .absent_tools
            .extend(given.tools.valid().filter(|tool| tool.kind.is("mcp")).map(|_| "mcp".to_owned()));
        ModelRequest {
            streamed: true,
            voice: true,
            instructions: given.instructions.get().cloned().unwrap_or_default(),
            ..request
        }
    }
}
