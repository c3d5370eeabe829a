use etbridge::{ET_ScalarType, ReduceOp, Tensor, TensorView};

fn main() -> Result<(), etbridge::Error> {
    let input = TensorView::from_slice(&[1.0_f32, 2.0, 3.0, 4.0], &[2, 2])?;
    let mut sums = Tensor::new(ET_ScalarType::Float);
    etbridge::reduce(ReduceOp::Sum, &input, &[1], false, &mut sums)?;
    println!("{:?}", sums.as_slice::<f32>()?);
    Ok(())
}
