//! A tensor as the list of its elements in row-major order, whatever its layout.

use core::iter::zip;
use core::ops::Range;

use bytemuck::{Pod, bytes_of, cast_slice_mut, pod_read_unaligned as read};

use crate::kernels::convert::Conversion;
use crate::kernels::with_buffer;
use crate::tensor::Layout;
use crate::tensor::axes::Offsets;
use crate::{DType, ET_ScalarType as Dtype, TensorView, TensorViewMut, bf16, f16};

#[derive(Clone, Copy)]
pub(super) struct Table<'a> {
    pub dtype: Dtype,
    pub len: usize,
    source: Source<'a>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Flat(&'a [u8]),
    Strided(&'a TensorView<'a>),
}

impl<'a> Table<'a> {
    #[inline]
    pub fn new(view: &'a TensorView<'a>) -> Self {
        let flat = view.is_contiguous();
        let source =
            if flat { Source::Flat(view.bytes(0, view.len())) } else { Source::Strided(view) };
        Self { dtype: view.dtype, len: view.len(), source }
    }

    #[inline]
    pub fn single<T: DType>(value: &'a T) -> Self {
        Self { dtype: T::SCALAR_TYPE, len: 1, source: Source::Flat(bytes_of(value)) }
    }

    /// The elements, if they lie one after another.
    #[inline]
    pub fn as_slice<T: Pod>(&self) -> Option<&'a [T]> {
        match self.source {
            Source::Flat(bytes) => bytemuck::try_cast_slice(bytes).ok(),
            Source::Strided(_) => None,
        }
    }

    /// The elements, if they are `i64` and lie one after another.
    #[inline]
    pub fn as_longs(&self) -> Option<&'a [i64]> {
        self.as_slice().filter(|_| self.dtype == Dtype::Long)
    }

    #[inline(always)]
    fn element(&self, index: usize) -> &'a [u8] {
        let size = self.dtype.element_size();
        match self.source {
            Source::Flat(bytes) => &bytes[index * size..][..size],
            Source::Strided(view) => view.bytes(offset_of(&view.layout, index), 1),
        }
    }

    /// An element of a table of integers or wide floats.
    #[inline]
    pub fn number(&self, index: usize) -> f64 {
        number(self.dtype, self.element(index))
    }

    /// An element of a table of `i32` or `i64`.
    #[inline(always)]
    pub fn integer(&self, index: usize) -> i64 {
        match (self.source, self.dtype) {
            (Source::Flat(bytes), Dtype::Long) => i64::from_ne_bytes(bytes.as_chunks().0[index]),
            (_, Dtype::Long) => read(self.element(index)),
            _ => read::<i32>(self.element(index)).into(),
        }
    }

    /// Fills as much of `target` as is whole rows of `bytes` each with the rows that `indices`
    /// name, if it knows a quick way. Gives the number of rows.
    #[inline]
    pub fn copy_rows(&self, indices: &[i64], bytes: usize, target: &mut [u8]) -> usize {
        fn sized<const BYTES: usize>(table: &[u8], indices: &[i64], target: &mut [u8]) -> usize {
            let (rows, pairs) =
                (table.as_chunks::<BYTES>().0, zip(target.as_chunks_mut().0, indices));
            pairs.map(|(to, &index)| *to = rows[index as usize]).count()
        }
        match (self.source, bytes) {
            (Source::Flat(table), 1) => sized::<1>(table, indices, target),
            (Source::Flat(table), 2) => sized::<2>(table, indices, target),
            (Source::Flat(table), 3) => sized::<3>(table, indices, target),
            (Source::Flat(table), 4) => sized::<4>(table, indices, target),
            (Source::Flat(table), 8) => sized::<8>(table, indices, target),
            (Source::Flat(table), 12) => sized::<12>(table, indices, target),
            (Source::Flat(table), 16) => sized::<16>(table, indices, target),
            _ => 0,
        }
    }

    /// Fills `target` with the elements from `first` on.
    #[inline]
    pub fn copy(&self, first: usize, target: &mut [u8]) {
        let size = self.dtype.element_size();
        match self.source {
            Source::Flat(bytes) => target.copy_from_slice(&bytes[first * size..][..target.len()]),
            Source::Strided(view) => gather(view, first, target),
        }
    }

    /// Fills `target`, which is `f32` or `f64`, with every `step`th number from `first` on.
    #[inline(always)]
    pub fn convert(&self, first: usize, step: usize, to: Dtype, target: &mut [u8]) {
        let (size, count) = (self.dtype.element_size(), target.len() >> to.element_size().ilog2());
        match self.source {
            Source::Flat(bytes) if step == 1 => {
                Conversion::new(self.dtype, to).run(&bytes[first * size..][..count * size], target);
            }
            _ => self.convert_each(first, step, to, target),
        }
    }

    fn convert_each(&self, first: usize, step: usize, to: Dtype, target: &mut [u8]) {
        let numbers = (0..).map(|index| self.number(first + index * step));
        if to == Dtype::Float {
            zip(cast_slice_mut(target), numbers).for_each(|(to, number)| *to = number as f32);
        } else {
            zip(cast_slice_mut::<u8, f64>(target), numbers).for_each(|(to, number)| *to = number);
        }
    }
}

