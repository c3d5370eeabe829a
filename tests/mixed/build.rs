//! Compiles the tests' own bridge, as any crate that passes tensors to its own C++ would.

use std::env;

fn main() {
    let flags = env::var("DEP_ETBRIDGE_CXXFLAGS").expect("EXECUTORCH_DIR names the runtime");
    cxx_build::bridge("src/lib.rs")
        .file("src/peer.cpp")
        .std("c++17")
        .flags(flags.split('\t'))
        .warnings_into_errors(true)
        .compile("peer");
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-env=CXX_FLAGS={flags}");
    let root = env::var("EXECUTORCH_DIR").expect("it was there for etbridge");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{root}/lib");
}
