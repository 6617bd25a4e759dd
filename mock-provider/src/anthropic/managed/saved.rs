//! Saved agents and environments.
//!
//! Applications usually make theirs once and keep the ids, so one whose id the mock did not issue exists.

use boundary::{HttpReply, HttpRequest};
use serde_json::{Value, json};

use super::agent::Agent;
use super::paging::RESOURCES;
use super::routes::SavedRoute;
use super::wire::{
    Result, copy_members, list, new_id, not_found, patch_metadata, required, text, time, with_defaults,
};
use crate::anthropic::error::ApiError;
use crate::context::Context;
use crate::store::Recent;

const AGENT: &str = "agent_";
const ENVIRONMENT: &str = "env_";
const SELF_HOSTED: &str = "self_hosted";

#[derive(Default)]
pub(super) struct Agents(Recent<Vec<Agent>>);

/// None stands for one that has been deleted.
#[derive(Default)]
pub(super) struct Environments(Recent<Option<Value>>);

fn stamp(object: &mut Value, context: &Context<'_>) {
    for (name, value) in
        [("created_at", time(context.now).into()), ("archived_at", Value::Null), ("metadata", json!({}))]
    {
        object[name] = value;
    }
    object["updated_at"] = object["created_at"].clone();
}

fn check_not_archived(object: &Value) -> Result<()> {
    match object["archived_at"].is_null() {
        true => Ok(()),
        false => {
            Err(ApiError::invalid(format!("{} {} is archived", text(&object["type"]), text(&object["id"]))))
        }
    }
}

impl Agents {
    pub fn serve(
        &mut self,
        route: SavedRoute,
        ids: &[&str],
        request: &HttpRequest,
        context: &mut Context<'_>,
    ) -> Result<HttpReply> {
        let given = request.json();
        let agent = match route {
            SavedRoute::Create => {
                required(given, "", "name")?;
                given["model"]
                    .get("id")
                    .map_or_else(|| required(given, "", "model").map(drop), |_| Ok(()))?;
                let mut agent = Agent::new(&new_id(AGENT, context.ids), false);
                stamp(&mut agent.object, context);
                self.change(&mut agent, given, context)?;
                self.0.insert(text(&agent.object["id"]).to_owned(), vec![agent.clone()]);
                agent
            }
            SavedRoute::List => {
                let latest = self.0.values().filter_map(|versions| Some(&versions.last()?.object));
                return Ok(RESOURCES.page(latest, |_| true, request)?.reply());
            }
            SavedRoute::Versions => {
                self.get(ids[0], None, context)?;
                let data = Vec::from_iter(self.0[ids[0]].iter().rev().map(|version| &version.object));
                return Ok(HttpReply::json(200, &json!({"data": data, "next_page": null})));
            }
            SavedRoute::Read | SavedRoute::Delete => {
                self.get(ids[0], request.param("version").and_then(|version| version.parse().ok()), context)?
            }
            SavedRoute::Update => self.update(ids[0], given, context)?,
            SavedRoute::Archive => {
                self.get(ids[0], None, context)?;
                for version in self.0.get_mut(ids[0]).into_iter().flatten() {
                    version.object["archived_at"] = time(context.now).into();
                }
                self.get(ids[0], None, context)?
            }
        };
        Ok(HttpReply::json(200, &agent.object))
    }

    /// The agent that a new session's `agent` stands for, with its overrides.
    pub fn for_session(&self, given: &Value, context: &Context<'_>) -> Result<Agent> {
        let wanted = &given["agent"];
        let id = if wanted.is_object() {
            required(wanted, "agent.", "id")?
        } else {
            required(given, "", "agent")?
        };
        let mut agent = self.find(id, wanted["version"].as_u64(), context)?;
        check_not_archived(&agent.object)?;
        if wanted["type"] == "agent_with_overrides" {
            agent.change(wanted)?;
        }
        Ok(agent)
    }

    /// The latest version, unless another is named.
    fn find(&self, id: &str, version: Option<u64>, context: &Context<'_>) -> Result<Agent> {
        let is_it = |agent: &&Agent| version.is_none_or(|version| agent.object["version"] == version);
        match self.0.get(id) {
            Some(versions) => versions.iter().rfind(is_it).cloned(),
            None => id.starts_with(AGENT).then(|| {
                let mut agent = Agent::new(id, true);
                agent.object["version"] = version.unwrap_or(1).into();
                stamp(&mut agent.object, context);
                agent
            }),
        }
        .ok_or_else(|| not_found("Agent", id))
    }

    /// The same, and it is stored from here on.
    fn get(&mut self, id: &str, version: Option<u64>, context: &Context<'_>) -> Result<Agent> {
        let agent = self.find(id, version, context)?;
        if !self.0.contains_key(id) {
            self.0.insert(id.to_owned(), vec![agent.clone()]);
        }
        Ok(agent)
    }

    fn update(&mut self, id: &str, given: &Value, context: &Context<'_>) -> Result<Agent> {
        let expected = given["version"].as_u64();
        let before = self.get(id, expected.filter(|_| !self.0.contains_key(id)), context)?;
        check_not_archived(&before.object)?;
        let version = before.object["version"].as_u64().unwrap_or_default();
        if expected.is_some_and(|expected| expected != version) {
            return Err(ApiError::new(409, format!("version: the agent's current version is {version}")));
        }
        let mut agent = before.clone();
        self.change(&mut agent, given, context)?;
        if agent.object != before.object {
            agent.object["version"] = version.saturating_add(1).into();
            agent.object["updated_at"] = time(context.now).into();
            self.0.get_mut(id).into_iter().for_each(|versions| versions.push(agent.clone()));
        }
        Ok(agent)
    }

