//! Small casts and permutations, without views.
//!
//! Exported models are full of casts of a scalar or a few elements, where lending out two views
//! costs as much as all the rest. This serves only calls that are plainly in order, and so need not
//! say what is wrong: any other goes the usual way.

use core::iter::zip;
use core::marker::PhantomData;
use core::slice;

use super::argument::{Argument, Slot};
use super::tensor::Described;
use crate::kernels::convert::Conversion;
use crate::ops::cast::is_row_major_order;
use crate::ops::elementwise::{FEW, ONE_THREAD, pick_few};
use crate::tensor::axes::Axis;
use crate::tensor::{Layout, Memory};
use crate::{ET_ScalarType, Error, Output};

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

/// The elements of both tensors, which are small and row-major.
struct Runs<'a> {
    dtypes: [ET_ScalarType; 2],
    source: &'a [u8],
    target: &'a mut [u8],
}

impl<'a, T: Argument<'a>> Deferred<'a, T> {
    #[inline(always)]
    pub fn get(self) -> Result<T, Error> {
        let Slot { call, index, .. } = self.0;
        T::decode(self.0).map_err(|error| call.blame(index, error))
    }

    /// Casts this to `out`, unless there is more to that than one run.
    #[inline(always)]
    pub fn try_cast(
        &self,
        keeps_dtype: bool,
        dim_order: Option<&[i64]>,
        out: &mut Output<'a>,
    ) -> Option<()> {
        let (from, to) = (&mut Layout::blank(), &mut Layout::blank());
        let Runs { dtypes, source, target } = self.runs(out, from, to)?;
        to.expect_sizes(from.sizes()).ok()?;
        let is_allowed = (!keeps_dtype || dtypes[0] == dtypes[1])
            && dim_order.is_none_or(|order| is_row_major_order(order, to.rank()));
        let conversion = Conversion::between(dtypes[0], dtypes[1]).filter(|_| is_allowed)?;
        conversion.run(source, target);
        Some(())
    }

    /// Copies this to `out`, whose dimension `i` is our `dims[i]`, if it has few elements.
    #[inline(always)]
    pub fn try_permute(&self, dims: &[i64], out: &mut Output<'a>) -> Option<()> {
        let (from, to) = (&mut Layout::blank(), &mut Layout::blank());
        let Runs { dtypes: [dtype, out_dtype], source, target } = self.runs(out, from, to)?;
        let is_copy = dtype == out_dtype && dtype != ET_ScalarType::Bool;
        if !is_copy || to.len() > FEW || [dims.len(), to.rank()] != [from.rank(); 2] {
            return None;
        }
        let mut seen = 0_u32;
        for (&dim, size) in zip(dims, to.sizes()) {
            from.sizes().get(usize::try_from(dim).ok()?).filter(|&old| old == size)?;
            seen |= 1 << dim;
        }
        let axes = zip(dims, zip(to.sizes(), to.strides())).map(|(&dim, (&size, &stride))| Axis {
            size,
            strides: [from.strides()[dim as usize], stride],
        });
        (seen + 1 == 1 << dims.len())
            .then(|| pick_few(Memory::new(source), 0, axes, dtype.element_size(), target))
    }

    /// Also sets the layouts `from` and `to`. Borrowing the output keeps it from being lent out.
    #[inline(always)]
    fn runs<'o>(
        &self,
        _out: &'o mut Output<'a>,
        from: &mut Layout,
        to: &mut Layout,
    ) -> Option<Runs<'o>> {
        let input = Described::new(self.0.value.parts()?).ok()?;
        let out = Described::new(self.0.call.values.last()?.parts()?).ok()?;
        if out.parts.len > ONE_THREAD {
            return None;
        }
        let (source, source_len) = input.read_usual(from)?;
        let (target, target_len) = out.read_usual(to)?;
        let gap = source.addr().wrapping_sub(target.addr());
        // SAFETY: `read_usual` checked both pointers and lengths, and the two are apart. They are
        // the call's only tensors, and its `Output` has not been lent out.
        (gap >= target_len && gap.wrapping_neg() >= source_len).then(|| unsafe {
            Runs {
                dtypes: [input.dtype, out.dtype],
                source: slice::from_raw_parts(source, source_len),
                target: slice::from_raw_parts_mut(target, target_len),
            }
        })
    }
}
