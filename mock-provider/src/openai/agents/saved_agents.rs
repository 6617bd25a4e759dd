//! The agents that an application saves for its sessions to use.

use boundary::HttpRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::agent::Agent;
use super::body;
use super::errors::{AgentsError, Result};
use crate::context::Context;
use crate::json::{Echoed, Field, JsonType};
use crate::store::Recent;

#[derive(Default)]
pub(super) struct SavedAgents(Recent<SavedAgent>);

struct SavedAgent {
    agent: Agent,
    created_at: u64,
    updated_at: u64,
}

#[derive(Serialize)]
pub(super) struct AgentObject<'a> {
    #[serde(flatten)]
    pub agent: &'a Agent,
    object: &'static str,
    metadata: &'a Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_environment: Option<&'a Value>,
    created_at: u64,
    updated_at: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NewAgent {
    model: Field<String>,
}

/// The members by which a new session is given its agent.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AgentChoice {
    agent_id: Field<String>,
    agent: Echoed<NewAgent>,
}

impl JsonType for NewAgent {}
impl JsonType for AgentChoice {}

impl SavedAgent {
    fn object(&self) -> AgentObject<'_> {
        AgentObject {
            agent: &self.agent,
            object: "agent",
            metadata: &self.agent.metadata,
            default_environment: self.agent.default_environment.as_ref(),
            created_at: self.created_at,
            updated_at: self.updated_at,
        }
    }
}

impl SavedAgents {
    pub fn create(&mut self, request: &HttpRequest, context: &mut Context<'_>) -> Result<AgentObject<'_>> {
        body::read::<NewAgent>(request).model.required("model")?;
        let (id, now) = (context.ids.generate("agent_", 32), context.unix_time);
        let agent = Agent::new(id.clone()).with_changes(request.json(), "")?;
        self.0.insert(id.clone(), SavedAgent { agent, created_at: now, updated_at: now });
        self.get(&id)
    }

    pub fn get(&self, id: &str) -> Result<AgentObject<'_>> {
        self.0.get(id).map(SavedAgent::object).ok_or_else(|| AgentsError::not_found(id))
    }

    pub fn all(&self) -> Vec<AgentObject<'_>> {
        self.0.values().map(SavedAgent::object).collect()
    }

    pub fn update(&mut self, id: &str, request: &HttpRequest, now: u64) -> Result<AgentObject<'_>> {
        let saved = self.0.get_mut(id).ok_or_else(|| AgentsError::not_found(id))?;
        saved.agent = saved.agent.clone().with_changes(request.json(), "")?;
        saved.updated_at = now;
        Ok(saved.object())
    }

    pub fn delete(&mut self, id: &str) -> Result<()> {
        self.0.shift_remove(id).map(drop).ok_or_else(|| AgentsError::not_found(id))
    }

    /// The agent of a new session: a saved one, an inline one under `new_id`, or one over the other.
    pub fn for_session(&self, request: &HttpRequest, new_id: String) -> Result<Agent> {
        let AgentChoice { agent_id, agent: inline } = body::read(request);
        let base = match agent_id.text() {
            Some(id) => self.get(id)?.agent.clone(),
            None if inline.parsed.member(|agent| &agent.model).get().is_some() => Agent::new(new_id),
            None => {
                let message = "agent.model is required when agent_id is omitted";
                return Err(AgentsError::invalid_param("agent.model", message));
            }
        };
        base.with_changes(&inline.given, "agent.")
    }
}
