//! JSON of our own types.

use serde::Serialize;
use serde_json::value::RawValue;

const CANNOT_FAIL: &str = "our types have only string keys, and writing to memory does not fail";

#[expect(clippy::expect_used, reason = "no outside input can make it fail")]
pub fn write(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value).expect(CANNOT_FAIL);
}

pub fn to_vec(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(1024);
    write(&mut out, value);
    out
}

/// Serialised now, to be embedded in other JSON later. It is far smaller in memory than a `Value`.
#[expect(clippy::expect_used, reason = "no outside input can make it fail")]
pub fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect(CANNOT_FAIL)
}
