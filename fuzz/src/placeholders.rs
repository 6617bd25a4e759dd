//! A text with placeholders, and a value for each.

use scenarios::placeholders::{Placeholders, names};
use scenarios::values::Pattern;

pub fn run(input: &str) {
    let (text, value) = super::parts(input);
    let each = |value_of: &dyn Fn(&str) -> String| {
        names(text).fold(Placeholders::default(), |values, name| values.with(name, value_of(name)))
    };
    assert_eq!(Placeholders::default().fill(text), text);
    assert_eq!(each(&|name| format!("{{{name}}}")).fill(text), text);

    let values = each(&|_| value.to_owned());
    let spelled: usize = names(text).map(|name| name.len() + 2).sum();
    assert_eq!(values.fill(text).len(), text.len() - spelled + names(text).count() * value.len());
    assert_eq!(values.fill_json(&text.into()), values.fill(text));

    let url = format!("/{text}");
    for delimiter in ['?', '#', '&', ' '] {
        let count = |url: &str| url.matches(delimiter).count();
        assert_eq!(count(&values.fill_url(&url)), count(&url), "a value added a delimiter");
    }

    let whole = Pattern::try_from("^{it}$".to_owned()).expect("a pattern");
    assert!(whole.regex(&Placeholders::default().with("it", value)).is_match(value));
    if let Ok(pattern) = Pattern::try_from(text.to_owned()) {
        pattern.regex(&values).is_match(value);
    }
}
