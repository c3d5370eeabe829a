//! Pools against their definition, in any layout and on every SIMD level.
#![cfg(feature = "pool")]

mod common;

use common::{Rng, Strided, for_each_level, indices, same, without_allocating_on};
use etbridge::{DType, Divisor, Error, Output, PoolWindow, TensorView, bf16, f16};

/// Windows along one dimension.
#[derive(Clone, Copy, Debug)]
enum Way {
    Slides { size: i64, stride: i64, padding: i64, dilation: i64 },
    Adapts { outputs: i64 },
}

#[derive(Debug)]
struct Pool {
    sizes: Vec<usize>,
    ways: Vec<Way>,
    ceil_mode: bool,
    divisor: Divisor,
}

impl Pool {
    fn random(rng: &mut Rng, may_dilate: bool) -> Self {
        let dims = rng.usize(1..=3);
        let mut sizes = vec![[1, 3, 16, 21, 35][rng.usize(..5)]];
        if rng.bool() {
            sizes.insert(0, rng.usize(1..3));
        }
        // A few windows are larger than the stage, and a few rows longer than a tile.
        let (adapts, is_large) = (rng.u8(..3) == 0, rng.u8(..4) == 0);
        let longest = [[150, 24, 6], [900, 40, 12]][usize::from(is_large)][dims - 1];
        let is_wide = !is_large && rng.u8(..3) == 0;
        let ways = (0..dims).map(|dim| {
            let len = match is_wide {
                true if dim == dims - 1 => rng.i64(65..220),
                true => rng.i64(2..5),
                false => rng.i64(if is_large { longest / 2 } else { 1 }..=longest),
            };
            sizes.push(len as usize);
            let dilation = if may_dilate && rng.u8(..4) == 0 { rng.i64(2..4) } else { 1 };
            let most = (len - 1) / dilation + 1;
            let size = if is_large { most - rng.i64(0..2) } else { rng.i64(1..=most.min(4)) };
            let stride = rng.i64(1..4) + if is_large { len / 3 } else { 0 };
            match adapts {
                true => Way::Adapts { outputs: rng.i64(1..=if is_large { 2 } else { len + 2 }) },
                false => Way::Slides { size, stride, padding: rng.i64(0..=size / 2), dilation },
            }
        });
        let ways = ways.collect();
        let divisors = [Divisor::Padded, Divisor::Unpadded, Divisor::Fixed(-3)];
        let divisor = divisors[if adapts { 0 } else { rng.usize(..3) }];
        Self { sizes, ways, ceil_mode: rng.bool(), divisor }
    }

    /// For each window along a dimension: its places in the input, and how many it has with padding.
    fn windows(&self, way: Way, len: i64) -> Vec<(Vec<usize>, usize)> {
        let inside = |places: Vec<i64>, padding: i64| {
            let padded = places.iter().filter(|&&place| place < len + padding).count();
            let places = places.into_iter().filter(|place| (0..len).contains(place));
            (places.map(|place| place as usize).collect(), padded)
        };
        match way {
            Way::Adapts { outputs } => {
                let touches =
                    |i: i64, at: i64| (at + 1) * outputs > i * len && at * outputs < (i + 1) * len;
                (0..outputs)
                    .map(|i| inside((0..len).filter(|&at| touches(i, at)).collect(), 0))
                    .collect()
            }
            Way::Slides { size, stride, padding, dilation } => {
                let end = len + padding + if self.ceil_mode { stride - 1 } else { 0 };
                let starts = (-padding..len).step_by(stride as usize);
                let all = starts.map(|start| (0..size).map(|tap| start + tap * dilation).collect());
                all.filter(|taps: &Vec<i64>| taps[taps.len() - 1] < end)
                    .map(|taps| inside(taps, padding))
                    .collect()
            }
        }
    }