/// One integer or wide float, from its bytes. Any other dtype gives NaN.
#[inline]
fn number(dtype: Dtype, bytes: &[u8]) -> f64 {
    match dtype {
        Dtype::Byte => bytes[0].into(),
        Dtype::Char => read::<i8>(bytes).into(),
        Dtype::Short => read::<i16>(bytes).into(),
        Dtype::UInt16 => read::<u16>(bytes).into(),
        Dtype::Int => read::<i32>(bytes).into(),
        Dtype::UInt32 => read::<u32>(bytes).into(),
        Dtype::Long => read::<i64>(bytes) as f64,
        Dtype::UInt64 => read::<u64>(bytes) as f64,
        Dtype::Half => read::<f16>(bytes).to_f32().into(),
        Dtype::BFloat16 => read::<bf16>(bytes).to_f32().into(),
        Dtype::Float => read::<f32>(bytes).into(),
        Dtype::Double => read(bytes),
        _ => f64::NAN,
    }
}

/// `(a / b, a % b)`, without the division that small calls seldom need and would feel.
#[inline]
pub(super) fn div_rem(a: usize, b: usize) -> (usize, usize) {
    match b {
        _ if a < b => (0, a),
        _ if a == b => (1, 0),
        1 => (a, 0),
        _ => (a / b, a % b),
    }
}

#[inline(never)]
fn offset_of(layout: &Layout, mut index: usize) -> isize {
    let mut offset = 0;
    for (&size, &stride) in zip(layout.sizes(), layout.strides()).rev() {
        let place;
        (index, place) = div_rem(index, size);
        offset += place as isize * stride;
    }
    offset
}

fn offsets(layout: &Layout, range: Range<usize>) -> impl Iterator<Item = isize> {
    Offsets::within(layout.axes(), [0], range).map(|[offset]| offset)
}

#[inline(never)]
fn gather(view: &TensorView<'_>, first: usize, target: &mut [u8]) {
    let elements = target.chunks_exact_mut(view.dtype.element_size());
    for (offset, element) in zip(offsets(&view.layout, first..first + elements.len()), elements) {
        element.copy_from_slice(view.bytes(offset, 1));
    }
}

/// Fills an output that is not row-major. `produce` is asked for its elements in row-major order,
/// in pieces that start at multiples of four.
#[inline(never)]
pub(super) fn scatter(out: &mut TensorViewMut<'_>, produce: &dyn Fn(usize, &mut [u8])) {
    let size = out.dtype.element_size();
    let mut places = offsets(&out.layout, 0..out.layout.len());
    with_buffer::<2048, _>(out.data.len(), |buffer| {
        let (len, room) = (out.layout.len(), buffer.len() / size);
        for first in (0..len).step_by(room) {
            let piece = &mut buffer[..room.min(len - first) * size];
            produce(first, piece);
            for (element, offset) in zip(piece.chunks_exact(size), &mut places) {
                out.data[offset as usize * size..][..size].copy_from_slice(element);
            }
        }
    });
}
