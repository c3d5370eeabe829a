//! The loop of the tile on a Cortex-M's FPU: sixteen sums, eight factors at a time, and an element.
//!
//! Stable Rust can keep no float in a register from one fused multiply-add to the next there, so the
//! whole loop is assembly.

use core::arch::asm;

use super::Walk;
use crate::kernels::product::Lanes;

/// Adds `s8` times each of the registers `$factors` to one of `$sums`.
macro_rules! multiply_add {
    ($($sums:literal += $factors:literal),*) => {
        concat!($("vfma.f32 s", $sums, ", s8, s", $factors, "\n"),*)
    };
}

/// Adds to `sums` the steps of the segment that `walk` has entered, and moves it down by them.
///
/// # Safety
///
/// There must be one at least. For each, `walk` must lead to a vector, and to an element at `offset`.
#[inline(always)]
pub(super) unsafe fn add_segment(mut sums: Lanes, offset: isize, walk: &mut Walk) -> Lanes {
    let bytes = |floats: isize| floats.wrapping_mul(size_of::<f32>() as isize);
    // SAFETY: this reads what the caller vouched for, and writes only `sums`.
    unsafe {
        asm!(
            "vldmia {sums}, {{s16-s31}}",
            "2:",
            "vldr s8, [{element}]",
            "vldmia {cells}!, {{s0-s7}}",
            multiply_add!(16 += 0, 17 += 1, 18 += 2, 19 += 3, 20 += 4, 21 += 5, 22 += 6, 23 += 7),
            "vldmia {cells}, {{s0-s7}}",
            multiply_add!(24 += 0, 25 += 1, 26 += 2, 27 += 3, 28 += 4, 29 += 5, 30 += 6, 31 += 7),
            "add {element}, {stride}",
            "add {cells}, {rest}",
            "subs {steps}, 1",
            "bne 2b",
            "vstmia {sums}, {{s16-s31}}",
            sums = in(reg) &raw mut sums,
            steps = inout(reg) walk.steps => _,
            element = inout(reg) walk.elements.wrapping_offset(offset) => _,
            stride = in(reg) bytes(walk.stride),
            cells = inout(reg) walk.cells,
            rest = in(reg) bytes(walk.down.wrapping_sub(8)),
            out("d0") _, out("d1") _, out("d2") _, out("d3") _, out("d4") _,
            out("d8") _, out("d9") _, out("d10") _, out("d11") _,
            out("d12") _, out("d13") _, out("d14") _, out("d15") _,
            options(nostack),
        );
    }
    sums
}
