//! The models that are listed, and what a model's name says about it.

use serde_json::{Value, json};

/// Every name is accepted; these are for applications that check theirs against the list.
const MODELS: [&str; 14] = [
    "claude-opus-5-6",
    "claude-sonnet-5-6",
    "claude-haiku-5-5",
    "claude-sonnet-5-5",
    "claude-opus-5-5",
    "claude-sonnet-5",
    "claude-opus-5",
    "claude-opus-4-8",
    "claude-opus-4-7",
    "claude-sonnet-4-6",
    "claude-opus-4-6",
    "claude-opus-4-5-20251101",
    "claude-haiku-4-5-20251001",
    "claude-sonnet-4-5-20250929",
];

pub(super) fn model(id: &str) -> Value {
    json!({
        "type": "model", "id": id, "display_name": id, "created_at": "2026-01-01T00:00:00Z",
        "lifecycle": "active", "max_input_tokens": 1_000_000, "max_tokens": 128_000,
    })
}

/// They all fit on one page.
pub(super) fn list() -> Value {
    json!({"data": MODELS.map(model), "has_more": false, "first_id": MODELS.first(), "last_id": MODELS.last()})
}

/// Whether `name` is that of a Claude model of this major and minor version, or a later one.
pub(super) fn is_at_least(name: &str, version: (u8, u8)) -> bool {
    // A date is too large for a `u8`.
    let mut numbers = name.split('-').filter_map(|part| part.parse::<u8>().ok());
    name.starts_with("claude-") && (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) >= version
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_wherever_the_name_has_it() {
        let later = ["claude-opus-4-6", "claude-sonnet-5", "claude-opus-4-10-20270101"];
        assert_eq!(later.into_iter().find(|name| !is_at_least(name, (4, 6))), None);
        let others = ["claude-3-7-sonnet-latest", "claude-sonnet-4-20250514", "claude-haiku-4-5", "glm-5"];
        assert_eq!(others.into_iter().find(|name| is_at_least(name, (4, 6))), None);
    }
}
