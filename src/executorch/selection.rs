//! Which built-in operators a build has. What no constant refers to is not linked.

use super::operator::{Operator, operator};

/// What `ETBRIDGE_OPERATORS` and `ETBRIDGE_MODELS` said to build.rs.
pub(super) const SELECTION: Selection = include!(concat!(env!("OUT_DIR"), "/selection.rs"));

pub(super) struct Selection {
    /// `None` for all. A model also has names that are not ours.
    names: Option<&'static [&'static str]>,
    /// The names that it must have, each with what to say if no operator has it.
    required: &'static [(&'static str, &'static str)],
    /// How many operators the adapter has room for.
    pub rows: usize,
}

type Groups<'a> = &'a [&'a [Operator]];

impl Selection {
    /// Whether it has an operator whose name begins with one of `starts`.
    pub const fn has_any(&self, starts: &[&str]) -> bool {
        let (Some(mut names), [start, others @ ..]) = (self.names, starts) else {
            return self.names.is_none();
        };
        while let [name, rest @ ..] = names {
            if let Some((head, _)) = name.as_bytes().split_at_checked(start.len())
                && same(head, start.as_bytes())
            {
                return true;
            }
            names = rest;
        }
        self.has_any(others)
    }

    /// How many of these operators it has.
    pub const fn count(&self, groups: Groups<'_>) -> usize {
        self.fill(groups, &mut [])
    }

    /// Those of these operators that it has, which are `COUNT`.
    pub const fn pick<const COUNT: usize>(&self, groups: Groups<'_>) -> [Operator; COUNT] {
        let mut table = [operator(b"\0\0\0", |_| ()); COUNT];
        self.fill(groups, &mut table);
        table
    }

    /// Copies the selected operators into `table`, as far as it has room, and counts them.
    const fn fill(&self, mut groups: Groups<'_>, table: &mut [Operator]) -> usize {
        let mut count = 0;
        while let [group, later @ ..] = groups {
            let mut group = *group;
            while let [operator, rest @ ..] = group {
                if self.has(operator) {
                    if count < table.len() {
                        table[count] = *operator;
                    }
                    count += 1;
                }
                group = rest;
            }
            groups = later;
        }
        count
    }

    /// Panics unless each name that was given is that of an operator.
    pub const fn check(&self, [built_in, exported]: [Groups<'_>; 2]) {
        let mut required = self.required;
        while let [(name, complaint), rest @ ..] = required {
            let one = Self { names: Some(core::slice::from_ref(name)), ..*self };
            assert!(one.count(built_in) + one.count(exported) > 0, "{}", *complaint);
            required = rest;
        }
    }

    const fn has(&self, operator: &Operator) -> bool {
        let Some(mut names) = self.names else { return true };
        let wanted = operator.names.name.to_bytes();
        while let [name, rest @ ..] = names {
            if same(name.as_bytes(), wanted) {
                return true;
            }
            names = rest;
        }
        false
    }
}

/// From the end, where names differ soonest.
const fn same(mut a: &[u8], mut b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    while let ([a_rest @ .., a_last], [b_rest @ .., b_last]) = (a, b) {
        if *a_last != *b_last {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    true
}
