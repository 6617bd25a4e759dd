//! A child's environment: what it inherits, and the variables that point it at the mock and nowhere else.

use indexmap::IndexMap;

use scenarios::config::App;
use scenarios::placeholders::Placeholders;

use super::{azure, trust};
use crate::process::environment::{Environment, value_of};
use crate::process::{mark, scratch};

const DUMMY_WEBHOOK_SECRET: &str = "whsec_ZmF1bHRkcmlsbC1kdW1teS13ZWJob29rLXNlY3JldA==";

/// Any of these could route a request past the mock.
const ENDPOINTS: [&str; 7] = [
    "OPENAI_BASE_URL",
    "OPENAI_API_BASE",
    "OPENAI_WEBSOCKET_BASE_URL",
    "AZURE_OPENAI_ENDPOINT",
    "FOUNDRY_PROJECT_ENDPOINT",
    "AZURE_AI_PROJECT_ENDPOINT",
    "LANGSMITH_GATEWAY",
];
const CREDENTIAL_ENDINGS: [&str; 9] =
    ["KEY", "KEYS", "TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "CREDENTIAL", "CREDENTIALS"];

const SETTINGS: [(&str, &str); 9] = [
    ("OPENAI_API_KEY", "sk-faultdrill-dummy-key"),
    ("CODEX_API_KEY", "sk-faultdrill-dummy-executor-key"),
    // Both Agents SDKs upload traces to a fixed address, whatever the base URL.
    ("OPENAI_AGENTS_DISABLE_TRACING", "1"),
    ("LANGSMITH_TRACING", "false"),
    ("LANGCHAIN_TRACING_V2", "false"),
    // A .env file may set a proxy again, and `localhost` does not cover 127.0.0.1.
    ("NO_PROXY", "127.0.0.1,localhost"),
    ("no_proxy", "127.0.0.1,localhost"),
    // What an application printed before it was killed is evidence.
    ("PYTHONUNBUFFERED", "1"),
    ("NO_COLOR", "1"),
];

fn is_withheld(name: &str) -> bool {
    let name = name.to_uppercase();
    ENDPOINTS.contains(&name.as_str())
        || azure::WITHHELD.contains(&name.as_str())
        || name.ends_with("_PROXY")
        || name.ends_with("_CONNECTION_STRING")
        || name.split('_').any(|word| CREDENTIAL_ENDINGS.iter().any(|ending| word.ends_with(ending)))
}

/// Our own variables without the withheld ones, then our settings, then the config's `extra`. Later entries
/// win.
pub fn for_child(app: &App, extra: &IndexMap<String, String>, values: &Placeholders) -> Environment {
    let passes = |name: &str| app.pass_env.iter().any(|passed| passed == name) || !is_withheld(name);
    let mut environment: Environment =
        std::env::vars_os().filter(|(name, _)| passes(&name.to_string_lossy())).collect();
    let provider = values.fill("{provider}");
    // LangChain prefers the second name.
    let endpoints = [("OPENAI_BASE_URL", provider.as_str()), ("OPENAI_API_BASE", provider.as_str())];
    environment
        .extend(endpoints.into_iter().chain(SETTINGS).map(|(name, value)| (name.into(), value.into())));
    environment.extend(for_azure(app, &provider));
    environment.extend(trust::variables(values).into_iter().map(|(name, value)| (name.into(), value.into())));
    environment
        .extend(webhook_secret(app, values).map(|secret| ("OPENAI_WEBHOOK_SECRET".into(), secret.into())));
    environment.extend(extra.iter().map(|(name, value)| (name.into(), values.fill(value).into())));
    if let Some(stand_ins) = super::executor::install() {
        let mut path = stand_ins.as_os_str().to_owned();
        path.extend([":".as_ref(), value_of(&environment, "PATH").unwrap_or("/usr/bin:/bin".as_ref())]);
        environment.push(("PATH".into(), path));
    }
    environment
}

/// An application that needs its real identity, as for a database, passes the variables through.
fn for_azure(app: &App, provider: &str) -> Environment {
    let origin = provider.strip_suffix("/v1").unwrap_or(provider);
    let credentials = azure::credentials(origin, &scratch::of(*mark::COMMAND));
    let pinned =
        credentials.into_iter().filter(|(name, _)| !app.pass_env.iter().any(|passed| passed == name));
    let (name, version) = azure::API_VERSION;
    let version = (name, std::env::var(name).unwrap_or_else(|_| version.to_owned()));
    let all = azure::endpoints(origin).into_iter().chain(pinned).chain([version]);
    all.map(|(name, value)| (name.into(), value.into())).collect()
}

/// None if the application takes no webhooks.
pub fn webhook_secret(app: &App, values: &Placeholders) -> Option<String> {
    Some(values.fill(app.webhook.as_ref()?.secret.as_deref().unwrap_or(DUMMY_WEBHOOK_SECRET)))
}
