//! A list with an entry for each dimension, on the stack.

use core::fmt;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};
use core::slice;

use crate::{Error, ErrorKind};

/// The most dimensions that a tensor can have, as in ExecuTorch.
pub const MAX_RANK: usize = 16;

/// Up to [`MAX_RANK`] values. Growing past that is a bug, and panics.
#[derive(Clone, Copy)]
pub(crate) struct PerAxis<T: Copy> {
    len: usize,
    /// The first `len` are set. Clearing the others would show in the time of a small call.
    items: [MaybeUninit<T>; MAX_RANK],
}

impl<T: Copy> PerAxis<T> {
    #[inline(always)]
    pub const fn new() -> Self {
        Self { len: 0, items: [const { MaybeUninit::uninit() }; MAX_RANK] }
    }

    /// Becomes `rank` default values, or gives an error if that is too many.
    #[inline]
    pub fn reset(&mut self, rank: usize) -> Result<(), Error>
    where
        T: Default,
    {
        let items = self.items.get_mut(..rank).ok_or(ErrorKind::RankLimit { found: rank })?;
        items.fill(MaybeUninit::new(T::default()));
        self.len = rank;
        Ok(())
    }

    /// `rank` default values, or an error if that is too many.
    #[inline]
    pub fn with_rank(rank: usize) -> Result<Self, Error>
    where
        T: Default,
    {
        let mut list = Self::new();
        list.reset(rank).map(|()| list)
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        let len = self.len;
        self.items[len].write(item);
        self.len = len + 1;
    }

    /// Adds `item` to a list that is in order of falling `key`, after its equals.
    #[inline]
    pub fn insert_by_key(&mut self, item: T, key: impl Fn(T) -> usize) {
        let mut place = self.len;
        self.push(item);
        while place > 0 && key(self[place - 1]) < key(item) {
            self.swap(place - 1, place);
            place -= 1;
        }
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.len -= 1;
        Some(last)
    }

    #[inline]
    pub fn pop_if(&mut self, wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        if wanted(self.last()?) { self.pop() } else { None }
    }

    #[inline]
    pub fn remove(&mut self, index: usize) -> T {
        let item = self[index];
        if index + 1 < self.len {
            self.copy_within(index + 1.., index);
        }
        self.len -= 1;
        item
    }
}

impl<T: Copy> Default for PerAxis<T> {
    #[inline(always)]
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> FromIterator<T> for PerAxis<T> {
    #[inline]
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut list = Self::new();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

impl<T: Copy> Deref for PerAxis<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: whatever raises `len` has set the items up to it.
        unsafe { slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }
    }
}

impl<T: Copy> DerefMut for PerAxis<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}

impl<T: Copy + fmt::Debug> fmt::Debug for PerAxis<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}
