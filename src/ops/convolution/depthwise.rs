//! A packed convolution in which each channel is a group.

use bytemuck::cast_slice;

use super::image::Image;
use super::packed::{Job, Selection};
use crate::TensorViewMut;
use crate::kernels::convolution::depthwise::Depthwise;

/// A tap takes as long as so many multiply-adds of a product, since each needs a load of its own.
pub(super) const TAP_COST: usize = 3;

pub(super) fn run(job: &Job<'_>, image: &Image<'_>, out: &mut TensorViewMut<'_>) {
    let (fitted, Image { memory, channel_step, pixel_step, slides, .. }) = (job.fitted, image);
    job.split(
        out,
        &Selection::all(fitted, 1, 1),
        TAP_COST * fitted.shape.depth,
        &|part, finish| {
            let kernel = Depthwise {
                memory: *memory,
                corner: image.corner + part.item() as isize * image.item_step,
                channel_step: *channel_step,
                pixel_step: *pixel_step,
                slides,
                weights: cast_slice(fitted.weights.codes),
            };
            finish.fill(part, &|tile, epilogue, results| {
                kernel.run(tile.rows.clone(), tile.columns.clone(), epilogue, results);
            });
        },
    );
}
