//! Which problems get one of the few annotations that GitHub shows.

use super::problems::{BY_HARM, report};
use crate::render::annotations;

#[test]
fn the_gate_keeps_its_annotation_when_there_are_more_problems_than_github_shows() {
    let annotations = annotations::render(&report(&BY_HARM, false));
    let errors = Vec::from_iter(annotations.lines().filter(|line| line.starts_with("::error")));
    assert_eq!(errors.len(), 10);
    assert!(errors[9].contains("The gate failed") && errors[9].ends_with("5 more"), "{}", errors[9]);
}

#[test]
fn one_harm_in_many_groups_does_not_take_the_annotations_of_the_others() {
    let mut found = vec![("duplicate-effect", Some("refund")); 7];
    found.extend([("duplicate-effect", Some("paid")); 7]);
    found.push(("hang", None));
    let annotations = annotations::render(&report(&found, true));
    assert!(annotations.contains("15. ") && annotations.contains("6 more"), "{annotations}");
}
