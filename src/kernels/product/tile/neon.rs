//! The loop of the full tile on NEON, where the elements of a row are adjacent.
//!
//! One load gives a row's elements for four steps, and each step multiplies by one lane of it. That
//! takes all 32 registers: six of elements, two of factors in turn, and the sums. The compiler would
//! spill some, and not put each load well before its use, as a core that issues in order needs. So
//! it is assembly. `make estimate-neon` shows the effect of a change.

use core::arch::aarch64::float32x4_t;
use core::arch::asm;

use bytemuck::must_cast;

use super::{TILE_ROWS, Walk};
use crate::kernels::product::Lanes;

/// The steps of a turn of the loop.
pub(super) const STEPS: usize = 4;

/// Adds to a register of sums of each row, which is `v0` to `v5`, that row's `$lane` times `$factors`.
/// Each multiply-add may have other instructions after it.
macro_rules! quarter {
    ($factors:literal, $lane:literal: $($row:literal => $sums:literal $(, $after:literal)*;)*) => {
        concat!($(
            "fmla v", $sums, ".4s, v", $factors, ".4s, v", $row, ".s[", $lane, "]\n", $($after, "\n",)*
        )*)
    };
}

/// All but the last quarter of a step, whose factors it leaves in `v7`. Its first are in `v6`.
macro_rules! start_step {
    ($lane:literal) => {
        concat!(
            quarter!(6, $lane: 0 => 8, "ldr q7, [{cells}, 16]"; 1 => 12; 2 => 16, "prfm pldl2keep, [{ahead}]"; 3 => 20; 4 => 24; 5 => 28;),
            quarter!(7, $lane: 0 => 9, "ldr q6, [{cells}, 32]"; 1 => 13; 2 => 17, "add {ahead}, {ahead}, {pace}"; 3 => 21; 4 => 25; 5 => 29;),
            quarter!(6, $lane: 0 => 10, "ldr q7, [{cells}, 48]"; 1 => 14; 2 => 18, "add {cells}, {cells}, {down}"; 3 => 22; 4 => 26; 5 => 30;),
        )
    };
}

macro_rules! end_step {
    ($lane:literal $(, $after:literal)?) => {
        quarter!(7, $lane: 0 => 11 $(, $after)?; 1 => 15; 2 => 19; 3 => 23; 4 => 27; 5 => 31;)
    };
}

/// Adds to `sums` all the whole turns that are left of a segment, and moves `walk` past them.
///
/// # Safety
///
/// There must be one at least. For each step, `walk` must lead to a vector, and to an element at each
/// of the `offsets`, whose stride is 1.
#[inline(always)]
pub(super) unsafe fn add_turns(
    sums: [Lanes; TILE_ROWS],
    offsets: [isize; TILE_ROWS],
    walk: &mut Walk,
) -> [Lanes; TILE_ROWS] {
    let bytes = |floats: isize| floats.wrapping_mul(size_of::<f32>() as isize);
    let mut sums: [float32x4_t; 4 * TILE_ROWS] = must_cast(sums);
    // SAFETY: this reads what the caller vouched for. The loop ends before the quarter that would
    // load the next turn, and a prefetch cannot fault.
    unsafe {
        asm!(
            "ldr q6, [{cells}]",
            "ldr q0, [{elements}, {row0}]", "ldr q1, [{elements}, {row1}]", "ldr q2, [{elements}, {row2}]",
            "ldr q3, [{elements}, {row3}]", "ldr q4, [{elements}, {row4}]", "ldr q5, [{elements}, {row5}]",
            "b 3f",
            "2:",
            quarter!(7, 3:
                0 => 11, "ldr q6, [{cells}]", "ldr q0, [{elements}, {row0}]";
                1 => 15, "ldr q1, [{elements}, {row1}]";
                2 => 19, "ldr q2, [{elements}, {row2}]";
                3 => 23, "ldr q3, [{elements}, {row3}]";
                4 => 27, "ldr q4, [{elements}, {row4}]";
                5 => 31, "ldr q5, [{elements}, {row5}]";
            ),
            "3:",
            start_step!(0), end_step!(0, "ldr q6, [{cells}]"),
            "add {elements}, {elements}, 16",
            start_step!(1), end_step!(1, "ldr q6, [{cells}]"),
            "subs {turns}, {turns}, 1",
            start_step!(2), end_step!(2, "ldr q6, [{cells}]"),
            start_step!(3),
            "b.ne 2b",
            end_step!(3),
            turns = inout(reg) walk.steps / STEPS => _,
            elements = inout(reg) walk.elements,
            cells = inout(reg) walk.cells, down = in(reg) bytes(walk.down),
            ahead = inout(reg) walk.ahead.address, pace = in(reg) walk.ahead.pace,
            row0 = in(reg) bytes(offsets[0]), row1 = in(reg) bytes(offsets[1]), row2 = in(reg) bytes(offsets[2]),
            row3 = in(reg) bytes(offsets[3]), row4 = in(reg) bytes(offsets[4]), row5 = in(reg) bytes(offsets[5]),
            out("v0") _, out("v1") _, out("v2") _, out("v3") _, out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            inout("v8") sums[0], inout("v9") sums[1], inout("v10") sums[2], inout("v11") sums[3],
            inout("v12") sums[4], inout("v13") sums[5], inout("v14") sums[6], inout("v15") sums[7],
            inout("v16") sums[8], inout("v17") sums[9], inout("v18") sums[10], inout("v19") sums[11],
            inout("v20") sums[12], inout("v21") sums[13], inout("v22") sums[14], inout("v23") sums[15],
            inout("v24") sums[16], inout("v25") sums[17], inout("v26") sums[18], inout("v27") sums[19],
            inout("v28") sums[20], inout("v29") sums[21], inout("v30") sums[22], inout("v31") sums[23],
            options(readonly, nostack),
        );
    }
    walk.steps %= STEPS;
    must_cast(sums)
}
