//! Evenly spaced numbers.

use core::iter::zip;

use bytemuck::cast_slice_mut;

use crate::driver::by_element;
use crate::{
    ET_ScalarType as Dtype, Error, ErrorKind, FloatDType, Input, Output, Scalar, TensorViewMut,
};

/// The numbers from `start` on, `step` apart, that come before `end`. `out` is of integers or floats.
///
/// Floats are worked out in `f64`. As in PyTorch, integers wrap, and count by the whole parts of
/// `start` and `step`.
///
/// ```
/// let mut out = [0.0_f32; 3];
/// etbridge::math::arange(1, -0.25, -0.5, &mut out)?;
/// assert_eq!(out, [1.0, 0.5, 0.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn arange<'o>(
    start: impl Into<Scalar>,
    end: impl Into<Scalar>,
    step: impl Into<Scalar>,
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    fill_evenly([start.into(), end.into(), step.into()], out.into())
}

fn fill_evenly(numbers: [Scalar; 3], out: Output<'_>) -> Result<(), Error> {
    let dtype = out.dtype();
    if !dtype.is_integer() && FloatDType::try_from(dtype).is_err() {
        return Err(
            Error::dtype("an integer type, Half, BFloat16, Float or Double", dtype).at("out")
        );
    }
    let wide = if dtype.is_integer() { Dtype::Long } else { Dtype::Double };
    for (number, name) in zip(numbers, ["start", "end", "step"]) {
        if !number.to_f64().is_finite() {
            return Err(Error::invalid(name, "a finite number, found another"));
        }
        number.check_fits(wide).map_err(|kind| kind.at(name))?;
    }
    let view = &mut TensorViewMut::blank();
    out.resize_region(&[count(numbers, dtype)?], view)?;
    let [start, _, step] = numbers;
    let source = Input::from(start).read_as(wide);
    by_element([source], [view.write_as(wide)], 16, &|first, _, [run]| {
        if wide == Dtype::Long {
            let (start, step) = (whole_part(start), whole_part(step));
            for (element, index) in zip(cast_slice_mut::<_, i64>(run), first as i64..) {
                *element = start.wrapping_add(step.wrapping_mul(index));
            }
        } else {
            let (start, step) = (start.to_f64(), step.to_f64());
            for (element, index) in zip(cast_slice_mut::<_, f64>(run), first as i64..) {
                *element = start + step * index as f64;
            }
        }
    })
}

/// PyTorch counts exactly only for an `i64` result of integers.
fn count(numbers: [Scalar; 3], dtype: Dtype) -> Result<usize, Error> {
    let [start, end, step] = numbers.map(Scalar::to_f64);
    if step == 0.0 {
        return Err(Error::invalid("step", "a number other than 0, found 0"));
    }
    let (is_backwards, count) = match numbers {
        [Scalar::Int(start), Scalar::Int(end), Scalar::Int(step)] if dtype == Dtype::Long => {
            (end.cmp(&start) == 0.cmp(&step), end.abs_diff(start).div_ceil(step.unsigned_abs()))
        }
        _ => ((end - start) * step.signum() < 0.0, libm::ceil((end - start) / step) as u64),
    };
    if is_backwards {
        return Err(Error::invalid(
            "step",
            "a step from start towards end, found one away from it",
        ));
    }
    usize::try_from(count).or(Err(ErrorKind::TooLarge.at("end")))
}

fn whole_part(number: Scalar) -> i64 {
    if let Scalar::Int(whole) = number { whole } else { number.to_f64() as i64 }
}
