//! Writing many runs of one length, which is often only a few bytes.
//!
//! The length picks the loop, once, and a run then costs one or two moves. The baseline's vectors
//! serve: memory sets the pace of long runs, and AVX-512 would only lower the clock.

use crate::simd::{CACHE_LINE, prefetch, prefetch_all};
use crate::tensor::Memory;
use crate::tensor::axes::Axis;

/// An element, of up to 16 bytes, repeated to fill the longest piece.
pub(crate) type Pattern = [u8; CACHE_LINE];

/// From this length on, the C library copies and fills without reading the target first.
const LIBRARY_BYTES: usize = 2048;
/// How far ahead of a long run the target's lines are asked for.
const AHEAD: usize = 1024;

/// Runs of `len` bytes at each index of two axes. Offsets are the source's, and the target's.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub source: Memory<'a>,
    pub outer: Axis<2>,
    pub inner: Axis<2>,
    pub corner: [isize; 2],
    pub len: usize,
}

/// What the bytes of a run are.
pub(super) trait Content: Copy {
    /// Runs are whole cells of this size.
    const CELL: usize = 1;
    /// The shortest run that is worth [a call](Self::library_call).
    const LIBRARY_FROM: usize = LIBRARY_BYTES;

    /// The bytes of the source that a run of `len` is made from.
    #[inline(always)]
    fn read(source: Memory<'_>, offset: isize, len: usize) -> &[u8] {
        source.run(offset, len)
    }

    /// The `N` bytes that are `at` into the run.
    fn piece<const N: usize>(self, source: &[u8], at: usize) -> [u8; N];

    /// Writes a whole run by one call of the C library, if it has one for this.
    fn library_call(self) -> Option<impl Fn(&[u8], &mut [u8])> {
        None::<fn(&[u8], &mut [u8])>
    }
}

#[inline(always)]
fn load<const N: usize>(source: &[u8], at: usize) -> [u8; N] {
    source[at..][..N].as_chunks().0[0]
}

#[inline(always)]
fn store<const N: usize>(target: &mut [u8], at: usize, piece: [u8; N]) {
    target[at..][..N].as_chunks_mut().0[0] = piece;
}

/// The source as it is.
#[derive(Clone, Copy)]
pub(super) struct Forwards;

impl Content for Forwards {
    const LIBRARY_FROM: usize = 2 * CACHE_LINE;

    #[inline(always)]
    fn piece<const N: usize>(self, source: &[u8], at: usize) -> [u8; N] {
        load(source, at)
    }

    fn library_call(self) -> Option<impl Fn(&[u8], &mut [u8])> {
        Some(|source: &[u8], target: &mut [u8]| {
            if target.len() < LIBRARY_BYTES {
                prefetch_all(target, AHEAD);
            }
            target.copy_from_slice(source);
        })
    }
}

/// The cells of the source, last to first.
#[derive(Clone, Copy)]
pub(super) struct Backwards<const CELL: usize>;

impl<const CELL: usize> Content for Backwards<CELL> {
    const CELL: usize = CELL;

    #[inline(always)]
    fn piece<const N: usize>(self, source: &[u8], at: usize) -> [u8; N] {
        let (from, mut piece) = (load::<N>(source, source.len() - at - N), [0; N]);
        let cells = piece.as_chunks_mut::<CELL>().0.iter_mut();
        cells.zip(from.as_chunks().0.iter().rev()).for_each(|(to, from)| *to = *from);
        piece
    }
}

/// One cell of the source, again and again.
#[derive(Clone, Copy)]
pub(super) struct Repeated<const CELL: usize>;

impl<const CELL: usize> Content for Repeated<CELL> {
    const CELL: usize = CELL;

    #[inline(always)]
    fn read(source: Memory<'_>, offset: isize, _: usize) -> &[u8] {
        source.run(offset, CELL)
    }

    #[inline(always)]
    fn piece<const N: usize>(self, source: &[u8], _: usize) -> [u8; N] {
        let mut piece = [0; N];
        piece.as_chunks_mut().0.fill(load::<CELL>(source, 0));
        piece
    }
}

impl Content for &Pattern {
    #[inline(always)]
    fn read(_: Memory<'_>, _: isize, _: usize) -> &[u8] {
        &[]
    }

