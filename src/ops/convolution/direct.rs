//! A packed convolution as one product for each group: patches times weights.
//!
//! A transposed one is an ordinary one for each phase of its stride, with some of the taps. So is
//! one that skips its padding, for each region of the result in which the same taps lie on the input.

use super::image::Image;
use super::packed::{Job, Selection};
use super::patches::{Patches, Reach};
use crate::kernels::convolution::phases;
use crate::ops::product::Product;
use crate::tensor::axes::{Axis, merge};
use crate::{Border, TensorViewMut};

pub(super) fn run(job: &Job<'_>, image: &Image<'_>, out: &mut TensorViewMut<'_>) {
    let all = Selection::all(job.fitted, 0, job.fitted.shape.sets);
    if job.fitted.is_transposed {
        by_phases(job, image, &all, out);
    } else if job.fitted.border == Border::Skipped {
        by_regions(job, image, &all, out);
    } else {
        multiply(job, image, &all, Reach::All, out);
    }
}

fn by_phases(job: &Job<'_>, image: &Image<'_>, all: &Selection, out: &mut TensorViewMut<'_>) {
    for phase in phases(&image.slides) {
        let mut own = Selection { ..*all };
        for (dim, (slide, first)) in (1..).zip(image.slides.iter().zip(phase)) {
            (own.first[dim], own.steps[dim]) = (first, slide.stride as usize);
            own.counts[dim] = (slide.outputs - first).div_ceil(own.steps[dim]);
        }
        multiply(job, image, &own, Reach::Phase(phase), out);
    }
}

fn by_regions(job: &Job<'_>, image: &Image<'_>, all: &Selection, out: &mut TensorViewMut<'_>) {
    let [deep, down, across] = &image.slides;
    for layers in deep.stretches() {
        for lines in down.stretches() {
            for pixels in across.stretches() {
                let (mut own, region) = (Selection { ..*all }, [&layers, &lines, &pixels]);
                let first = region.map(|outputs| outputs.start);
                own.first[1..].copy_from_slice(&first);
                own.counts[1..].copy_from_slice(&region.map(|outputs| outputs.len()));
                multiply(job, image, &own, Reach::Inside(first), out);
            }
        }
    }
}

fn multiply(
    job: &Job<'_>,
    image: &Image<'_>,
    selection: &Selection,
    reach: Reach,
    out: &mut TensorViewMut<'_>,
) {
    let (shape, counts) = (&job.fitted.shape, selection.counts);
    let pixels = image.slides.iter().zip(&counts[1..]).map(|(slide, &size)| {
        // A stride past the input leads to no pixel that is read, and might overflow.
        let stride =
            if job.fitted.is_transposed { 1 } else { slide.stride.min(slide.inputs as i64) };
        Axis { size, strides: [if size == 1 { 0 } else { slide.step * stride as isize }] }
    });
    let rows =
        &merge([Axis { size: counts[0], strides: [image.item_step] }].into_iter().chain(pixels));
    let channels = shape.depth / image.slides.iter().map(|slide| slide.taps).product::<usize>();
    let phases = selection.steps.iter().fold(1, |phases: usize, &step| phases.saturating_mul(step));
    job.split(out, selection, shape.depth / phases, &|part, finish| {
        let group = part.item();
        let corner = image.corner + (group * channels) as isize * image.channel_step;
        let left = &Patches { image, corner, channels, rows, reach };
        let weights = &job.fitted.weights.panels_from(group * shape.panels(), shape.rows);
        Product { left, weights, finish }.run(part);
    });
}
