//! Loops that are written out.

/// A loop of up to eight turns. Left to choose, the compiler keeps some of these as loops, and with
/// them their vectors in memory.
#[allow(unused_macros, reason = "only some families have tiles of registers")]
macro_rules! unrolled {
    (for $index:ident in 0..$count:tt $body:block) => {
        unrolled!(@turns $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@turns $index:ident, $count:expr, $body:block, $($turn:literal)*) => {{
        const { assert!($count <= 8) };
        $(if const { $turn < $count } {
            let $index = core::convert::identity::<usize>($turn);
            $body
        })*
    }};
}
