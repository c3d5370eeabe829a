//! Links the wheel's stock kernels, which nothing refers to. etbridge links its runtime.

fn main() {
    let root = std::env::var("EXECUTORCH_DIR").expect("it names the wheel's folder");
    println!("cargo::rustc-link-arg=-Wl,--no-as-needed,-lexecutorch_kernels_optimized");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{root}/lib");
}
