//! The tags of dtypes, and the Rust types behind them.

use std::collections::HashSet;

use etbridge::{DType, ET_ScalarType, Error, ErrorKind, FloatDType, with_dtype};

#[test]
fn just_the_codes_from_0_to_29_are_dtypes() {
    for code in i8::MIN..=i8::MAX {
        let expected = if (0..30).contains(&code) {
            Ok(code)
        } else {
            Err(ErrorKind::UnknownDtype { code: code.into() })
        };
        assert_eq!(
            ET_ScalarType::try_from(code).map(|dtype| dtype as i8).map_err(|error| error.kind()),
            expected
        );
    }
    assert_eq!(
        [ET_ScalarType::ET_ScalarType_Byte as i8, ET_ScalarType::ET_ScalarType_UInt64 as i8],
        [0, 29]
    );
    assert_eq!(ET_ScalarType::ALL.iter().collect::<HashSet<_>>().len(), 30);
    assert_eq!(format!("{:>9}", ET_ScalarType::BFloat16), " BFloat16");
}

#[test]
fn float_dtypes_go_to_scalar_types_and_back() {
    use FloatDType::*;
    let there = [F64, F32, Flex32, F16, BF16].map(|dtype| ET_ScalarType::from(dtype) as i8);
    assert_eq!(there, [7, 6, 6, 5, 15]);
    let back: Vec<_> =
        ET_ScalarType::ALL.iter().filter_map(|&dtype| FloatDType::try_from(dtype).ok()).collect();
    assert_eq!(back, [F16, F32, F64, BF16]);
}

#[test]
fn each_rust_type_knows_its_constants() {
    let describe = |dtype: ET_ScalarType| -> Result<_, Error> {
        with_dtype!(dtype, T => {
            assert_eq!([<T as DType>::ZERO, <T as DType>::ONE].map(|x| DType::to_f64(&x)), [0.0, 1.0]);
            assert_eq!((T::SCALAR_TYPE, size_of::<T>()), (dtype, dtype.element_size()));
            Ok((T::C_NAME, T::INTEGRAL, T::C_DEP.is_some()))
        })
    };
    let all: Vec<_> = ET_ScalarType::ALL.iter().filter_map(|&dtype| describe(dtype).ok()).collect();
    let names = |integral, needs_header| {
        let chosen = all.iter().filter(|row| (row.1, row.2) == (integral, needs_header));
        chosen.map(|row| row.0.rsplit(':').next().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        names(true, false),
        "uint8_t int8_t int16_t int32_t int64_t bool uint16_t uint32_t uint64_t"
    );
    assert_eq!(names(false, false), "float double");
    assert_eq!(
        names(false, true),
        "Half BFloat16 Float8_e5m2 Float8_e4m3fn Float8_e5m2fnuz Float8_e4m3fnuz"
    );
}

#[cfg(feature = "cxx")]
#[test]
fn scalar_types_cross_a_bridge_by_value() {
    fn size<T: cxx::ExternType<Kind = cxx::kind::Trivial>>() -> usize {
        size_of::<T>()
    }
    assert_eq!(size::<ET_ScalarType>(), 1);
}
