//! The routes under `/_faultdrill/`, by which a test suite makes drills of its own and has them judged.

mod order;
mod rehearsal;
mod variants;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures_util::future::BoxFuture;
use mock_provider::{Answer, Backend, Incoming};
use scenarios::scenario::Scenario;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::project::Project;
use order::Order;
use rehearsal::Rehearsal;

/// Each holds ports and a history, so a suite that deletes none is told before they run out.
const MOST_DRILLS: usize = 200;

/// A status, and what to tell the caller.
type Refusal = (u16, String);

pub struct Control {
    project: Arc<Project>,
    scenarios: Vec<Scenario>,
    drills: Mutex<HashMap<String, Arc<Rehearsal>>>,
}

impl Control {
    pub fn new(project: Arc<Project>) -> anyhow::Result<Self> {
        let scenarios = variants::of(project.all_scenarios()?);
        Ok(Self { project, scenarios, drills: Mutex::default() })
    }

    fn drills(&self) -> MutexGuard<'_, HashMap<String, Arc<Rehearsal>>> {
        self.drills.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn drill(&self, id: &str) -> Result<Arc<Rehearsal>, Refusal> {
        self.drills().get(id).cloned().ok_or_else(|| (404, format!("there is no drill `{id}`")))
    }

    async fn route(&self, request: &Incoming) -> Result<Answer, Refusal> {
        if is_from_a_page(request) {
            return Err((403, "the control routes take no request from a web page".to_owned()));
        }
        match (request.method.as_str(), &request.segments()[1..]) {
            ("GET", ["scenarios"]) => Ok(Answer::json(200, &json!({"data": variants::listed(&self.scenarios)}))),
            ("POST", ["drills"]) => self.create(body(request)?).await,
            ("POST", ["drills", id, "claim"]) => self.drill(id)?.claim(body(request)?).map(|()| Answer::empty(204)),
            ("GET", ["drills", id, "history"]) => {
                let mut lines = Vec::new();
                self.drill(id)?.history().write(&mut lines).map_err(|error| (500, error.to_string()))?;
                Ok(Answer::bytes(200, "application/jsonl", lines))
            }
            ("GET", ["drills", id, "verdict"]) => Ok(Answer::json(200, &json!(self.drill(id)?.verdict().await?))),
            ("DELETE", ["drills", id]) => {
                let drill = self.drill(id)?;
                self.drills().remove(*id);
                drill.stop().await;
                Ok(Answer::empty(204))
            }
            _ => Err((
                404,
                "the control routes are GET scenarios, POST drills, POST drills/ID/claim, GET drills/ID/history, \
                 GET drills/ID/verdict and DELETE drills/ID"
                    .to_owned(),
            )),
        }
    }

    async fn create(&self, order: Order) -> Result<Answer, Refusal> {
        if self.drills().len() >= MOST_DRILLS {
            return Err((409, format!("there are {MOST_DRILLS} drills; delete each when its test is over")));
        }
        let good_day = order.baseline.as_deref().map(|id| self.drill(id)).transpose()?;
        let facts = good_day.map(|drill| reports::baseline_facts(&drill.history()));
        let plan = order.plan(&self.project, &self.scenarios).map_err(|cause| (400, cause))?;
        let drill = Rehearsal::start(plan, facts).await.map_err(|cause| (500, cause))?;
        let description = drill.description();
        self.drills().insert(drill.id.clone(), Arc::new(drill));
        Ok(Answer::json(201, &description))
    }
}

impl Backend for Control {
    fn name(&self) -> &str {
        "_faultdrill"
    }

    fn idempotency(&self) -> Option<&str> {
        None
    }

    fn apply<'a>(&'a self, request: &'a Incoming) -> BoxFuture<'a, Result<Answer, String>> {
        let refuse =
            |(status, message): Refusal| Answer::json(status, &json!({"error": {"message": message}}));
        Box::pin(async move { Ok(self.route(request).await.unwrap_or_else(refuse)) })
    }
}

/// A browser says where a request comes from, and a page that rebinds its own name to loopback keeps that name.
fn is_from_a_page(request: &Incoming) -> bool {
    let is_local =
        |host: &str| ["127.0.0.1", "localhost"].contains(&host.split(':').next().unwrap_or_default());
    request.headers.contains_key("origin")
        || request.header("sec-fetch-site").is_some_and(|site| site != "none")
        || !request.header("host").is_some_and(is_local)
}

fn body<T: DeserializeOwned>(request: &Incoming) -> Result<T, Refusal> {
    let bytes = if request.body.is_empty() { b"{}" } else { &request.body[..] };
    serde_json::from_slice(bytes).map_err(|error| (400, format!("cannot read the body: {error}")))
}
