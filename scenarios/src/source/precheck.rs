//! The checks that come before deserialising, and hold for any of our TOML files.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::advice;
use crate::limits::SOURCE_DEPTH;

/// The keys under which any character may be meant.
const PROSE: [&str; 7] = ["message", "follow_up", "say", "text", "args", "json", "equals"];

/// A place in the text, a cause and a fix.
type Problem = (Range<usize>, (String, String));

/// The version comes first, since a newer file would otherwise fail on some key that we do not know.
pub(super) fn check(root: &DeTable<'_>, format: &str, text: &str) -> Result<(), Problem> {
    if let Some(version) = root.get("version")
        && let Some(number) = version.get_ref().as_integer()
    {
        let number = i64::from_str_radix(number.as_str(), number.radix()).unwrap_or(i64::MAX);
        crate::version::check(format, number)
            .map_err(|refusal| (version.span(), advice::explain(&refusal.to_string(), "", "")))?;
    }
    root.values().try_for_each(|value| walk(value, 1, Some(text)))
}

/// `text` is the file's, and absent inside a value that is prose.
fn walk(value: &Spanned<DeValue<'_>>, depth: usize, text: Option<&str>) -> Result<(), Problem> {
    match value.get_ref() {
        DeValue::Array(_) | DeValue::Table(_) if depth > SOURCE_DEPTH => {
            Err((value.span(), advice::too_deep()))
        }
        DeValue::Array(items) => items.iter().try_for_each(|item| walk(item, depth + 1, text)),
        DeValue::Table(fields) => fields.iter().try_for_each(|(key, field)| {
            walk(field, depth + 1, text.filter(|_| !PROSE.contains(&key.get_ref().as_ref())))
        }),
        DeValue::String(meant)
            if text.is_some_and(|text| has_lost_a_backslash(&text[value.span()], meant)) =>
        {
            let cause = "a backslash here has made a control character".to_owned();
            Err((value.span(), (cause, advice::SINGLE_QUOTES.to_owned())))
        }
        _ => Ok(()),
    }
}

/// `"C:\temp\new"` and `"\bdone\b"` are valid TOML, and mean tabs, line ends and backspaces.
fn has_lost_a_backslash(written: &str, meant: &str) -> bool {
    static PATH: LazyLock<Regex> = LazyLock::new(|| {
        let (rooted, file) =
            (r"(--[\w-]+=)?([A-Za-z]:|\.\.?)\\[\w.\\-]+", r"[\w.-]+(\\[\w.-]+)+\.[a-z]\w{0,3}");
        Regex::new(&format!(r#"(?-u)^"({rooted}|{file})"$"#)).expect("the pattern is valid")
    });
    let is_backspace = meant.contains('\u{8}') && written.contains(r"\b");
    is_backspace || (meant.contains(char::is_control) && PATH.is_match(written))
}
