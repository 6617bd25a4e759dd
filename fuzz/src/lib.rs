//! What each fuzz target does with its input, and what must hold. An input is text, in parts.

pub mod claims;
pub mod config;
pub mod history;
pub mod mcp;
pub mod placeholders;
pub mod points;
pub mod postgres;
pub mod requests;
pub mod routes;
pub mod smtp;
pub mod transcripts;

/// Stands between the two parts of an input that has them.
const DIVIDER: &str = "\n---\n";

fn parts(input: &str) -> (&str, &str) {
    input.split_once(DIVIDER).unwrap_or((input, ""))
}
