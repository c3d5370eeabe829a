//! Fourier transforms against their definition, and resampling in every layout.
#![cfg(all(feature = "signal", feature = "alloc"))]

mod common;

use std::f64::consts::TAU;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use common::{Rng, Strided, for_each_level, indices, random_order, same, without_allocating_on};
use etbridge::{
    DType, ET_ScalarType, Fourier, Interpolation, Outside, ResizeFilter, Scaling, Tensor,
    TensorView, TensorViewMut, Upsampling,
};

/// Transforms noise whose signal has `sizes`, and checks some of the result.
fn check_fourier<T: DType + Pod>(rng: &mut Rng, sizes: &[usize], dims: &[usize], kind: Fourier) {
    let last = dims[dims.len() - 1];
    let mut half = sizes.to_vec();
    half[last] = sizes[last] / 2 + 1;
    // The sizes of each side, and the parts of its numbers.
    let [(from, from_parts), (to, to_parts)] = match kind {
        Fourier::FromReal => [(sizes, 1), (&half[..], 2)],
        Fourier::ToReal(_) => [(&half[..], 2), (sizes, 1)],
        _ => [(sizes, rng.usize(1..3)), (sizes, 2)],
    };
    let is_wide = size_of::<T>() == 8;
    let complex = if is_wide { ET_ScalarType::ComplexDouble } else { ET_ScalarType::ComplexFloat };
    let dtype = |parts: usize| if parts == 2 { complex } else { T::SCALAR_TYPE };
    let count = |sizes: &[usize]| sizes.iter().product::<usize>();
    let data: Vec<T> =
        (0..count(from) * from_parts).map(|_| T::from_f64(rng.f64() - 0.5)).collect();
    let input = TensorView::from_bytes(dtype(from_parts), cast_slice(&data), from).unwrap();
    let input = input.with_dim_order(&random_order(rng, sizes.len())).unwrap();
    let listed: Vec<i64> = dims.iter().map(|&dim| dim as i64).collect();
    let offset = |index: &[usize], strides: &[isize]| -> usize {
        index.iter().zip(strides).map(|(&at, &stride)| at * stride as usize).sum()
    };

    let sign = if let Fourier::Inverse | Fourier::ToReal(_) = kind { 1.0 } else { -1.0 };
    let points: usize = dims.iter().map(|&dim| sizes[dim]).product();
    let expected = |target: &[usize]| {
        let mut sum = [0.0; 2];
        for places in indices(&dims.iter().map(|&dim| from[dim]).collect::<Vec<_>>()) {
            let (mut index, mut turns) = (target.to_vec(), 0.0);
            for (&dim, &at) in dims.iter().zip(&places) {
                turns +=
                    (at as u64 * target[dim] as u64 % sizes[dim] as u64) as f64 / sizes[dim] as f64;
                index[dim] = at;
            }
            let at = offset(&index, input.strides()) * from_parts;
            let (re, im) =
                (data[at].to_f64(), if from_parts == 2 { data[at + 1].to_f64() } else { 0.0 });
            let is_mirrored = to_parts == 1 && 2 * index[last] % sizes[last] != 0;
            let (sin, cos) = (sign * TAU * turns).sin_cos();
            sum[0] += (re * cos - im * sin) * if is_mirrored { 2.0 } else { 1.0 };
            sum[1] += re * sin + im * cos;
        }
        sum.map(|part| part / (points as f64).sqrt())
    };
    let mut targets = vec![vec![0; to.len()], to.iter().map(|size| size - 1).collect()];
    targets.extend((0..4).map(|_| to.iter().map(|&size| rng.usize(..size)).collect()));
    let answers: Vec<_> = targets.iter().map(|target| expected(target)).collect();

    let (needed, order) =
        (etbridge::fft_workspace(&input, &listed, kind).unwrap(), random_order(rng, to.len()));
    for room in [0, needed] {
        let (mut workspace, mut first) = (vec![0xff; room + 1], None);
        for_each_level(|level| {
            let mut result = vec![T::from_f64(f64::NAN); count(to) * to_parts];
            let out = TensorViewMut::from_bytes(dtype(to_parts), cast_slice_mut(&mut result), to);
            let out = &mut out.unwrap().with_dim_order(&order).unwrap();
            let (strides, scaling) = (out.strides().to_vec(), Scaling::RootOfLength);
            let workspace = &mut workspace[1..];
            without_allocating_on(count(sizes), || {
                etbridge::fft(&input, &listed, kind, scaling, workspace, out)
            })
            .unwrap();
            let story = format!("{kind:?} of {input:?} over {dims:?} with {room} on {level}");
            assert!(result.iter().all(|part| part.to_f64().abs() < 9.0), "{story}");
            for (target, answer) in targets.iter().zip(&answers) {
                for (found, expected) in
                    result[offset(target, &strides) * to_parts..][..to_parts].iter().zip(answer)
                {
                    let error = (found.to_f64() - expected).abs();
                    assert!(
                        error < if is_wide { 2e-14 } else { 2e-6 },
                        "{error} at {target:?} in {story}"
                    );
                }
            }
            assert!(*first.get_or_insert_with(|| result.clone()) == result, "{story}");
        });
    }
}

