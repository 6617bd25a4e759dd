//! The fuzz targets without the fuzzer: on a sample each, and on every input that has made one fail.

#[path = "../../fuzz/src/lib.rs"]
mod targets;

use std::fs;
use std::path::Path;

fn play(name: &str, target: fn(&str)) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/cases").join(name);
    for case in fs::read_dir(folder).expect("each target has cases") {
        let case = case.unwrap().path();
        println!("{}", case.display());
        target(&fs::read_to_string(case).unwrap());
    }
}

macro_rules! targets {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            play(stringify!($name), targets::$name::run);
        }
    )*};
}

targets!(claims, config, history, mcp, placeholders, points, postgres, requests, routes, smtp, transcripts);
