//! Managed Agents (`anthropic-beta: managed-agents-2026-04-01`).
//!
//! Each layer uses only those after it: `api` routes a request, `session` takes the application's
//! input, `runner` makes the events happen, `plan` decides them, and `state` holds what a session stores.

mod agent;
mod api;
mod call;
mod commit;
mod files;
mod input;
mod log;
mod model_request;
mod paging;
mod pending;
mod plan;
mod points;
mod reads;
mod routes;
mod runner;
mod saved;
mod session;
mod state;
mod watching;
mod webhooks;
mod wire;
mod work_queue;

pub(super) use api::ManagedAgents;
