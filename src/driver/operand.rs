//! What the driver reads and writes, and in which dtype the body wants each.

use core::iter::zip;

use bytemuck::{bytes_of, bytes_of_mut};

use crate::kernels::convert::Conversion;
use crate::tensor::{Layout, Memory, PerAxis};
use crate::{
    DType, ET_ScalarType as Dtype, Error, ErrorKind, Scalar, TensorView, TensorViewMut, TypedView,
};

/// An input of an elementwise operation: a tensor, or one number that stands for every element.
///
/// As the parameter of an operator it takes a `Tensor` or a `Scalar`. That tensor may be the very
/// elements of the operator's out, which is why an `Input` does not lend its own.
///
/// ```
/// use etbridge::{ET_ScalarType, Input, TensorView};
///
/// let vector = TensorView::from_slice(&[1_u8, 2], &[2])?;
/// assert_eq!(Input::from(&vector).sizes(), [2]);
/// assert_eq!(Input::from(0.5).dtype(), ET_ScalarType::Double);
/// # Ok::<(), etbridge::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Input<'a>(Kind<'a>);

#[derive(Clone, Copy, Debug)]
enum Kind<'a> {
    Tensor(&'a TensorView<'a>),
    Number(Scalar),
}

impl<'a> Input<'a> {
    /// The type of the elements. That of a number is `Bool`, `Long` or `Double`.
    #[inline]
    pub fn dtype(&self) -> Dtype {
        match self.0 {
            Kind::Tensor(view) => view.dtype,
            Kind::Number(Scalar::Bool(_)) => Dtype::Bool,
            Kind::Number(Scalar::Int(_)) => Dtype::Long,
            Kind::Number(Scalar::Float(_)) => Dtype::Double,
        }
    }

    /// The size of each dimension. A number has none.
    #[inline]
    pub fn sizes(&self) -> &'a [usize] {
        match self.0 {
            Kind::Tensor(view) => view.sizes(),
            Kind::Number(_) => &[],
        }
    }

    /// The number, if this is one and not a tensor.
    #[inline]
    pub fn as_scalar(&self) -> Option<Scalar> {
        match self.0 {
            Kind::Tensor(_) => None,
            Kind::Number(number) => Some(number),
        }
    }

    /// The tensor, if this is one. It may be [in place](TensorView::is_in_place).
    #[inline]
    pub(crate) fn as_view(&self) -> Option<&'a TensorView<'a>> {
        if let Kind::Tensor(view) = self.0 { Some(view) } else { None }
    }

    /// This input for a body that wants `dtype`. Bools that stay bools may be any bytes.
    #[inline]
    pub(crate) fn read_as(self, dtype: Dtype) -> Source<'a> {
        self.read_via(dtype, dtype)
    }

    /// [`Self::read_as`], with each element made a `middle` on the way.
    pub(crate) fn read_via(self, middle: Dtype, dtype: Dtype) -> Source<'a> {
        match self.0 {
            Kind::Tensor(view) => {
                let conversion = Conversion::via(view.dtype, middle, dtype);
                Source { view: Some(view), number: [0; 2], conversion, is_parameter: false }
            }
            Kind::Number(number) => {
                let (number, conversion) =
                    (number.to_bytes(middle, dtype), Conversion::new(dtype, dtype));
                Source { view: None, number, conversion, is_parameter: false }
            }
        }
    }
}

impl Scalar {
    /// This as an element of `dtype`, and a `middle` on the way, at the start of room for any.
    #[inline]
    pub(crate) fn to_bytes(self, middle: Dtype, dtype: Dtype) -> [u64; 2] {
        let (own, mut element) = (Input::from(self).dtype(), [0; 2]);
        let bits = match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as u64,
            Self::Float(value) => value.to_bits(),
        };
        Conversion::via(own, middle, dtype).run(
            &bytes_of(&bits)[..own.element_size()],
            &mut bytes_of_mut(&mut element)[..dtype.element_size()],
        );
        element
    }
}

impl<'a, 'v: 'a> From<&'a TensorView<'v>> for Input<'a> {
    #[inline]
    fn from(view: &'a TensorView<'v>) -> Self {
        Self(Kind::Tensor(view))
    }
}

impl<'a, 'v: 'a, T: DType> From<&'a TypedView<'v, T>> for Input<'a> {
    #[inline]
    fn from(view: &'a TypedView<'v, T>) -> Self {
        Self(Kind::Tensor(view))
    }
}

