use std::io::Write;
use std::process::{Command, Stdio};

use etbridge::executorch::{TensorMut, TensorRef};
use etbridge::{
    DType, ET_ScalarType, Error, ErrorKind, TensorView, TensorViewMut, f16, with_dtype,
};

use crate::ffi::{self, Seen};

#[test]
fn every_dtype_crosses_by_value_and_means_the_same() -> Result<(), Error> {
    for &dtype in ET_ScalarType::ALL {
        assert_eq!(
            (ffi::name_of(dtype), ffi::element_size(dtype)),
            (dtype.to_string(), dtype.element_size())
        );
        let empty = TensorRef::new(&TensorView::from_bytes(dtype, &[], &[0])?)?;
        assert_eq!((ffi::dtype_of(&empty), empty.view()?.dtype()), (dtype, dtype));
    }
    Ok(())
}

#[test]
fn an_enum_from_cpp_is_checked() {
    assert_eq!(ffi::op_of_code(2).check(), Ok(etbridge::ReduceOp::Sum));
    assert!(ffi::op_of_code(4).check().is_err());
}

#[test]
fn cpp_sees_rusts_memory_where_it_is() -> Result<(), Error> {
    let data = [0_i16; 24];
    let view = TensorView::from_slice(&data, &[1, 2, 3, 4])?.with_dim_order(&[0, 2, 3, 1])?;
    let expected = Seen {
        address: data.as_ptr().addr(),
        sizes: vec![1, 2, 3, 4],
        dim_order: vec![0, 2, 3, 1],
        strides: vec![24, 1, 8, 2],
    };
    assert_eq!(ffi::see(&*TensorRef::new(&view)?), expected);
    Ok(())
}

#[test]
fn what_executorch_cannot_describe_is_not_lent() -> Result<(), Error> {
    assert!(TensorRef::new(&TensorView::from_strided(&[0_u8; 3], &[2], &[2], 0)?).is_err());
    let too_long = TensorRef::new(&TensorView::from_slice::<u8>(&[], &[0, 1 << 31])?);
    assert_eq!(too_long.err().map(|error| error.kind()), Some(ErrorKind::TooLarge));
    Ok(())
}

#[test]
fn rust_reads_and_writes_cpps_memory_where_it_is() -> Result<(), Error> {
    let mut owned = ffi::make_owned();
    let address = owned.address();
    let mut tensor = owned.pin_mut().tensor();
    let view = tensor.view()?.typed::<f32>()?;
    assert_eq!(view.as_ptr().addr(), address);
    assert!(view.iter().eq([0.0, 2.0, 4.0, 1.0, 3.0, 5.0]));

    let mut view = tensor.as_mut().view_mut()?;
    assert_eq!(view.view().as_ptr().addr(), address);
    etbridge::cast(&TensorView::from_slice(&[6, 7, 8, 9, 10, 11], &[2, 3])?, &mut view)?;
    assert!((0..6).map(|index| owned.element(index)).eq([6.0, 9.0, 7.0, 10.0, 8.0, 11.0]));

    owned.pin_mut().misalign();
    let refused = owned.pin_mut().tensor().view().unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Misaligned { alignment: 4 });
    Ok(())
}

#[test]
fn rust_calls_cpp_which_calls_rust_through_the_registry() -> Result<(), Error> {
    let input = TensorRef::new(&TensorView::from_slice(&[0.5_f32, 2049.0], &[2])?)?;
    let mut halves = [f16::ZERO; 2];
    let address = halves.as_ptr().addr();
    let mut out = TensorMut::new(TensorViewMut::from_slice(&mut halves, &[2])?)?;
    assert_eq!(ffi::see(&out).address, address);
    assert_eq!(ffi::to_copy_through_registry(&input, out.pin_mut()), 0);
    drop(out);
    assert_eq!(halves.map(f16::to_f32), [0.5, 2048.0]);

    const INVALID_ARGUMENT: u32 = 0x12;
    let mut short = TensorMut::new(TensorViewMut::from_slice(&mut halves[..1], &[1])?)?;
    assert_eq!(ffi::to_copy_through_registry(&input, short.pin_mut()), INVALID_ARGUMENT);
    Ok(())
}

fn compiles(source: &str) -> bool {
    let mut compiler = Command::new("c++")
        .args(env!("CXX_FLAGS").split('\t'))
        .args(["-std=c++17", "-fsyntax-only", "-xc++", "-"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    compiler.wait().unwrap().success()
}

#[test]
fn the_cpp_compiler_confirms_each_c_name() {
    let claim = |dtype: ET_ScalarType| -> Result<_, Error> {
        with_dtype!(dtype, T => Ok((T::C_DEP, format!("static_assert(sizeof({}) == {});\n", T::C_NAME, size_of::<T>()))))
    };
    let claims: Vec<_> = ET_ScalarType::ALL.iter().filter_map(|&dtype| claim(dtype).ok()).collect();
    assert_eq!(claims.len(), 17);
    let mut headers: Vec<_> = claims.iter().map(|claim| claim.0).collect();
    headers.sort();
    headers.dedup();
    for header in headers {
        let checks: String =
            claims.iter().filter(|claim| claim.0 == header).map(|claim| &*claim.1).collect();
        let source = format!("#include <{}>\n{checks}", header.unwrap_or("stdint.h"));
        assert!(compiles(&source), "{source}");
    }
    assert!(!compiles("static_assert(sizeof(float) == 3);"));
}
