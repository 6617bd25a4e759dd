//! Reading a TOML file so that every mistake points at its line.

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

use crate::FORMAT_VERSION;

/// Bad input, rendered for the person who wrote it.
#[derive(Debug)]
pub struct InputError(pub String);

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InputError {}

/// A value that parsed but makes no sense, found by its keys and list positions.
#[derive(Debug)]
pub struct Mistake {
    path: Vec<String>,
    message: String,
    help: String,
}

impl Mistake {
    pub fn new(path: &[&str], message: impl Into<String>, help: impl Into<String>) -> Self {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        Self { path, message: message.into(), help: help.into() }
    }

    /// The same mistake, seen from the table at `parent`.
    pub fn under(mut self, parent: &[&str]) -> Self {
        self.path.splice(0..0, parent.iter().map(|key| (*key).to_owned()));
        self
    }
}

/// Says which of `valid` was probably meant, or lists them all.
pub fn suggest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let wrong = wrong.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&wrong, name);
    let nearest = valid.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest {
        Some(name) if likeness(name) >= 0.5 => format!("did you mean `{name}`?"),
        Some(_) => format!("the valid names are `{}`", valid.join("`, `")),
        None => "none is defined".to_owned(),
    }
}

/// The text of one file, with the name to show for it.
#[derive(Debug, Clone)]
pub struct Source {
    name: String,
    text: String,
}

impl Source {
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }

    /// Reads UTF-8, or UTF-16 with a byte-order mark.
    pub fn read(path: &Path) -> Result<Self, InputError> {
        let name = path.display().to_string();
        let bytes =
            std::fs::read(path).map_err(|error| InputError(format!("error: cannot read {name}: {error}")))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if malformed {
            return Err(InputError(format!("error: {name} is not UTF-8 text; save it as UTF-8")));
        }
        Ok(Self::new(name, text))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, InputError> {
        self.refuse_newer_version()?;
        toml::from_str(&self.text).map_err(|error| {
            let span = error.span().unwrap_or(0..0);
            let (message, help) = self.explain(error.message(), span.start);
            self.render(span, &message, &help)
        })
    }

    /// The text with `table` at its end, unless it has one of that name. No line moves.
    pub fn with_default_table(mut self, name: &str, table: &str) -> Self {
        if self.text.parse::<toml::Table>().is_ok_and(|own| !own.contains_key(name)) {
            self.text += &format!("\n[{name}]\n{table}\n");
        }
        self
    }

    pub fn blame(&self, mistake: Mistake) -> InputError {
        self.render(self.locate(&mistake.path), &mistake.message, &mistake.help)
    }

    /// Checked first, since a newer file would otherwise fail on some key that we do not know.
    fn refuse_newer_version(&self) -> Result<(), InputError> {
        let table = self.text.parse::<toml::Table>().unwrap_or_default();
        match table.get("version").and_then(toml::Value::as_integer) {
            Some(version) if version != i64::from(FORMAT_VERSION) => Err(self.blame(Mistake::new(
                &["version"],
                format!("this faultdrill does not know format version {version}"),
                format!("write `version = {FORMAT_VERSION}`, or upgrade faultdrill"),
            ))),
            _ => Ok(()),
        }
    }

    /// Splits a parser's message into the cause and the fix.
    fn explain(&self, message: &str, at: usize) -> (String, String) {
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
        if let Some((cause, fix)) = message.split_once("; ") {
            return (cause.to_owned(), fix.to_owned());
        }
        let start = self.text[..at.min(self.text.len())].rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let help = if line.contains(['“', '”', '‘', '’']) {
            "this line has curly quotes; TOML needs straight ones, as in \"text\""
        } else if line.contains(['\u{a0}', '\u{200b}', '\u{202f}']) {
            "this line has a no-break or zero-width space, as web pages do; type a plain one"
        } else if line.starts_with("```") {
            "this is a Markdown fence; remove it, and the one at the end"
        } else if message.contains("escape") || message.contains("unicode") {
            r"a backslash is an escape in double quotes; use single quotes, as in 'C:\app' or '\d+'"
        } else {
            ""
        };
        (message.to_owned(), help.to_owned())
    }

    /// The span of the deepest part of `path` that the file has.
    fn locate(&self, path: &[String]) -> Range<usize> {
        let Ok(root) = DeTable::parse(&self.text) else { return 0..0 };
        let root = DeValue::Table(root.into_inner());
        let (mut value, mut span) = (&root, 0..0);
        for key in path {
            let child = match (value, key.parse::<usize>()) {
                (DeValue::Array(_), Ok(index)) => value.get(index),
                _ => value.get(key.as_str()),
            };
            // A list of one may be written without its brackets.
            if let Some(child) = child {
                (value, span) = (child.get_ref(), child.span());
            }
        }
        span
    }

    fn render(&self, span: Range<usize>, message: &str, help: &str) -> InputError {
        let first_line = self.text[span.clone()].find(['\r', '\n']);
        let span = span.start..first_line.map_or(span.end, |length| span.start + length);
        let text = crate::secrets::blank_out(&self.text);
        let snippet = Snippet::source(&text).path(&self.name).annotation(AnnotationKind::Primary.span(span));
        let mut group = Level::ERROR.primary_title(message).element(snippet);
        if !help.is_empty() {
            group = group.element(Level::HELP.message(help));
        }
        InputError(Renderer::plain().render(&[group]))
    }
}
