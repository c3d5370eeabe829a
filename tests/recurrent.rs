//! LSTM and GRU against their definition, in any layout and on every SIMD level.
#![cfg(all(feature = "recurrent", feature = "alloc"))]

mod common;

use common::{Rng, Strided, for_each_level, same, without_allocating_on};
use etbridge::{DType, Error, Output, Recurrence, Tensor, TensorView, bf16, f16};

trait Real: DType + Into<f64> + Send + Sync {
    const EPSILON: f64;
    fn of(number: f32) -> Self;
}

macro_rules! reals {
    ($($real:ty: $of:expr, $bits:literal;)*) => {$(
        impl Real for $real {
            const EPSILON: f64 = 1.0 / (1 << $bits) as f64;
            fn of(number: f32) -> Self {
                $of(number)
            }
        }
    )*};
}

reals! {
    f32: f32::from, 23;
    f16: f16::from_f32, 10;
    bf16: bf16::from_f32, 7;
}

fn random<T: Real>(rng: &mut Rng, sizes: &[usize], scale: f32) -> Strided<T> {
    Strided::random(rng, sizes, |rng| T::of((2.0 * rng.f32() - 1.0) * scale))
}

fn rows<T: Real>(tensor: &Strided<T>) -> Vec<Vec<f64>> {
    let (all, len) = (tensor.to_vec(), *tensor.sizes.last().unwrap());
    let count = tensor.sizes.iter().rev().skip(1).product();
    (0..count).map(|row| all[row * len..][..len].iter().map(|&x| x.into()).collect()).collect()
}

struct Call<T> {
    is_lstm: bool,
    recurrence: Recurrence,
    input: Strided<T>,
    first: [Option<Strided<T>>; 2],
    matrices: Vec<Strided<T>>,
    biases: Vec<Strided<T>>,
    /// Those of the sequence and of both states.
    sizes: [[usize; 3]; 3],
    workspace: usize,
}

impl<T: Real> Call<T> {
    fn random(rng: &mut Rng) -> Self {
        // A large layer is read in several pieces, and summed in several runs.
        let (is_lstm, is_large) = (rng.bool(), rng.u8(..8) == 0);
        let size =
            if is_large { rng.usize(130..150) } else { [1, 5, 16, 24, 37, 48, 64][rng.usize(..7)] };
        let proj_size = if is_lstm && rng.u8(..3) == 0 { rng.usize(1..20) } else { 0 };
        let (bidirectional, batch_first) = (rng.bool(), rng.bool());
        let (steps, batch) = (rng.usize(0..5), [0, 1, 1, 1, 2, 3, 13][rng.usize(..7)]);
        let (features, layers) =
            if is_large { (530, 1) } else { (rng.usize(..20), rng.usize(1..5)) };
        let (gates, directions) =
            (size * (3 + usize::from(is_lstm)), 1 + usize::from(bidirectional));
        let emitted = if proj_size > 0 { proj_size } else { size };
        let (sweeps, width) = (layers * directions, directions * emitted);

        let (mut matrices, mut biases, has_biases) = (vec![], vec![], rng.bool());
        for sweep in 0..sweeps {
            let columns = if sweep < directions { features } else { width };
            for sizes in [[gates, columns], [gates, emitted], [proj_size, size]] {
                if sizes[0] > 0 {
                    matrices.push(random(rng, &sizes, (sizes[1] as f32).sqrt().recip()));
                }
            }
            biases.extend((0..2 * usize::from(has_biases)).map(|_| random(rng, &[gates], 1.0)));
        }
        let [outer, inner] = if batch_first { [batch, steps] } else { [steps, batch] };
        let sizes = [[outer, inner, width], [sweeps, batch, emitted], [sweeps, batch, size]];
        let a_step = gates + (layers - 1).min(2) * width;
        Self {
            is_lstm,
            recurrence: Recurrence { hidden_size: size, proj_size, bidirectional, batch_first },
            input: random(rng, &[outer, inner, features], 2.0),
            first: [(1, rng.bool()), (2, rng.bool() && is_lstm)]
                .map(|(which, is_given)| is_given.then(|| random(rng, &sizes[which], 1.0))),
            matrices,
            biases,
            sizes,
            workspace: 16 + gates + size + batch * (steps * a_step + gates + 2 * size + proj_size),
        }
    }

