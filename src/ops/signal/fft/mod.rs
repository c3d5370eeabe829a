//! Fourier transforms over any dimensions.
//!
//! Each dimension is a [`pass`], which transforms lines [`together`] or [`alone`]. What lies between
//! passes, and tables that outgrow the stack, are in the workspace. Without room for them, the
//! result is made in [`pieces`], if those are few.

mod alone;
mod pass;
mod pieces;
mod together;

use self::pass::{Form, Pass};
use crate::kernels::signal::fft::{Sample, is_smooth};
use crate::simd::{CACHE_LINE, from_cache_line};
use crate::tensor::{Layout, PerAxis, wrap_dim};
use crate::{ET_ScalarType as Dtype, Error, ErrorKind, Output, TensorView, TensorViewMut};

/// The longest line. The bytes of its tables can be counted, and its roots have 32 bits.
const LONGEST: usize = if usize::BITS > 32 { 1 << 29 } else { 1 << 22 };

/// Pieces may read each element so often, or else so many in all.
const MOST_READS: [usize; 2] = [256, 1 << 24];
/// Likewise, before a kernel that allocates would be much the faster.
#[cfg(feature = "executorch")]
const QUICK_READS: [usize; 2] = [8, 1 << 20];

/// Which transform. What it says of one dimension holds for the last that is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fourier {
    /// Of real or complex numbers, to all their frequencies.
    Forward,
    /// Its inverse, to complex numbers.
    Inverse,
    /// Of `n` real numbers, to the first `n / 2 + 1` frequencies. The others are their conjugates.
    FromReal,
    /// Its inverse, to so many real numbers. Frequencies that those do not need are not read.
    ToReal(usize),
}

/// What the result is divided by, where `n` is the product of the lengths of the signal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// Nothing, as in PyTorch's forward transforms.
    None,
    /// The square root of `n`.
    RootOfLength,
    /// `n`, as in its inverse ones.
    Length,
}

/// The Fourier transform over `dims`, of any lengths.
///
/// The `workspace` may be empty. With fewer bytes than [`fft_workspace`] gives, long lines and
/// several dimensions take longer, and are refused past a limit, which `docs/signal.md` gives.
///
/// ```
/// use etbridge::{ET_ScalarType, Fourier, Scaling, Tensor, TensorView};
///
/// let wave = TensorView::from_slice(&[0.0_f32, 1.0, 0.0, -1.0], &[4])?;
/// let mut spectrum = Tensor::new(ET_ScalarType::ComplexFloat);
/// etbridge::fft(&wave, &[0], Fourier::FromReal, Scaling::None, &mut [], &mut spectrum)?;
/// assert_eq!(spectrum.sizes(), [3]);
///
/// let mut back = [0.0_f32; 4];
/// etbridge::fft(&spectrum.view(), &[0], Fourier::ToReal(4), Scaling::Length, &mut [], &mut back)?;
/// assert_eq!(back, [0.0, 1.0, 0.0, -1.0]);
/// # Ok::<(), etbridge::Error>(())
/// ```
pub fn fft<'o>(
    input: &TensorView<'_>,
    dims: &[i64],
    kind: Fourier,
    scaling: Scaling,
    workspace: &mut [u8],
    out: impl Into<Output<'o>>,
) -> Result<(), Error> {
    let len = workspace.len();
    transform(input, dims, (kind, scaling), out.into(), (workspace.into(), len))
}

/// The bytes of workspace with which [`fft`] takes time in proportion to `n log n`.
pub fn fft_workspace(input: &TensorView<'_>, dims: &[i64], kind: Fourier) -> Result<usize, Error> {
    let job = Job::new(input, dims, kind)?;
    let per_element = |&dim: &usize| if is_smooth(job.len(dim)) { 8 } else { 32 };
    let tables = job.dims.iter().map(|dim| per_element(dim) * job.len(*dim)).max().unwrap_or(0);
    let between = job.spectrum.len().saturating_mul(2 * (job.dims.len() - 1).min(2));
    let size = job.part.element_size();
    between.saturating_add(tables + (1 << 16)).checked_mul(size).ok_or(ErrorKind::TooLarge.into())
}