    /// The sizes of the result, and for each of its elements its taps, with places, and its divisor.
    #[expect(clippy::type_complexity, reason = "the comment names the parts")]
    fn taps<T: DType>(&self, input: &Strided<T>) -> (Vec<usize>, Vec<(Vec<(T, i64)>, f64)>) {
        let (leading, image) = self.sizes.split_at(self.sizes.len() - self.ways.len());
        let windows: Vec<_> =
            self.ways.iter().zip(image).map(|(&way, &len)| self.windows(way, len as i64)).collect();
        let sizes = [leading.to_vec(), windows.iter().map(Vec::len).collect()].concat();
        let all = indices(&sizes).map(|index| {
            let (leading, pixel) = index.split_at(leading.len());
            let own: Vec<_> = windows.iter().zip(pixel).map(|(all, &at)| &all[at]).collect();
            let counts: Vec<_> = own.iter().map(|window| window.0.len()).collect();
            let taps = indices(&counts).map(|tap| {
                let at: Vec<_> = own.iter().zip(tap).map(|(window, tap)| window.0[tap]).collect();
                let place = at.iter().zip(image).fold(0, |place, (at, len)| place * len + at);
                (input.at(&[leading, &at].concat()), place as i64)
            });
            let taps: Vec<_> = taps.collect();
            let divisor = match self.divisor {
                Divisor::Padded => own.iter().map(|window| window.1 as f64).product(),
                Divisor::Unpadded => taps.len() as f64,
                Divisor::Fixed(divisor) => divisor as f64,
            };
            (taps, divisor)
        });
        let all = all.collect();
        (sizes, all)
    }

    /// A maximum, or with no `indices` argument a mean.
    fn run(&self, input: &TensorView, out: Output, indices: Option<Option<Output>>) {
        let [size, stride, padding, dilation] = [0, 1, 2, 3].map(|setting| {
            let of = |way: &Way| match *way {
                Way::Slides { size, stride, padding, dilation } => {
                    [size, stride, padding, dilation][setting]
                }
                Way::Adapts { outputs } => outputs,
            };
            self.ways.iter().map(of).collect::<Vec<_>>()
        });
        let window = PoolWindow::new(&size).stride(&stride).padding(&padding).dilation(&dilation);
        let window = &window.ceil_mode(self.ceil_mode);
        // The work, and not the input, decides whether a pool's threads are woken.
        let outcome = without_allocating_on(input.len() * 64, || match (self.ways[0], indices) {
            (Way::Adapts { .. }, None) => etbridge::adaptive_avg_pool(input, &size, out),
            (Way::Adapts { .. }, Some(indices)) => {
                etbridge::adaptive_max_pool(input, &size, out, indices)
            }
            (_, None) => etbridge::avg_pool(input, window, self.divisor, out),
            (_, Some(indices)) => etbridge::max_pool(input, window, out, indices),
        });
        outcome.unwrap_or_else(|error| panic!("{error}: {self:?}"));
    }

    /// Channels-last half of the time, which a random order seldom is.
    fn tensor<T: DType>(
        &self,
        rng: &mut Rng,
        sizes: &[usize],
        is_out: bool,
        fill: fn(&mut Rng) -> T,
    ) -> Strided<T> {
        let channels = sizes.len() - self.ways.len() - 1;
        let order: Vec<_> =
            (0..sizes.len()).filter(|&dim| dim != channels).chain([channels]).collect();
        match (rng.bool(), is_out) {
            (true, _) => Strided::dense(sizes, &order, || fill(rng)),
            (false, true) => Strided::random_dense(rng, sizes, fill),
            (false, false) => Strided::random(rng, sizes, fill),
        }
    }
}

/// Small whole numbers, so that there are ties and sums are exact.
fn whole<T: DType>(rng: &mut Rng) -> T {
    T::from_f64(rng.i8(-100..100).into())
}

#[test]
fn a_maximum_is_the_first_greatest_or_the_last_nan() {
    fn test<T: DType>(rng: &mut Rng) {
        let pool = Pool::random(rng, true);
        let input = pool.tensor::<T>(rng, &pool.sizes, false, |rng| match rng.u16(..700) {
            0 => T::from_f64(f64::NAN),
            1..30 => T::from_f64(f64::NEG_INFINITY),
            _ => whole(rng),
        });
        let (sizes, windows) = pool.taps(&input);
        let wins = |best: (T, i64), next: (T, i64)| {
            next.0.to_f64() > best.0.to_f64() || next.0.to_f64().is_nan()
        };
        let best = |taps: &[(T, i64)]| {
            taps.iter().copied().reduce(|best, next| if wins(best, next) { next } else { best })
        };
        let expected: Vec<_> = windows.iter().map(|(taps, _)| best(taps)).collect();
        for_each_level(|level| {
            let [mut alone, mut values] =
                [(); 2].map(|()| pool.tensor::<T>(rng, &sizes, true, whole));
            let mut places = pool.tensor::<i64>(rng, &sizes, true, whole);
            pool.run(&input.view(), (&mut alone.view_mut()).into(), Some(None));
            let (out, indices) = (&mut values.view_mut(), &mut places.view_mut());
            pool.run(&input.view(), out.into(), Some(Some(indices.into())));
            for (index, expected) in common::indices(&sizes).zip(&expected) {
                // The reference cases have windows with no taps.
                let Some((value, place)) = *expected else { continue };
                let is_right = same(alone.at(&index), value) && same(values.at(&index), value);
                assert!(
                    is_right && places.at(&index) == place,
                    "{index:?} of {pool:?} on {level:?}"
                );
            }
        });
    }
    let rng = &mut Rng::with_seed(1);
    for _ in 0..25 {
        for test in [
            test::<f32>,
            test::<f32>,
            test::<f32>,
            test::<bf16>,
            test::<f64>,
            test::<u8>,
            test::<i32>,
        ] {
            test(rng);
        }
    }
}

