//! Short lines, with a lane each. The driver transposes them on the way in, and on the way out.

use core::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::pass::{Form, PAGE_BYTES, Pass, Share, Side, page};
use crate::driver::Tile;
use crate::kernels::signal::fft::{Arena, Complex, Halves, Roots, Sample, Short, block, set_block};
use crate::simd::dispatch;
use crate::tensor::axes::steps;

pub(super) fn bytes<T: Sample>(pass: &Pass) -> usize {
    let points = pass.points();
    Short::<T>::bytes(points)
        + if pass.is_halved() { Halves::<T>::bytes(points) } else { 0 }
        + Arena::bytes::<T>((points + 1) * 2 * T::LANES)
        + PAGE_BYTES
}

#[inline(never)]
fn tables<'a, T: Sample>(
    pass: &Pass,
    arena: &mut Arena<'a>,
) -> (Short<'a, T>, Option<Halves<'a, T>>) {
    let points = pass.points();
    Roots::with(pass.len, |roots| {
        (
            Short::new(points, roots, arena),
            pass.is_halved().then(|| Halves::new(points, roots, arena)),
        )
    })
}

pub(super) fn transform<T: Sample>(share: &mut Share<'_>, mut arena: Arena<'_>) {
    let (pass, points, block) = (share.pass, share.pass.points(), 2 * T::LANES);
    let (short, halves) = tables::<T>(pass, &mut arena);
    let (blocks, page) = (arena.take((points + 1) * block), page(arena));
    let make_real = |blocks: &mut [T]| {
        for frequency in pass.real_frequencies() {
            blocks[frequency * block + T::LANES..][..T::LANES].fill(T::ZERO);
        }
    };
    for lines in steps(share.lines.clone(), T::LANES) {
        read(share, &lines, page, blocks);
        if pass.form == Form::ToReal {
            make_real(blocks);
            match &halves {
                Some(halves) => halves.run_on_blocks(blocks, &[]),
                None => mirror(blocks, points),
            }
        }
        short.run(blocks);
        if pass.form == Form::FromReal {
            if let Some(halves) = &halves {
                blocks.copy_within(..block, points * block);
                halves.run_on_blocks(blocks, short.places);
            }
            make_real(blocks);
        }
        write(share, &lines, page, blocks, short.places);
    }
}

/// Gives the upper frequencies of an odd length the conjugates of the lower.
fn mirror<T: Sample>(blocks: &mut [T], len: usize) {
    let block = 2 * T::LANES;
    for frequency in 1..=len / 2 {
        let to = (len - frequency) * block;
        blocks.copy_within(frequency * block..(frequency + 1) * block, to);
        blocks[to + T::LANES..to + block].iter_mut().for_each(|im| *im = -*im);
    }
}

/// Lanes that have no line get what follows in the page, which does no harm.
fn read<T: Sample>(share: &Share<'_>, lines: &Range<usize>, page: &mut [T], blocks: &mut [T]) {
    let (width, signs) = (lines.len(), [T::ONE, share.pass.sign()]);
    if share.from.is_woven && width == T::LANES {
        let (rows, columns) = (0..share.from.count / 2, 2 * lines.start..2 * lines.end);
        share.reader.read(&Tile { rows: rows.clone(), columns }, cast_slice_mut(blocks));
        let blocks = blocks[..rows.len() * 2 * width].chunks_exact_mut(2 * T::LANES);
        return dispatch!(|simd| for block in blocks {
            let Complex(re, im) = T::load_pairs(simd, block);
            set_block(block, 0, Complex(re, im * signs[1]));
        });
    }
    if share.from.is_woven {
        for points in steps(0..share.from.count / 2, page.len() / (2 * T::LANES)) {
            let tile = Tile { rows: points.clone(), columns: 2 * lines.start..2 * lines.end };
            share.reader.read(&tile, cast_slice_mut(page));
            dispatch!(|simd| for (index, point) in points.clone().enumerate() {
                let Complex(re, im) = T::load_pairs(simd, &page[2 * index * width..]);
                set_block(blocks, point, Complex(re, im * signs[1]));
            });
        }
        return;
    }
    if share.from.is_paired && width == T::LANES {
        let count = share.from.count;
        share.reader.read(&Tile { rows: 0..count, columns: lines.clone() }, cast_slice_mut(blocks));
        let blocks = blocks[..count * width].chunks_exact_mut(2 * T::LANES);
        return dispatch!(|simd| for block in blocks.take_while(|_| share.pass.is_inverse) {
            T::store(T::load(simd, &block[T::LANES..]) * signs[1], &mut block[T::LANES..]);
        });
    }
    let spacing = if share.from.is_paired { 1 } else { 2 };
    if spacing == 2 {
        blocks.fill(T::ZERO);
    }
    for rows in steps(0..share.from.count, page.len() / T::LANES) {
        let tile = Tile { rows: rows.clone(), columns: lines.clone() };
        share.reader.read(&tile, cast_slice_mut(page));
        dispatch!(|simd| for (index, row) in rows.clone().enumerate() {
            let (vector, at) = (T::load(simd, &page[index * width..][..T::LANES]), row * spacing);
            T::store(vector * signs[at % 2], &mut blocks[at * T::LANES..][..T::LANES]);
        });
    }
}

fn write<T: Sample>(
    share: &mut Share<'_>,
    lines: &Range<usize>,
    page: &mut [T],
    blocks: &[T],
    places: &[u32],
) {
    let (width, scales) = (lines.len(), share.pass.scales::<T>());
    let (&Side { count, is_paired, is_woven, .. }, block_len) = (share.to, 2 * T::LANES);
    let parts = 1 + usize::from(is_paired);
    for points in steps(0..count / parts, page.len() / block_len) {
        dispatch!(|simd| {
            let (page, blocks, scales) = (&mut *page, blocks, scales);
            for (index, point) in points.clone().enumerate() {
                let place = places.get(point).map_or(point, |&place| place as usize);
                let (row, Complex(re, im)) = (
                    &mut page[index * parts * width..][..2 * T::LANES],
                    block(simd, blocks, place),
                );
                let (re, im) = (re * scales[0], im * scales[1]);
                if is_woven {
                    T::store_pairs(Complex(re, im), row);
                } else {
                    T::store(re, row);
                    T::store(im, &mut row[width.min(T::LANES)..]);
                }
            }
        });
        let tile = match is_woven {
            true => Tile { rows: points, columns: 2 * lines.start..2 * lines.end },
            false => {
                Tile { rows: parts * points.start..parts * points.end, columns: lines.clone() }
            }
        };
        share.writer.write_tile(&tile, cast_slice(page));
    }
}
