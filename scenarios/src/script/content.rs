//! Finding a value in a request or a result.

use serde_json::Value;

/// The words and values in a request or a result, whatever their encoding.
pub struct Content(String);

impl Content {
    pub fn new(target: &str, body: &str) -> Self {
        // Writing JSON again undoes the sender's choice of escapes and spacing.
        let body = match serde_json::from_str::<Value>(body) {
            Ok(json) => json.to_string(),
            Err(_) => format!("{body}\n{}", percent_decoded(body)),
        };
        Self(format!("{}\n{body}", percent_decoded(target)))
    }

    pub fn decoded(text: String) -> Self {
        Self(text)
    }

    /// Whether `value` stands in it as a whole, not as part of a longer word or number.
    pub fn mentions(&self, value: &str) -> bool {
        spellings(value).any(|spelling| self.places(&spelling).next().is_some())
    }

    /// Whether it has a user's `message`, without regard to case, spacing and end punctuation.
    pub fn has_message(&self, message: &str) -> bool {
        self.mentions(message) || super::find_reworded(&self.0.replace("\\n", " "), message).is_some()
    }

    /// Whether `text` is any part of it.
    pub fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    /// How often it [mentions](Self::mentions) `value`.
    pub fn times(&self, value: &str) -> usize {
        spellings(value).map(|spelling| self.places(&spelling).count()).max().unwrap_or(0)
    }

    fn places(&self, text: &str) -> impl Iterator<Item = usize> {
        self.0.match_indices(text).map(|(at, _)| at).filter(|at| {
            let before = &self.0[..*at];
            let after_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
            (after_escape || !before.ends_with(char::is_alphanumeric))
                && !self.0[at + text.len()..].starts_with(char::is_alphanumeric)
        })
    }
}

pub(crate) fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned()
}

/// `value` as it is, and as it stands in a JSON string if that differs.
fn spellings(value: &str) -> impl Iterator<Item = String> {
    let quoted = Value::from(value).to_string();
    let escaped = Some(&quoted[1..quoted.len() - 1]).filter(|escaped| *escaped != value).map(str::to_owned);
    (!value.is_empty()).then(|| value.to_owned()).into_iter().chain(escaped)
}