    fn change(&self, agent: &mut Agent, given: &Value, context: &Context<'_>) -> Result<()> {
        agent.change(given)?;
        patch_metadata(&mut agent.object, given)?;
        if let Some(multiagent) = given.get("multiagent") {
            agent.object["multiagent"] = self.multiagent(multiagent, agent, context)?;
        }
        Ok(())
    }

    /// Its rosters hold whole agents, as a session shows them.
    fn multiagent(&self, given: &Value, own: &Agent, context: &Context<'_>) -> Result<Value> {
        let member = |entry: &Value| {
            let agent = match entry["type"].as_str() {
                Some("advisor") => return Ok(entry.clone()),
                Some("self") => own.clone(),
                _ => self.find(text(entry.get("id").unwrap_or(entry)), entry["version"].as_u64(), context)?,
            };
            Ok(agent.member(text(&agent.object["name"])).snapshot())
        };
        let roster = |entries: &Value| list(entries).iter().map(member).collect::<Result<Value>>();
        let group = |given: &Value| -> Result<Value> {
            let mut group =
                with_defaults(given, json!({"type": "enabled", "inline_agents": {"type": "enabled"}}));
            group["predefined_agents"] = roster(&given["predefined_agents"])?;
            Ok(group)
        };
        Ok(match given {
            Value::Null => Value::Null,
            _ if given["type"] == "coordinator" => {
                json!({"type": "coordinator", "agents": roster(&given["agents"])?})
            }
            _ => json!({
                "type": required(given, "multiagent.", "type")?,
                "advisor": with_defaults(&given["advisor"], json!({"type": "disabled"})),
                "subagents": group(&given["subagents"])?,
                "workflows": group(&given["workflows"])?,
            }),
        })
    }
}

impl Environments {
    pub fn serve(
        &mut self,
        route: SavedRoute,
        ids: &[&str],
        request: &HttpRequest,
        context: &mut Context<'_>,
    ) -> Result<HttpReply> {
        let given = request.json();
        let mut object = match route {
            SavedRoute::List => {
                return Ok(RESOURCES.page(self.0.values().flatten(), |_| true, request)?.reply());
            }
            SavedRoute::Create => {
                required(given, "", "name")?;
                new_environment(&new_id(ENVIRONMENT, context.ids), context)
            }
            _ => self.find(ids[0], context)?,
        };
        let id = text(&object["id"]).to_owned();
        match route {
            SavedRoute::Create | SavedRoute::Update => {
                check_not_archived(&object)?;
                copy_members(&mut object, given, &["name", "description"]);
                patch_metadata(&mut object, given)?;
                object["config"] = match &given["config"] {
                    config if config["type"] == SELF_HOSTED => config.clone(),
                    config => with_defaults(config, object["config"].take()),
                };
            }
            SavedRoute::Archive => object["archived_at"] = time(context.now).into(),
            SavedRoute::Delete => {
                self.0.insert(id.clone(), None);
                return Ok(HttpReply::json(
                    200,
                    &json!({"id": id, "environment_id": id, "type": "environment_deleted"}),
                ));
            }
            SavedRoute::List | SavedRoute::Read | SavedRoute::Versions => {
                return Ok(HttpReply::json(200, &object));
            }
        }
        let reply = HttpReply::json(200, &object);
        self.0.insert(id, Some(object));
        Ok(reply)
    }

    /// Whether a new session in it is self-hosted.
    pub fn for_session(&self, id: &str, context: &Context<'_>) -> Result<bool> {
        let object = self.find(id, context)?;
        check_not_archived(&object)?;
        Ok(object["config"]["type"] == SELF_HOSTED)
    }

    /// A worker asks for its queue. That shows one which was saved before the run to be self-hosted.
    pub fn for_worker(&mut self, id: &str, context: &Context<'_>) -> Result<()> {
        let mut object = self.find(id, context)?;
        if !self.0.contains_key(id) {
            object["config"] = json!({"type": SELF_HOSTED});
            self.0.insert(id.to_owned(), Some(object));
        } else if object["config"]["type"] != SELF_HOSTED {
            return Err(ApiError::invalid(format!("environment {id} is not self-hosted")));
        }
        Ok(())
    }

    fn find(&self, id: &str, context: &Context<'_>) -> Result<Value> {
        let foreign = || {
            let mut object = id.starts_with(ENVIRONMENT).then(|| new_environment(id, context))?;
            // Nothing else can say so before its worker has asked for work.
            if id.contains(SELF_HOSTED) {
                object["config"] = json!({"type": SELF_HOSTED});
            }
            Some(object)
        };
        self.0.get(id).cloned().unwrap_or_else(foreign).ok_or_else(|| not_found("Environment", id))
    }
}

fn new_environment(id: &str, context: &Context<'_>) -> Value {
    let packages =
        json!({"type": "packages", "apt": [], "cargo": [], "gem": [], "go": [], "npm": [], "pip": []});
    let config = json!({"type": "cloud", "networking": {"type": "unrestricted"}, "packages": packages});
    let mut object =
        json!({"id": id, "type": "environment", "name": id, "description": null, "config": config});
    stamp(&mut object, context);
    object
}
