//! Finding a user's message in text that the application has tidied.

/// The last place where `message` stands in `text`, without regard to case, spacing and end punctuation.
pub fn find_reworded(text: &str, message: &str) -> Option<(usize, usize)> {
    let message = message.trim().trim_end_matches(|c: char| c.is_whitespace() || ".!?…,;:。！？".contains(c));
    let first = message.chars().next()?;
    let span_from = |start: usize| {
        let mut own = text[start..].char_indices().filter(|(_, c)| !c.is_whitespace());
        let mut end = start;
        for wanted in message.chars().filter(|c| !c.is_whitespace()) {
            let (at, c) = own.next().filter(|(_, c)| c.to_lowercase().eq(wanted.to_lowercase()))?;
            end = start + at + c.len_utf8();
        }
        let is_word = |c: char| c.is_ascii_alphanumeric();
        (!text[..start].ends_with(is_word) && !text[end..].starts_with(is_word)).then_some((start, end))
    };
    let starts = first.to_lowercase().take(1).chain(first.to_uppercase().take(1));
    starts.filter_map(|first| text.rmatch_indices(first).find_map(|(start, _)| span_from(start))).max()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spacing_and_end_punctuation_do_not_matter() {
        let text = "Question: where is\n  MY parcel";
        assert_eq!(find_reworded(text, "Where is my parcel?"), Some((10, text.len())));
        assert!(find_reworded("ÜBERWEISE 5 €", "Überweise 5 €.").is_some());
    }

    #[test]
    fn other_words_and_parts_of_words_do() {
        assert_eq!(find_reworded("where is my other parcel", "Where is my parcel?"), None);
        assert_eq!(find_reworded("refund order a-10420", "Refund order A-1042."), None);
        assert_eq!(find_reworded("this", "Hi!"), None);
        assert_eq!(find_reworded("anything", "?"), None);
    }
}
