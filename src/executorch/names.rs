//! What an operator and its arguments are called, all cut from its schema.

use core::ffi::CStr;

use crate::error::certain;

/// The most arguments of an operator, outs included.
pub(super) const MAX_ARGUMENTS: usize = 18;

#[derive(Clone, Copy, Debug)]
pub struct Names {
    pub(super) name: &'static CStr,
    /// The profiler's event.
    pub(super) event: &'static CStr,
    pub(super) schema: &'static CStr,
}

impl Names {
    /// Splits what [`join`] made.
    pub const fn new(joined: &'static [u8]) -> Self {
        const fn first(text: &'static [u8]) -> (&'static CStr, &'static [u8]) {
            let Ok(first) = CStr::from_bytes_until_nul(text) else { panic!("`join` makes three") };
            (first, text.split_at(first.count_bytes() + 1).1)
        }
        let (name, rest) = first(joined);
        let (event, rest) = first(rest);
        Self { name, event, schema: first(rest).0 }
    }

    pub(super) fn name(&self) -> &'static str {
        certain(self.name.to_str(), "it was cut from a `str` at an ASCII character")
    }

    pub(super) fn schema(&self) -> &'static str {
        certain(self.schema.to_str(), "it was a `str`")
    }

    /// Whether the schema updates the argument in `slot`: it has a `!`, and is no out after the `*`.
    pub(super) fn is_updated(&self, slot: usize) -> bool {
        let mut bytes = self.schema.to_bytes().iter().skip_while(|&&byte| byte != b'(');
        let (mut index, mut is_in_list) = (0, false);
        let found = bytes.find(|&&byte| {
            is_in_list = byte == b'[' || (is_in_list && byte != b']');
            index += usize::from(byte == b',' && !is_in_list);
            byte == b'*' || (byte == b'!' && index == slot)
        });
        found == Some(&b'!')
    }

    /// What the schema calls the argument in `slot`, or else its number.
    pub(super) fn argument(&self, slot: usize) -> &'static str {
        macro_rules! numbered {
            ($($number:literal)*) => { [$(concat!("argument ", $number)),*] };
        }
        const NUMBERED: [&str; MAX_ARGUMENTS] =
            numbered!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17);

        let named = self.schema().split_once('(').and_then(|(_, rest)| {
            let arguments = rest.rsplit_once("->").map_or(rest, |(arguments, _)| arguments);
            // A piece with no type before its name is the `*`, or the rest of a default list.
            let declared = arguments.split(',').filter_map(|piece| piece.split('=').next());
            declared.filter_map(|piece| piece.trim().rsplit_once(' ')).nth(slot)
        });
        named.map_or(NUMBERED[slot], |(_, name)| name.trim_end_matches(')'))
    }
}

/// The three C strings of an operator, in pieces: its name, its profiler event and its schema.
const fn pieces(schema: &str) -> [&[u8]; 7] {
    let (bytes, mut overload, mut end) = (schema.as_bytes(), 0, 0);
    while end < bytes.len() && bytes[end] != b'(' {
        match bytes[end] {
            b':' if end > 1 && bytes[end - 1] == b':' => overload = end + 1,
            b':' | b'.' | b'_' => {}
            letter => assert!(
                letter.is_ascii_alphanumeric(),
                "an operator's name has only letters, digits, `_`, `.` and `::`"
            ),
        }
        end += 1;
    }
    assert!(0 < overload && overload < end, "an operator's name reads `namespace::name.overload`");
    let name = bytes.split_at(end).0;
    [name, b"\0", b"native_call_", name.split_at(overload).1, b"\0", bytes, b"\0"]
}

/// The length of [`join`].
pub const fn joined_len(schema: &str) -> usize {
    let (pieces, mut piece, mut len) = (pieces(schema), 0, 0);
    while piece < pieces.len() {
        (piece, len) = (piece + 1, len + pieces[piece].len());
    }
    len
}

/// The three C strings of an operator, one after another.
pub const fn join<const LEN: usize>(schema: &str) -> [u8; LEN] {
    let (pieces, mut piece, mut joined) = (pieces(schema), 0, [0; LEN]);
    let mut rest = joined.as_mut_slice();
    while piece < pieces.len() {
        let (place, after) = rest.split_at_mut(pieces[piece].len());
        place.copy_from_slice(pieces[piece]);
        (piece, rest) = (piece + 1, after);
    }
    joined
}
