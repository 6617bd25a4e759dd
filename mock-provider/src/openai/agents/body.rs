//! Reads request bodies, and echoes their members with defaults filled in.

use boundary::HttpRequest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::json::{Echoed, Field, JsonType};

/// As much of the body as fits `T`. The request caches its JSON, so several structs share one parse.
pub(super) fn read<T: JsonType + Default>(request: &HttpRequest) -> T {
    match Field::deserialize(request.json()) {
        Ok(Field::Valid(body)) => body,
        _ => T::default(),
    }
}

/// This API reads anything but an object as `{}`, and then reports the first member that is missing.
pub(super) fn or_empty<T: Clone + Default>(object: &Field<T>) -> T {
    object.get().cloned().unwrap_or_default()
}

/// For a member whose null differs from its absence.
pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    member: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(member).map(Some)
}

pub(super) fn as_given<S: Serializer, T>(member: &Echoed<T>, serializer: S) -> Result<S::Ok, S::Error> {
    member.given.serialize(serializer)
}

/// `defaults`, overridden by each member of `given` that is not null.
pub(super) fn with_defaults<const N: usize>(given: &Value, defaults: [(&str, Value); N]) -> Value {
    let mut members: Map<_, _> = defaults.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let set = given.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.extend(set.map(|(name, value)| (name.clone(), value.clone())));
    members.into()
}

pub(super) const EMPTY_LIST: Value = Value::Array(Vec::new());
