//! Compiles the library in `preload/`, which the binary carries. Cargo cannot depend on a `cdylib`.

use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=preload");
    let setting = |name: &str| var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"));
    let library = Path::new(&setting("OUT_DIR")).join("preload.so");
    let is_supported = setting("CARGO_CFG_TARGET_OS") == "linux"
        && setting("CARGO_CFG_TARGET_ENV") == "gnu"
        && ["x86_64", "aarch64"].contains(&setting("CARGO_CFG_TARGET_ARCH").as_str());
    if !is_supported {
        return std::fs::write(library, []).expect("the build folder can be written");
    }
    let status = Command::new(setting("RUSTC"))
        .args(["preload/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=preload"])
        .args(["-Cpanic=abort", "-Copt-level=s", "-Clto", "-Cstrip=symbols"])
        // A thread that is cancelled in a wait unwinds through the library.
        .arg("-Cforce-unwind-tables")
        .args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .args(["--target", &setting("TARGET"), "-o"])
        .arg(library)
        .status();
    assert!(status.expect("rustc starts").success(), "the preloaded library does not compile");
}
