//! Drives each protocol's state machine with seeded random calls, legal and not, under random faults.

mod agents;
mod bench;
mod chat;
mod dice;
mod foundry;
mod mcp;
mod responses;
mod self_hosted;
