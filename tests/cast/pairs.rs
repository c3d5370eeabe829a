//! Every pair of dtypes against a naive oracle, on every level, at every length around a vector.

use etbridge::{ET_ScalarType as D, *};

use crate::common::narrow::Narrow;
use crate::common::{Rng, for_each_level, same, without_allocating};

#[derive(Clone, Copy, Debug)]
enum Real {
    Int(i128),
    Float(f64),
}

struct Oracle([Narrow; 6]);

impl Oracle {
    fn narrow(&self, dtype: D) -> &Narrow {
        self.0.iter().find(|format| format.dtype == dtype).unwrap()
    }

    fn read(&self, dtype: D, bytes: &[u8]) -> Real {
        let bits = bytes.iter().rfold(0_u64, |bits, &byte| (bits << 8) | u64::from(byte));
        let spare = 64 - 8 * bytes.len();
        match dtype {
            D::Bool => Real::Int((bits != 0).into()),
            D::Byte | D::UInt16 | D::UInt32 | D::UInt64 => Real::Int(bits.into()),
            D::Char | D::Short | D::Int | D::Long => {
                Real::Int((((bits << spare) as i64) >> spare).into())
            }
            D::Float => Real::Float(f32::from_bits(bits as u32).into()),
            D::Double => Real::Float(f64::from_bits(bits)),
            _ => Real::Float(self.narrow(dtype).decode(bits as u16).into()),
        }
    }

    fn write(&self, dtype: D, value: Real) -> Vec<u8> {
        let (single, double) = match value {
            Real::Int(whole) => (whole as f32, whole as f64),
            Real::Float(real) => (real as f32, real),
        };
        let bits = match (dtype, value) {
            (D::Bool, _) => (double != 0.0).into(),
            (D::Float, _) => single.to_bits().into(),
            (D::Double, _) => double.to_bits(),
            (_, Real::Int(whole)) if dtype.is_integral() => whole as u64,
            _ if dtype.is_integral() => {
                let limit = 1_i128
                    << if matches!(dtype, D::UInt32 | D::Long | D::UInt64) { 63 } else { 31 };
                let fits = !double.is_nan()
                    && (-limit..limit << u8::from(dtype == D::UInt64)).contains(&(double as i128));
                (if fits { double as i128 } else { -limit }) as u64
            }
            _ => self.narrow(dtype).encode(single, self.narrow(dtype).overflow).into(),
        };
        bits.to_le_bytes()[..dtype.element_size()].to_vec()
    }

    fn convert(&self, from: D, to: D, element: &[u8]) -> Vec<u8> {
        let (from, halves) = (part(from), element.chunks(part(from).element_size()));
        let mut parts: Vec<_> =
            halves.map(|half| self.write(part(to), self.read(from, half))).collect();
        if to == D::Bool {
            return parts.into_iter().max().unwrap();
        }
        parts.resize(to.element_size() / part(to).element_size(), vec![0; part(to).element_size()]);
        parts.concat()
    }

    /// Half any bits at all, half numbers near the limits of the integers.
    fn random(&self, dtype: D, rng: &mut Rng) -> Vec<u8> {
        let power = (1_i128 << [0, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64][rng.usize(..11)])
            * [1, -1][rng.usize(..2)];
        match rng.u8(..4) {
            0 if dtype != D::Bool => self.write(dtype, Real::Int(power + rng.i128(-2..=2))),
            1 => self.write(dtype, Real::Float(power as f64 + rng.f64() * 4.0 - 2.0)),
            _ if rng.u8(..8) == 0 => vec![0; dtype.element_size()],
            _ => (0..dtype.element_size()).map(|_| rng.u8(..)).collect(),
        }
    }

    fn agree(&self, dtype: D, expected: &[u8], found: &[u8]) -> bool {
        let (dtype, size) = (part(dtype), part(dtype).element_size());
        let nan = |bytes| matches!(self.read(dtype, bytes), Real::Float(real) if real.is_nan());
        expected == found
            || expected
                .chunks(size)
                .zip(found.chunks(size))
                .all(|(a, b)| a == b || (nan(a) && nan(b)))
    }
}

fn part(dtype: D) -> D {
    dtype.complex_part().unwrap_or(dtype)
}

