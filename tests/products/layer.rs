//! A convolution's settings, and its sums by their definition.

use etbridge::{Algorithm, Border, Window};

use crate::common::indices;
use crate::harness::Sum;

/// Each list has a number for each dimension after the channels.
#[derive(Clone, Debug)]
pub struct Layer {
    pub items: usize,
    pub groups: usize,
    /// The channels of a group.
    pub inputs: usize,
    pub outputs: usize,
    pub image: Vec<i64>,
    pub kernel: Vec<i64>,
    pub stride: Vec<i64>,
    pub dilation: Vec<i64>,
    pub before: Vec<i64>,
    pub after: Vec<i64>,
    pub is_transposed: bool,
    pub border: Border,
    pub algorithm: Algorithm,
}

fn sizes(first: [usize; 2], rest: impl IntoIterator<Item = i64>) -> Vec<usize> {
    first.into_iter().chain(rest.into_iter().map(|size| size as usize)).collect()
}

impl Layer {
    /// One item and one group, with no stride or dilation, and the same `padding` all round.
    pub fn new([inputs, outputs]: [usize; 2], image: &[i64], kernel: &[i64], padding: i64) -> Self {
        let all = |number| vec![number; image.len()];
        Self {
            items: 1,
            groups: 1,
            inputs,
            outputs,
            image: image.to_vec(),
            kernel: kernel.to_vec(),
            stride: all(1),
            dilation: all(1),
            before: all(padding),
            after: all(padding),
            is_transposed: false,
            border: Border::Zeros,
            algorithm: Algorithm::Direct,
        }
    }

    pub fn window(&self) -> Window<'_> {
        let window = Window::new().stride(&self.stride).dilation(&self.dilation);
        let window = window.padding(&self.before).end_padding(&self.after);
        let window = window.groups(self.groups as i64);
        if self.is_transposed { window.transposed(&[]) } else { window }
    }

    pub fn is_depthwise(&self) -> bool {
        self.groups > 1 && [self.inputs, self.outputs] == [1, 1] && !self.is_transposed
    }

    /// The result's size along a dimension. Unless it is positive, the window does not fit.
    pub fn length(&self, dim: usize) -> i64 {
        let span = (self.kernel[dim] - 1) * self.dilation[dim] + 1;
        let (size, padding) = (self.image[dim], self.before[dim] + self.after[dim]);
        match self.is_transposed {
            true => (size - 1) * self.stride[dim] + span - padding,
            false => (size + padding - span).div_euclid(self.stride[dim]) + 1,
        }
    }

    pub fn input_sizes(&self) -> Vec<usize> {
        sizes([self.items, self.groups * self.inputs], self.image.clone())
    }

    pub fn weight_sizes(&self) -> Vec<usize> {
        let (inputs, outputs) = (self.inputs, self.outputs);
        let [whole, each] = if self.is_transposed { [inputs, outputs] } else { [outputs, inputs] };
        sizes([self.groups * whole, each], self.kernel.clone())
    }

    pub fn result_sizes(&self) -> Vec<usize> {
        let lengths = (0..self.image.len()).map(|dim| self.length(dim));
        sizes([self.items, self.groups * self.outputs], lengths)
    }

    /// The pixel of the input that a `tap` gives a `pixel` of the result, unless that is a zero.
    fn source(&self, pixel: &[usize], tap: &[usize]) -> Option<usize> {
        (0..pixel.len()).try_fold(0, |at, dim| {
            let shift = tap[dim] as i64 * self.dilation[dim] - self.before[dim];
            let (to, stride, last) = (pixel[dim] as i64, self.stride[dim], self.image[dim] - 1);
            let place = match self.is_transposed {
                true => ((to - shift) % stride == 0).then_some((to - shift) / stride)?,
                false => to * stride + shift,
            };
            let place = match self.border {
                Border::Reflect if place > last => 2 * last - place,
                Border::Reflect => place.abs(),
                Border::Replicate => place.clamp(0, last),
                _ => place,
            };
            (0..=last).contains(&place).then(|| at * (last + 1) as usize + place as usize)
        })
    }

    /// The result in row-major order, of an input and weights that are too.
    pub fn sums(&self, x: &[f64], weight: &[f64]) -> Vec<Sum> {
        let Self { groups, inputs, outputs, .. } = *self;
        let (result, kernel) = (self.result_sizes(), &self.weight_sizes()[2..]);
        let [plane, pixels, taps] = [&self.input_sizes()[2..], &result[2..], kernel]
            .map(|sizes| sizes.iter().product::<usize>());
        let mut sums = vec![Sum::default(); result.iter().product()];
        for (to, pixel) in indices(&result[2..]).enumerate() {
            for (tap, place) in indices(kernel).enumerate() {
                let Some(from) = self.source(&pixel, &place) else { continue };
                for (channel, sums) in sums.chunks_mut(pixels).enumerate() {
                    let (set, output) = (channel / outputs, channel % outputs);
                    for input in 0..inputs {
                        let filter = match self.is_transposed {
                            true => (set % groups * inputs + input) * outputs + output,
                            false => (set % groups * outputs + output) * inputs + input,
                        };
                        let x = x[(set * inputs + input) * plane + from];
                        sums[to].add(x * weight[filter * taps + tap]);
                    }
                }
            }
        }
        sums
    }
}
