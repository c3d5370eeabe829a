//! Asking the memory for the next block while this one is multiplied.

use super::tile::TILE_VECTORS;
use crate::simd::{CACHE_LINE, prefetch, prefetch_far};

/// Rows of bytes that will soon be read, to ask the memory for a few at a time. They need not exist.
#[derive(Clone, Copy)]
pub(crate) struct Upcoming {
    pub start: *const u8,
    pub rows: usize,
    pub row_bytes: usize,
    pub stride: isize,
}

/// Asking for a panel's long row at once would stall the core, so that is spread over a tile's steps.
const LONG_ROW: usize = 16 * CACHE_LINE;

impl Upcoming {
    pub const NOTHING: Self = Self { start: core::ptr::null(), rows: 0, row_bytes: 0, stride: 0 };

    /// Asks for the next `rows`, or as many as are left.
    #[inline(always)]
    pub fn fetch(&mut self, rows: usize) {
        for _ in 0..rows.min(self.rows) {
            let mut line = 0;
            while line < self.row_bytes {
                prefetch(self.start, line);
                line += CACHE_LINE;
            }
            (self.start, self.rows) = (self.start.wrapping_offset(self.stride), self.rows - 1);
        }
    }

    /// Asks for its first row over so many `steps`, or for as much of it as they can.
    #[inline(always)]
    pub(super) fn evenly(self, steps: usize) -> Ahead {
        Ahead { address: self.start, pace: self.row_bytes.div_ceil(steps.max(1)).min(CACHE_LINE) }
    }

    /// Shares the rows out among so many `tiles` of `steps` each.
    #[inline(always)]
    pub(super) fn spread(mut self, tiles: usize, steps: usize) -> Schedule {
        // Rows with nothing between them are a long one.
        if self.rows > TILE_VECTORS && self.stride == self.row_bytes as isize {
            (self.rows, self.row_bytes) = (1, self.rows * self.row_bytes);
        }
        let (mut rows_a_tile, mut bytes_a_step) = (0, 0);
        if self.row_bytes >= LONG_ROW && (1..=TILE_VECTORS).contains(&self.rows) {
            let steps_a_row = (tiles / self.rows).saturating_mul(steps);
            bytes_a_step = self.row_bytes.div_ceil(steps_a_row.max(1)).min(CACHE_LINE);
        } else if self.rows > 0 {
            rows_a_tile = self.rows.div_ceil(tiles.max(1));
        }
        Schedule { upcoming: self, rows_a_tile, bytes_a_step, asked: 0 }
    }
}

/// What each tile in turn asks for.
pub(super) struct Schedule {
    upcoming: Upcoming,
    /// Of short rows.
    rows_a_tile: usize,
    /// Of long rows.
    bytes_a_step: usize,
    /// The bytes of the first row that earlier tiles asked for.
    asked: usize,
}

impl Schedule {
    /// Asks for a tile's short rows, and says what to ask for in its `steps`.
    #[inline(always)]
    pub fn next(&mut self, steps: usize) -> Ahead {
        let upcoming = &mut self.upcoming;
        upcoming.fetch(self.rows_a_tile);
        if self.bytes_a_step == 0 || upcoming.rows == 0 {
            // A line that is at hand costs less to ask for than a branch.
            return Ahead { address: (&raw const *self).cast(), pace: 0 };
        }
        let first = upcoming.start.wrapping_add(self.asked);
        self.asked += steps * self.bytes_a_step;
        if self.asked >= upcoming.row_bytes {
            upcoming.start = upcoming.start.wrapping_offset(upcoming.stride);
            (upcoming.rows, self.asked) = (upcoming.rows - 1, 0);
        }
        Ahead { address: first, pace: self.bytes_a_step }
    }
}

/// An address that moves on with each step of a tile.
#[derive(Clone, Copy)]
pub(super) struct Ahead {
    pub address: *const u8,
    pub pace: usize,
}

impl Ahead {
    #[inline(always)]
    pub fn after(self, steps: usize) -> Self {
        Self { address: self.address.wrapping_add(steps * self.pace), ..self }
    }

    #[inline(always)]
    pub fn step(&mut self) {
        prefetch_far(self.address);
        self.address = self.address.wrapping_add(self.pace);
    }
}
