//! The sizes of resized images.

use crate::{Error, ErrorKind, TensorView};

/// The new height and width of images. They may be smaller too.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Upsampling {
    /// So many pixels.
    Size([usize; 2]),
    /// So many times the input's, rounded down. Pixels lie where the exact factors put them.
    Factors([f64; 2]),
}

impl Upsampling {
    /// From the arguments of an operator, which has one or the other.
    pub(crate) fn of_lists(size: Option<&[i64]>, factors: Option<&[f64]>) -> Result<Self, Error> {
        let no_pair = |found: usize, name| Err(ErrorKind::Length { expected: 2, found }.at(name));
        match (size, factors) {
            (Some(&[height, width]), None) => {
                let pixels = |size: i64| usize::try_from(size.max(0)).unwrap_or(usize::MAX);
                Ok(Self::Size([height, width].map(pixels)))
            }
            (None, Some(&[down, across])) => Ok(Self::Factors([down, across])),
            (Some(size), None) => no_pair(size.len(), "output_size"),
            (None, Some(factors)) => no_pair(factors.len(), "scale_factors"),
            (None, None) => {
                Err(Error::invalid("output_size", "this or scale_factors, found neither"))
            }
            _ => Err(Error::invalid("output_size", "this or scale_factors, found both")),
        }
    }

    /// The sizes of the result, and the factors if there are any.
    pub(crate) fn resolve(
        self,
        input: &TensorView<'_>,
    ) -> Result<([usize; 4], Option<[f64; 2]>), Error> {
        let &[batch, channels, height, width] = input.sizes() else {
            return Err(ErrorKind::Rank { expected: 4, found: input.rank() }.at("input"));
        };
        if height == 0 || width == 0 {
            return Err(Error::invalid("input", "images with at least one pixel, found none"));
        }
        if height.max(width) > i32::MAX as usize {
            return Err(ErrorKind::TooLarge.at("input"));
        }
        let ([new_height, new_width], factors, argument) = match self {
            Self::Size(size) => (size, None, "output_size"),
            Self::Factors([down, across]) => {
                let size = [height as f64 * down, width as f64 * across].map(|size| size as usize);
                (size, Some([down, across]), "scale_factors")
            }
        };
        if new_height == 0 || new_width == 0 {
            return Err(Error::invalid(argument, "a result with at least one pixel, found none"));
        }
        if new_height.max(new_width) > i32::MAX as usize {
            return Err(ErrorKind::TooLarge.at(argument));
        }
        Ok(([batch, channels, new_height, new_width], factors))
    }
}
