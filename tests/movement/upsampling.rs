//! Resizing images.

use bytemuck::Pod;
use etbridge::{DType, Upsampling, f16};

use crate::common::{Rng, Strided, for_each_level};
use crate::{check_gives, for_each_size, noise};

/// The sizes of some images, and of what they become. Now and then they are very wide or deep.
fn random_sizes(rng: &mut Rng) -> ([usize; 4], [usize; 4]) {
    let [channels, width, new_width] =
        [[4, 30, 60], [4, 30, 60], [80, 12, 30], [1100, 4, 6], [2, 3000, 300], [2, 100, 700]]
            [rng.usize(..6)]
        .map(|most| rng.usize(1..most));
    let old = [rng.usize(1..3), channels, rng.usize(1..5), width];
    let new_width = if rng.u8(..3) == 0 { width * rng.usize(1..3) } else { new_width };
    (old, [old[0], channels, rng.usize(1..7), new_width])
}

#[test]
fn nearest_takes_the_pixel_at_the_scaled_index() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let (old, new) = random_sizes(rng);
        let input = Strided::random(rng, &old, noise::<T>);
        let (view, size) = (input.view(), Upsampling::Size([new[2], new[3]]));
        let nearest = |mut index: Vec<usize>| {
            for dim in [2, 3] {
                index[dim] = (index[dim] as f32 * (old[dim] as f32 / new[dim] as f32)) as usize;
            }
            input.at(&index)
        };
        check_gives(rng, &new, |out| etbridge::upsample_nearest2d(&view, size, out), nearest);
    }
    for_each_size!(8, test);
}

/// The two indices that `index` lies between, each with its weight.
fn neighbours(index: usize, old: usize, new: usize, align: bool) -> [(usize, f32); 2] {
    let place = match (align, new) {
        _ if old == new => index as f32,
        (true, 1) => 0.0,
        (true, _) => (old - 1) as f32 / (new - 1) as f32 * index as f32,
        (false, _) => (old as f32 / new as f32 * (index as f32 + 0.5) - 0.5).max(0.0),
    };
    let first = (place as usize).min(old - 1);
    let past = (place - first as f32).min(1.0);
    [(first, 1.0 - past), ((first + 1).min(old - 1), past)]
}

#[test]
fn bilinear_weighs_four_pixels_in_f32_and_rounds_once() {
    fn test<T: DType + Pod>(rng: &mut Rng) {
        let ((old, new), align) = (random_sizes(rng), rng.bool());
        let input = Strided::random(rng, &old, |rng| T::from_f64(rng.f64() * 250.0));
        let (view, size) = (input.view(), Upsampling::Size([new[2], new[3]]));
        let weighed = |index: Vec<usize>| {
            let [rows, columns] =
                [2, 3].map(|dim| neighbours(index[dim], old[dim], new[dim], align));
            let [top, bottom] = rows.map(|(y, down)| {
                let pixel = |x| input.at(&[index[0], index[1], y, x]).to_f64() as f32;
                let [left, right] = columns.map(|(x, across)| pixel(x) * across);
                (left + right) * down
            });
            T::from_f64((top + bottom).into())
        };
        check_gives(
            rng,
            &new,
            |out| etbridge::upsample_bilinear2d(&view, size, align, out),
            weighed,
        );
    }
    let rng = &mut Rng::with_seed(1);
    for_each_level(|_| {
        for _ in 0..12 {
            test::<f32>(rng);
            test::<f32>(rng);
            test::<f16>(rng);
            test::<i16>(rng);
            test::<i64>(rng);
        }
    });
}
