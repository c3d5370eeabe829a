//! What the bytes of a statically quantized tensor stand for, and the checks on that.

use super::numbers::{codes_of, within};
use crate::kernels::coding::{Decoder, Encoder, unsigning};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Scalar};

/// Within these, no step between two codes gives NaN.
const LARGEST_SCALE: f32 = 1e15;
const SMALLEST_OUT_SCALE: f32 = 1e-30;

/// The meaning of a tensor of `i8` or `u8`: each element is `(code - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coding {
    /// At most 10^15 in size. That of a result is at least 10^-30.
    pub scale: f32,
    /// A value of the tensor's dtype.
    pub zero_point: i64,
}

impl Coding {
    /// With the numbers that an operator gets.
    pub(crate) const fn of(scale: f64, zero_point: i64) -> Self {
        Self { scale: scale as f32, zero_point }
    }

    /// For a result whose codes stay within `min..=max`, as an activation would keep them.
    pub const fn clamped(self, min: i64, max: i64) -> OutCoding {
        OutCoding { coding: self, range: Some([min, max]) }
    }

    /// For an input of `dtype`. The `names` are its own, its scale's and its zero point's.
    pub(crate) fn decoder(self, dtype: Dtype, names: [&'static str; 3]) -> Result<Decoder, Error> {
        self.check(codes_of(dtype, names[0])?, -LARGEST_SCALE, [names[1], names[2]])?;
        let flip = unsigning(dtype == Dtype::Char);
        Ok(Decoder { scale: self.scale, flip, zero: self.zero_point as u8 ^ flip })
    }

    fn check(
        self,
        codes: [i64; 2],
        least_scale: f32,
        names: [&'static str; 2],
    ) -> Result<(), Error> {
        if !(least_scale..=LARGEST_SCALE).contains(&self.scale) {
            let range = [least_scale, LARGEST_SCALE].map(f64::from);
            return Err(ErrorKind::outside(range, Scalar::Float(self.scale.into())).at(names[0]));
        }
        within(self.zero_point, codes, names[1]).map(drop)
    }
}

/// The [`Coding`] of a result, with the range of its codes. A plain one has that of its dtype.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutCoding {
    coding: Coding,
    range: Option<[i64; 2]>,
}

impl From<Coding> for OutCoding {
    fn from(coding: Coding) -> Self {
        Self { coding, range: None }
    }
}

impl OutCoding {
    /// For an out of `dtype`.
    pub(crate) fn encoder(self, dtype: Dtype) -> Result<Encoder, Error> {
        let (codes, flip) = (codes_of(dtype, "out")?, unsigning(dtype != Dtype::Char));
        self.coding.check(codes, SMALLEST_OUT_SCALE, ["out_scale", "out_zero_point"])?;
        let [min, max] = self.range.unwrap_or(codes);
        within(min, codes, "quant_min")?;
        within(max, [min, codes[1]], "quant_max")?;
        let signed = |code: i64| (code as u8 ^ flip) as i8;
        let (reciprocal, zero) = (1.0 / self.coding.scale, signed(self.coding.zero_point));
        Ok(Encoder { reciprocal, zero, range: [min, max].map(signed), flip })
    }
}
