//! Names the target's SIMD backends and, with the feature `executorch`, compiles the C++ adapter.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sse2, neon, portable, etbridge_standalone)");

    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    assert_eq!(target("ENDIAN"), "little", "ExecuTorch's tensors are little-endian");
    let has = |feature: &str| target("FEATURE").split(',').any(|found| found == feature);
    let sse2 = target("ARCH") == "x86_64" && has("sse2");
    let neon = target("ARCH") == "aarch64" && has("neon");
    let portable = cfg!(feature = "portable") || !(sse2 || neon);
    for (backend, built) in [("sse2", sse2), ("neon", neon), ("portable", portable)] {
        if built {
            println!("cargo::rustc-cfg={backend}");
        }
    }

    #[cfg(feature = "executorch")]
    adapter::build();
}

#[cfg(feature = "executorch")]
mod adapter {
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    macro_rules! scalar_types {
        ($($variant:ident, $short:ident = $code:literal, $size:literal, $doc:literal;)*) => {
            /// The rows of the table, as calls of the macro that `cpp/scalar_type.cpp` defines.
            const ROWS: &str = concat!($("ROW(", stringify!($short), ", ", $code, ", ", $size, ")\n"),*);
        };
    }

    include!("src/dtype/table.rs");

    const BRIDGES: [&str; 3] =
        ["src/executorch/bridge.rs", "src/executorch/direct.rs", "src/executorch/table.rs"];

    pub fn build() {
        // Without the runtime's headers, operators can still be checked and documented.
        let Some(flags) = flags_from_cmake().or_else(flags_from_folder) else { return };
        let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
        fs::write(out.join("scalar_types.inc"), ROWS).expect("cargo's folder is writable");

        let sources =
            fs::read_dir("cpp").expect("the crate has it").flatten().map(|file| file.path());
        let mut sources: Vec<_> =
            sources.filter(|path| path.extension().is_some_and(|end| end == "cpp")).collect();
        sources.sort();

        let mut build: cc::Build = cxx_build::bridges(BRIDGES);
        for family in ["CAST", "PAD", "REDUCE", "QUANTIZE", "LINEAR"] {
            if env::var_os(format!("CARGO_FEATURE_{family}")).is_some() {
                build.define(&format!("ETBRIDGE_FAMILY_{family}"), None);
            }
        }
        build.files(sources).include("include").include(out).std("c++17");
        // ExecuTorch's accessors have debug assertions that abort on a tensor with no strides.
        // Inlined, they are not traded at link time for a debug build's copies.
        build.define("NDEBUG", None).opt_level(3);
        build.warnings(true).warnings_into_errors(variable("ETBRIDGE_WERROR").is_some());
        build.flags(&flags).compile("etbridge_adapter");

        for input in ["cpp", "include"].iter().chain(&BRIDGES) {
            println!("cargo::rerun-if-changed={input}");
        }
        // For crates with a bridge of their own, as `DEP_ETBRIDGE_CXXFLAGS`, separated by tabs.
        let headers = env::current_dir().expect("cargo runs this in the crate").join("include");
        println!("cargo::metadata=cxxflags=-I{}\t{}", headers.display(), flags.join("\t"));
    }

    fn variable(name: &str) -> Option<String> {
        println!("cargo::rerun-if-env-changed={name}");
        env::var(name).ok()
    }

    /// The user's CMake project's include folders and macros, separated by tabs.
    fn flags_from_cmake() -> Option<Vec<String>> {
        Some(variable("ETBRIDGE_CXXFLAGS")?.split_terminator('\t').map(String::from).collect())
    }

    /// The flags for ExecuTorch's wheel, whose runtime this links, or for its sources, whose
    /// runtime the program builds and links itself.
    fn flags_from_folder() -> Option<Vec<String>> {
        let root = variable("EXECUTORCH_DIR")?;
        let mut macros = vec!["C10_USING_CUSTOM_GENERATED_MACROS"];
        let wheel = Path::new(&root).join("include/executorch").is_dir();
        let headers = format!("{root}/{}", if wheel { "include" } else { ".." });
        assert!(
            Path::new(&headers).join("executorch/runtime/kernel/operator_registry.h").is_file(),
            "EXECUTORCH_DIR must be the folder `executorch` of the unzipped wheel, or a checkout \
             of that name, but is {root}"
        );
        if wheel {
            println!("cargo::rustc-link-search=native={root}/lib");
            println!("cargo::rustc-link-lib=executorch");
            println!("cargo::rustc-link-lib=executorch_threadpool");
            println!("cargo::rustc-link-arg=-Wl,-rpath,{root}/lib");
            macros.extend(["ET_EVENT_TRACER_ENABLED", "ET_USE_THREADPOOL"]);
        }
        let folders = ["", "/executorch/runtime/core/portable_type/c10"];
        let folders = folders.iter().map(|folder| format!("-isystem{headers}{folder}"));
        Some(folders.chain(macros.iter().map(|name| format!("-D{name}"))).collect())
    }
}