#[test]
fn a_mean_is_a_sum_over_its_divisor() {
    fn test<T: DType>(rng: &mut Rng) {
        let pool = Pool::random(rng, false);
        let input = pool.tensor::<T>(rng, &pool.sizes, false, whole);
        let (sizes, windows) = pool.taps(&input);
        let sum = |taps: &[(T, i64)]| taps.iter().map(|tap| tap.0.to_f64()).sum::<f64>();
        let expected: Vec<_> =
            windows.iter().map(|(taps, divisor)| T::from_f64(sum(taps) / divisor)).collect();
        for_each_level(|level| {
            let mut means = pool.tensor::<T>(rng, &sizes, true, whole);
            pool.run(&input.view(), (&mut means.view_mut()).into(), None);
            for (index, expected) in indices(&sizes).zip(&expected) {
                assert_eq!(
                    means.at(&index).to_f64(),
                    expected.to_f64(),
                    "{index:?} of {pool:?} on {level:?}"
                );
            }
        });
    }
    let rng = &mut Rng::with_seed(2);
    for _ in 0..25 {
        for test in [test::<f32>, test::<f32>, test::<f32>, test::<f16>, test::<f64>, test::<i64>] {
            test(rng);
        }
    }
}

#[test]
fn a_refusal_names_its_argument_and_writes_nothing() {
    let image = &TensorView::from_slice(&[1.0_f32; 16], &[1, 4, 4]).unwrap();
    let blames = |argument: &str, call: &dyn Fn(Output) -> Result<(), Error>| {
        let mut out = [7.0_f32; 4];
        assert_eq!(call((&mut out).into()).unwrap_err().argument(), Some(argument));
        assert_eq!(out, [7.0; 4]);
    };
    let window = PoolWindow::new(&[2, 2]);
    blames("kernel_size", &|out| etbridge::max_pool(image, &PoolWindow::new(&[]), out, None));
    blames("self", &|out| etbridge::max_pool(image, &window.dilation(&[4]), out, None));
    blames("dilation", &|out| {
        etbridge::avg_pool(image, &window.dilation(&[2]), Divisor::Padded, out)
    });
    blames("indices", &|out| {
        etbridge::max_pool(image, &window, out, Some((&mut [0_i64; 3]).into()))
    });
    blames("indices", &|out| {
        etbridge::max_pool(image, &window, out, Some((&mut [0_i32; 4]).into()))
    });
    blames("out", &|out| etbridge::adaptive_avg_pool(image, &[2, 3], out));
    #[cfg(target_pointer_width = "64")]
    {
        let pixel = TensorView::from_slice(&[1.0_f32], &[1, 1, 1]).unwrap();
        let vast = &pixel.broadcast_to(&[1, 1 << 16, 1 << 15]).unwrap();
        blames("self", &|out| {
            etbridge::adaptive_max_pool(vast, &[2, 2], out, Some((&mut [0_i64; 4]).into()))
        });
    }
}

#[test]
fn a_quantized_mean_is_exact_up_to_its_limit() {
    let coding = etbridge::Coding { scale: 0.5, zero_point: 0 };
    let mean = |pixels: usize| {
        let (image, mut out) =
            (TensorView::from_strided(&[255_u8], &[1, pixels], &[0, 0], 0)?, [0]);
        etbridge::adaptive_avg_pool_int8((&image, coding), &[1], coding, &mut out).map(|()| out)
    };
    assert_eq!(mean(1 << 23), Ok([255_u8]));
    assert_eq!(mean((1 << 23) + 1).unwrap_err().argument(), Some("self"));
}
