//! Values that parse but make no sense.

/// Two long names would take long to compare.
const COMPARED_CHARS: usize = 200;

/// What is wrong and how to mend it, at the place that its keys and list positions lead to.
#[derive(Debug)]
pub struct Mistake {
    pub(super) path: Vec<String>,
    pub(super) message: String,
    pub(super) help: String,
}

pub(crate) type Checked = Result<(), Mistake>;

impl Mistake {
    pub fn new(path: &[&str], message: impl Into<String>, help: impl Into<String>) -> Self {
        let path = path.iter().map(|key| (*key).to_owned()).collect();
        Self { path, message: message.into(), help: help.into() }
    }

    /// The same mistake, seen from the table at `parent`.
    pub fn under(mut self, parent: &[&str]) -> Self {
        self.path.splice(0..0, parent.iter().map(|key| (*key).to_owned()));
        self
    }
}

pub(crate) fn require(holds: bool, path: &[&str], message: &str, help: &str) -> Checked {
    if holds { Ok(()) } else { Err(Mistake::new(path, message, help)) }
}

/// Holds the number of `things` to its limit.
pub(crate) fn at_most(limit: usize, count: usize, things: &str, path: &[&str], help: &str) -> Checked {
    require(count <= limit, path, &format!("{count} {things} are over the limit of {limit}"), help)
}

/// Says which of `valid` was probably meant, or lists them all.
pub fn suggest<'a>(wrong: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    let valid: Vec<&str> = valid.into_iter().collect();
    let start = |name: &str| name.chars().take(COMPARED_CHARS).collect::<String>().to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&start(wrong), &start(name));
    let nearest = valid.iter().map(|name| (likeness(name), name)).max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((0.5.., name)) => format!("did you mean `{name}`?"),
        Some(_) => format!("the valid names are `{}`", valid.join("`, `")),
        None => "none is defined".to_owned(),
    }
}