    #[inline(always)]
    fn piece<const N: usize>(self, _: &[u8], _: usize) -> [u8; N] {
        load(self, 0)
    }

    fn library_call(self) -> Option<impl Fn(&[u8], &mut [u8])> {
        Some(move |_: &[u8], target: &mut [u8]| fill(self, target))
    }
}

impl Grid<'_> {
    /// Sets each run to `content`.
    #[inline(never)]
    pub fn write<C: Content>(&self, content: C, target: &mut [u8]) {
        match self.len {
            0 => {}
            1 if C::CELL <= 1 => self.write_short::<C, 1>(content, target),
            2..4 if C::CELL <= 2 => self.write_short::<C, 2>(content, target),
            4..8 if C::CELL <= 4 => self.write_short::<C, 4>(content, target),
            8..16 => self.write_short::<C, 8>(content, target),
            16..32 => self.write_short::<C, 16>(content, target),
            32..CACHE_LINE => self.write_short::<C, 32>(content, target),
            len => match (len >= C::LIBRARY_FROM).then(|| content.library_call()).flatten() {
                Some(call) => self.for_each::<C>(len, target, call),
                None => self.write_long(content, target),
            },
        }
    }

    /// For runs of `N` to `2 * N` bytes: two pieces, which may overlap.
    #[inline(always)]
    fn write_short<C: Content, const N: usize>(&self, content: C, target: &mut [u8]) {
        if self.len == N {
            return self
                .for_each::<C>(N, target, |from, to| store(to, 0, content.piece::<N>(from, 0)));
        }
        let last = self.len - N;
        self.for_each::<C>(self.len, target, |from, to| {
            store(to, 0, content.piece::<N>(from, 0));
            store(to, last, content.piece::<N>(from, last));
        });
    }

    /// For runs of a cache line or more: whole lines, and as little as covers the rest.
    #[inline(never)]
    fn write_long<C: Content>(&self, content: C, target: &mut [u8]) {
        const HALF: usize = CACHE_LINE / 2;
        let Some(last) = self.len.checked_sub(HALF) else { return };
        self.for_each::<C>(self.len, target, |from, to| {
            let mut at = 0;
            while at + HALF < last {
                prefetch(to, at + AHEAD);
                store(to, at, content.piece::<CACHE_LINE>(from, at));
                at += CACHE_LINE;
            }
            if at < last {
                store(to, at, content.piece::<HALF>(from, at));
            }
            prefetch(to, last + AHEAD);
            store(to, last, content.piece::<HALF>(from, last));
        });
    }

    #[inline(always)]
    fn for_each<C: Content>(
        &self,
        len: usize,
        target: &mut [u8],
        write: impl Fn(&[u8], &mut [u8]),
    ) {
        let Self { source, outer, inner, corner, .. } = *self;
        let Some(last) = target.len().checked_sub(len) else { return };
        for line in 0..outer.size {
            let [from, to] = outer.advance(corner, line);
            for index in 0..inner.size as isize {
                let to = (to + index * inner.strides[1]) as usize;
                assert!(to <= last);
                let run = C::read(source, from + index * inner.strides[0], len);
                write(run, &mut target[to..][..len]);
            }
        }
    }
}

/// Sets all of `target`, which is whole elements, to the one in `pattern`.
#[inline]
pub(crate) fn fill(pattern: &Pattern, target: &mut [u8]) {
    match pattern.get(..target.len()) {
        Some(piece) => target.copy_from_slice(piece),
        None => fill_long(pattern, target),
    }
}

#[inline(never)]
fn fill_long(pattern: &Pattern, target: &mut [u8]) {
    /// What is copied again and again stays in the first cache.
    const SEED_BYTES: usize = 16 << 10;
    if pattern[..16] == [pattern[0]; 16] {
        return target.fill(pattern[0]);
    }
    let mut done = target.len().min(LIBRARY_BYTES);
    let (lines, rest) = target[..done].as_chunks_mut();
    lines.fill(*pattern);
    rest.copy_from_slice(&pattern[..rest.len()]);
    while done < target.len() {
        let len = done.min(SEED_BYTES).min(target.len() - done);
        target.copy_within(..len, done);
        done += len;
    }
}
