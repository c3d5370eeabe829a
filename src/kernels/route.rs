//! Which loops convert one dtype to another. A table, since a scalar's cast would feel the choice.

use crate::ET_ScalarType as Dtype;

/// How a pair of dtypes is served.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// Every byte stays as it is.
    Copy,
    FromF32,
    ToF32,
    /// Between float8 and the 16-bit floats, in which float8 models mostly compute.
    Narrow,
    /// Between integers, bools and `f64`, by a loop that is left to the compiler.
    Plain,
    /// In two steps, which keeps the code small.
    Through(Dtype),
    Complex,
    /// Quantized values and bits can only be copied.
    Refused,
}

const DTYPES: usize = Dtype::ALL.len();

static ROUTES: [[Route; DTYPES]; DTYPES] = {
    let (mut table, mut pair) = ([[Route::Copy; DTYPES]; DTYPES], 0);
    while pair < DTYPES * DTYPES {
        let (from, to) = (pair / DTYPES, pair % DTYPES);
        table[from][to] = Route::choose(Dtype::ALL[from], Dtype::ALL[to]);
        pair += 1;
    }
    table
};

impl Route {
    #[inline(always)]
    pub fn between(from: Dtype, to: Dtype) -> Self {
        ROUTES[from as usize][to as usize]
    }

    const fn choose(from: Dtype, to: Dtype) -> Self {
        const fn is_narrow_float(dtype: Dtype) -> bool {
            dtype.is_floating_point() && dtype.element_size() < 4
        }
        let sizes = (from.element_size(), to.element_size());
        match (from, to) {
            (Dtype::Bool, Dtype::Bool | Dtype::Byte | Dtype::Char) => Self::Plain,
            _ if from as i8 == to as i8 => Self::Copy,
            _ if !from.is_number() || !to.is_number() => Self::Refused,
            _ if from.is_integer() && to.is_integer() && sizes.0 == sizes.1 => Self::Copy,
            _ if from.complex_part().is_some() || to.complex_part().is_some() => Self::Complex,
            (Dtype::Float | Dtype::Double, Dtype::UInt32) => Self::Through(Dtype::Long),
            (Dtype::Float, _) => Self::FromF32,
            (_, Dtype::Float) => Self::ToF32,
            _ if is_narrow_float(from) && is_narrow_float(to) && sizes.0 != sizes.1 => Self::Narrow,
            _ if is_narrow_float(from) || is_narrow_float(to) => Self::Through(Dtype::Float),
            (_, Dtype::Bool) => Self::Plain,
            _ if matches!(sizes, (4, _) | (_, 4) | (8, 8)) => Self::Plain,
            _ => Self::Through(Dtype::Int),
        }
    }
}
