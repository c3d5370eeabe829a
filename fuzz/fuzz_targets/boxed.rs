#![no_main]

libfuzzer_sys::fuzz_target!(|choices: &[u8]| etbridge_fuzz::audit_variation(choices));
