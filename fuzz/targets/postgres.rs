#![no_main]

libfuzzer_sys::fuzz_target!(|input: &str| faultdrill_fuzz::postgres::run(input));
