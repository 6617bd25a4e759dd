//! A route, and the first line of a request. The first part is also tried as the other small values.

use scenarios::values::{Day, Route, Span};

pub fn run(input: &str) {
    let (text, line) = super::parts(input);
    if let Ok(route) = Route::try_from(text.to_owned()) {
        let written = route.to_string();
        assert_eq!(Route::try_from(written.clone()).as_ref(), Ok(&route));
        assert!(route.matches(&written) && route.matches(&format!("{written}/?{line}")));
        assert!(!route.matches(&format!("{written}/more")));
        if !line.contains('?') {
            assert_eq!(route.matches(line), route.matches(&format!("{line}/")));
        }
    }
    if let Ok(span) = text.parse::<Span>() {
        assert_eq!(span.to_string().parse(), Ok(span));
    }
    if let Ok(day) = text.parse::<Day>() {
        assert_eq!(day.to_string().parse(), Ok(day));
    }
}
