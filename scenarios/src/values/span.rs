use std::fmt;
use std::time::Duration;

use jiff::SignedDuration;
use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::ValueError;

/// Far above any real wait, and far below what would overflow a clock.
const LONGEST: Duration = Duration::from_secs(24 * 60 * 60);

/// A length of time as people write it: `250ms`, `30 s`, `1.5s`, `1m30s`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    pub fn from_millis(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

impl std::str::FromStr for Span {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let text = text.trim();
        if text.parse::<f64>().is_ok() {
            return Err(ValueError::DurationWithoutUnit(text.into()));
        }
        // Jiff reads a comma as the decimal sign.
        if text.split(',').skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_digit).count() == 3) {
            return Err(ValueError::AmbiguousDuration(text.into()));
        }
        let parsed = text.to_lowercase().parse::<SignedDuration>().ok();
        match parsed.and_then(|signed| Duration::try_from(signed).ok()) {
            // It is saved in milliseconds, and must read back the same.
            Some(length) if length <= LONGEST => Ok(Self::from_millis(length.as_millis() as u64)),
            Some(_) => Err(ValueError::DurationTooLong(text.into())),
            None => Err(ValueError::Duration(text.into())),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_millis() {
            millis if millis < 1000 => write!(f, "{millis}ms"),
            millis => write!(f, "{}s", millis as f64 / 1000.0),
        }
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SpanVisitor)
    }
}

struct SpanVisitor;

impl Visitor<'_> for SpanVisitor {
    type Value = Span;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as \"30s\"")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Span, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Span, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Span, E> {
        self.visit_str(&number.to_string())
    }
}
