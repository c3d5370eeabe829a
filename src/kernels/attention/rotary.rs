//! Turning the pairs of a row. Memory bounds these loops, so the compiler's own vectors serve.

/// The cosine and the sine for each of a pair's two elements.
pub(crate) type Angles = [[f32; 2]; 2];

/// Each product is rounded, as in the model's own spelling.
#[inline(always)]
pub(crate) fn turn([a, b]: [f32; 2], [cos, sin]: Angles) -> [f32; 2] {
    [a * cos[0] - b * sin[0], b * cos[1] + a * sin[1]]
}

/// Pairs the first half of `x` with the second. The tables are as long as `x`, or half as long.
pub(crate) fn turn_halves(x: &[f32], tables: [&[f32]; 2], out: &mut [f32]) {
    let half = x.len() / 2;
    let [x, cos, sin] =
        [x, tables[0], tables[1]].map(|row| [&row[..half], &row[row.len() - half..][..half]]);
    let (first, second) = out[..2 * half].split_at_mut(half);
    for at in 0..half {
        let pair = |halves: [&[f32]; 2]| [halves[0][at], halves[1][at]];
        [first[at], second[at]] = turn(pair(x), [pair(cos), pair(sin)]);
    }
}

/// Pairs each even element of `x` with the next. The tables are as for [`turn_halves`].
pub(crate) fn turn_neighbours(x: &[f32], [cos, sin]: [&[f32]; 2], out: &mut [f32]) {
    let pairs = out.as_chunks_mut().0.iter_mut().zip(x.as_chunks().0);
    if cos.len() == x.len() {
        for ((out, &pair), (&cos, &sin)) in
            pairs.zip(cos.as_chunks().0.iter().zip(sin.as_chunks().0))
        {
            *out = turn(pair, [cos, sin]);
        }
    } else {
        for ((out, &pair), (&cos, &sin)) in pairs.zip(cos.iter().zip(sin)) {
            *out = turn(pair, [[cos; 2], [sin; 2]]);
        }
    }
}
