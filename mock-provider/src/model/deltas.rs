//! Splits the model's text into the deltas of a stream.

/// Real deltas are a few tokens long.
const DELTA_CHARS: usize = 20;

#[derive(Debug, Clone)]
pub(crate) struct Delta {
    pub text: String,
    /// The first delta of the text's second half.
    pub halfway: bool,
    /// It begins inside the last value of JSON arguments, where a cut that is repaired makes 42 of 4200.
    pub in_last_value: bool,
}

impl Delta {
    pub fn whole(text: String) -> Self {
        Self { text, halfway: false, in_last_value: false }
    }
}

/// At least two wherever the text allows, so that an answer has a halfway point.
pub(crate) fn deltas(text: &str) -> impl Iterator<Item = Delta> {
    let length = text.chars().count();
    let each = DELTA_CHARS.min(length.div_ceil(2)).max(1);
    let (count, mut rest) = (length.div_ceil(each), text);
    (0..count).map(move |index| {
        let (text, later) = rest.split_at(rest.char_indices().nth(each).map_or(rest.len(), |(end, _)| end));
        rest = later;
        Delta { text: text.to_owned(), halfway: index == count / 2, in_last_value: false }
    })
}
