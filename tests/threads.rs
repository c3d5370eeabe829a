//! Results do not depend on the size of rayon's pool.
#![cfg(all(
    feature = "rayon",
    feature = "cast",
    feature = "linear",
    feature = "pad",
    feature = "quantize",
    feature = "reduce"
))]

use etbridge::{
    ET_ScalarType as Dtype, Error, F8E4M3Fn, Granularity, QParams, ReduceOp, Tensor, TensorView,
};

// Several times the size from which work is split.
const ROWS: usize = 1103;
const WIDTH: usize = 1000;

fn reals(len: usize) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| rng.f32() * 8.0 - 3.0).collect()
}

#[track_caller]
fn check(dtype: Dtype, run: impl Fn(&TensorView, &mut Tensor) -> Result<(), Error> + Sync) {
    let data = reals(ROWS * WIDTH);
    let input = TensorView::from_slice(&data, &[ROWS, WIDTH]).unwrap();
    let [alone, shared @ ..] = [1, 2, 3, 7].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut out = Tensor::new(dtype);
        pool.install(|| run(&input, &mut out)).unwrap();
        out.view().as_bytes().unwrap().to_vec()
    });
    assert!(alone.iter().any(|&byte| byte != 0));
    assert!(shared.iter().all(|bytes| *bytes == alone));
}

#[test]
fn cast() {
    check(Dtype::Float8_e4m3fn, |x, out| etbridge::cast(x, out));
    check(Dtype::Float, |x, out| etbridge::permute_copy(x, &[1, 0], out));
}

#[test]
fn pad() {
    check(Dtype::Float, |x, out| etbridge::constant_pad(x, &[1, 2, 2, 1], 0.5, out));
    check(Dtype::Float, |x, out| etbridge::reflection_pad(x, &[1, 2, 2, 1], out));
}

#[test]
fn reduce() {
    for dims in [&[0][..], &[1], &[0, 1]] {
        check(Dtype::Float, |x, out| etbridge::reduce(ReduceOp::Sum, x, dims, false, out));
        check(Dtype::Float, |x, out| etbridge::var(x, dims, 1.0, false, out));
    }
    check(Dtype::Long, |x, out| etbridge::argmax(x, None, false, out));
}

#[test]
fn quantize() {
    let scales = reals(WIDTH);
    let scales = TensorView::from_slice(&scales, &[WIDTH]).unwrap();
    let params = QParams::new(Granularity::Channel(1), &scales, None);
    check(Dtype::Char, |x, out| etbridge::quantize(x, &params, .., out));
    for granularity in [Granularity::Tensor, Granularity::Token] {
        check(Dtype::Double, |x, out| {
            etbridge::choose_qparams(x, granularity, 0..=255, out, &mut Tensor::new(Dtype::Long))
        });
    }
}

#[test]
fn linear() {
    let codes: Vec<_> = reals(ROWS * WIDTH).into_iter().map(F8E4M3Fn::from_f32).collect();
    let weight = TensorView::from_slice(&codes, &[ROWS, WIDTH]).unwrap();
    let scale = TensorView::from_slice(&[0.3_f32], &[]).unwrap();
    let batch = reals(5 * WIDTH);
    let batch = TensorView::from_slice(&batch, &[5, WIDTH]).unwrap();
    check(Dtype::Float, |_, out| etbridge::linear_float8(&batch, &weight, &scale, None, out));
}
