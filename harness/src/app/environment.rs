//! A child's environment: what it inherits, and the variables that point it at the mock and nowhere else.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use mock_provider::{Precedence, Variable};
use scenarios::config::App;
use scenarios::placeholders::Placeholders;
use scenarios::secrets::is_credential;

use super::{trust, vendors};
use crate::process::environment::{Environment, value_of};

/// Among a run's values, the start of `PATH` that holds the shims of its MCP servers. No placeholder can spell it.
pub const SHIM_FOLDERS: &str = "shim folders";
/// The name of each of those folders.
pub const SHIM_FOLDER: &str = "faultdrill-shim";

const DUMMY_WEBHOOK_SECRET: &str = "whsec_ZmF1bHRkcmlsbC1kdW1teS13ZWJob29rLXNlY3JldA==";

/// With these, LangChain would send requests or traces past the mock.
const LANGSMITH_VARIABLES: [&str; 2] = ["LANGSMITH_GATEWAY", "LANGCHAIN_TRACING"];
const SETTINGS: [(&str, &str); 7] = [
    ("LANGSMITH_TRACING", "false"),
    ("LANGSMITH_TRACING_V2", "false"),
    ("LANGCHAIN_TRACING_V2", "false"),
    // A .env file may set a proxy again, and `localhost` does not cover 127.0.0.1.
    ("NO_PROXY", "127.0.0.1,localhost"),
    ("no_proxy", "127.0.0.1,localhost"),
    // What an application printed before it was killed is evidence.
    ("PYTHONUNBUFFERED", "1"),
    ("NO_COLOR", "1"),
];

/// Whether the variable would send requests past the mock.
fn redirects(name: &str, of_vendors: &[&str]) -> bool {
    let name = name.to_uppercase();
    of_vendors.iter().chain(&LANGSMITH_VARIABLES).any(|withheld| *withheld == name)
        || name.ends_with("_PROXY")
}

/// The inherited variables that the application does not get because of their names, in order.
pub fn withheld_credentials(app: &App, values: &Placeholders) -> Vec<String> {
    let given = for_child(app, &app.env, values);
    let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
    let mut withheld: Vec<String> =
        names.filter(|name| is_credential(name) && value_of(&given, name).is_none()).collect();
    withheld.sort();
    withheld
}

/// Our own variables without the withheld ones, then our settings, then the config's `extra`. Later entries
/// win.
pub fn for_child(app: &App, extra: &IndexMap<String, String>, values: &Placeholders) -> Environment {
    let withheld = vendors::withheld(values);
    let passes = |name: &str| {
        app.pass_env.iter().any(|passed| passed == name)
            || !(redirects(name, &withheld) || is_credential(name))
    };
    let mut environment: Environment =
        std::env::vars_os().filter(|(name, _)| passes(&name.to_string_lossy())).collect();
    environment.extend(SETTINGS.map(|(name, value)| (name.into(), value.into())));
    let of_vendors = vendors::variables(values, webhook_secret(app, values).as_deref());
    environment.extend(applying(&of_vendors, app));
    environment.extend(trust::variables(values).into_iter().map(|(name, value)| (name.into(), value.into())));
    environment.extend(trust::for_jvm(values).map(|(name, value)| (name.into(), value.into())));
    // What has not been captured yet is empty, and never its own spelling.
    let values = values.or_empty(app.captured_names());
    environment.extend(extra.iter().map(|(name, value)| (name.into(), values.fill(value).into())));
    for removed in of_vendors.iter().filter(|variable| variable.precedence == Precedence::Default) {
        if extra.get(removed.name).is_some_and(String::is_empty) {
            environment.retain(|(name, _)| name != removed.name);
        }
    }
    // It does nothing until a run's variable names a clock, which lets a fork server load it ahead.
    if let Some(library) = app.skips().then(crate::clock::library_path).flatten() {
        let mut libraries = OsString::from(library);
        libraries
            .extend(value_of(&environment, "LD_PRELOAD").into_iter().flat_map(|own| [":".as_ref(), own]));
        environment.push(("LD_PRELOAD".into(), libraries));
    }
    let shims = values.get(SHIM_FOLDERS).filter(|folders| !folders.is_empty());
    for first in super::executor::install().map(Path::as_os_str).into_iter().chain(shims.map(OsStr::new)) {
        let mut path = first.to_owned();
        path.extend([":".as_ref(), value_of(&environment, "PATH").unwrap_or("/usr/bin:/bin".as_ref())]);
        environment.push(("PATH".into(), path));
    }
    environment
}

pub fn path_without_shims(environment: &Environment) -> Vec<PathBuf> {
    let folders = std::env::split_paths(value_of(environment, "PATH").unwrap_or_default());
    folders.filter(|folder| !folder.ends_with(SHIM_FOLDER)).collect()
}

fn applying(variables: &[Variable], app: &App) -> Environment {
    let applying = variables.iter().filter(|variable| match variable.precedence {
        Precedence::Always => true,
        Precedence::UnlessPassed => !app.pass_env.iter().any(|passed| passed == variable.name),
        Precedence::Default => std::env::var_os(variable.name).is_none(),
    });
    applying.map(|variable| (variable.name.into(), variable.value.as_str().into())).collect()
}

/// None if the application takes no webhooks.
pub fn webhook_secret(app: &App, values: &Placeholders) -> Option<String> {
    Some(values.fill(app.webhook.as_ref()?.secret.as_deref().unwrap_or(DUMMY_WEBHOOK_SECRET)))
}
