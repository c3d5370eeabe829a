//! Rust tests that call into C++, and pass tensors both ways, over a cxx bridge of their own.

#[cfg(test)]
mod tests;

etbridge::export_operators!();

#[cxx::bridge(namespace = "peer")]
pub mod ffi {
    /// What C++ sees of a tensor.
    #[derive(Debug, PartialEq)]
    struct Seen {
        address: usize,
        sizes: Vec<i32>,
        dim_order: Vec<u8>,
        strides: Vec<i32>,
    }

    unsafe extern "C++" {
        include!("etbridge-mixed-tests/src/peer.h");

        #[namespace = "executorch::aten"]
        type Tensor = etbridge::executorch::Tensor;
        #[namespace = "etbridge"]
        type ET_ScalarType = etbridge::ET_ScalarType;
        #[namespace = "etbridge"]
        type ReduceOp = etbridge::Unchecked<etbridge::ReduceOp>;

        fn op_of_code(code: i8) -> ReduceOp;
        fn see(tensor: &Tensor) -> Seen;
        fn dtype_of(tensor: &Tensor) -> ET_ScalarType;
        fn name_of(dtype: ET_ScalarType) -> String;
        fn element_size(dtype: ET_ScalarType) -> usize;

        /// Runs the kernel that the global registry has for `_to_copy`, and gives its error code.
        fn to_copy_through_registry(input: &Tensor, out: Pin<&mut Tensor>) -> u32;

        /// Six floats that C++ owns, 0 to 5 in memory, as a 2 by 3 tensor stored by columns.
        type Owned;

        fn make_owned() -> UniquePtr<Owned>;
        fn tensor(self: Pin<&mut Owned>) -> Pin<&mut Tensor>;
        fn address(self: &Owned) -> usize;
        fn element(self: &Owned, index: usize) -> f32;
        fn misalign(self: Pin<&mut Owned>);
    }
}
