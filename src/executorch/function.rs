//! Calling a plain function with the arguments that its signature asks for.

use core::any::Any;
use core::fmt::Display;

use super::argument::{Argument, Role, Slot};
use super::bridge::ffi::Failure;
use super::call::{Call, Entry, Roles};
use crate::Error;

/// A function or closure of up to 18 parameters, whose types are the tuple `A`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an ExecuTorch operator",
    label = "expected a safe function of 1 to 18 parameters"
)]
pub trait Function<A> {
    /// What it returns.
    type Output;

    #[doc(hidden)]
    fn call(self, arguments: A) -> Self::Output;
}

/// What an operator's function can return: `()`, or a `Result<(), E>` with any `E` that displays.
///
/// An error is logged on one line, after the operator's name, and fails the method with
/// `InvalidArgument`. An [`Error`] whose kind has a closer code in ExecuTorch gives that.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "an ExecuTorch operator cannot return `{Self}`",
    label = "expected a function that returns `()` or `Result<(), impl Display>`",
    note = "results are written to parameters of type `Output`"
)]
pub trait Outcome: Report {}

impl Outcome for () {}
impl<E: Display + 'static> Outcome for Result<(), E> {}

/// No other crate can name this. One that could would get a second `Entry`, and a second `Output`
/// for each out.
pub trait Report {
    fn report(self, entry: Entry<'_>);
}

impl Report for () {
    #[inline]
    fn report(self, _: Entry<'_>) {}
}

impl<E: Display + 'static> Report for Result<(), E> {
    #[inline]
    fn report(self, entry: Entry<'_>) {
        match &self {
            Ok(()) => {}
            Err(error) => match (error as &dyn Any).downcast_ref::<Error>() {
                Some(error) => entry.0.refuse(error),
                None => entry.0.fail(Failure::InvalidArgument, error),
            },
        }
    }
}

/// A tuple of [`Argument`]s.
pub trait Arguments<'a>: Sized {
    const ROLES: &'static [Role];

    /// Decodes the arguments straight into the call, since views are large to move, and reports.
    fn apply<F: Function<Self, Output: Outcome>>(function: F, entry: Entry<'a>) -> Option<()>;
}

/// Decodes `entry`'s stack, calls `function` and reports how that went.
#[inline]
pub fn invoke<'a, A, F>(function: F, entry: Entry<'a>)
where
    F: Function<A>,
    A: Arguments<'a>,
    F::Output: Outcome,
{
    let call = entry.0;
    let (slots, roles) = const { survey(A::ROLES) };
    // After the arguments comes one slot for what the schema returns.
    if call.stack_size != slots + 1 || call.values.len() != slots {
        return call.refuse_stack(slots + 1);
    }
    call.roles.set(roles);
    A::apply(function, entry);
    if const { !has_outs(A::ROLES) } && call.roles.get().written != 0 {
        call.frame.give_back(roles.written.trailing_zeros() as usize);
    }
}

/// The number of slots that parameters take, and what becomes of each.
const fn survey(mut parameters: &[Role]) -> (usize, Roles) {
    let (mut slots, mut roles, mut is_after_out) = (0, Roles { written: 0, elementwise: 0 }, false);
    while let [role, rest @ ..] = parameters {
        match role {
            Role::Context => {}
            Role::Output => (roles.written, is_after_out) = (roles.written | 1 << slots, true),
            _ if is_after_out => panic!("an operator's `Output` parameters come last"),
            Role::Updated => roles.written |= 1 << slots,
            Role::Elementwise => roles.elementwise |= 1 << slots,
            Role::Input => {}
        }
        (slots, parameters) = (slots + !matches!(role, Role::Context) as usize, rest);
    }
    assert!(roles.written != 0, "an operator needs a parameter of type `Output` for its result");
    (slots, roles)
}

const fn has_outs(parameters: &[Role]) -> bool {
    match parameters {
        [] => false,
        [first, rest @ ..] => matches!(first, Role::Output) || has_outs(rest),
    }
}

/// The next argument, or nothing if the call has been refused for it.
///
/// # Safety
///
/// No slot from `next` on may have been decoded.
#[inline(always)]
unsafe fn decode<'a, A: Argument<'a>>(call: &'a Call<'a>, next: &mut usize) -> Option<A> {
    let takes_slot = !matches!(A::ROLE, Role::Context);
    let index = if takes_slot { *next } else { 0 };
    *next += usize::from(takes_slot);
    // SAFETY: by the caller's promise, or else this is for a context.
    let argument = A::decode(unsafe { Slot::new(call, index) }).ok();
    if argument.is_none() {
        // SAFETY: that was the slot's only decoding, and it failed.
        unsafe { refuse_argument::<A>(call, index) };
    }
    argument
}

/// Decodes again what failed, for the error: made in each operator, it would be most of their code.
///
/// # Safety
///
/// As for [`Slot::new`].
#[cold]
#[inline(never)]
unsafe fn refuse_argument<'a, A: Argument<'a>>(call: &'a Call<'a>, index: usize) {
    // SAFETY: the caller's promise is the same.
    if let Err(error) = A::decode(unsafe { Slot::new(call, index) }) {
        call.refuse(&call.blame(index, error));
    }
}

macro_rules! functions {
    () => {};
    ($first:ident $($rest:ident)*) => {
        functions!(@impl $first $($rest)*);
        functions!($($rest)*);
    };
    (@impl $($ty:ident)*) => {
        impl<Func: FnOnce($($ty),*) -> Out, Out, $($ty),*> Function<($($ty,)*)> for Func {
            type Output = Out;

            #[inline(always)]
            #[allow(non_snake_case)]
            fn call(self, ($($ty,)*): ($($ty,)*)) -> Out {
                self($($ty),*)
            }
        }

        impl<'a, $($ty: Argument<'a>),*> Arguments<'a> for ($($ty,)*) {
            const ROLES: &'static [Role] = &[$($ty::ROLE),*];

            #[inline(always)]
            fn apply<Func: Function<Self, Output: Outcome>>(function: Func, entry: Entry<'a>) -> Option<()> {
                let next = &mut 0;
                // SAFETY: a call has one `Entry`, which this consumes, and `next` only goes up.
                function.call(unsafe { ($(decode::<$ty>(entry.0, next)?,)*) }).report(entry);
                Some(())
            }
        }
    };
}

functions!(A B C D E F G H I J K L M N O P Q R);
