//! The functions of real numbers.

use core::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

bodies! {
    EXP(x) costs 12 {
        Float => x.exp(),
        Double => libm::exp(x),
    }
    LOG(x) costs 20 {
        Float => x.ln(),
        Double => libm::log(x),
    }
    SQRT(x) costs 6 {
        Float => x.sqrt(),
        Double => libm::sqrt(x),
    }
    RSQRT(x) costs 10 {
        Float => 1.0 / x.sqrt(),
        Double => 1.0 / libm::sqrt(x),
    }
    RECIPROCAL(x) costs 4 {
        Float | Double => 1.0 / x,
    }
    SIN(x) costs 16 {
        Float => x.sin(),
        Double => libm::sin(x),
    }
    COS(x) costs 16 {
        Float => x.cos(),
        Double => libm::cos(x),
    }
    TANH(x) costs 16 {
        Float => x.tanh(),
        Double => libm::tanh(x),
    }
    SIGMOID(x) costs 16 {
        Float => x.sigmoid(),
        Double => sigmoid(x),
    }
    ERF(x) costs 20 {
        Float => x.erf(),
        Double => libm::erf(x),
    }
    GELU(x) costs 28 {
        Float => x.gelu(),
        Double => x * 0.5 * libm::erfc(x * -FRAC_1_SQRT_2),
    }
    GELU_TANH(x) costs 20 {
        Float => x.gelu_tanh(),
        Double => x * sigmoid(2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x)),
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}
