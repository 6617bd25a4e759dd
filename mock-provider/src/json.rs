//! Reads a request's JSON into structs without failing on the first bad member.
//!
//! A request is described for the history even if it will be refused, and each API words its own
//! refusals. So every member is a [`Field`], and the protocol checks it afterwards.

use std::fmt;
use std::marker::PhantomData;

use boundary::HttpRequest;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{DeserializeOwned, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Scalar,
    Array,
    Object,
}

/// What a [`Field`] can hold. The defaults suit a struct, whose members must all be `Field`s or `Value`s.
pub(crate) trait JsonType: DeserializeOwned {
    /// Completes "expected ...".
    const EXPECTED: &'static str = "an object";
    const SHAPES: &'static [Shape] = &[Shape::Object];
}

macro_rules! scalars {
    ($($type:ty: $expected:literal,)*) => {$(
        impl JsonType for $type {
            const EXPECTED: &'static str = $expected;
            const SHAPES: &'static [Shape] = &[Shape::Scalar];
        }
    )*};
}

scalars! {
    String: "a string",
    bool: "a boolean",
    u64: "an integer",
}

impl JsonType for Map<String, Value> {}

/// The elements must be `Field`s or `Value`s.
impl<T: DeserializeOwned> JsonType for Vec<T> {
    const EXPECTED: &'static str = "an array";
    const SHAPES: &'static [Shape] = &[Shape::Array];
}

/// A member that is either a string or a `T`.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged)]
pub(crate) enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<T: JsonType> JsonType for TextOr<T> {
    const EXPECTED: &'static str = match T::SHAPES[0] {
        Shape::Array => "a string or an array",
        _ => "a string or an object",
    };
    const SHAPES: &'static [Shape] = &[Shape::Scalar, T::SHAPES[0]];
}

/// A member that is both interpreted, and stored or echoed as it was given.
#[derive(Debug, Clone)]
pub(crate) struct Echoed<T> {
    pub given: Value,
    pub parsed: Field<T>,
}

impl<T> Default for Echoed<T> {
    fn default() -> Self {
        Self { given: Value::Null, parsed: Field::Absent }
    }
}

impl<T: JsonType> From<Value> for Echoed<T> {
    fn from(given: Value) -> Self {
        Self { parsed: Field::deserialize(&given).unwrap_or(Field::Invalid), given }
    }
}

impl<'de, T: JsonType> Deserialize<'de> for Echoed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Field<T> {
    /// Missing or null.
    #[default]
    Absent,
    Valid(T),
    /// Of another type.
    Invalid,
}

/// Each holds the member's place in the request, such as `tools[2].name`.
#[derive(Debug)]
pub(crate) enum FieldError {
    Missing(String),
    WrongType(String, &'static str),
}

impl<T> Field<T> {
    /// The value, if it is valid.
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Valid(value) => Some(value),
            Self::Absent | Self::Invalid => None,
        }
    }

    pub fn into_value(self) -> Option<T> {
        match self {
            Self::Valid(value) => Some(value),
            Self::Absent | Self::Invalid => None,
        }
    }

    /// A member of the value. It is absent unless the value is valid.
    pub fn member<'a, M>(&'a self, pick: impl FnOnce(&'a T) -> &'a Field<M>) -> &'a Field<M> {
        self.get().map_or(const { &Field::Absent }, pick)
    }

    /// Takes `default`, if there is one and the member is absent.
    pub fn or_insert(&mut self, default: Option<T>) {
        if let Some(default) = default.filter(|_| self.is_absent()) {
            *self = Self::Valid(default);
        }
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

impl<T: JsonType> Field<T> {
    /// A whole body. An empty one counts as `{}`.
    pub fn from_body(body: &[u8]) -> Self {
        serde_json::from_slice(if body.is_empty() { b"{}" } else { body }).unwrap_or(Self::Invalid)
    }

    /// `place` is formatted only for an error, so `format_args!` costs nothing.
    pub fn optional(&self, place: impl fmt::Display) -> Result<Option<&T>, FieldError> {
        match self {
            Self::Invalid => Err(FieldError::WrongType(place.to_string(), T::EXPECTED)),
            Self::Absent | Self::Valid(_) => Ok(self.get()),
        }
    }

    pub fn required(&self, place: impl fmt::Display) -> Result<&T, FieldError> {
        self.optional(&place)?.ok_or_else(|| FieldError::Missing(place.to_string()))
    }
}

impl Field<String> {
    pub fn text(&self) -> Option<&str> {
        self.get().map(String::as_str)
    }

    pub fn is(&self, text: &str) -> bool {
        self.text() == Some(text)
    }
}

impl Field<bool> {
    pub fn is_true(&self) -> bool {
        *self == Self::Valid(true)
    }

    pub fn is_false(&self) -> bool {
        *self == Self::Valid(false)
    }
}

impl<T> Field<Vec<T>> {
    /// Empty unless it is valid.
    pub fn list(&self) -> &[T] {
        self.get().map_or(&[], Vec::as_slice)
    }
}

impl<T> Field<Vec<Field<T>>> {
    /// The valid elements.
    pub fn valid(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.list().iter().filter_map(Field::get)
    }
}

impl<'de, T: JsonType> Deserialize<'de> for Field<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(FieldVisitor(PhantomData))
    }
}

