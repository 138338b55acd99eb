#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fx_proxy::probes::check_request(bytes));
