//! Small casts and permutations, without views.
//!
//! Exported models are full of casts of a scalar or a few elements, where building two views costs
//! more than all the rest. This serves only calls that are plainly in order, and so need not say
//! what is wrong: any other goes the usual way.

use core::marker::PhantomData;
use core::slice;

use super::argument::{Argument, Slot};
use super::bridge::ffi::Value;
use super::tensor::Described;
use crate::kernels::convert::Conversion;
use crate::ops::elementwise::{FEW, Kernel, map_few};
use crate::tensor::Memory;
use crate::tensor::axes::Axis;
use crate::{ET_ScalarType, Error, Output};

/// Beyond this many elements, the usual way costs nothing that shows.
const SMALL: usize = 4096;

/// The one input of an operator with one output, not yet decoded.
pub(super) struct Deferred<'a, T>(Slot<'a, 'a>, PhantomData<T>);

impl<'a, T: Argument<'a>> Argument<'a> for Deferred<'a, T> {
    #[inline(always)]
    fn decode(slot: Slot<'a, '_>) -> Result<Self, Error> {
        // As much as an output's decoding checks, so that faults are told in the arguments' order.
        Described::new(slot.value.parts().ok_or_else(|| slot.mismatch("Tensor"))?)?;
        let Slot { call, index, .. } = slot;
        Ok(Self(Slot { call, index, value: &call.values[index] }, PhantomData))
    }
}

impl<'a, T: Argument<'a>> Deferred<'a, T> {
    #[inline(always)]
    pub fn get(self) -> Result<T, Error> {
        let Slot { call, index, .. } = self.0;
        T::decode(self.0).map_err(|error| call.blame(index, error))
    }

    /// Casts this to `out`, permuted by `dims` if there are any, provided that both tensors are
    /// plain and `allows` agrees. Says whether it did.
    #[inline(always)]
    pub fn shortcut(
        &self,
        dims: Option<&[i64]>,
        _out: &mut Output<'a>,
        allows: impl FnOnce(&Plain<'_>, &Plain<'_>) -> bool,
    ) -> bool {
        let Some(input) = Plain::new(self.0.value) else { return false };
        let Some(out) = Plain::new(&self.0.call.values[self.0.call.values.len() - 1]) else {
            return false;
        };
        // SAFETY: these are the call's only tensors, and its `Output` has not been lent out.
        allows(&input, &out) && unsafe { cast(&input, dims, &out) }.is_some()
    }
}

/// A small tensor that is not empty, and has every part that a tensor can have, in agreement.
pub(super) struct Plain<'a> {
    pub dtype: ET_ScalarType,
    pub dim_order: &'a [u8],
    sizes: &'a [i32],
    strides: &'a [i32],
    data: *mut u8,
    len: usize,
    bytes: usize,
}

impl<'a> Plain<'a> {
    #[inline(always)]
    fn new(value: &'a Value) -> Option<Self> {
        let parts = value.parts()?;
        let tensor = Described::new(parts).ok().filter(|_| (1..=SMALL).contains(&parts.len))?;
        let (dim_order, strides) = match parts.rank {
            0 => (&[][..], &[][..]),
            _ => (tensor.per_axis(parts.dim_order)?, tensor.per_axis(parts.strides)?),
        };
        let (sizes, mut len, mut seen) = (tensor.sizes(), 1, 0_u32);
        for dim in dim_order.iter().rev().map(|&dim| usize::from(dim)) {
            if i64::from(*strides.get(dim)?) as u64 != len {
                return None;
            }
            // Neither has more than 32 bits, and a negative size makes it too large for good.
            len *= u64::from(sizes[dim] as u32);
            seen |= 1 << dim;
        }
        let (data, bytes) = tensor.bytes(parts.len).ok()?;
        (len == parts.len as u64 && seen + 1 == 1 << parts.rank).then_some(Self {
            dtype: tensor.dtype,
            dim_order,
            sizes,
            strides,
            data,
            len: parts.len,
            bytes,
        })
    }
}

/// Casts `input` to `out`, whose dimension `i` is the input's `dims[i]`, or says that it did not.
///
/// # Safety
///
/// Nothing else may reach the elements of `out` meanwhile.
#[inline(always)]
unsafe fn cast(input: &Plain<'_>, dims: Option<&[i64]>, out: &Plain<'_>) -> Option<()> {
    let (from, to) = (input.data.addr(), out.data.addr());
    let apart = from.wrapping_sub(to) >= out.bytes && to.wrapping_sub(from) >= input.bytes;
    let served = (Conversion::serves(input.dtype) && Conversion::serves(out.dtype))
        || input.dtype == out.dtype;
    let rank = out.sizes.len();
    if !apart || !served || input.sizes.len() != rank || dims.is_some_and(|dims| dims.len() != rank)
    {
        return None;
    }
    let pairs = (0..rank).map(|place| {
        (place, dims.map_or(place, |dims| dims[place].try_into().unwrap_or(usize::MAX)))
    });
    let (mut seen, mut same_layout) = (0_u32, true);
    for (place, dim) in pairs.clone() {
        if *input.sizes.get(dim)? != out.sizes[place] {
            return None;
        }
        seen |= 1 << dim;
        same_layout &= input.strides[dim] == out.strides[place];
    }
    if seen + 1 != 1 << rank || (!same_layout && out.len > FEW) {
        return None;
    }

    // SAFETY: `Plain::new` checked both pointers and lengths, the two are apart, and by the
    // caller's promise nothing else reaches the output.
    let (source, target) = unsafe {
        (
            slice::from_raw_parts(input.data, input.bytes),
            slice::from_raw_parts_mut(out.data, out.bytes),
        )
    };
    let conversion = Conversion::new(input.dtype, out.dtype);
    if same_layout {
        conversion.run(source, target);
    } else {
        let axes = pairs.map(|(place, dim)| Axis {
            size: out.sizes[place] as usize,
            strides: [input.strides[dim] as isize, out.strides[place] as isize],
        });
        let kernel: Kernel<'_> = &|_, source, target| conversion.run(source, target);
        let kernel = (!conversion.is_copy()).then_some(kernel);
        map_few(Memory::new(source), 0, input.dtype.element_size(), axes, target, kernel);
    }
    Some(())
}
