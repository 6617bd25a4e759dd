//! A `multipart/form-data` body.

use std::convert::Infallible;

use boundary::HttpRequest;
use bytes::Bytes;
use futures_util::{FutureExt, stream};
use scenarios::history::digest;

use crate::json::{Field, FieldError};

/// A form has a few fields. The bound keeps one of millions from taking many times its size in memory.
pub(crate) const MOST_PARTS: usize = 1000;

pub(crate) struct Form(Vec<Part>);

struct Part {
    name: String,
    /// Only a file has one.
    filename: Option<String>,
    content: Bytes,
}

impl Form {
    /// None if the body is no form, or a broken one.
    pub fn parse(request: &HttpRequest) -> Option<Self> {
        let boundary = multer::parse_boundary(request.header("content-type")?).ok()?;
        let body = stream::iter([Ok::<_, Infallible>(request.body.clone())]);
        let mut multipart = multer::Multipart::new(body, boundary);
        let mut parts = Vec::new();
        // The whole body is there, so no step has to wait.
        while let Some(field) = multipart.next_field().now_or_never()?.ok()? {
            let (name, filename) = (field.name()?.to_owned(), field.file_name().map(str::to_owned));
            parts.push(Part { name, filename, content: field.bytes().now_or_never()?.ok()? });
            if parts.len() > MOST_PARTS {
                return None;
            }
        }
        Some(Self(parts))
    }

    /// The SDKs name the elements of a list `name[]`.
    fn named(&self, name: &str) -> impl Iterator<Item = &Part> {
        self.0.iter().filter(move |part| part.name.trim_end_matches("[]") == name)
    }

    pub fn texts(&self, name: &str) -> impl Iterator<Item = &str> {
        self.named(name).filter_map(|part| str::from_utf8(&part.content).ok())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.texts(name).next()
    }

    pub fn number(&self, name: &str) -> Field<u64> {
        self.text(name).map_or(Field::Absent, |text| text.parse().map_or(Field::Invalid, Field::Valid))
    }

    /// Python's own spelling is `True`.
    pub fn is_true(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// The filename and the content.
    pub fn file(&self, name: &str) -> Result<(&str, Bytes), FieldError> {
        let part = self.named(name).next().ok_or_else(|| FieldError::Missing(name.to_owned()))?;
        Ok((
            part.filename.as_deref().ok_or_else(|| FieldError::WrongType(name.to_owned(), "a file"))?,
            part.content.clone(),
        ))
    }

    /// For the history. Unlike the body, whose boundary is random, it is the same for a retry.
    pub fn summary(&self) -> String {
        let line = |Part { name, filename, content }: &Part| match filename {
            Some(filename) => format!("{name}: {filename} {}\n", describe_bytes(content)),
            None => format!("{name}: {}\n", String::from_utf8_lossy(content)),
        };
        self.0.iter().map(line).collect()
    }
}

/// What the history keeps of a file.
pub(crate) fn describe_bytes(bytes: &[u8]) -> String {
    format!("[{} bytes, {}]", bytes.len(), digest(bytes))
}
