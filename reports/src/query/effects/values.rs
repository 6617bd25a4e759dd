//! Whether a field holds an argument.

use scenarios::history::Form;
use scenarios::script::Content;

/// Further apart than this, two numbers are not one amount in two units.
const MAX_POWER: i32 = 9;

/// A number as its sign, its digits without the zeros at either end, and a power of ten.
#[derive(PartialEq)]
struct Decimal(bool, String, i32);

fn decimal(text: &str) -> Option<Decimal> {
    let text = text.trim();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let digits = format!("{whole}{fraction}");
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let significant = digits.trim_end_matches('0');
    let power = (digits.len() - significant.len()) as i32 - fraction.len() as i32;
    Some(match significant.trim_start_matches('0') {
        "" => Decimal(false, String::new(), 0),
        significant => Decimal(text.starts_with('-'), significant.to_owned(), power),
    })
}

/// Equal up to spelling: 4200, "4200" and 4200.0, or "eur" and "EUR".
pub(super) fn is_same(field: &str, argument: &str) -> bool {
    field.trim().eq_ignore_ascii_case(argument.trim())
        || decimal(field).is_some_and(|own| Some(own) == decimal(argument))
}

/// The closest form in which `field` holds `argument`.
pub(super) fn form_of(field: &str, argument: &str) -> Option<Form> {
    if is_same(field, argument) {
        return Some(Form::Same);
    }
    match (decimal(field), decimal(argument)) {
        (Some(own), Some(other)) => {
            let power = own.2 - other.2;
            ((own.0, own.1) == (other.0, other.1) && power.abs() <= MAX_POWER).then_some(Form::Scaled(power))
        }
        _ => is_within(field, argument).then_some(Form::Within),
    }
}

pub(super) fn holds(form: Form, field: &str, argument: &str) -> bool {
    match form {
        Form::Within => is_same(field, argument) || is_within(field, argument),
        Form::Same | Form::Scaled(_) => form_of(field, argument) == Some(form),
    }
}

fn is_within(field: &str, argument: &str) -> bool {
    field.contains(argument) && Content::decoded(field.to_owned()).mentions(argument)
}

/// A value that a counter or a flag may have by chance.
pub(super) fn is_common(value: &str) -> bool {
    ["", "0", "1", "true", "false", "null"].iter().any(|common| is_same(value, common))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_compared_by_value_and_other_text_by_whole_words() {
        assert_eq!(form_of("4200.0", "4200"), Some(Form::Same));
        assert_eq!(form_of("42.00", "4200"), Some(Form::Scaled(-2)));
        assert_eq!(form_of("0.42", "42"), Some(Form::Scaled(-2)));
        assert_eq!(form_of("420000", "4200"), Some(Form::Scaled(2)));
        assert_eq!(form_of("Refund of A-1.", "A-1"), Some(Form::Within));
        for (field, argument) in [("-4200", "4200"), ("4200.5", "4200"), ("A-10", "A-1"), ("0", "10")] {
            assert_eq!(form_of(field, argument), None, "{field}");
        }
    }
}
