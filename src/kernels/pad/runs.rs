//! Copying, filling and reversing runs that are often only a few bytes long.
//!
//! Every row has runs of the same lengths, so the branches on length here are predicted.

use core::iter::zip;

/// An element, repeated to fill a register. Every element's size divides it.
pub(crate) type Pattern = [u8; 16];

/// Up to this many cells are moved one by one, which is quicker than entering a vector loop.
const FEW: usize = 4;

/// Covers a run of `N` to `2 * N` bytes with two moves, which may overlap.
#[inline(always)]
fn ends<const N: usize>(first: &[u8], last: &[u8], target: &mut [u8]) {
    let len = target.len();
    // Values, as the compiler would merge copies between slices into one call of `memcpy`.
    let (Some(&first), Some(&last)) = (first.first_chunk::<N>(), last.last_chunk::<N>()) else {
        return;
    };
    target[..N].as_chunks_mut().0[0] = first;
    target[len - N..].as_chunks_mut().0[0] = last;
}

/// Sets fewer than 16 bytes from the start of `first` and the end of `last`.
#[inline(always)]
fn short(first: &[u8], last: &[u8], target: &mut [u8]) {
    match target.len() {
        8.. => ends::<8>(first, last, target),
        4.. => ends::<4>(first, last, target),
        2.. => ends::<2>(first, last, target),
        1 => target[0] = first[0],
        0 => {}
    }
}

#[inline(always)]
pub(super) fn copy(source: &[u8], target: &mut [u8]) {
    let source = &source[..target.len()];
    match target.len() {
        65.. => target.copy_from_slice(source),
        33.. => ends::<32>(source, source, target),
        16.. => ends::<16>(source, source, target),
        _ => short(source, source, target),
    }
}

/// Sets whole elements to the one in `pattern`.
#[inline(always)]
pub(crate) fn fill(pattern: &Pattern, target: &mut [u8]) {
    match target.len() {
        ..16 => short(pattern, pattern, target),
        16..=32 => ends::<16>(pattern, pattern, target),
        33..=64 => {
            let twice = [*pattern; 2];
            ends::<32>(twice.as_flattened(), twice.as_flattened(), target);
        }
        _ => fill_long(*pattern, target),
    }
}

#[inline(never)]
fn fill_long(pattern: Pattern, target: &mut [u8]) {
    if pattern == [pattern[0]; 16] {
        return target.fill(pattern[0]);
    }
    target.as_chunks_mut().0.fill(pattern);
    ends::<16>(&pattern, &pattern, target);
}

/// Repeats the one cell of `source`, whose `CELL` bytes divide a [`Pattern`].
#[inline(always)]
pub(super) fn repeat<const CELL: usize>(source: &[u8], target: &mut [u8]) {
    if let Some(&cell) = source.first_chunk::<CELL>() {
        let mut pattern = Pattern::default();
        pattern.as_chunks_mut().0.fill(cell);
        fill(&pattern, target);
    }
}

/// Copies elements in the opposite order.
#[inline(always)]
pub(super) fn reverse<T: Copy>(source: &[T], target: &mut [T]) {
    #[inline(never)]
    fn reverse_long<T: Copy>(source: &[T], target: &mut [T]) {
        zip(target, source.iter().rev()).for_each(|(to, from)| *to = *from);
    }

    let len = target.len();
    let source = &source[..len];
    if len > FEW {
        return reverse_long(source, target);
    }
    for index in 0..FEW {
        if index < len {
            target[index] = source[len - 1 - index];
        }
    }
}

/// Sets cells of any size from those of `source`, from its last backwards, and then its first again.
#[inline(always)]
pub(super) fn unwind(cell: usize, mut source: &[u8], mut target: &mut [u8]) {
    while let Some((now, later)) = target.split_at_mut_checked(cell) {
        let (earlier, last) = source.split_at(source.len() - cell);
        copy(last, now);
        (source, target) = (if earlier.is_empty() { source } else { earlier }, later);
    }
}
