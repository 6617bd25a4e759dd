//! The values of one effect in a request: the whole request, one call of it, or one item of its batch.

use indexmap::IndexMap;
use scenarios::history::{RemoteCall, Request};

/// Values by their places, as [`scenarios::history::Fields::values`] gives them.
#[derive(Clone, PartialEq)]
pub(super) struct Record(Vec<(String, String)>);

fn is_index(part: &str) -> bool {
    !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit())
}

/// `place` with `*` for each position in a list, since a list's order may change.
fn general(place: &str) -> String {
    if !place.starts_with('/') {
        return place.to_owned();
    }
    place.split('/').map(|part| if is_index(part) { "*" } else { part }).collect::<Vec<_>>().join("/")
}

/// The name of the field at `place`. Empty for a segment of the path.
pub(crate) fn name_of(place: &str) -> &str {
    match place.strip_prefix(['/', '?']) {
        Some(pointer) => pointer.rsplit('/').find(|part| !is_index(part) && *part != "*").unwrap_or_default(),
        None => "",
    }
}

impl Record {
    /// One for the request, or one for each of its remote calls that `is_wanted`, given its position.
    pub fn all(request: &Request, is_wanted: impl Fn(usize, &RemoteCall) -> bool) -> Vec<Self> {
        let (whole, calls) = (Self(request.operation.fields.values()), &request.operation.calls);
        let parts = match request.operation.fields.json.starts_with('[') {
            _ if calls.is_empty() => return vec![whole],
            // So that a call has the same places alone and in a batch.
            true => whole.split("", |rest, _| rest.to_owned()),
            false => vec![whole],
        };
        let wanted =
            parts.into_iter().zip(calls.iter().enumerate()).filter(|(_, (at, call))| is_wanted(*at, call));
        wanted.map(|(part, _)| part).collect()
    }

    /// One for each item of the list at `pointer`, with the values outside the list.
    pub fn items(&self, pointer: &str) -> Vec<Self> {
        self.split(pointer, |_, place| place.to_owned())
    }

    /// `rename` gives the new place of a value in an item, from its place within the item and its old one.
    fn split(&self, pointer: &str, rename: impl Fn(&str, &str) -> String) -> Vec<Self> {
        let (mut shared, mut items) = (Vec::new(), IndexMap::<&str, Vec<_>>::new());
        for (place, value) in &self.0 {
            let inside = place.strip_prefix(pointer).and_then(|rest| rest.strip_prefix('/'));
            match inside.map(|rest| rest.split_at(rest.find('/').unwrap_or(rest.len()))) {
                Some((index, rest)) if is_index(index) => {
                    items.entry(index).or_default().push((rename(rest, place), value.clone()));
                }
                _ => shared.push((place.clone(), value.clone())),
            }
        }
        items.into_values().map(|own| Self([shared.clone(), own].concat())).collect()
    }

    /// The pointers of the lists that hold a value for which `is_wanted`.
    pub fn lists_with(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<&str> {
        let places = self.0.iter().filter(|(place, value)| place.starts_with('/') && is_wanted(value));
        let lists = places.flat_map(|(place, _)| {
            let starts = place.match_indices('/').map(|(at, _)| at);
            starts.filter(|at| place[at + 1..].split('/').next().is_some_and(is_index)).map(|at| &place[..at])
        });
        lists.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// Each value with its general place.
    pub fn fields(&self) -> impl Iterator<Item = (String, &str)> {
        self.0.iter().map(|(place, value)| (general(place), value.as_str()))
    }

    pub fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, value)| value.as_str())
    }

    /// The values at a general place.
    pub fn at(&self, field: &str) -> Vec<&str> {
        let name = name_of(field);
        let here = self.0.iter().filter(|(place, _)| name_of(place) == name && general(place) == field);
        here.map(|(_, value)| value.as_str()).collect()
    }

    /// The general place and the value of what an `expect` key names. Of fields with one name, the outermost count.
    pub fn named(&self, key: &str) -> Vec<(String, &str)> {
        // The fields of a call to an MCP server are its arguments, and a pointer may start at the whole message.
        let in_call = key.strip_prefix("/params/arguments").filter(|rest| rest.starts_with('/'));
        let key =
            in_call.filter(|_| !self.0.iter().any(|(place, _)| place.starts_with("/params/"))).unwrap_or(key);
        let is_it = |place: &str| match key.starts_with('/') {
            true => place == key || [key.to_owned(), format!("{key}/*")].contains(&general(place)),
            false => name_of(place) == key,
        };
        let depth = |place: &str| place.matches('/').count().max(1);
        let found: Vec<_> = self.0.iter().filter(|(place, _)| is_it(place)).collect();
        let least = found.iter().map(|(place, _)| depth(place)).min();
        let outermost = found.into_iter().filter(|(place, _)| Some(depth(place)) == least);
        outermost.map(|(place, value)| (general(place), value.as_str())).collect()
    }
}
