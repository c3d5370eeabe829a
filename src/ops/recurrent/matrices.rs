//! Between tensors and the workspace's rows of `f32`: products, and plain copies.

use bytemuck::{must_cast_slice, must_cast_slice_mut};

use super::sizes::FITS;
use crate::driver::{Reader, Tile, Writer};
use crate::kernels::convert::Conversion;
use crate::ops::product::{Finish, Operand, Product, Target, axes_of, cost};
use crate::tensor::axes::{Axis, merge};
use crate::tensor::{Layout, PerAxis};
use crate::{ET_ScalarType as Dtype, PackedWeight, TensorView, TensorViewMut};

/// The weights that are read forwards, in a product that goes backwards.
const PIECE_WEIGHTS: usize = 32 << 10;

/// A fully connected layer whose results stay in `f32`.
pub(super) struct Linear<'a> {
    pub weight: PackedWeight<'a>,
    pub bias: Option<TensorView<'a>>,
}

impl Linear<'_> {
    /// Sets a row of `results`, of which there are some, for each of `input`. Going `backwards`
    /// through the weights changes no result.
    #[inline(never)]
    pub fn apply(&self, input: &TensorView<'_>, results: &mut [f32], backwards: bool) {
        let (last, format) = (input.rank() - 1, self.weight.format);
        let (rows, columns) =
            (&axes_of(&input.layout, 0..last), &axes_of(&input.layout, last..last + 1));
        let left = &Operand { view: input, start: 0, rows, columns };
        let bias = self.bias.as_ref().map(|view| (view, axes_of(&view.layout, 0..1)));
        let bias =
            bias.as_ref().map(|(view, columns)| Operand { view, start: 0, rows: &[], columns });
        let finish = Finish { bias, ..Finish::default() };
        let product = Product { left, weights: &self.weight, finish };

        let sizes = [results.len() / format.rows, format.rows];
        let out = &mut TensorViewMut::from_slice(results, &sizes).expect(FITS);
        let (rows, columns) = (axes_of(&out.layout, 0..1), axes_of(&out.layout, 1..2));
        let target = Target::new(out, 0, [&[], &rows, &columns]);
        let cost = cost(target.sizes(), format.columns);
        target.split(cost, &|part| match backwards {
            true => part.backwards(PIECE_WEIGHTS / format.columns, |piece| product.run(piece)),
            false => product.run(part),
        });
    }
}

/// A matrix in a tensor of any dtype and layout. It is not empty.
pub(super) struct Slab {
    pub start: isize,
    pub sizes: [usize; 2],
    pub strides: [isize; 2],
}

impl Slab {
    /// The state of the sweep with this `index`.
    pub fn state(layout: &Layout, index: usize) -> Self {
        let (sizes, strides) = (layout.sizes(), layout.strides());
        let start = index as isize * strides[0];
        Self { start, sizes: [sizes[1], sizes[2]], strides: [strides[1], strides[2]] }
    }

    #[inline(never)]
    pub fn read(&self, view: &TensorView<'_>, floats: &mut [f32]) {
        let ([rows, columns], conversion) =
            (self.axes(), Conversion::new(view.dtype, Dtype::Float));
        Reader::matrix(view, self.start, &rows, &columns, conversion)
            .read(&self.tile(), must_cast_slice_mut(floats));
    }

    #[inline(never)]
    pub fn write(&self, floats: &[f32], view: &mut TensorViewMut<'_>) {
        let ([rows, columns], conversion) =
            (self.axes(), Conversion::new(Dtype::Float, view.dtype));
        Writer::matrix(view.data, self.start, &rows, &columns, conversion)
            .write_tile(&self.tile(), must_cast_slice(floats));
    }

    fn axes(&self) -> [PerAxis<Axis<1>>; 2] {
        [0, 1].map(|dim| merge([Axis { size: self.sizes[dim], strides: [self.strides[dim]] }]))
    }

    fn tile(&self) -> Tile {
        Tile { rows: 0..self.sizes[0], columns: 0..self.sizes[1] }
    }
}
