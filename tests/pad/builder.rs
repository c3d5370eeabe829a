//! `PadBuilder` at run time. Its doctests show what does not compile.

use std::cell::RefCell;

use etbridge::{Error, ErrorKind, Pad, PadBuilder, Padded, TensorView};

use crate::common::{Rng, Strided, indices, random_sizes, without_allocating};

fn view<'a>(data: &'a [i32], sizes: &[usize]) -> TensorView<'a> {
    TensorView::from_slice(data, sizes).unwrap()
}

fn values(pad: Result<Pad, Error>) -> Vec<i32> {
    pad.unwrap().run().unwrap().view().typed().unwrap().iter().collect()
}

fn blamed<F>(pad: Result<Pad<F>, Error>) -> &'static str {
    pad.unwrap_err().argument().unwrap()
}

#[test]
fn each_fill_and_any_order() {
    let x = view(&[1, 2, 3], &[1, 3]);
    let start = || PadBuilder::new().high(&[0, 1]).source(&x).low(&[0, 2]);
    assert_eq!(values(start().constant(7).build()), [7, 7, 1, 2, 3, 7]);
    assert_eq!(values(start().reflect().build()), [3, 2, 1, 2, 3, 2]);
    assert_eq!(values(start().replicate().build()), [1, 1, 1, 2, 3, 3]);
    assert_eq!(values(start().circular().build()), [2, 3, 1, 2, 3, 1]);
    let fill_first = PadBuilder::new().constant(7).low(&[1, -1]).high(&[0, 0]).source(&x);
    assert_eq!(values(fill_first.build()), [7, 7, 2, 3]);
}

#[test]
fn static_amounts_stay_and_dynamic_ones_change() {
    let (x, y) = (view(&[1, 2], &[1, 2]), view(&[5], &[1, 1]));
    let fixed = PadBuilder::new().static_low(&[Some(0), None]).static_high(&[Some(0), Some(1)]);
    let start = || fixed.clone().source(&x).constant(0);
    let pad = start().low(&[1]).high(&[]).build().unwrap();
    assert_eq!(values(Ok(pad.clone())), [0, 1, 2, 0]);
    assert_eq!(values(pad.with_source(&y)), [0, 5, 0]);
    assert_eq!(values(pad.with_operands(&y, &[2], &[])), [0, 0, 5, 0]);
    assert_eq!(values(start().low(&[0, -1]).high(&[0, 1]).build()), [2, 0]);

    assert_eq!(blamed(pad.with_operands(&y, &[1], &[0, 2])), "high");
    assert_eq!(blamed(pad.with_operands(&y, &[], &[])), "low");
    assert_eq!(blamed(pad.with_source(&view(&[5], &[1]))), "source");
    assert_eq!(blamed(pad.with_operands(&view(&[5], &[1]), &[1], &[])), "static_low");
}

#[test]
fn a_declared_result_is_checked() {
    let x = view(&[1, 2], &[2]);
    let start = || PadBuilder::new().source(&x).low(&[1]).high(&[0]).replicate();
    let pad = start().result(&[3]).build().unwrap();
    assert_eq!(pad.sizes(), [3]);
    assert_eq!(blamed(pad.with_source(&view(&[1], &[1]))), "result");
    let wrong = start().result(&[4]).build().unwrap_err();
    assert_eq!(wrong, ErrorKind::Size { dim: 0, expected: 3, found: 4 }.at("result"));
    assert_eq!(blamed(start().result(&[1, 3]).build()), "result");
}

#[test]
fn a_pad_of_nothing_folds_unless_told_not_to() {
    let x = view(&[1, 2], &[2]);
    let nothing = || PadBuilder::new().source(&x).low(&[0]).high(&[0]).constant(0);
    let folded = without_allocating(|| nothing().build().unwrap().run().unwrap());
    assert!(matches!(folded, Padded::Borrowed(view) if view.as_ptr() == x.as_ptr()));

    let copy = nothing().nofold().build().unwrap();
    assert!(copy.folded().is_none());
    assert_ne!(copy.run().unwrap().view().as_ptr(), x.as_ptr());
    assert_eq!(values(Ok(copy)), [1, 2]);

    let mut out = [0; 2];
    without_allocating(|| nothing().build().unwrap().run_into(&mut out)).unwrap();
    assert_eq!(out, [1, 2]);
    let shift = PadBuilder::new().source(&x).low(&[1]).high(&[-1]).constant(0);
    assert_eq!(values(shift.build()), [0, 1]);
}

#[test]
fn a_region_is_asked_once_for_each_index_of_the_border() {
    let rng = &mut Rng::with_seed(1);
    let code = |index: &[usize]| index.iter().fold(-1, |code, &i| code * 31 - i as i64);
    for _ in 0..300 {
        let sizes = random_sizes(rng, 4, 60);
        let x = Strided::random(rng, &sizes, |rng| rng.i64(0..));
        let mut side = || Vec::from_iter(sizes.iter().map(|&size| rng.i64(-(size as i64 / 2)..3)));
        let (low, high, asked) = (side(), side(), RefCell::new(vec![]));
        let region = |index: &[usize]| {
            asked.borrow_mut().push(index.to_vec());
            code(index)
        };
        let pad = PadBuilder::new().source(&x.view()).low(&low).high(&high).region(region);
        let pad = pad.build().unwrap();
        let mut out = Strided::random_dense(rng, pad.sizes(), |_| 0_i64);
        pad.run_into(&mut out.view_mut()).unwrap();

        let mut border = vec![];
        for index in indices(pad.sizes()) {
            let from =
                Vec::from_iter(index.iter().zip(&low).map(|(&i, low)| (i as i64 - low) as usize));
            if from.iter().zip(&sizes).all(|(i, size)| i < size) {
                assert_eq!(out.at(&index), x.at(&from));
            } else {
                assert_eq!(out.at(&index), code(&index));
                border.push(index);
            }
        }
        assert_eq!(*asked.borrow(), border);
    }
}

#[test]
fn build_names_the_part_at_fault() {
    let x = view(&[1, 2], &[2]);
    let by = |low: &[i64], high: &[i64]| PadBuilder::new().source(&x).low(low).high(high);
    assert_eq!(blamed(by(&[1, 1], &[1]).reflect().build()), "low");
    assert_eq!(blamed(by(&[1], &[0; 17]).reflect().build()), "high");
    assert_eq!(blamed(by(&[1], &[2]).reflect().build()), "high");
    assert_eq!(blamed(by(&[-3], &[2]).constant(0).build()), "low");
    assert_eq!(blamed(by(&[1], &[1]).constant(1e10).build()), "value");
    assert_eq!(blamed(by(&[1], &[1]).region(|_| 0.5).build()), "region");
    assert_eq!(by(&[1 << 62], &[0]).constant(0).build().unwrap_err().kind(), ErrorKind::TooLarge);
}
