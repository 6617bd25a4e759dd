//! The secrets that a run begins with. It learns more from the headers that it sees.

use std::sync::{LazyLock, Once};

use scenarios::config::Config;
use scenarios::placeholders::Placeholders;
use scenarios::secrets::Secrets;

/// Our variables that hold a secret. One that is withheld may still reach the application from a file.
static INHERITED: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let all = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    let holds_secret = |(name, value): &(String, String)| {
        let secrets = Secrets::default();
        secrets.learn_named(name, value);
        secrets.mask(value) != *value
    };
    let mut found: Vec<_> = all.filter(holds_secret).collect();
    found.sort();
    found
});

pub fn of(config: &Config) -> Secrets {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| warn_of_unmasked(config));
    let secrets = Secrets::default();
    learn(&secrets, config, &Placeholders::default());
    INHERITED.iter().for_each(|(name, value)| secrets.learn_named(name, value));
    secrets
}

/// Learns those of the config's secrets that `values` complete.
pub fn learn(secrets: &Secrets, config: &Config, values: &Placeholders) {
    secrets.learn_config(config, values, inherited);
}

fn inherited(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

/// A user relies on `redact`, so a variable that cannot be masked gets a warning.
fn warn_of_unmasked(config: &Config) {
    for name in config.app.redact.iter().filter(|entry| Secrets::is_variable(entry)) {
        let mut tables = config.services.values().map(|service| &service.env).chain([&config.app.env]);
        match tables.find_map(|env| env.get(name).cloned()).or_else(|| inherited(name)) {
            None => tracing::warn!("`{name}` is under `redact` and is not set, so nothing is masked for it"),
            Some(value) if !Secrets::can_mask(&value) => {
                tracing::warn!(
                    "`{name}` is under `redact`, and its value is too short or too common to mask"
                );
            }
            Some(_) => {}
        }
    }
}
