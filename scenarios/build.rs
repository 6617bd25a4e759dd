fn main() {
    // The catalogue is embedded by a macro, whose inputs cargo does not watch.
    println!("cargo::rerun-if-changed=catalogue");
}