/// As much as can be read of a body that may be refused.
pub(crate) fn unchecked_body<T: JsonType + Default>(request: &HttpRequest) -> T {
    Field::from_body(&request.body).into_value().unwrap_or_default()
}

/// `value` as compact text, for what is only stored and echoed.
pub(crate) fn raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect("a reply has only string keys")
}

/// Every string in JSON whose shape is the application's own.
pub(crate) fn strings_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings_in).collect(),
        Value::Object(members) => members.values().flat_map(strings_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

struct FieldVisitor<T>(PhantomData<T>);

fn scalar<'de, T: JsonType, E: Error>(value: impl IntoDeserializer<'de, E>) -> Result<Field<T>, E> {
    Ok(T::deserialize(value.into_deserializer()).map_or(Field::Invalid, Field::Valid))
}

impl<'de, T: JsonType> Visitor<'de> for FieldVisitor<T> {
    type Value = Field<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("any JSON")
    }

    fn visit_unit<E: Error>(self) -> Result<Field<T>, E> {
        Ok(Field::Absent)
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Field<T>, E> {
        scalar(value)
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Field<T>, E> {
        scalar(value)
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Field<T>, E> {
        scalar(value)
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Field<T>, E> {
        scalar(value)
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Field<T>, E> {
        scalar(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, elements: A) -> Result<Field<T>, A::Error> {
        match T::SHAPES.contains(&Shape::Array) {
            true => T::deserialize(SeqAccessDeserializer::new(elements)).map(Field::Valid),
            false => IgnoredAny.visit_seq(elements).map(|_| Field::Invalid),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Field<T>, A::Error> {
        match T::SHAPES.contains(&Shape::Object) {
            true => T::deserialize(MapAccessDeserializer::new(members)).map(Field::Valid),
            false => IgnoredAny.visit_map(members).map(|_| Field::Invalid),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Default, PartialEq, Deserialize)]
    #[serde(default)]
    struct Order {
        name: Field<String>,
        parts: Field<TextOr<Vec<Field<Order>>>>,
    }

    impl JsonType for Order {}

    fn read(body: &str) -> Field<Order> {
        Field::from_body(body.as_bytes())
    }

    #[test]
    fn a_bad_member_leaves_the_others_readable() {
        let order = read(r#"{"name": {"a": [1]}, "parts": [["x"], null, {"name": "bolt", "parts": 7}]}"#);
        let bolt = Order { name: Field::Valid("bolt".to_owned()), parts: Field::Invalid };
        let parts = TextOr::Other(vec![Field::Invalid, Field::Absent, Field::Valid(bolt)]);
        assert_eq!(order, Field::Valid(Order { name: Field::Invalid, parts: Field::Valid(parts) }));
    }

    #[test]
    fn only_an_object_or_nothing_is_a_body() {
        assert_eq!(read(""), Field::Valid(Order::default()));
        assert!(["[]", "7", "{", "{} {}"].iter().all(|body| read(body) == Field::Invalid));
    }
}
