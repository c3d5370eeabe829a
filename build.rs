//! Names the target's SIMD backends. With the feature `executorch`, it also lists the operators that
//! were selected, and compiles the C++ adapter.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(sse2, neon, portable, etbridge_standalone)");
    println!("cargo::rustc-check-cfg=cfg(left_out, values(\"sse2\", \"avx2\", \"avx512\"))");
    println!("cargo::rustc-check-cfg=cfg(fused, values(any()))");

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

    let triple = env::var("TARGET").expect("cargo sets this");
    if let Some(way) = fused_multiply_add(&triple, has("fma")) {
        println!("cargo::rustc-cfg=fused=\"{way}\"");
    }

    if sse2 {
        leave_out_simd_levels();
    }

    #[cfg(feature = "executorch")]
    adapter::build(selection::write());
}

/// How `src/simd/fused.rs` reaches the instruction, if the target may have it. Stable Rust does not
/// tell the float features of ARM and RISC-V, so those are read from the target's name.
fn fused_multiply_add(triple: &str, has_x86_fma: bool) -> Option<&'static str> {
    let is = |cpus: &[&str]| cpus.iter().any(|cpu| triple.starts_with(cpu));
    let is_hard_float = triple.ends_with("eabihf");
    if has_x86_fma {
        Some("x86")
    } else if is(&["thumbv7em-", "thumbv8m.main-"]) && is_hard_float {
        Some("cortex_m")
    } else if is(&["armv7-", "thumbv7neon-"]) && triple.contains("-linux-") {
        (is_hard_float && !triple.contains("uclibc") || triple.ends_with("androideabi"))
            .then_some("arm_linux")
    } else if is(&["riscv64gc-", "riscv64a23-", "riscv64-linux-", "riscv32gc-", "riscv32imafc-"]) {
        Some("riscv")
    } else {
        (cfg!(feature = "std") && is(&["loongarch64-", "powerpc64le-"])).then_some("std")
    }
}

fn variable(name: &str) -> Option<String> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var(name).ok()
}

/// The items of a variable that holds a list, as CMake writes one.
fn list(name: &str) -> Vec<String> {
    let text = variable(name).unwrap_or_default();
    text.split(';').map(str::trim).filter(|item| !item.is_empty()).map(String::from).collect()
}

/// Fails the build, once this script ends.
fn refuse(message: String) {
    println!("cargo::error={}", message.replace(char::is_control, " "));
}

fn leave_out_simd_levels() {
    const LEVELS: [&str; 3] = ["sse2", "avx2", "avx512"];
    let wanted = list("ETBRIDGE_SIMD");
    for unknown in wanted.iter().filter(|level| !LEVELS.contains(&level.as_str())) {
        refuse(format!("ETBRIDGE_SIMD: expected sse2, avx2 or avx512, found `{unknown}`"));
    }
    for level in LEVELS {
        if !wanted.is_empty() && !wanted.iter().any(|found| found == level) {
            println!("cargo::rustc-cfg=left_out=\"{level}\"");
        }
    }
}

#[cfg(feature = "executorch")]
mod selection {
    use std::collections::BTreeSet;
    use std::path::Path;
    use std::{env, fs};

    use super::{list, refuse, variable};

    /// `MAX_OPERATORS`, which the table holds this to.
    const MOST_ROWS: usize = 512;
    /// The rows that a selective build has for a user's own operators. etbridge's own archive has
    /// one, since C++ has no empty arrays.
    const SPARE_ROWS: usize = 256;

    /// Writes what `src/executorch/selection.rs` includes, and returns the rows of the table.
    pub fn write() -> usize {
        let (named, models) = (list("ETBRIDGE_OPERATORS"), list("ETBRIDGE_MODELS"));
        variable("ETBRIDGE_MODEL_TIMES");
        let mut names = BTreeSet::from_iter(named.clone());
        for model in &models {
            println!("cargo::rerun-if-changed={model}");
            match operators_of(Path::new(model)) {
                Ok(found) => names.extend(found),
                Err(reason) => refuse(format!("ETBRIDGE_MODELS: {model}: {reason}")),
            }
        }
        // Stock cannot stand in for those that are ours alone.
        let is_required = |name: &&String| named.contains(name) || name.starts_with("etbridge::");
        // A panic in a constant cannot format its message.
        let with_complaint = |name: &String| {
            let source = if named.contains(name) { "OPERATORS" } else { "MODELS" };
            let complaint = "expected an operator of this build's families";
            (name.clone(), format!("ETBRIDGE_{source}: {complaint}, found `{name}`"))
        };
        let required = Vec::from_iter(names.iter().filter(is_required).map(with_complaint));
        let selected = (named.len() + models.len() > 0).then(|| Vec::from_iter(names));
        let spare = || if variable("ETBRIDGE_STANDALONE").is_some() { 1 } else { SPARE_ROWS };
        let rows = selected.as_ref().map_or(MOST_ROWS, |all| MOST_ROWS.min(all.len() + spare()));
        let selected = selected.map_or("None".into(), |names| format!("Some(&{names:?})"));
        let source =
            format!("Selection {{ names: {selected}, required: &{required:?}, rows: {rows} }}");
        let out = env::var_os("OUT_DIR").expect("cargo sets this");
        fs::write(Path::new(&out).join("selection.rs"), source)
            .expect("cargo's folder is writable");
        rows
    }

