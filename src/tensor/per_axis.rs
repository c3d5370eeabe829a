//! A list with an entry for each dimension, on the stack.

use core::fmt;
use core::ops::{Deref, DerefMut};

use crate::{Error, ErrorKind};

/// The most dimensions that a tensor can have, as in ExecuTorch.
pub const MAX_RANK: usize = 16;

/// Up to [`MAX_RANK`] values. Growing past that is a bug, and panics.
#[derive(Clone, Copy, Default)]
pub(crate) struct PerAxis<T> {
    len: usize,
    items: [T; MAX_RANK],
}

impl<T: Copy + Default> PerAxis<T> {
    #[inline]
    pub fn new() -> Self {
        Self::default()
    }

    /// `rank` default values, or an error if that is too many.
    #[inline]
    pub fn with_rank(rank: usize) -> Result<Self, Error> {
        if rank > MAX_RANK {
            return Err(ErrorKind::RankLimit { found: rank }.into());
        }
        Ok(Self { len: rank, ..Self::default() })
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.items[self.len] = item;
        self.len += 1;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        Some(self.items[self.len])
    }

    pub fn remove(&mut self, index: usize) -> T {
        let item = self[index];
        self.copy_within(index + 1.., index);
        self.len -= 1;
        item
    }
}

impl<T: Copy + Default> FromIterator<T> for PerAxis<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::new();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T> Deref for PerAxis<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.items[..self.len]
    }
}

impl<T> DerefMut for PerAxis<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[..self.len]
    }
}

impl<T: fmt::Debug> fmt::Debug for PerAxis<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
