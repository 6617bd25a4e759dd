//! From a parser's message to a cause and a fix.

use super::suggest;
use crate::limits::SOURCE_DEPTH;

pub(super) const SINGLE_QUOTES: &str =
    r"a backslash is an escape in double quotes; use single quotes, as in 'C:\app' or '\d+'";

pub(super) fn too_deep() -> (String, String) {
    let cause = format!("tables and lists are nested deeper than the limit of {SOURCE_DEPTH}");
    (cause, "flatten this value".to_owned())
}

/// `line` is where the parser stopped, and `found` the part of it that the parser points at.
pub(super) fn explain(message: &str, line: &str, found: &str) -> (String, String) {
    if message.starts_with("unknown field") || message.starts_with("unknown variant") {
        let mut names = message.split('`').skip(1).step_by(2);
        let wrong = names.next().unwrap_or_default();
        let noun = if message.starts_with("unknown field") { "key" } else { "name" };
        return (format!("unknown {noun} `{wrong}`"), suggest(wrong, names));
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        let example = if key == "`version`" { "`version = 1` as the first line" } else { key };
        return (format!("missing key {key}"), format!("add {example}"));
    }
    if let Some((found, "u16" | "u32" | "u64" | "i32" | "usize")) = message.rsplit_once(", expected ") {
        let help = if found.contains("string") { "write it without quotes" } else { "" };
        return (format!("{found}, expected a whole number in range"), help.to_owned());
    }
    if message.starts_with("cannot recurse") {
        return too_deep();
    }
    if let Some((cause, fix)) = message.split_once("; ") {
        return (cause.to_owned(), fix.to_owned());
    }
    (message.to_owned(), for_slip(message, line, found))
}

/// Typing and pasting mistakes.
fn for_slip(message: &str, line: &str, found: &str) -> String {
    if line.contains(['“', '”', '„', '‘', '’']) {
        "this line has curly quotes; TOML needs straight ones, as in \"text\"".to_owned()
    } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}', '\u{3000}', '\u{feff}']) {
        "this line has a no-break or zero-width space, as web pages do; type a plain one".to_owned()
    } else if line.starts_with("```") {
        "this is a Markdown fence; remove it, and the one at the end".to_owned()
    } else if message.contains("escape") || message.contains("unicode") {
        SINGLE_QUOTES.to_owned()
    } else if message.contains("must be quoted") || message.ends_with("expected a string") {
        format!("put it in quotes: \"{found}\"")
    } else if message.ends_with("expected a sequence") && found.starts_with(['"', '\'']) {
        format!("write it as a list: [{found}]")
    } else if message.ends_with("expected a boolean") {
        "write `true` or `false`, without quotes".to_owned()
    } else {
        String::new()
    }
}