    /// The rows of the sequence and of both states.
    fn expected(&self) -> [Vec<Vec<f64>>; 3] {
        let Recurrence { hidden_size: size, bidirectional, batch_first, .. } = self.recurrence;
        let ([sweeps, batch, _], steps) = (self.sizes[1], self.sizes[0][usize::from(batch_first)]);
        let [mut hidden, mut cell] = [0, 1].map(|which| match &self.first[which] {
            Some(first) => rows(first),
            None => vec![vec![0.0; self.sizes[1 + which][2]]; sweeps * batch],
        });
        let (mut sequence, mut next) = (rows(&self.input), vec![vec![]; steps * batch]);
        for (sweep, matrices) in self.matrices.chunks(self.matrices.len() / sweeps).enumerate() {
            let matrices: Vec<_> = matrices.iter().map(rows).collect();
            let linear = |which: usize, x: &[f64]| -> Vec<f64> {
                let bias = self.biases.get(2 * sweep + which).filter(|_| which < 2);
                let bias = |row: usize| bias.map_or(0.0, |bias| bias.at(&[row]).into());
                let dot = |weights: &[f64]| weights.iter().zip(x).map(|(w, x)| w * x).sum::<f64>();
                matrices[which].iter().enumerate().map(|(row, w)| dot(w) + bias(row)).collect()
            };
            let is_reversed = bidirectional && sweep % 2 == 1;
            for (item, turn) in (0..batch).flat_map(|item| (0..steps).map(move |n| (item, n))) {
                let step = if is_reversed { steps - 1 - turn } else { turn };
                let row = if batch_first { item * steps + step } else { step * batch + item };
                let (h, c) = (&mut hidden[sweep * batch + item], &mut cell[sweep * batch + item]);
                let (a, b) = (linear(0, &sequence[row]), linear(1, h));
                let emit = |unit: usize| {
                    let gate =
                        |n: usize| 1.0 / (1.0 + (-a[n * size + unit] - b[n * size + unit]).exp());
                    let (a, b) = (a[2 * size + unit], b[2 * size + unit]);
                    if !self.is_lstm {
                        return (1.0 - gate(1)) * (a + gate(0) * b).tanh() + gate(1) * h[unit];
                    }
                    c[unit] = gate(1) * c[unit] + gate(0) * (a + b).tanh();
                    gate(3) * c[unit].tanh()
                };
                let emitted: Vec<_> = (0..size).map(emit).collect();
                *h = if matrices.len() == 3 { linear(2, &emitted) } else { emitted };
                next[row].extend_from_slice(h);
            }
            if is_reversed || !bidirectional {
                sequence = std::mem::replace(&mut next, vec![vec![]; steps * batch]);
            }
        }
        [sequence, hidden, cell]
    }

    fn outs(&self, rng: &mut Rng) -> [Strided<T>; 3] {
        self.sizes.map(|sizes| Strided::random_dense(rng, &sizes, |_| T::of(f32::NAN)))
    }

    fn run(&self, outs: &mut [Strided<T>; 3], workspace: &mut [f32]) -> Result<(), Error> {
        let mut packed: Vec<_> =
            self.matrices.iter().map(|_| Tensor::new(T::SCALAR_TYPE)).collect();
        for (matrix, packed) in self.matrices.iter().zip(&mut packed) {
            etbridge::pack_panels(&matrix.view(), packed)?;
        }
        let weights: Vec<TensorView> = packed.iter().map(Tensor::view).collect();
        let biases: Vec<_> = self.biases.iter().map(Strided::view).collect();
        let first = self.first.each_ref().map(|first| first.as_ref().map(Strided::view));
        let (input, first) = (&self.input.view(), first.each_ref().map(Option::as_ref));
        let mut outs = outs.each_mut().map(Strided::view_mut);
        without_allocating_on(usize::MAX, || {
            let ([out, hidden, cell], recurrence) =
                (outs.each_mut().map(Output::from), self.recurrence);
            if self.is_lstm {
                let outs = [out, hidden, cell, workspace.into()];
                etbridge::lstm(input, first, &weights, &biases, recurrence, outs)
            } else {
                let outs = [out, hidden, workspace.into()];
                etbridge::gru(input, first[0], &weights, &biases, recurrence, outs)
            }
        })
    }
}

fn follows_the_definition<T: Real>(calls: u64) {
    for seed in 0..calls {
        let rng = &mut Rng::with_seed(seed);
        let (call, mut earlier) = (Call::<T>::random(rng), None::<Vec<T>>);
        let results = 2 + usize::from(call.is_lstm);
        let expected = call.expected()[..results].concat().concat();
        for_each_level(|level| {
            let (mut outs, skipped) = (call.outs(rng), rng.usize(..16));
            call.run(&mut outs, &mut vec![f32::NAN; skipped + call.workspace][skipped..]).unwrap();
            let found: Vec<_> = outs[..results].iter().flat_map(Strided::to_vec).collect();
            let earlier = earlier.get_or_insert_with(|| found.clone());
            assert_eq!(found.len(), expected.len());
            for ((&found, &earlier), expected) in found.iter().zip(&*earlier).zip(&expected) {
                let error = (found.into() - expected).abs();
                assert!(error <= 3e-6 + T::EPSILON * expected.abs(), "{error} for seed {seed}");
                assert!(same(found, earlier), "seed {seed} on {level}");
            }
        });
    }
}

#[test]
fn any_network_follows_the_definition() {
    follows_the_definition::<f32>(150);
    follows_the_definition::<f16>(40);
    follows_the_definition::<bf16>(40);
}

#[test]
fn a_refused_call_writes_nothing() {
    for seed in 0..20 {
        let rng = &mut Rng::with_seed(seed);
        let mut call = Call::<f32>::random(rng);
        let (mut outs, mut workspace) = (call.outs(rng), vec![f32::NAN; call.workspace]);
        let short = call.run(&mut outs, &mut workspace[1..]).unwrap_err();
        assert_eq!(short.argument(), Some("workspace"));

        // The last matrix is read last, long after the first write.
        let last = call.matrices.last_mut().unwrap();
        *last = random(rng, &[last.sizes[0], last.sizes[1] + 1], 1.0);
        assert_eq!(call.run(&mut outs, &mut workspace).unwrap_err().argument(), Some("weights"));
        assert!(outs.iter().flat_map(|out| &out.data).chain(&workspace).all(|x| x.is_nan()));
    }
}
