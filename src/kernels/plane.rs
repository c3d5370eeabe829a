//! What one strided copy moves. `transpose` has the loops.

/// A matrix of cells in a source, and where its rows go in a target. All is counted in bytes.
/// It is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    /// The size of a cell: one element, or a run of them.
    pub cell: usize,
    pub rows: usize,
    pub columns: usize,
    /// From a cell of the source to the one below it.
    pub row_step: isize,
    /// From a cell of the source to the one right of it.
    pub column_step: isize,
    /// From a row of the target to the next. Its cells are adjacent.
    pub target_step: usize,
}
