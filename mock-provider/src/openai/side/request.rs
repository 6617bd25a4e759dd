//! A request on a side route, and the checks that several routes make of it.

use std::ops::RangeInclusive;

use boundary::{HttpReply, HttpRequest};
use scenarios::history::Seq;

use crate::form::{Form, MOST_PARTS};
use crate::json::{Field, JsonType};
use crate::openai::error::ApiError;
use crate::openai::request::checked_body;

pub(super) type Answer = Result<HttpReply, ApiError>;

pub(super) struct SideRequest<'a> {
    pub http: &'a HttpRequest,
    /// The segments at the route's `*`s.
    pub ids: &'a [&'a str],
    pub seq: Seq,
    /// The model that the address stands for.
    pub deployment: Option<&'a str>,
}

impl SideRequest<'_> {
    pub fn json<T: JsonType>(&self) -> Result<T, ApiError> {
        checked_body(self.http)
    }

    pub fn form(&self) -> Result<Form, ApiError> {
        let message = || {
            format!(
                "Could not parse the body as multipart/form-data. Check the boundary in its Content-Type, \
                 and send at most {MOST_PARTS} parts."
            )
        };
        Form::parse(self.http).ok_or_else(|| ApiError::refused(400, message()))
    }

    /// Every name is accepted.
    pub fn model<'m>(&'m self, named: Option<&'m str>) -> Result<&'m str, ApiError> {
        named.or(self.deployment).ok_or_else(|| ApiError::missing("model"))
    }
}

/// The value, or else the first of `allowed`.
pub(super) fn one_of(
    param: &str,
    value: Option<&str>,
    allowed: &[&'static str],
) -> Result<&'static str, ApiError> {
    let value = value.unwrap_or(allowed[0]);
    let unknown = || ApiError::wrong_value(param, value, &format!("one of '{}'", allowed.join("', '")));
    allowed.iter().copied().find(|each| *each == value).ok_or_else(unknown)
}

pub(super) fn within(
    param: &str,
    value: &Field<u64>,
    range: RangeInclusive<u64>,
) -> Result<Option<u64>, ApiError> {
    match value.optional(param)? {
        Some(value) if !range.contains(value) => {
            let expected = format!("an integer from {} to {}", range.start(), range.end());
            Err(ApiError::wrong_value(param, &value.to_string(), &expected))
        }
        value => Ok(value.copied()),
    }
}

/// Empty if the member is absent.
pub(super) fn strings<'a>(
    param: &str,
    list: &'a Field<Vec<Field<String>>>,
) -> Result<Vec<&'a str>, ApiError> {
    list.optional(param)?;
    let each = list.list().iter().enumerate();
    each.map(|(index, text)| Ok(text.required(format_args!("{param}[{index}]"))?.as_str())).collect()
}
