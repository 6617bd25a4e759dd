//! Reading a TOML file so that every mistake points at its line.

mod advice;
mod mistake;
mod precheck;
mod redact;

use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::de::DeserializeOwned;
use toml::de::{DeTable, DeValue};

pub(crate) use mistake::{Checked, at_most, require};
pub use mistake::{Mistake, suggest};

use crate::{limits, text_file};

/// A message may quote a value of any length.
const SHOWN_CHARS: usize = 1000;

/// Bad input, rendered for the person who wrote it.
#[derive(Debug)]
pub struct InputError(pub String);

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InputError {}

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

    pub fn read(path: &Path) -> Result<Self, InputError> {
        let name = path.display().to_string();
        match text_file::read(path, limits::SOURCE_FILE) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(error) => Err(InputError(format!("error: cannot read {name}: {error}"))),
        }
    }

    /// `format` is what the file is meant to be, such as a config.
    pub(crate) fn parse<T: DeserializeOwned>(&self, format: &str) -> Result<T, InputError> {
        let root = DeTable::parse(&self.text).map_err(|error| self.explain(&error))?;
        precheck::check(root.get_ref(), format, &self.text)
            .map_err(|(span, (cause, fix))| self.render(span, &cause, &fix))?;
        T::deserialize(toml::de::Deserializer::from(root)).map_err(|error| self.explain(&error))
    }

    /// The text with `table` at its end, unless it has one of that name. No line moves.
    pub fn with_default_table(mut self, name: &str, table: &str) -> Self {
        if DeTable::parse(&self.text).is_ok_and(|own| !own.get_ref().contains_key(name)) {
            self.text += &format!("\n[{name}]\n{table}\n");
        }
        self
    }

    pub fn blame(&self, mistake: Mistake) -> InputError {
        self.render(self.locate(&mistake.path), &mistake.message, &mistake.help)
    }

    fn explain(&self, error: &toml::de::Error) -> InputError {
        let span = self.on_one_line(error.span().unwrap_or(0..0));
        let start = self.text[..span.start].rfind('\n').map_or(0, |end| end + 1);
        let line = self.text[start..].lines().next().unwrap_or_default();
        let (cause, fix) = advice::explain(error.message(), line, &self.text[span.clone()]);
        self.render(span, &cause, &fix)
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

    fn on_one_line(&self, span: Range<usize>) -> Range<usize> {
        let first_line = self.text[span.clone()].find(['\r', '\n']);
        span.start..first_line.map_or(span.end, |length| span.start + length)
    }

    fn render(&self, span: Range<usize>, message: &str, help: &str) -> InputError {
        let shown = |text: &str| text.chars().take(SHOWN_CHARS).collect::<String>();
        let text = redact::blank_out(&self.text);
        let place = AnnotationKind::Primary.span(self.on_one_line(span));
        let snippet = Snippet::source(&text).path(&self.name).annotation(place);
        let mut group = Level::ERROR.primary_title(shown(message)).element(snippet);
        if !help.is_empty() {
            group = group.element(Level::HELP.message(shown(help)));
        }
        InputError(Renderer::plain().render(&[group]))
    }
}
