//! Comparisons, logic and bits.

bodies! {
    EQ(a, b) -> Bool {
        Float => a.eq(b),
        Bool | Int | Long | Double => a == b,
    }
    NE(a, b) -> Bool {
        Float => a.ne(b),
        Bool | Int | Long | Double => a != b,
    }
    LT(a, b) -> Bool {
        Float => a.lt(b),
        Int | Long | UInt64 | Double => a < b,
        Bool => !a & b,
    }
    LE(a, b) -> Bool {
        Float => a.le(b),
        Int | Long | UInt64 | Double => a <= b,
        Bool => !a | b,
    }
    GT(a, b) -> Bool {
        Float => a.gt(b),
        Int | Long | UInt64 | Double => a > b,
        Bool => a & !b,
    }
    GE(a, b) -> Bool {
        Float => a.ge(b),
        Int | Long | UInt64 | Double => a >= b,
        Bool => a | !b,
    }
    IS_NAN(x) -> Bool {
        Float | Double | ComplexDouble => x.is_nan(),
    }
    IS_INFINITE(x) -> Bool {
        Float => x.abs().eq(f32::INFINITY),
        Double | ComplexDouble => x.is_infinite(),
    }

    NOT(x) {
        Mask | Byte | Int | Long => !x,
    }
    AND(a, b) {
        Mask | Byte | Int | Long => a & b,
    }
    OR(a, b) {
        Mask | Byte | Int | Long => a | b,
    }
}
