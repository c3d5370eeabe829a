//! Runs a model through the crate `executorch`: on stock kernels, and then on ours.
#![forbid(unsafe_code)]

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use etbridge::{Error, Output, TensorView};
use executorch::evalue::IntoEValue;
use executorch::module::Module;
use executorch::ndarray::{Array4, ArrayD};
use executorch::tensor::TensorPtr;

static CALLS: AtomicUsize = AtomicUsize::new(0);

fn counted_permute(input: TensorView, dims: &[i64], out: Output) -> Result<(), Error> {
    CALLS.fetch_add(1, Relaxed);
    etbridge::permute_copy(&input, dims, out)
}

etbridge::export_operators! { "aten::permute_copy.out" => counted_permute }

fn forward(module: &mut Module) -> ArrayD<f32> {
    let frame = Array4::from_shape_fn([1, 224, 224, 3], |(_, y, x, c)| (y * 7 + x * 3 + c) as u8);
    let frame = TensorPtr::from_array(frame).unwrap();
    let outputs = module.forward(&[frame.into_evalue()]).unwrap();
    outputs[0].as_tensor().into_typed::<f32>().as_array_dyn().to_owned()
}

fn main() {
    let path = std::env::args().nth(1).expect("the path of casts.pte");
    let mut loaded_before = Module::new(&path);
    loaded_before.load_method("forward", None, None).unwrap();

    etbridge::executorch::replace_kernels().unwrap();

    let stock = forward(&mut loaded_before);
    assert_eq!(CALLS.load(Relaxed), 0);
    assert_eq!(forward(&mut Module::new(&path)), stock);
    assert_ne!(CALLS.load(Relaxed), 0);
    println!("the crate `executorch` ran our kernels");
}
