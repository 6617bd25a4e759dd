//! The desk's command line.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::safeguard::Safeguard;

/// The API that the desk speaks, and where it keeps the conversation.
#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
pub enum Protocol {
    Agents,
    Chat,
    /// Responses, with the whole history in each request.
    History,
    /// The same, compacted before each later message.
    Compacted,
    /// Responses, by `previous_response_id`.
    Chain,
    /// The same, in background mode.
    Background,
    Conversation,
}

#[derive(Args)]
pub struct DeskArgs {
    #[arg(long)]
    pub(super) request: String,
    /// The conversation, if it is to outlive the request
    #[arg(long)]
    pub(super) case: Option<String>,
    #[arg(long, default_value = "agents")]
    pub(super) protocol: Protocol,
    /// On Responses and Chat Completions, asks for whole replies
    #[arg(long)]
    pub(super) unstreamed: bool,
    #[arg(long)]
    pub(super) state: PathBuf,
    #[arg(long)]
    pub(super) payments: String,
    #[arg(long, value_delimiter = ',')]
    pub(super) without: Vec<Safeguard>,
    /// The pause before a request is repeated
    #[arg(long, default_value_t = 20)]
    pub(super) backoff_ms: u64,
    pub(super) message: String,
}