fn random_kind(rng: &mut Rng, len: usize) -> Fourier {
    [Fourier::Forward, Fourier::Inverse, Fourier::FromReal, Fourier::ToReal(len)][rng.usize(..4)]
}

#[test]
fn lines_of_any_length_are_transformed() {
    let mut rng = Rng::with_seed(1);
    let long = [256, 257, 512, 514, 961, 1023, 1024, 2046, 2048, 2062, 4096, 4099, 6000];
    for len in (1..70).chain(long) {
        for kind in [Fourier::FromReal, Fourier::ToReal(len), random_kind(&mut rng, len)] {
            let lines = if len > 600 { rng.usize(1..3) } else { rng.usize(1..20) };
            match rng.u8(..4) {
                0 => check_fourier::<f64>(&mut rng, &[lines, len], &[1], kind),
                _ => check_fourier::<f32>(&mut rng, &[lines, len], &[1], kind),
            }
        }
    }
}

#[test]
fn any_dimensions_are_transformed() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..60 {
        let mut sizes: Vec<usize> = (0..rng.usize(2..5)).map(|_| rng.usize(1..5)).collect();
        let long = rng.usize(..sizes.len());
        sizes[long] = rng.usize(1..40);
        let mut dims = random_order(&mut rng, sizes.len());
        dims.truncate(rng.usize(1..=sizes.len()));
        let kind = random_kind(&mut rng, sizes[dims[dims.len() - 1]]);
        check_fourier::<f32>(&mut rng, &sizes, &dims, kind);
    }
}

#[test]
fn long_columns_are_transformed_side_by_side() {
    let mut rng = Rng::with_seed(4);
    for len in [256, 360, 1024] {
        let kind = random_kind(&mut rng, len);
        check_fourier::<f32>(&mut rng, &[2, len, 17], &[1], kind);
    }
}

#[test]
fn a_transform_that_would_be_quadratic_is_refused_without_a_workspace() {
    for (sizes, dims) in [(&[1 << 19][..], &[0][..]), (&[200_003], &[0]), (&[512, 512], &[0, 1])] {
        let signal = vec![1.0_f32; sizes.iter().product()];
        let signal = TensorView::from_slice(&signal, sizes).unwrap();
        let (kind, mut spectrum) = (Fourier::FromReal, Tensor::new(ET_ScalarType::ComplexFloat));
        let sizes_before = spectrum.sizes().to_vec();
        let error = etbridge::fft(&signal, dims, kind, Scaling::Length, &mut [], &mut spectrum);
        assert!(error.unwrap_err().to_string().contains("workspace"));
        assert_eq!(spectrum.sizes(), sizes_before);

        let mut workspace = vec![0; etbridge::fft_workspace(&signal, dims, kind).unwrap()];
        etbridge::fft(&signal, dims, kind, Scaling::Length, &mut workspace, &mut spectrum).unwrap();
    }
}

