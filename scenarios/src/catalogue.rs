//! The built-in scenarios: ordinary scenario files, embedded in the binary.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::scenario::Scenario;
use crate::source::Source;

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/catalogue");

static ALL: LazyLock<Vec<Scenario>> = LazyLock::new(|| {
    let parse = |file: &include_dir::File<'_>| {
        let name = file.path().file_stem().unwrap_or_default().to_string_lossy();
        let source = Source::new(name.clone(), file.contents_utf8().unwrap_or_default());
        Scenario::parse(&name, &source, None).unwrap_or_else(|error| panic!("{error}"))
    };
    let mut scenarios: Vec<Scenario> = FILES.files().map(parse).collect();
    scenarios.sort_by(|a, b| a.name.cmp(&b.name));
    scenarios
});

/// Every built-in scenario, by name.
pub fn all() -> Vec<Scenario> {
    ALL.clone()
}

pub fn find(name: &str) -> Option<&'static Scenario> {
    ALL.iter().find(|scenario| scenario.name == name)
}
