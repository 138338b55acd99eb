#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fx_proxy::probes::check_citations(&String::from_utf8_lossy(bytes)));
