//! Calls the operators through ExecuTorch's boxed interface, and aborts unless each call ends in a
//! right result or a clean refusal. The work is in `cpp/`; this side chooses the SIMD level.

use etbridge::SimdLevel;

etbridge::export_operators!();

unsafe extern "C" {
    fn fuzz_audit_variation(choices: *const u8, len: usize);
}

/// Varies a reference case as `choices` say, and audits the call. For one thread at a time.
pub fn audit_variation(choices: &[u8]) {
    // SAFETY: it reads `len` bytes.
    unsafe { fuzz_audit_variation(choices.as_ptr(), choices.len()) }
}

/// False if there are no more than `index` levels.
#[unsafe(no_mangle)]
extern "C" fn fuzz_select_level(index: usize) -> bool {
    SimdLevel::available().nth(index).is_some_and(|level| level.select().is_ok())
}

#[test]
fn calls_end_in_a_right_result_or_a_refusal() {
    unsafe extern "C" {
        safe fn fuzz_audit_reference_cases();
        safe fn fuzz_audit_each_operator(variations: usize);
        safe fn fuzz_lowest_success_rate() -> f64;
    }

    fuzz_audit_reference_cases();
    fuzz_audit_each_operator(80);
    assert!(fuzz_lowest_success_rate() > 0.2, "an operator refuses nearly all that it is given");
}
