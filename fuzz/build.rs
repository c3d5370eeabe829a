//! Compiles the harness, and the support library of the C++ tests that it stands on.

use std::{env, fs};

fn main() {
    let flags = env::var("DEP_ETBRIDGE_CXXFLAGS").expect("EXECUTORCH_DIR names the runtime");
    // Sanitizers are for the adapter. In the harness they would take most of the time.
    // SAFETY: there is no other thread yet.
    unsafe { env::remove_var("CXXFLAGS") };
    // As one file, whose templates are instantiated once, it compiles several times faster.
    let mut includes = Vec::new();
    for folder in ["cpp", "../tests/cpp/support"] {
        let paths =
            fs::read_dir(folder).expect("the tree has it").flatten().map(|file| file.path());
        let sources = paths.filter(|path| path.extension().is_some_and(|end| end == "cpp"));
        includes.extend(sources.map(|path| format!("#include \"{}\"\n", path.display())));
        println!("cargo::rerun-if-changed={folder}");
    }
    includes.sort();
    let whole = env::var("OUT_DIR").expect("cargo sets this") + "/harness.cpp";
    fs::write(&whole, includes.concat()).expect("cargo's folder is writable");

    let mut build = cc::Build::new();
    let cases = concat!('"', env!("CARGO_MANIFEST_DIR"), "/../tests/reference", '"');
    build.cpp(true).std("c++17").flags(flags.split('\t')).flags(["-fno-exceptions", "-g0"]);
    build.includes([".", "../include", "../tests/cpp"]).define("REFERENCE_CASES", cases);
    build.file(whole).opt_level(1).compile("harness");

    let root = env::var("EXECUTORCH_DIR").expect("it was there for etbridge");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{root}/lib");
}
