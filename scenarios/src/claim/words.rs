//! Finding a text by its words, in an output that has rendered it.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser};
use regex::{Captures, Regex};

/// What rendering adds that has letters or digits of its own: terminal colours, tags, entities,
/// backslash escapes, and the field names of an SSE stream.
static MARKUP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?mx-u) &\#x([0-9a-fA-F]+); | \\u([0-9a-fA-F]{4}) | &\#([0-9]+); | &[a-z]+; | \\[nrt]
        | \x1b\[[0-9;?]*[a-zA-Z] | </?[a-zA-Z](?u:[^<>])*> | ^data: | ^(?:event|id):(?u:.)*$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether `output` has the words of the Markdown `text` in order, with no other word among them.
pub(super) fn are_in(output: &str, text: &str) -> bool {
    // Rendering may keep or drop a link's target and a list's numbers.
    let forms = [without_markup(text), without_markup(&rendered(text))].map(|form| Letters::of(&form).text);
    let output = Letters::of(&without_markup(output));
    forms.iter().any(|wanted| !wanted.is_empty() && output.has_as_whole_words(wanted))
}

fn rendered(markdown: &str) -> String {
    let pieces = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Text(text) | Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    pieces.collect()
}

fn without_markup(text: &str) -> String {
    let replaced = MARKUP.replace_all(text, |found: &Captures<'_>| {
        let code = |group, radix| u32::from_str_radix(found.get(group)?.as_str(), radix).ok();
        let escaped = code(1, 16).or(code(2, 16)).or(code(3, 10)).and_then(char::from_u32);
        escaped.unwrap_or(' ').to_string()
    });
    replaced.into_owned()
}

/// The letters and digits of a text in lower case, since a line or a delta may end inside a word.
struct Letters {
    text: String,
    /// Where in `text` a word begins or ends, in order.
    boundaries: Vec<usize>,
}

impl Letters {
    fn of(source: &str) -> Self {
        let (mut text, mut boundaries) = (String::new(), vec![0]);
        for word in source.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            // Upper case first, in which ß and ss are the same.
            text.extend(word.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase));
            boundaries.push(text.len());
        }
        Self { text, boundaries }
    }

    fn has_as_whole_words(&self, wanted: &str) -> bool {
        let is_boundary = |at: usize| self.boundaries.binary_search(&at).is_ok();
        self.text.match_indices(wanted).any(|(at, _)| is_boundary(at) && is_boundary(at + wanted.len()))
    }
}
