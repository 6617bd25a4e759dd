//! Drives each protocol's state machine with seeded random calls, legal and not, under random faults.

mod agents;
mod bench;
mod chat;
mod dice;
mod foundry;
mod gemini;
mod live;
mod managed_agents;
mod mcp;
mod messages;
mod realtime;
mod responses;
mod responses_socket;
mod self_hosted;
