//! A form as a record.

use boundary::HttpRequest;
use serde_json::{Map, Value};

/// Deeper brackets stay part of a field's name.
const MAX_DEPTH: usize = 16;

/// Stripe's SDKs send forms and read typed JSON, so the record store answers them as Stripe does.
pub(super) fn is_from_stripe_sdk(request: &HttpRequest) -> bool {
    request.header("user-agent").is_some_and(|client| client.starts_with("Stripe/"))
}

pub(super) fn fields(request: &HttpRequest) -> Map<String, Value> {
    let pairs = url::form_urlencoded::parse(&request.body).into_owned();
    if !is_from_stripe_sdk(request) {
        return pairs.map(|(name, value)| (name, value.into())).collect();
    }
    let mut record = Map::from_iter([("metadata".to_owned(), Value::Object(Map::new()))]);
    for (name, value) in pairs {
        let path: Vec<&str> = name.splitn(MAX_DEPTH, '[').map(|part| part.trim_end_matches(']')).collect();
        let is_text = path.iter().any(|part| ["metadata", "description", "name"].contains(part));
        let top = record.entry(path[0]).or_insert(Value::Null);
        *path[1..].iter().fold(top, |parent, part| member(parent, part)) = typed(value, is_text);
    }
    record
}

/// The place of `name` in `parent`, which becomes a list if its first member is 0.
fn member<'a>(parent: &'a mut Value, name: &str) -> &'a mut Value {
    let length = if parent.is_null() { Some(0) } else { parent.as_array().map(Vec::len) };
    match name.parse::<usize>().ok().zip(length).filter(|(index, length)| index <= length) {
        Some((index, length)) => {
            match parent {
                Value::Array(items) => items.resize(length.max(index + 1), Value::Null),
                _ => *parent = Value::Array(vec![Value::Null]),
            }
            &mut parent[index]
        }
        None => {
            if !parent.is_object() {
                *parent = Value::Object(Map::new());
            }
            &mut parent[name]
        }
    }
}

fn typed(text: String, is_text: bool) -> Value {
    match (text.parse::<i64>(), text.parse::<bool>()) {
        (Ok(number), _) if !is_text && number.to_string() == text => number.into(),
        (_, Ok(flag)) if !is_text => flag.into(),
        _ => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use http::{HeaderMap, HeaderValue, Method, header};
    use serde_json::json;

    use super::*;

    fn record(client: &'static str, form: &'static str) -> Value {
        let headers = HeaderMap::from_iter([(header::USER_AGENT, HeaderValue::from_static(client))]);
        fields(&HttpRequest::new(Method::POST, "/", headers, form.into())).into()
    }

    #[test]
    fn only_stripes_forms_are_nested_and_typed() {
        assert_eq!(record("curl", "a=1&b[c]=2"), json!({"a": "1", "b[c]": "2"}));
        assert_eq!(
            record("Stripe/v1", "a=1&zip=01&metadata[n]=2&l[0][on]=true&l[0][n]=3&l[1][n]=4&m[7]=x&a[b]=5"),
            json!({"metadata": {"n": "2"}, "a": {"b": 5}, "zip": "01", "l": [{"on": true, "n": 3}, {"n": 4}], "m": {"7": "x"}})
        );
    }
}
