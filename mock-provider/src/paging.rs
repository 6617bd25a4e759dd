//! Cursor pages as the real lists have them: 20 at a time, newest first.

use serde_json::{Value, json};

use crate::http_message::{Incoming, Refusal};
use crate::refusals::invalid;

const DEFAULT_LIMIT: i64 = 20;
const LARGEST_LIMIT: i64 = 100;

/// What a list does with a limit of 0 or over 100.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Limits {
    Clamped,
    Strict,
}

pub(crate) enum PageError {
    Limit,
    Order,
    /// No element has the id in `after`.
    Cursor(String),
}

pub(crate) fn limit(request: &Incoming, limits: Limits) -> Result<usize, PageError> {
    let limit =
        request.param("limit").map_or(Ok(DEFAULT_LIMIT), |text| text.parse()).or(Err(PageError::Limit))?;
    if limit < 0 || (limits == Limits::Strict && !(1..=LARGEST_LIMIT).contains(&limit)) {
        return Err(PageError::Limit);
    }
    Ok(limit.clamp(1, LARGEST_LIMIT) as usize)
}

/// Puts `elements`, given oldest first, in the order asked for.
pub(crate) fn order<T>(request: &Incoming, elements: &mut [T]) -> Result<(), PageError> {
    match request.param("order").as_deref() {
        None | Some("desc") => elements.reverse(),
        Some("asc") => {}
        Some(_) => return Err(PageError::Order),
    }
    Ok(())
}

/// One page of `elements`, which are given oldest first and each have an `id`.
pub(crate) fn page(request: &Incoming, limits: Limits, mut elements: Vec<Value>) -> Result<Value, PageError> {
    let limit = limit(request, limits)?;
    order(request, &mut elements)?;
    if let Some(after) = request.param("after") {
        let position = elements.iter().position(|element| element["id"] == after);
        elements.drain(..=position.ok_or(PageError::Cursor(after))?);
    }
    let has_more = elements.len() > limit;
    elements.truncate(limit);
    Ok(list(elements, has_more))
}

/// A page with strict limits and the usual refusals. `unknown` words the one for a cursor.
pub(crate) fn strict_page(
    request: &Incoming,
    elements: Vec<Value>,
    unknown: impl FnOnce(&str) -> Refusal,
) -> Result<Value, Refusal> {
    page(request, Limits::Strict, elements).map_err(|error| match error {
        PageError::Limit => invalid("limit", "Invalid 'limit': expected an integer from 1 to 100."),
        PageError::Order => invalid("order", "Invalid 'order': expected 'asc' or 'desc'."),
        PageError::Cursor(id) => unknown(&id),
    })
}

pub(crate) fn list(elements: Vec<Value>, has_more: bool) -> Value {
    let id = |element: Option<&Value>| element.map(|element| element["id"].clone());
    let (first, last) = (id(elements.first()), id(elements.last()));
    json!({"object": "list", "data": elements, "first_id": first, "last_id": last, "has_more": has_more})
}
