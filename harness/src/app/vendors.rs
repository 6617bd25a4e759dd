//! Which vendors an application is pointed at, and their variables for one run.

use std::path::Path;

use mock_provider::{AppSetup, Variable};
use scenarios::config::{OtherVendor, Provider};
use scenarios::placeholders::Placeholders;
use scenarios::secrets::is_credential;

use crate::process::{mark, scratch};

/// These stand among a run's values, and no placeholder can spell them.
const NAMED: &str = "named vendors";
const REDIRECTED: &str = "redirected vendors";

/// The values that say which vendors `settings` ask for.
pub fn choice(settings: &Provider) -> Placeholders {
    let redirected = if settings.redirects_all { &OtherVendor::ALL[..] } else { &settings.vendors };
    let names =
        |vendors: &[OtherVendor]| Vec::from_iter(vendors.iter().map(|vendor| vendor.name())).join(" ");
    Placeholders::default().with(NAMED, names(&settings.vendors)).with(REDIRECTED, names(redirected))
}

pub fn placeholder(vendor: OtherVendor) -> String {
    format!("provider.{}", vendor.name())
}

/// Every vendor's address on a mock at `origin`.
pub fn addresses(origin: &str) -> Placeholders {
    let own = Placeholders::default().with("provider", mock_provider::base_url(origin));
    OtherVendor::ALL
        .into_iter()
        .fold(own, |all, vendor| all.with(placeholder(vendor), vendor.base_url(origin)))
}

/// The variables for the application. A vendor that is redirected and not named gives it no key.
pub fn variables(values: &Placeholders, webhook_secret: Option<&str>) -> Vec<Variable> {
    let named = variables_of(&listed(NAMED, values), values, webhook_secret);
    let mut all = variables_of(&listed(REDIRECTED, values), values, webhook_secret);
    all.retain(|variable| !is_credential(variable.name) || named.iter().any(|own| own.name == variable.name));
    all
}

/// The variables with which an SDK could reach a real vendor.
pub fn withheld(values: &Placeholders) -> Vec<&'static str> {
    mock_provider::withheld_variables(&listed(REDIRECTED, values)).collect()
}

/// The variables that an application gets only because of `vendors`.
pub fn added_by(vendors: &[OtherVendor], values: &Placeholders) -> Vec<Variable> {
    let (usual, mut all) = (variables_of(&[], values, None), variables_of(vendors, values, None));
    all.retain(|variable| usual.iter().all(|other| other.name != variable.name));
    all
}

fn listed(key: &str, values: &Placeholders) -> Vec<OtherVendor> {
    values.get(key).unwrap_or_default().split(' ').filter_map(OtherVendor::named).collect()
}

fn variables_of(
    vendors: &[OtherVendor],
    values: &Placeholders,
    webhook_secret: Option<&str>,
) -> Vec<Variable> {
    let (provider, scratch) = (values.fill("{provider}"), scratch::of(*mark::COMMAND));
    mock_provider::variables(&AppSetup {
        origin: provider.strip_suffix(&mock_provider::base_url("")).unwrap_or(&provider),
        scratch: &scratch,
        state: values.get("state").map_or(&scratch, Path::new),
        vendors,
        webhook_secret,
    })
}
