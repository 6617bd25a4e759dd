//! What an application sets when it creates a session, and can change later.

use boundary::HttpRequest;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::agent::Agent;
use super::body::{self, EMPTY_LIST};
use super::errors::{AgentsError, Result};
use crate::json::{Field, JsonType};

type Metadata = IndexMap<String, String>;

#[derive(Serialize)]
pub(super) struct Settings {
    pub agent: Agent,
    metadata: Metadata,
    #[serde(flatten)]
    echoed: EchoedSettings,
}

/// These change nothing in the mock.
#[derive(Default, Serialize, Deserialize)]
struct EchoedSettings {
    vault_ids: Option<Value>,
    spend_control: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_after: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    review: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_cache_options: Option<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SettingsRequest {
    agent: Value,
    metadata: Field<Map<String, Value>>,
    #[serde(flatten)]
    echoed: EchoedSettings,
}

impl JsonType for SettingsRequest {}

impl Settings {
    pub fn new(agent: Agent, request: &HttpRequest) -> Result<Self> {
        let spend_control = Some(Value::from_iter([("limit", ()), ("consumed", ())]));
        let echoed =
            EchoedSettings { vault_ids: Some(EMPTY_LIST), spend_control, ..EchoedSettings::default() };
        let mut settings = Self { agent, metadata: Metadata::new(), echoed };
        settings.apply(body::read(request))?;
        Ok(settings)
    }

    /// A refused request changes nothing.
    pub fn update(&mut self, request: &HttpRequest) -> Result<()> {
        let changes: SettingsRequest = body::read(request);
        let agent = self.agent.clone().with_changes(&changes.agent, "agent.")?;
        self.apply(changes)?;
        self.agent = agent;
        Ok(())
    }

    /// Whether the session passes the filters in the query of a list request.
    pub fn matches(&self, request: &HttpRequest) -> bool {
        request.query().all(|(key, value)| {
            match key.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']')) {
                Some(name) => self.metadata.get(name) == Some(&value),
                None => key != "agent_id" || self.agent.id == value,
            }
        })
    }

    fn apply(&mut self, SettingsRequest { metadata, echoed: given, .. }: SettingsRequest) -> Result<()> {
        if !metadata.is_absent() {
            self.metadata = metadata.get().and_then(valid_metadata).ok_or_else(|| {
                AgentsError::wrong_type("metadata", "at most 16 strings of at most 512 characters")
            })?;
        }
        let kept = std::mem::take(&mut self.echoed);
        self.echoed = EchoedSettings {
            vault_ids: given.vault_ids.or(kept.vault_ids),
            spend_control: given.spend_control.or(kept.spend_control),
            expires_after: given.expires_after.or(kept.expires_after),
            review: given.review.or(kept.review),
            prompt_cache_options: given.prompt_cache_options.or(kept.prompt_cache_options),
        };
        Ok(())
    }
}

fn valid_metadata(pairs: &Map<String, Value>) -> Option<Metadata> {
    let valid = |(key, value): (&String, &Value)| {
        let text = value.as_str().filter(|text| key.len() <= 64 && text.chars().count() <= 512)?;
        Some((key.clone(), text.to_owned()))
    };
    (pairs.len() <= 16).then(|| pairs.iter().map(valid).collect())?
}
