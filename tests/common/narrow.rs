//! An oracle for the narrow float formats: a sorted list of every value, made from the format's
//! definition and searched for the nearest. It shares no trick with the library.

use etbridge::{ET_ScalarType, Overflow};

#[derive(Clone, Copy, PartialEq)]
enum Specials {
    /// The highest exponent is for the infinities and NaNs.
    Ieee,
    /// Only all ones is NaN.
    Finite,
    /// Only -0 is NaN.
    FiniteUnsignedZero,
}

pub struct Narrow {
    pub dtype: ET_ScalarType,
    /// What PyTorch does.
    pub overflow: Overflow,
    specials: Specials,
    /// The value of each finite positive code, and then the next that the format would have had.
    ladder: Vec<f64>,
}

impl Narrow {
    pub fn all() -> [Self; 6] {
        use {ET_ScalarType as D, Overflow::*, Specials::*};
        [
            Self::new(D::Half, 10, 15, Ieee, NonFinite),
            Self::new(D::BFloat16, 7, 127, Ieee, NonFinite),
            Self::new(D::Float8_e5m2, 2, 15, Ieee, NonFinite),
            Self::new(D::Float8_e4m3fn, 3, 7, Finite, Saturate),
            Self::new(D::Float8_e5m2fnuz, 2, 16, FiniteUnsignedZero, NonFinite),
            Self::new(D::Float8_e4m3fnuz, 3, 8, FiniteUnsignedZero, NonFinite),
        ]
    }

    fn new(
        dtype: ET_ScalarType,
        mantissa: u32,
        bias: i32,
        specials: Specials,
        overflow: Overflow,
    ) -> Self {
        let (codes, steps) = (1 << (8 * dtype.element_size() - 1), 1 << mantissa);
        let finite = match specials {
            Specials::Ieee => codes - steps,
            Specials::Finite => codes - 1,
            Specials::FiniteUnsignedZero => codes,
        };
        let value = |code: i32| {
            let (exponent, fraction) = (code / steps, f64::from(code % steps) / f64::from(steps));
            let leading = if exponent == 0 { 0.0 } else { 1.0 };
            (leading + fraction) * 2_f64.powi(exponent.max(1) - bias)
        };
        Self { dtype, overflow, specials, ladder: (0..=finite).map(value).collect() }
    }

    pub fn codes(&self) -> std::ops::RangeInclusive<u16> {
        0..=self.sign() | (self.sign() - 1)
    }

    fn sign(&self) -> u16 {
        1 << (8 * self.dtype.element_size() - 1)
    }

    /// The points halfway between neighbouring positive values, where rounding changes.
    pub fn ties(&self) -> impl Iterator<Item = f32> {
        self.ladder.windows(2).map(|pair| pair[0].midpoint(pair[1]) as f32)
    }

    pub fn decode(&self, code: u16) -> f32 {
        let (magnitude, past) = (usize::from(code & !self.sign()), self.ladder.len() - 1);
        let size = match self.specials {
            Specials::FiniteUnsignedZero if code == self.sign() => f64::NAN,
            _ if magnitude < past => self.ladder[magnitude],
            Specials::Ieee if magnitude == past => f64::INFINITY,
            _ => f64::NAN,
        };
        (if code & self.sign() == 0 { size } else { -size }) as f32
    }

    pub fn encode(&self, value: f32, overflow: Overflow) -> u16 {
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        let unsigned_zero = self.specials == Specials::FiniteUnsignedZero;
        if value.is_nan() {
            return if unsigned_zero { self.sign() } else { sign | (self.sign() - 1) };
        }
        let (size, past) = (f64::from(value.abs()), self.ladder.len() - 1);
        let above = self.ladder.partition_point(|&rung| rung <= size).min(past);
        let tie = self.ladder[above - 1].midpoint(self.ladder[above]);
        let nearest = if size > tie || (size == tie && above % 2 == 0) { above } else { above - 1 };
        match nearest {
            0 if unsigned_zero => 0,
            _ if nearest == past && overflow == Overflow::Saturate => sign | (past as u16 - 1),
            _ => sign | nearest as u16,
        }
    }

    /// Whether `found` is the right code. A float8 NaN has one encoding; a 16-bit one has any.
    pub fn agrees(&self, expected: u16, found: u16) -> bool {
        let nan = |code| self.dtype.element_size() == 2 && self.decode(code).is_nan();
        expected == found || (nan(expected) && nan(found))
    }

    /// The codes in a tensor's bytes.
    pub fn read<'a>(&self, bytes: &'a [u8]) -> impl Iterator<Item = u16> + use<'a> {
        let elements = bytes.chunks(self.dtype.element_size());
        elements.map(|code| u16::from_le_bytes([code[0], *code.get(1).unwrap_or(&0)]))
    }
}