    fn operators_of(model: &Path) -> Result<Vec<String>, String> {
        if model.is_relative() {
            return Err(
                "expected a whole path, as cargo builds each crate in its own folder".into()
            );
        }
        let bytes = fs::read(model).map_err(|error| error.to_string())?;
        let found = Program(&bytes).operators();
        Ok(found.ok_or("expected an ExecuTorch program, found another file or a damaged one")?)
    }

    /// A .pte file, which is a FlatBuffer. Each method gives `None` if the bytes are not one.
    struct Program<'a>(&'a [u8]);

    impl Program<'_> {
        /// `name.overload` of each `Operator` of each `ExecutionPlan`, by the fields' numbers in
        /// ExecuTorch's program.fbs.
        fn operators(&self) -> Option<Vec<String>> {
            const PLANS: usize = 1;
            const OPERATORS: usize = 6;
            const NAME: usize = 0;
            const OVERLOAD: usize = 1;

            let [b'E', b'T', b'0'..=b'9', b'0'..=b'9'] = self.bytes(4)? else { return None };
            let mut names = Vec::new();
            let plans = self.tables(self.follow(0)?, PLANS).filter(|plans| !plans.is_empty())?;
            for plan in plans {
                for operator in self.tables(plan, OPERATORS)? {
                    names.push(
                        match (self.text(operator, NAME)?, self.text(operator, OVERLOAD)?) {
                            (name, "") => name.into(),
                            (name, overload) => format!("{name}.{overload}"),
                        },
                    );
                }
            }
            Some(names)
        }

        fn bytes<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
            self.0.get(at..)?.first_chunk().copied()
        }

        fn number(&self, at: usize) -> Option<usize> {
            Some(u32::from_le_bytes(self.bytes(at)?) as usize)
        }

        fn follow(&self, at: usize) -> Option<usize> {
            at.checked_add(self.number(at)?)
        }

        /// The start and the length of the vector in a table's `field`. An absent one is empty.
        fn vector(&self, table: usize, field: usize) -> Option<(usize, usize)> {
            // A table starts with the distance back to its layout: two sizes, then each field's offset.
            let back = i32::from_le_bytes(self.bytes(table)?);
            let layout = table.checked_add_signed((back as isize).checked_neg()?)?;
            let short = |at: usize| Some(usize::from(u16::from_le_bytes(self.bytes(layout + at)?)));
            let entry = 4 + 2 * field;
            if entry >= short(0)? || short(entry)? == 0 {
                return Some((0, 0));
            }
            let vector = self.follow(table + short(entry)?)?;
            self.number(vector).map(|len| (vector + 4, len))
        }

        fn tables(&self, table: usize, field: usize) -> Option<Vec<usize>> {
            let (start, len) = self.vector(table, field)?;
            (0..len).map(|index| self.follow(start + 4 * index)).collect()
        }

        fn text(&self, table: usize, field: usize) -> Option<&str> {
            let (start, len) = self.vector(table, field)?;
            str::from_utf8(self.0.get(start..)?.get(..len)?).ok()
        }
    }
}

#[cfg(feature = "executorch")]
mod adapter {
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    use super::variable;

    macro_rules! scalar_types {
        ($($variant:ident, $short:ident = $code:literal, $size:literal, $doc:literal;)*) => {
            /// The rows of the table, as calls of the macro that `cpp/scalar_type.cpp` defines.
            const ROWS: &str = concat!($("ROW(", stringify!($short), ", ", $code, ", ", $size, ")\n"),*);
        };
    }

    include!("src/dtype/table.rs");

    const BRIDGES: [&str; 3] =
        ["src/executorch/bridge.rs", "src/executorch/direct.rs", "src/executorch/table.rs"];

    pub fn build(rows: usize) {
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
        if !cfg!(feature = "std") && variable("ETBRIDGE_STANDALONE").is_some() {
            build.define("ETBRIDGE_WITHOUT_STD", None);
        }
        build.define("ETBRIDGE_TABLE_ROWS", rows.to_string().as_str());
        build.files(sources).include("include").include(out).std("c++17");
        // ExecuTorch's accessors have debug assertions that abort on a tensor with no strides.
        // Inlined, they are not traded at link time for a debug build's copies.
        build.define("NDEBUG", None).opt_level(3);
        if env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "arm") {
            // Or each 64-bit argument gets a note about GCC 7.
            build.flag("-Wno-psabi");
        }
        build.warnings(true).warnings_into_errors(variable("ETBRIDGE_WERROR").is_some());
        build.flags(&flags).compile("etbridge_adapter");

        for input in ["cpp", "include"].iter().chain(&BRIDGES) {
            println!("cargo::rerun-if-changed={input}");
        }
        // For crates with a bridge of their own, as `DEP_ETBRIDGE_CXXFLAGS`, separated by tabs.
        let headers = env::current_dir().expect("cargo runs this in the crate").join("include");
        println!("cargo::metadata=cxxflags=-I{}\t{}", headers.display(), flags.join("\t"));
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
