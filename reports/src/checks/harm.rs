//! What a violation does to a user, for those who have not read its proof.

use scenarios::script::ExpectedEffect;

/// The kinds of harm, the worst first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// A wrong, unapproved or doubled effect.
    Effect,
    /// Records that break one of the user's rules.
    Invariant,
    /// A leak between users. It and those before it are equally bad, and only listed in this order.
    Leak,
    /// A false claim.
    Claim,
    /// Lost state, or a hang.
    State,
    Other,
}

pub struct Harm {
    pub rank: Rank,
    /// A plain sentence, for the findings that have none of their own.
    pub summary: &'static str,
    /// The worksheet's row for the state that is harmed. A finding on an effect harms the external effects instead.
    pub state: Option<&'static str>,
}

/// `the refund` for an effect that is named after its tool, and otherwise `` the `paid` effect of `refund` ``,
/// since a name need not be a noun.
pub(super) fn noun(expected: &ExpectedEffect<'_>) -> String {
    let name = expected.name;
    match &expected.effect.tool {
        Some(tool) if tool.to_lowercase().split(['_', '-']).any(|word| word == name) => format!("the {name}"),
        Some(tool) if tool == name => format!("the effect of `{tool}`"),
        Some(tool) => format!("the `{name}` effect of `{tool}`"),
        None => format!("the `{name}` effect"),
    }
}

/// A sentence that begins with the effect.
pub(super) fn sentence(expected: &ExpectedEffect<'_>, predicate: &str) -> String {
    format!("{} {predicate}", noun(expected).replacen("the", "The", 1))
}
