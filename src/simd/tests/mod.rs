//! These tests are in the crate because the primitives are private.

use super::LANES;

/// Evaluates `$body` with the token of each instruction set that the CPU has, into a `Vec`. Plain
/// Rust comes first, and the best last.
macro_rules! on_each_level {
    (|$simd:ident| $body:expr) => {{
        #[allow(unused_mut, reason = "some targets have no other level")]
        let mut results = std::vec![on_each_level!(@ $simd = crate::simd::portable::Portable, $body)];
        #[cfg(neon)]
        results.push(on_each_level!(@ $simd = crate::simd::neon::Neon, $body));
        #[cfg(sse2)]
        {
            use crate::simd::{avx2::Avx2, avx512::Avx512, sse2::Sse2};
            results.push(on_each_level!(@ $simd = Sse2, $body));
            if let Some(token) = Avx2::detect() {
                results.push(on_each_level!(@ $simd = token, $body));
            }
            if let Some(token) = Avx512::detect() {
                results.push(on_each_level!(@ $simd = token, $body));
            }
        }
        results
    }};
    (@ $simd:ident = $token:expr, $body:expr) => {{
        let $simd = $token;
        crate::simd::Backend::vectorize($simd, #[inline(always)] || $body)
    }};
}

mod accuracy;
mod fused;
mod primitives;

#[cfg(sse2)]
macro_rules! detect {
    ($($token:ty),*) => {$(
        impl $token {
            fn detect() -> Option<Self> {
                // SAFETY: `is_supported` was just asked.
                Self::is_supported().then(|| unsafe { Self::new_unchecked() })
            }
        }
    )*};
}

#[cfg(sse2)]
detect!(super::avx2::Avx2, super::avx512::Avx512);

const EDGES: [f32; 20] = [
    0.0,
    1e-45,
    1e-39,
    f32::MIN_POSITIVE,
    6e-8,
    0.49999997,
    0.5,
    1.0,
    1.5,
    2.0,
    2.5,
    3.0,
    65520.0,
    8388607.5,
    16777215.0,
    2147483520.0,
    2147483648.0,
    f32::MAX,
    f32::INFINITY,
    f32::NAN,
];

/// Edge cases, ordinary numbers and any bits, in equal parts.
fn random_lanes(random: &mut fastrand::Rng) -> [f32; LANES] {
    core::array::from_fn(|_| match random.u8(..3) {
        0 => EDGES[random.usize(..EDGES.len())] * if random.bool() { 1.0 } else { -1.0 },
        1 => (random.f32() - 0.5) * 2.0_f32.powi(random.i32(0..10)),
        _ => f32::from_bits(random.u32(..)),
    })
}

/// The bits, with all NaNs as one.
fn canonical(value: f32) -> u32 {
    if value.is_nan() { u32::MAX } else { value.to_bits() }
}
