//! Asking an x86-64 CPU what it has, for builds without `std`.

use core::arch::x86_64::{__cpuid_count, _xgetbv};

/// Whether the CPU has `feature`, and the system saves the registers that it uses.
pub(super) fn has(feature: &str) -> bool {
    // The register states, as bits of XCR0.
    const AVX: u64 = 0b110;
    const AVX512: u64 = 0b1110_0110;

    // SAFETY: every x86-64 has this instruction.
    #[allow(unused_unsafe, reason = "newer compilers know that")]
    let subleaf = |number, index| unsafe { __cpuid_count(number, index) };
    let leaf = |number| subleaf(number, 0);
    let has_bit = |word: u32, bit: u32| word >> bit & 1 == 1;
    let basic = leaf(1).ecx;
    if leaf(0).eax < 7 || !has_bit(basic, 27) || !has_bit(basic, 28) {
        return false;
    }
    let extended = leaf(7).ebx;
    let (word, bit, state) = match feature {
        "fma" => (basic, 12, AVX),
        "f16c" => (basic, 29, AVX),
        "avx2" => (extended, 5, AVX),
        "avx512f" => (extended, 16, AVX512),
        "avx512dq" => (extended, 17, AVX512),
        "avx512bw" => (extended, 30, AVX512),
        "avx512vl" => (extended, 31, AVX512),
        "avx512vnni" => (leaf(7).ecx, 11, AVX512),
        "avxvnni" if leaf(7).eax > 0 => (subleaf(7, 1).eax, 4, AVX),
        _ => return false,
    };
    // SAFETY: bit 27 says that the system has enabled this instruction.
    has_bit(word, bit) && unsafe { _xgetbv(0) } & state == state
}

#[cfg(all(test, feature = "std"))]
#[test]
fn agrees_with_std() {
    macro_rules! check {
        ($($feature:tt)*) => {$(
            assert_eq!(has($feature), std::is_x86_feature_detected!($feature), $feature);
        )*};
    }
    check!("fma" "f16c" "avx2" "avx512f" "avx512dq" "avx512bw" "avx512vl" "avx512vnni" "avxvnni");
}
