//! The libraries that take a Python application long to import, from the output of `-X importtime`.

use std::collections::HashSet;
use std::path::Path;

use indexmap::IndexMap;
use walkdir::WalkDir;

use crate::app::warm;
use crate::project::Project;

/// Makes every Python print its imports.
pub const VARIABLE: (&str, &str) = ("PYTHONPROFILEIMPORTTIME", "1");
/// A faster import is not worth a line in the config.
const LEAST_MICROS: u64 = 40_000;
/// How far below the config's folder the application's own modules are looked for.
const OWN_DEPTH: usize = 4;

/// The modules that the application's own code imports from elsewhere, in the order in which it does.
pub fn slow_libraries(output: &str, project: &Project) -> Vec<String> {
    slow_among(output, &own_names(&project.folder), &warm::standard_modules(project))
}

fn slow_among(output: &str, own: &HashSet<String>, standard: &[String]) -> Vec<String> {
    let (mut libraries, mut inside) = (IndexMap::<&str, u64>::new(), None);
    // An import is printed when it ends, so backwards each comes before those that it makes.
    for (micros, depth, module) in output.lines().rev().filter_map(parse) {
        if inside.is_some_and(|outer| depth > outer) {
            continue;
        }
        let package = module.split('.').next().unwrap_or_default();
        let is_private = module.split('.').any(|part| part.starts_with('_'));
        inside = (!own.contains(package)).then_some(depth);
        if inside.is_some() && !is_private && !standard.iter().any(|name| name == package) {
            *libraries.entry(module).or_default() += micros;
        }
    }
    let slow = libraries.into_iter().rev().filter(|(_, micros)| *micros >= LEAST_MICROS);
    slow.map(|(module, _)| module.to_owned()).collect()
}

/// The time with all that it imports, the depth and the name.
fn parse(line: &str) -> Option<(u64, usize, &str)> {
    let mut columns = line.strip_prefix("import time:")?.split('|').skip(1);
    let (micros, name) = (columns.next()?.trim().parse().ok()?, columns.next()?);
    Some((micros, name.len() - name.trim_start().len(), name.trim()))
}

/// The names of the Python files under `folder`, and of the folders that hold them.
fn own_names(folder: &Path) -> HashSet<String> {
    let entries = WalkDir::new(folder).max_depth(OWN_DEPTH).into_iter();
    let files =
        entries.filter_entry(|entry| entry.depth() == 0 || crate::run::is_copied(entry.path())).flatten();
    let mut names = HashSet::new();
    for file in files.filter(|file| file.path().extension().is_some_and(|extension| extension == "py")) {
        let parts = [file.path().file_stem(), file.path().parent().and_then(Path::file_name)];
        names.extend(parts.into_iter().flatten().map(|name| name.to_string_lossy().into_owned()));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slow_libraries_that_own_code_imports_are_listed() {
        let output = "\
import time: self [us] | cumulative | imported package
import time:       100 |      90000 | site
import time:       100 |      70000 |     httpx
import time:       100 |     500000 |   openai
import time:       100 |        900 |   json
import time:       100 |     600000 | desk.tools
Hello
import time:       100 |     300000 | openai._lazy
import time:       100 |     300000 | google.adk.agents
";
        let own = HashSet::from(["desk".to_owned()]);
        assert_eq!(slow_among(output, &own, &["site".to_owned()]), ["openai", "google.adk.agents"]);
    }
}
