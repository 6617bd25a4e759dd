//! What the JSON form of Protocol Buffers allows beyond plain JSON. Members also have an alias in snake case.

use serde::Deserialize;
use serde_json::Value;

use crate::json::{Field, JsonType, Shape};

/// A list, which may be given as its one element.
#[derive(Deserialize)]
#[serde(untagged, bound = "T: JsonType")]
pub(super) enum Repeated<T> {
    Many(Vec<Field<T>>),
    One(Box<Field<T>>),
}

impl<T: JsonType> JsonType for Repeated<T> {
    const EXPECTED: &'static str = "an array";
    const SHAPES: &'static [Shape] = &[Shape::Array, T::SHAPES[0]];
}

impl<T> Field<Repeated<T>> {
    /// Empty unless it is valid.
    pub(super) fn elements(&self) -> &[Field<T>] {
        match self.get() {
            Some(Repeated::Many(all)) => all,
            Some(Repeated::One(one)) => std::slice::from_ref(one),
            None => &[],
        }
    }

    /// The valid elements.
    pub(super) fn each(&self) -> impl Iterator<Item = &T> {
        self.elements().iter().filter_map(Field::get)
    }
}

/// A `Struct` has only doubles, so a client may send `4200.0` back for `4200`.
pub(super) fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) => one.as_f64() == other.as_f64(),
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => has_same_members(one, other),
        _ => one == other,
    }
}

pub(super) fn has_same_members(one: &Object, other: &Object) -> bool {
    one.len() == other.len()
        && one.iter().all(|(name, value)| other.get(name).is_some_and(|other| is_same(value, other)))
}

pub(super) type Object = serde_json::Map<String, Value>;