macro_rules! numbers {
    ($($ty:ty),*) => {$(
        impl From<$ty> for Input<'_> {
            #[inline]
            fn from(number: $ty) -> Self {
                Self(Kind::Number(number.into()))
            }
        }
    )*};
}

numbers!(Scalar, bool, i32, i64, f32, f64);

/// An input, with the way from its dtype to the body's.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    view: Option<&'a TensorView<'a>>,
    /// The one element, converted already, if there is no view.
    number: [u64; 2],
    pub(super) conversion: Conversion,
    pub(super) is_parameter: bool,
}

impl Source<'_> {
    /// Where all parameters of an elementwise body are the same along a long run, it gets one
    /// element of each. That halves the time of a body with three, as none is filled in.
    #[inline]
    pub fn parameter(self) -> Self {
        Self { is_parameter: true, ..self }
    }

    #[inline]
    pub(super) fn layout(&self) -> &Layout {
        self.view.map_or(&Layout::SCALAR, |view| &view.layout)
    }

    /// The memory, and where in it the element at index zero is.
    #[inline]
    pub(super) fn memory(&self) -> (Memory<'_>, isize) {
        match self.view {
            Some(view) => (view.memory, view.origin),
            None => (Memory::new(bytes_of(&self.number)), 0),
        }
    }

    #[inline]
    pub(super) fn is_in_place(&self) -> bool {
        self.view.is_some_and(TensorView::is_in_place)
    }

    /// Whether these are the very elements of `sink`.
    pub(super) fn stands_for(&self, sink: &Sink<'_>) -> bool {
        self.memory().0.as_ptr() == sink.data.as_ptr()
            && self.conversion.sizes()[0] == sink.conversion.sizes()[1]
            && self.layout().sizes() == sink.layout.sizes()
            && self.layout().matches(sink.layout)
    }
}

/// An output, which may have gaps, with the way from the body's dtype to its own.
pub(crate) struct Sink<'a> {
    pub(super) layout: &'a Layout,
    pub(super) data: &'a mut [u8],
    pub(super) conversion: Conversion,
}

impl TensorViewMut<'_> {
    /// This output for a body that gives `dtype`. Bools that it gives must be zeros and ones.
    #[inline]
    pub(crate) fn write_as(&mut self, dtype: Dtype) -> Sink<'_> {
        self.write_via(dtype, dtype)
    }

    /// [`Self::write_as`], with each element made a `middle` on the way.
    #[inline]
    pub(crate) fn write_via(&mut self, dtype: Dtype, middle: Dtype) -> Sink<'_> {
        let conversion = Conversion::via(dtype, middle, self.dtype);
        Sink { layout: &self.layout, data: self.data, conversion }
    }
}

/// The sizes that `inputs` broadcast to. One that does not fit those before it is blamed by name.
pub(crate) fn broadcast(
    inputs: &[Input<'_>],
    names: &[&'static str],
) -> Result<PerAxis<usize>, Error> {
    let rank = inputs.iter().map(|input| input.sizes().len()).max().unwrap_or(0);
    let mut sizes: PerAxis<usize> = (0..rank).map(|_| 1).collect();
    for (input, name) in zip(inputs, names) {
        broadcast_into(&mut sizes, input.sizes()).map_err(|kind| kind.at(name))?;
    }
    Ok(sizes)
}

/// Makes `sizes` what they broadcast to with `own`, which are no more.
#[inline]
pub(crate) fn broadcast_into(sizes: &mut [usize], own: &[usize]) -> Result<(), ErrorKind> {
    let added = sizes.len() - own.len();
    for (dim, (size, &found)) in zip(&mut sizes[added..], own).enumerate() {
        if *size == 1 {
            *size = found;
        } else if found != 1 && found != *size {
            return Err(ErrorKind::Broadcast { dim, expected: *size, found });
        }
    }
    Ok(())
}

/// Checks that `own` broadcasts to exactly `sizes`.
pub(crate) fn expect_broadcast(own: &[usize], sizes: &[usize]) -> Result<(), ErrorKind> {
    let added = sizes.len().checked_sub(own.len());
    let added = added.ok_or(ErrorKind::Rank { expected: sizes.len(), found: own.len() })?;
    zip(&sizes[added..], own).enumerate().try_for_each(
        |(dim, (&expected, &found))| match expected {
            _ if found == expected || found == 1 => Ok(()),
            1 => Err(ErrorKind::Size { dim, expected, found }),
            _ => Err(ErrorKind::Broadcast { dim, expected, found }),
        },
    )
}
