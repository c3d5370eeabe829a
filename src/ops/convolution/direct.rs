//! A packed convolution as one product for each group: patches times weights.
//!
//! A transposed one is an ordinary one for each phase of its stride, with some of the taps.

use super::image::Image;
use super::packed::{Job, Selection};
use super::patches::Patches;
use crate::TensorViewMut;
use crate::kernels::convolution::{MOST_DIMS, phases};
use crate::ops::product::Product;
use crate::tensor::axes::{Axis, merge};

pub(super) fn run(job: &Job<'_>, image: &Image<'_>, out: &mut TensorViewMut<'_>) {
    let all = Selection::all(job.fitted, 0, job.fitted.shape.sets);
    if !job.fitted.is_transposed {
        return multiply(job, image, &all, None, out);
    }
    for phase in phases(&image.slides) {
        let mut own = Selection { ..all };
        for (dim, (slide, first)) in (1..).zip(image.slides.iter().zip(phase)) {
            (own.first[dim], own.steps[dim]) = (first, slide.stride as usize);
            own.counts[dim] = (slide.outputs - first).div_ceil(own.steps[dim]);
        }
        multiply(job, image, &own, Some(phase), out);
    }
}

fn multiply(
    job: &Job<'_>,
    image: &Image<'_>,
    selection: &Selection,
    phase: Option<[usize; MOST_DIMS]>,
    out: &mut TensorViewMut<'_>,
) {
    let (shape, counts) = (&job.fitted.shape, selection.counts);
    let pixels = image.slides.iter().zip(&counts[1..]).map(|(slide, &size)| {
        let stride = if phase.is_some() || size == 1 { 1 } else { slide.stride as isize };
        Axis { size, strides: [slide.step * stride] }
    });
    let rows =
        &merge([Axis { size: counts[0], strides: [image.item_step] }].into_iter().chain(pixels));
    let channels = shape.depth / image.slides.iter().map(|slide| slide.taps).product::<usize>();
    let phases = selection.steps.iter().fold(1, |phases: usize, &step| phases.saturating_mul(step));
    job.split(out, selection, shape.depth / phases, &|part, finish| {
        let group = part.item();
        let corner = image.corner + (group * channels) as isize * image.channel_step;
        let left = &Patches { image, corner, channels, rows, phase };
        let weights = &job.fitted.weights.panels_from(group * shape.panels(), shape.rows);
        Product { left, weights, finish }.run(part);
    });
}