/// Whether [`fft`] has valid arguments, on which it would be slow with no workspace.
#[cfg(feature = "executorch")]
pub(crate) fn wants_workspace(input: &TensorView<'_>, dims: &[i64], kind: Fourier) -> bool {
    Job::new(input, dims, kind).is_ok_and(|job| !job.stays_within(QUICK_READS, 0))
}

/// [`fft`] with a workspace that is yet to be given its length.
pub(crate) fn transform(
    input: &TensorView<'_>,
    dims: &[i64],
    (kind, scaling): (Fourier, Scaling),
    out: Output<'_>,
    (workspace, len): (Output<'_>, usize),
) -> Result<(), Error> {
    let job = Job::new(input, dims, kind)?;
    let mut sizes: PerAxis<usize> = job.spectrum.sizes().iter().copied().collect();
    if let Fourier::ToReal(len) = kind {
        sizes[job.last()] = len;
        out.expect_dtype(job.part)?;
    } else {
        out.expect_dtype(complex_of(job.part))?;
    }
    workspace.expect_dtype(Dtype::Byte)?;
    // So much starts at a cache line, wherever the workspace is.
    let usable = len.saturating_sub(CACHE_LINE - 1);
    if !job.stays_within(MOST_READS, usable) {
        let expected = "room for so large a transform, as `lower` and `fft_workspace` give";
        return Err(Error::invalid("workspace", expected));
    }
    let (mut view, mut room) = (TensorViewMut::blank(), TensorViewMut::blank());
    let names = ["out", "workspace"];
    Output::resize_both((out, workspace), [&sizes, &[len]], (&mut view, &mut room), names)?;
    let points: f64 = job.dims.iter().map(|&dim| job.len(dim) as f64).product();
    let scale = match scaling {
        Scaling::None => 1.0,
        Scaling::RootOfLength => 1.0 / libm::sqrt(points),
        Scaling::Length => 1.0 / points,
    };
    let room = &mut from_cache_line(room.data)[..usable];
    match job.part {
        _ if view.is_empty() => {}
        Dtype::Double => job.run::<f64>(input, scale, room, &mut view),
        _ => job.run::<f32>(input, scale, room, &mut view),
    }
    Ok(())
}

fn complex_of(part: Dtype) -> Dtype {
    if part == Dtype::Float { Dtype::ComplexFloat } else { Dtype::ComplexDouble }
}

/// A transform whose arguments have been checked.
struct Job {
    kind: Fourier,
    dims: PerAxis<usize>,
    /// The length of the signal in the last of them.
    last_len: usize,
    /// The frequencies that are read or written, row-major.
    spectrum: Layout,
    /// The dtype of a real number.
    part: Dtype,
}

impl Job {
    fn new(input: &TensorView<'_>, listed: &[i64], kind: Fourier) -> Result<Self, Error> {
        let part = input.dtype.complex_part().unwrap_or(input.dtype);
        let (is_served, expected) = match kind {
            Fourier::FromReal => (part == input.dtype, "Float or Double"),
            Fourier::ToReal(_) => (part != input.dtype, "ComplexFloat or ComplexDouble"),
            _ => (true, "real or complex numbers of Float or Double"),
        };
        if !is_served || !matches!(part, Dtype::Float | Dtype::Double) {
            return Err(Error::dtype(expected, input.dtype).at("self"));
        }
        let mut dims = PerAxis::new();
        for &dim in listed {
            let dim = wrap_dim(dim, input.rank()).map_err(|error| error.at("dim"))?;
            if dims.contains(&dim) || input.rank() == 0 {
                return Err(Error::invalid("dim", "dimensions of the input, each at most once"));
            }
            dims.push(dim);
        }
        let &last = dims.last().ok_or(Error::invalid("dim", "a dimension, found none"))?;
        let mut sizes: PerAxis<usize> = input.sizes().iter().copied().collect();
        let given = sizes[last];
        if let Fourier::ToReal(len) = kind {
            sizes[last] = len;
        }
        if let Some(&dim) = dims.iter().find(|&&dim| !(1..=LONGEST).contains(&sizes[dim])) {
            let found = sizes[dim].try_into().unwrap_or(i64::MAX);
            let (expected, limit, dim) = ("a length from 1 to", LONGEST as i64, dim as u8);
            return Err(ErrorKind::LimitInDimension { expected, limit, dim, found }.at("self"));
        }
        let last_len = sizes[last];
        if let Fourier::FromReal | Fourier::ToReal(_) = kind {
            sizes[last] = last_len / 2 + 1;
        }
        if given < sizes[last] {
            let (expected, found) = (sizes[last], given);
            return Err(ErrorKind::Size { dim: last, expected, found }.at("self"));
        }
        Ok(Self { kind, dims, last_len, spectrum: Layout::contiguous(&sizes)?, part })
    }

    fn last(&self) -> usize {
        self.dims[self.dims.len() - 1]
    }

    /// The length of the signal in one of the dimensions.
    fn len(&self, dim: usize) -> usize {
        if dim == self.last() { self.last_len } else { self.spectrum.sizes()[dim] }
    }

    fn pass(&self, dim: usize, scale: f64) -> Pass {
        let form = match self.kind {
            Fourier::FromReal if dim == self.last() => Form::FromReal,
            Fourier::ToReal(_) if dim == self.last() => Form::ToReal,
            _ => Form::Whole,
        };
        let is_inverse = matches!(self.kind, Fourier::Inverse | Fourier::ToReal(_));
        Pass { dim, len: self.len(dim), form, is_inverse, scale }
    }

    /// Those of the spectrum, and of its cache lines.
    fn spectrum_bytes<T: Sample>(&self) -> [usize; 2] {
        let bytes = self.spectrum.len().saturating_mul(2 * size_of::<T>());
        [bytes, bytes.saturating_add(CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE]
    }

    /// The bytes that lie between passes, if a `workspace` of so many has room for the tables too.
    fn room_between<T: Sample>(&self, workspace: usize) -> Option<usize> {
        let between = self.spectrum_bytes::<T>()[1].saturating_mul((self.dims.len() - 1).min(2));
        let tables = workspace.checked_sub(between)?;
        self.dims.iter().all(|&dim| self.pass(dim, 1.0).fits::<T>(tables)).then_some(between)
    }

    /// How often each element is read, with a `workspace` of so many bytes.
    fn reads<T: Sample>(&self, workspace: usize) -> usize {
        if self.room_between::<T>(workspace).is_some() {
            return 1;
        }
        let others = self.dims[..self.dims.len() - 1].iter().map(|&dim| self.len(dim));
        others.fold(pieces::count::<T>(self.last_len), usize::saturating_mul)
    }

    /// Whether it then reads each element at most so often, or else at most so many in all.
    fn stays_within(&self, [of_each, in_all]: [usize; 2], workspace: usize) -> bool {
        let reads = match self.part {
            Dtype::Double => self.reads::<f64>(workspace),
            _ => self.reads::<f32>(workspace),
        };
        reads <= of_each || reads.saturating_mul(self.spectrum.len()) <= in_all
    }

    fn run<T: Sample>(
        &self,
        input: &TensorView<'_>,
        scale: f64,
        workspace: &mut [u8],
        out: &mut TensorViewMut<'_>,
    ) {
        let (count, [bytes, padded]) = (self.dims.len(), self.spectrum_bytes::<T>());
        let Some(between) = self.room_between::<T>(workspace.len()) else {
            let others = &self.dims[..count - 1];
            return pieces::transform::<T>(&self.pass(self.last(), scale), others, input, out);
        };
        let (between, tables) = workspace.split_at_mut(between);
        // Real numbers are the input of the first pass, or the result of the last.
        let mut dims = self.dims;
        if !matches!(self.kind, Fourier::ToReal(_)) {
            dims.reverse();
        }
        let (mut next, mut latest) = between.split_at_mut(padded.min(between.len()));
        for (index, &dim) in dims.iter().enumerate() {
            let before = (index > 0).then(|| self.between::<T>(&mut latest[..bytes]));
            let before = before.as_ref().map(TensorViewMut::view);
            let source = before.as_ref().unwrap_or(input);
            if index + 1 == count {
                self.pass(dim, scale).run::<T>(source, tables, out);
            } else {
                let target = &mut self.between::<T>(&mut next[..bytes]);
                self.pass(dim, 1.0).run::<T>(source, tables, target);
            }
            core::mem::swap(&mut next, &mut latest);
        }
    }

    fn between<'a, T: Sample>(&self, bytes: &'a mut [u8]) -> TensorViewMut<'a> {
        TensorViewMut::new(self.spectrum, bytes, complex_of(T::SCALAR_TYPE))
    }
}