#[test]
fn every_pair_matches_the_oracle_at_every_length() {
    const MOST: usize = 1100;
    let (oracle, rng) = (Oracle(Narrow::all()), &mut Rng::with_seed(1));
    let numbers = || {
        D::ALL
            .iter()
            .copied()
            .filter(|&dtype| part(dtype).is_floating_point() || dtype.is_integral())
    };
    assert_eq!(numbers().count(), 20);
    for from in numbers() {
        let parts = MOST * from.element_size() / part(from).element_size();
        let bytes: Vec<u8> = (0..parts).flat_map(|_| oracle.random(part(from), rng)).collect();
        let mut words = vec![0_u64; 2 * MOST];
        let source = &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()];
        source.copy_from_slice(&bytes);
        for to in numbers() {
            let (from_size, to_size) = (from.element_size(), to.element_size());
            let expected: Vec<u8> =
                source.chunks(from_size).flat_map(|x| oracle.convert(from, to, x)).collect();
            let mut words = vec![0_u64; 2 * MOST + 2];
            let target: &mut [u8] = bytemuck::cast_slice_mut(&mut words);
            for_each_level(|level| {
                for len in (0..=35).chain([63, 64, 65, 127, 128, 129, 150, 511, 513, MOST - 16]) {
                    let start = rng.usize(..16);
                    let range = start * to_size..(start + len) * to_size;
                    target[..range.end + 16].fill(0xa5);
                    let input = TensorView::from_bytes(
                        from,
                        &source[start * from_size..][..len * from_size],
                        &[len],
                    );
                    let mut out =
                        TensorViewMut::from_bytes(to, &mut target[range.clone()], &[len]).unwrap();
                    without_allocating(|| cast(&input.unwrap(), &mut out)).unwrap();
                    let right = oracle.agree(to, &expected[range.clone()], &target[range.clone()]);
                    assert!(right, "{len} of {from} to {to} on {level}");
                    let mut around = target[..range.start].iter().chain(&target[range.end..][..16]);
                    assert!(around.all(|&byte| byte == 0xa5), "{len} of {from} to {to} on {level}");
                }
            });
        }
    }
}

#[test]
fn from_f64_is_the_cast_of_a_double() -> Result<(), Error> {
    let (oracle, rng) = (Oracle(Narrow::all()), &mut Rng::with_seed(2));
    for &dtype in D::ALL.iter().filter(|dtype| dtype.is_floating_point() || dtype.is_integral()) {
        for _ in 0..2000 {
            let bytes = oracle.random(D::Double, rng);
            let (value, expected) =
                (bytemuck::pod_read_unaligned(&bytes), oracle.convert(D::Double, dtype, &bytes));
            with_dtype!(dtype, T => {
                let found = <T as DType>::from_f64(value);
                assert!(oracle.agree(dtype, &expected, bytemuck::bytes_of(&found)), "{value:e} to {dtype}");
                let back = oracle.convert(dtype, D::Double, &expected);
                assert!(same(DType::to_f64(&found), bytemuck::pod_read_unaligned(&back)));
                Ok::<(), Error>(())
            })?;
        }
    }
    Ok(())
}

#[test]
fn the_documented_examples_hold() {
    fn one<A: DType, B: DType>(value: A) -> B {
        let mut out = [B::ZERO];
        cast(&TensorView::from_slice(&[value], &[]).unwrap(), &mut out).unwrap();
        out[0]
    }
    assert_eq!([one::<f32, u8>(-1.5), one(300.7_f32)], [255, 44]);
    assert_eq!([one::<f32, i32>(3e9), one(f32::NAN)], [i32::MIN; 2]);
    assert_eq!(one::<f32, u32>(3e9), 3_000_000_000);
    assert!(one::<f32, bool>(f32::NAN));
    // Just over a tie of f16, but exactly on it once it is an f32.
    assert_eq!(one::<f64, f16>(2_049.000_000_1).to_f32(), 2048.0);
    // Just over a tie of f32, which a stop at f64 would lose.
    assert_eq!(one::<i64, f32>((1 << 60) + (1 << 36) + 1), ((1_i64 << 60) + (1 << 37)) as f32);
}
