#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fx_proxy::probes::check_text_calls(&String::from_utf8_lossy(bytes)));
