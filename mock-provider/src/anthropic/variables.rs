//! The variables that point Anthropic's clients at the mock, and keep them off the network.

use scenarios::config::OtherVendor;

use crate::vendor::Precedence::{Always, UnlessPassed};
use crate::vendor::{AppSetup, Variable};

/// With any of these, a client would call another host or sign in as someone real.
pub(super) const WITHHELD: &[&str] = &[
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_API_URL",
    "ANTHROPIC_API_BASE",
    "ANTHROPIC_UNIX_SOCKET",
    // It may hold a gateway's key.
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_FEDERATION_RULE_ID",
    "ANTHROPIC_IDENTITY_TOKEN_FILE",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS",
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_GATEWAY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_ENABLE_TELEMETRY",
    "CLAUDE_CODE_HOST_CREDS_FILE",
    "CLAUDE_SECURESTORAGE_CONFIG_DIR",
];

pub(super) fn variables(setup: &AppSetup<'_>) -> Vec<Variable> {
    let base_url = OtherVendor::Anthropic.base_url(setup.origin);
    let mut variables = vec![
        Always.set("ANTHROPIC_BASE_URL", &base_url),
        // LangChain and LiteLLM each prefer a name of their own.
        Always.set("ANTHROPIC_API_URL", &base_url),
        Always.set("ANTHROPIC_API_BASE", base_url),
        // The SDKs take a key before any token, profile or federation.
        Always.set("ANTHROPIC_API_KEY", "sk-ant-faultdrill-dummy-key"),
        Always.set("ANTHROPIC_ENVIRONMENT_KEY", "sk-ant-faultdrill-dummy-worker-key"),
        UnlessPassed.set("ANTHROPIC_CONFIG_DIR", setup.scratch.join("anthropic").to_string_lossy()),
        // Claude Code keeps its login and its sessions there, and settings that override the environment.
        UnlessPassed.set("CLAUDE_CONFIG_DIR", setup.state.join(".claude").to_string_lossy()),
        UnlessPassed.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
        UnlessPassed.set("CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL", "1"),
        // It otherwise hides the application's tools until the model has searched for them.
        UnlessPassed.set("ENABLE_TOOL_SEARCH", "false"),
        // LiteLLM otherwise downloads these two tables.
        UnlessPassed.set("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
        UnlessPassed.set("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True"),
    ];
    variables.extend(setup.webhook_secret.map(|secret| Always.set("ANTHROPIC_WEBHOOK_SIGNING_KEY", secret)));
    variables
}
