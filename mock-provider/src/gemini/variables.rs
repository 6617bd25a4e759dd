//! The variables that point Gemini's clients at the mock, and keep them from Google's other services.

use scenarios::config::OtherVendor;

use crate::vendor::Precedence::{Always, UnlessPassed};
use crate::vendor::{AppSetup, Variable};

const KEY: &str = "faultdrill-dummy-gemini-key";

/// With any of these, a client would call a real service, or answer from its own recordings.
pub(super) const WITHHELD: &[&str] = &[
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "GEMINI_API_BASE",
    "GOOGLE_GENAI_CLIENT_MODE",
    // It may hold a key.
    "GOOGLE_GENAI_DEFAULT_HEADERS",
    "GCE_METADATA_ROOT",
    // ADK keeps its sessions at the first of these, and sends its traces to the others.
    "GOOGLE_CLOUD_AGENT_ENGINE_ID",
    "OTEL_EXPORTER_OTLP_ENDPOINT",
    "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
    "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT",
    "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT",
];

/// A switch is set and not merely withheld, since a `.env` file fills in only what is unset.
pub(super) fn variables(setup: &AppSetup<'_>) -> Vec<Variable> {
    let base = OtherVendor::Gemini.base_url(setup.origin);
    let address = setup.origin.rsplit('/').next().unwrap_or_default();
    vec![
        Always.set("GOOGLE_GEMINI_BASE_URL", &base),
        // A client that asks for Vertex AI in its code learns from the mock that it is not modelled.
        Always.set("GOOGLE_VERTEX_BASE_URL", &base),
        // LiteLLM's name for it.
        Always.set("GEMINI_API_BASE", base),
        Always.set("GEMINI_API_KEY", KEY),
        UnlessPassed.set("GOOGLE_API_KEY", KEY),
        // Vercel's AI SDK reads this one.
        Always.set("GOOGLE_GENERATIVE_AI_API_KEY", KEY),
        Always.set("GOOGLE_GENAI_USE_ENTERPRISE", "false"),
        Always.set("GOOGLE_GENAI_USE_VERTEXAI", "false"),
        // Application default credentials find no key file, no login of `gcloud` and no metadata server.
        UnlessPassed.set("GOOGLE_APPLICATION_CREDENTIALS", ""),
        UnlessPassed.set("CLOUDSDK_CONFIG", setup.scratch.join("gcloud").to_string_lossy()),
        UnlessPassed.set("NO_GCE_CHECK", "true"),
        UnlessPassed.set("METADATA_SERVER_DETECTION", "none"),
        UnlessPassed.set("GCE_METADATA_HOST", address),
        UnlessPassed.set("GCE_METADATA_IP", address),
        // The user's device certificate would also select another endpoint.
        UnlessPassed.set("GOOGLE_API_USE_CLIENT_CERTIFICATE", "false"),
        UnlessPassed.set("GOOGLE_CLOUD_AGENT_ENGINE_ENABLE_TELEMETRY", "false"),
        // LiteLLM otherwise downloads its prices when it is imported.
        UnlessPassed.set("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
    ]
}
