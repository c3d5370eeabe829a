// ExecuTorch's dtypes. `build.rs` reads this too, to have the C++ compiler check every row.
scalar_types! {
    // variant, short name = code, bytes an element, description
    ET_ScalarType_Byte, Byte = 0, 1, "`u8`.";
    ET_ScalarType_Char, Char = 1, 1, "`i8`.";
    ET_ScalarType_Short, Short = 2, 2, "`i16`.";
    ET_ScalarType_Int, Int = 3, 4, "`i32`.";
    ET_ScalarType_Long, Long = 4, 8, "`i64`.";
    ET_ScalarType_Half, Half = 5, 2, "`f16`.";
    ET_ScalarType_Float, Float = 6, 4, "`f32`.";
    ET_ScalarType_Double, Double = 7, 8, "`f64`.";
    ET_ScalarType_ComplexHalf, ComplexHalf = 8, 4, "A real and an imaginary `f16`.";
    ET_ScalarType_ComplexFloat, ComplexFloat = 9, 8, "A real and an imaginary `f32`.";
    ET_ScalarType_ComplexDouble, ComplexDouble = 10, 16, "A real and an imaginary `f64`.";
    ET_ScalarType_Bool, Bool = 11, 1, "`bool`. Any non-zero byte reads as true.";
    ET_ScalarType_QInt8, QInt8 = 12, 1, "A quantized `i8`.";
    ET_ScalarType_QUInt8, QUInt8 = 13, 1, "A quantized `u8`.";
    ET_ScalarType_QInt32, QInt32 = 14, 4, "A quantized `i32`.";
    ET_ScalarType_BFloat16, BFloat16 = 15, 2, "`bf16`.";
    ET_ScalarType_QUInt4x2, QUInt4x2 = 16, 1, "Two quantized 4-bit values in a byte.";
    ET_ScalarType_QUInt2x4, QUInt2x4 = 17, 1, "Four quantized 2-bit values in a byte.";
    ET_ScalarType_Bits1x8, Bits1x8 = 18, 1, "Eight uninterpreted bits.";
    ET_ScalarType_Bits2x4, Bits2x4 = 19, 1, "Four uninterpreted 2-bit fields.";
    ET_ScalarType_Bits4x2, Bits4x2 = 20, 1, "Two uninterpreted 4-bit fields.";
    ET_ScalarType_Bits8, Bits8 = 21, 1, "An uninterpreted byte.";
    ET_ScalarType_Bits16, Bits16 = 22, 2, "Two uninterpreted bytes.";
    ET_ScalarType_Float8_e5m2, Float8_e5m2 = 23, 1, "[`F8E5M2`](crate::F8E5M2).";
    ET_ScalarType_Float8_e4m3fn, Float8_e4m3fn = 24, 1, "[`F8E4M3Fn`](crate::F8E4M3Fn).";
    ET_ScalarType_Float8_e5m2fnuz, Float8_e5m2fnuz = 25, 1, "[`F8E5M2Fnuz`](crate::F8E5M2Fnuz).";
    ET_ScalarType_Float8_e4m3fnuz, Float8_e4m3fnuz = 26, 1, "[`F8E4M3Fnuz`](crate::F8E4M3Fnuz).";
    ET_ScalarType_UInt16, UInt16 = 27, 2, "`u16`.";
    ET_ScalarType_UInt32, UInt32 = 28, 4, "`u32`.";
    ET_ScalarType_UInt64, UInt64 = 29, 8, "`u64`.";
}
