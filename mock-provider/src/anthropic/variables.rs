//! The variables that point Anthropic's clients at the mock, and keep them off the network.

use scenarios::config::OtherVendor;

use crate::vendor::Precedence::Always;
use crate::vendor::{AppSetup, Variable};

pub(super) const WITHHELD: &[&str] = &["ANTHROPIC_BASE_URL"];

pub(super) fn variables(setup: &AppSetup<'_>) -> Vec<Variable> {
    let mut variables = vec![
        Always.set("ANTHROPIC_BASE_URL", OtherVendor::Anthropic.base_url(setup.origin)),
        Always.set("ANTHROPIC_API_KEY", "sk-ant-faultdrill-dummy-key"),
    ];
    variables.extend(setup.webhook_secret.map(|secret| Always.set("ANTHROPIC_WEBHOOK_SIGNING_KEY", secret)));
    variables
}
