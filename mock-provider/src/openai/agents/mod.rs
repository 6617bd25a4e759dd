//! OpenAI's Agents API (`OpenAI-Beta: agents=v1`).
//!
//! Each layer uses only those after it: `api` routes a request, `session` takes the application's
//! input, `runner` makes the events happen, and `state` holds what a session stores.

mod agent;
mod api;
mod body;
mod compute;
mod environment;
mod errors;
mod events;
mod executors;
mod idempotency;
mod input;
mod items;
mod model_request;
mod objects;
mod output;
mod pending;
mod plan;
mod points;
mod reads;
mod routes;
mod runner;
mod saved_agents;
mod session;
mod settings;
mod state;
mod subagents;
mod transcript;
mod watching;
mod webhooks;
mod work;

pub(crate) use api::Agents;
pub use compute::Order;
