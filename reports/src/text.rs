//! Text from users and applications stays text, wherever it is put.

use std::fmt::{self, Write};

/// A character that a terminal obeys, that reorders or breaks a line, or that XML forbids.
fn is_unruly(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with nothing in it that a terminal or a CI runner would obey.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    // GitHub reads `::` at the start of a line. It and Azure read the other two anywhere.
    if text.trim_start().starts_with("::") {
        shown.push('\\');
    }
    for c in text.chars() {
        match c {
            '[' if shown.ends_with("##") || shown.ends_with("##vso") => shown.push_str("\\["),
            c if is_unruly(c) => shown.extend(c.escape_default()),
            c => shown.push(c),
        }
    }
    shown
}

/// At most `most` characters of `text`.
pub(crate) fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or_else(|| text.to_owned(), |(end, _)| format!("{}…", &text[..end]))
}

pub(crate) const EXCERPT_CHARS: usize = 110;

/// The start of `text`, on one line.
pub(crate) fn excerpt(text: &str) -> String {
    let line = text.split_whitespace().take(EXCERPT_CHARS).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(EXCERPT_CHARS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// `once`, `twice`, `3 times`.
pub(crate) fn times(count: usize) -> String {
    match count {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        count => format!("{count} times"),
    }
}

/// `12 s`, `30 min`, `2 h 5 min`: as exact as a reader cares about.
pub(crate) fn length_of_time(millis: u64) -> String {
    let (seconds, minutes) = (millis.saturating_add(500) / 1000, millis.saturating_add(30_000) / 60_000);
    match (minutes / 60, minutes % 60) {
        _ if seconds < 120 => format!("{seconds} s"),
        (0, minutes) => format!("{minutes} min"),
        (hours, 0) => format!("{hours} h"),
        (hours, minutes) => format!("{hours} h {minutes} min"),
    }
}

/// `1 run`, `2 runs`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and 3 more`.
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
    if names.len() > most + 1 {
        let more = format!("{} more", names.len() - most);
        names.splice(most.., [more]);
    }
    match names.pop() {
        Some(last) if !names.is_empty() => format!("{} and {last}", names.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// The escaper of every template, for HTML and XML alike.
#[derive(Clone, Copy)]
pub(crate) struct Markup;

impl askama::filters::Escaper for Markup {
    fn write_escaped_str<W: Write>(&self, mut out: W, text: &str) -> fmt::Result {
        text.chars().try_for_each(|c| match c {
            '&' => out.write_str("&amp;"),
            '<' => out.write_str("&lt;"),
            '>' => out.write_str("&gt;"),
            '"' | '\'' | '\n' => write!(out, "&#{};", c as u32),
            c if is_unruly(c) => write!(out, "{}", c.escape_default()),
            c => out.write_char(c),
        })
    }
}

/// A sentence in pieces, each with whether it is a plain name that stood in backticks.
fn pieces(text: &str) -> Vec<(&str, bool)> {
    let is_name = |name: &str| {
        name.starts_with(char::is_alphanumeric)
            && !name.ends_with(' ')
            && name.chars().all(|c| c.is_alphanumeric() || " _-./".contains(c))
    };
    let (mut pieces, mut rest) = (Vec::new(), text);
    while let Some((before, after)) = rest.split_once('`') {
        match after.split_once('`') {
            // In Markdown, two names side by side would run into one.
            Some((name, after)) if is_name(name) && !after.starts_with('`') => {
                pieces.extend([(before, false), (name, true)]);
                rest = after;
            }
            _ => {
                pieces.push((&rest[..=before.len()], false));
                rest = after;
            }
        }
    }
    pieces.push((rest, false));
    pieces
}

/// A sentence in HTML, with the names that it has in backticks set as code.
pub(crate) fn prose(text: impl AsRef<str>) -> askama::filters::Safe<String> {
    let mut html = String::new();
    for (piece, is_name) in pieces(text.as_ref()) {
        html += if is_name { "<code>" } else { "" };
        askama::filters::Escaper::write_escaped_str(&Markup, &mut html, piece).ok();
        html += if is_name { "</code>" } else { "" };
    }
    askama::filters::Safe(html)
}

/// For the middle of a Markdown line or a table's cell.
pub(crate) fn markdown(text: &str) -> String {
    // No escape keeps GitHub from making mentions, references and links; this invisible character does.
    const JOINER: &str = "&#8288;";
    let mut out = String::new();
    for (piece, is_name) in pieces(&printable(text)) {
        if is_name {
            out.extend(["`", piece, "`"]);
            continue;
        }
        for (at, c) in piece.char_indices() {
            let joins_words = piece[at + c.len_utf8()..].starts_with(|next: char| next != ' ');
            match c {
                '&' => out.push_str("&amp;"),
                '<' => out.push_str("&lt;"),
                '>' => out.push_str("&gt;"),
                '\\' | '`' | '*' | '_' | '~' | '[' | ']' | '|' | '$' | '!' | '#' => out.extend(['\\', c]),
                c => out.push(c),
            }
            let is_www = c == '.' && piece[..at].to_ascii_lowercase().ends_with("www");
            if joins_words && (matches!(c, '@' | '#' | ':') || is_www) {
                out.push_str(JOINER);
            }
        }
    }
    out
}

/// For a cell of a spreadsheet, which takes one that begins like a formula for one.
pub(crate) fn cell(text: &str) -> String {
    let text = printable(text);
    match text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
        true => format!("'{text}"),
        false => text,
    }
}
