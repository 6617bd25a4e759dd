use regex::Regex;
use serde::{Deserialize, Serialize};

use super::ValueError;
use crate::placeholders::{self, Placeholders};

/// A regular expression in which a placeholder stands for its value, taken literally.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern {
    source: String,
    /// Compiled with each placeholder standing for its own spelling.
    unfilled: Regex,
}

impl Pattern {
    pub fn regex(&self, values: &Placeholders) -> Regex {
        if placeholders::names(&self.source).next().is_none() {
            return self.unfilled.clone();
        }
        compile(&self.source, values).unwrap_or_else(|_| self.unfilled.clone())
    }

    /// For places where no placeholder has a value.
    pub fn is_match(&self, text: &str) -> bool {
        self.unfilled.is_match(text)
    }
}

fn compile(source: &str, values: &Placeholders) -> Result<Regex, regex::Error> {
    let filled = placeholders::replace(source, |name, before| {
        // These braces belong to the expression: `\p{Greek}`, `\x{e9}`, `\b{start}`.
        let escape = before.strip_suffix(['p', 'P', 'x', 'u', 'U', 'b']).unwrap_or(before);
        let spelling = format!("{{{name}}}");
        (!escape.ends_with('\\')).then(|| regex::escape(values.get(name).unwrap_or(&spelling)))
    });
    Regex::new(&filled)
}

impl TryFrom<String> for Pattern {
    type Error = ValueError;

    fn try_from(source: String) -> Result<Self, ValueError> {
        match compile(&source, &Placeholders::default()) {
            Ok(unfilled) => Ok(Self { source, unfilled }),
            Err(error) => {
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                Err(ValueError::Pattern { cause: cause.to_owned() })
            }
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> String {
        pattern.source
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}
