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
    EXPM1(x) costs 14 {
        Float => x.exp_m1(),
        Double => libm::expm1(x),
    }
    LOG1P(x) costs 26 {
        Float => x.ln_1p(),
        Double => libm::log1p(x),
    }
    LOG2(x) costs 20 {
        Float => x.log2(),
        Double => libm::log2(x),
    }
    LOG10(x) costs 20 {
        Float => x.log10(),
        Double => libm::log10(x),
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
    ATAN2(y, x) costs 24 {
        Float => y.atan2(x),
        Double => libm::atan2(y, x),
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
    LEAKY_RELU(x, slope) {
        Float => x.gt(0.0).select(x, x * slope),
        Double => if x > 0.0 { x } else { x * slope },
    }
    ELU(x, alpha, scale, input_scale) costs 16 {
        Float => x.lt(0.0).select((x * input_scale).exp_m1() * (alpha * scale), x * scale),
        Double => if x < 0.0 { libm::expm1(x * input_scale) * (alpha * scale) } else { x * scale },
    }
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-x))
}
