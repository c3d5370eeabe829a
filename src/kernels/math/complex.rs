//! The arithmetic of complex numbers.

use core::ops::{Add, Div, Mul, Sub};

use super::define::Element;

/// The real part and the imaginary.
#[derive(Clone, Copy)]
pub(super) struct Complex(f64, f64);

impl Complex {
    /// The absolute value, as the real part.
    pub fn abs(self) -> Self {
        Self(libm::hypot(self.0, self.1), 0.0)
    }

    pub fn is_nan(self) -> bool {
        self.0.is_nan() || self.1.is_nan()
    }

    pub fn is_infinite(self) -> bool {
        self.0.is_infinite() || self.1.is_infinite()
    }
}

impl Element for Complex {
    type Raw = [f64; 2];

    fn decode([real, imaginary]: [f64; 2]) -> Self {
        Self(real, imaginary)
    }

    fn encode(self) -> [f64; 2] {
        [self.0, self.1]
    }
}

impl Add for Complex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Complex {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul for Complex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self(self.0 * other.0 - self.1 * other.1, self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Complex {
    type Output = Self;

    /// By Smith's method, which squares nothing that could overflow.
    fn div(self, Self(c, d): Self) -> Self {
        let Self(a, b) = self;
        if c == 0.0 && d == 0.0 {
            return Self(a / 0.0, b / 0.0);
        }
        // Multiplying both by -i puts the larger part of the divisor first.
        let [a, b, c, d] = if c.abs() >= d.abs() { [a, b, c, d] } else { [b, -a, d, -c] };
        let ratio = d / c;
        let divisor = c + d * ratio;
        Self((a + b * ratio) / divisor, (b - a * ratio) / divisor)
    }
}