#[test]
fn transforms_up_to_the_limit_need_no_workspace() {
    for (sizes, dims) in [(&[1 << 18][..], &[0][..]), (&[256, 256], &[0, 1])] {
        let signal = vec![1.0_f32; sizes.iter().product()];
        let signal = TensorView::from_slice(&signal, sizes).unwrap();
        let mut spectrum = Tensor::new(ET_ScalarType::ComplexFloat);
        etbridge::fft(&signal, dims, Fourier::FromReal, Scaling::Length, &mut [], &mut spectrum)
            .unwrap();
        let mut back = vec![0.0_f32; signal.len()];
        let kind = Fourier::ToReal(sizes[sizes.len() - 1]);
        let spectrum = &spectrum.view();
        let workspace = &mut vec![0; etbridge::fft_workspace(spectrum, dims, kind).unwrap()];
        etbridge::fft(spectrum, dims, kind, Scaling::None, workspace, &mut back[..]).unwrap();
        assert!(back.iter().all(|x| (x - 1.0).abs() < 1e-3));
    }
}

/// Runs `work` on row-major tensors, and then in other layouts on each level, for the same bits.
fn check_layouts<T: DType>(
    rng: &mut Rng,
    x: &Strided<T>,
    sizes: &[usize],
    work: impl Fn(&TensorView, &mut TensorViewMut) + Sync,
) {
    let (plain, mut expected) = (x.to_vec(), Strided::dense(sizes, &[0, 1, 2, 3], || T::ZERO));
    work(&TensorView::from_slice(&plain, &x.sizes).unwrap(), &mut expected.view_mut());
    for_each_level(|level| {
        let mut out = Strided::random_dense(rng, sizes, |_| T::ONE);
        let (input, target) = (x.view(), &mut out.view_mut());
        without_allocating_on(usize::MAX, || work(&input, target));
        let mut pairs = out.to_vec().into_iter().zip(&expected.data);
        assert!(pairs.all(|(a, &b)| same(a, b)), "{input:?} to {sizes:?} on {level}");
    });
}

#[test]
fn resampling_does_not_depend_on_the_layout() {
    let mut rng = Rng::with_seed(3);
    for round in 0..63 {
        let channels = [1, 2, 3, 4, 7, 17, 70][round % 7];
        let mut side = || rng.usize(1..if channels > 4 { 12 } else { 70 });
        let [from, to] = [(); 2].map(|()| [1 + round % 2, channels, side(), side()]);
        let (size, align) = (Upsampling::Size([to[2], to[3]]), rng.bool());
        let filters = [
            ResizeFilter::Bicubic,
            ResizeFilter::BilinearAntialiased,
            ResizeFilter::BicubicAntialiased,
        ];
        let resize = |x: &TensorView, out: &mut TensorViewMut| {
            etbridge::resize(x, size, filters[round % 3], align, out).unwrap();
        };
        let bytes = match rng.bool() {
            true => Strided::dense(&from, &[0, 2, 3, 1], || rng.u8(..)),
            false => Strided::random(&mut rng, &from, |rng| rng.u8(..)),
        };
        check_layouts(&mut rng, &bytes, &to, resize);
        let floats = match rng.bool() {
            true => Strided::dense(&from, &[0, 2, 3, 1], || rng.f32()),
            false => Strided::random(&mut rng, &from, Rng::f32),
        };
        check_layouts(&mut rng, &floats, &to, resize);

        // Points that are all inside have their pixels fetched in pairs.
        let reach = if rng.bool() { 1.5 } else { 0.7 };
        let coordinate = |rng: &mut Rng| reach * (2.0 * rng.f32() - 1.0);
        let grid = Strided::random(&mut rng, &[to[0], to[2], to[3], 2], coordinate);
        let mode =
            [Interpolation::Bilinear, Interpolation::Nearest, Interpolation::Bicubic][round % 3];
        let outside = [Outside::Zeros, Outside::Border, Outside::Reflection][round / 3 % 3];
        check_layouts(&mut rng, &floats, &to, |x, out| {
            etbridge::grid_sample(x, &grid.view(), mode, outside, align, out).unwrap();
        });
    }
}
