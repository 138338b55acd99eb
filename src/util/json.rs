//! Writing JSON of our own types, and parsing JSON from outside within a bound on memory.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;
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

#[expect(clippy::expect_used, reason = "no outside input can make it fail")]
pub fn to_string(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect(CANNOT_FAIL)
}

/// Serialised now, to be embedded in other JSON later. It is far smaller in memory than a `Value`.
#[expect(clippy::expect_used, reason = "no outside input can make it fail")]
pub fn to_raw(value: &impl Serialize) -> Box<RawValue> {
    serde_json::value::to_raw_value(value).expect(CANNOT_FAIL)
}

/// Like `to_vec`, for what may be megabytes. A buffer that grew to that size would leave as much again in the heap.
pub fn to_exact_vec(value: &impl Serialize) -> Vec<u8> {
    let mut out = Vec::with_capacity(size(value));
    write(&mut out, value);
    out
}

/// How long a value is as JSON.
pub fn size(value: &impl Serialize) -> usize {
    struct Counter(usize);
    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(0, |()| counter.0)
}

/// The value as text, with no copy unless it holds an escape.
pub fn as_text(raw: &RawValue) -> Option<Cow<'_, str>> {
    let inner = raw.get().strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    // Half of a surrogate pair is no reason to drop the rest of the text.
    let lossy = || {
        let mut reader = serde_json::Deserializer::from_str(raw.get());
        serde::Deserializer::deserialize_bytes(&mut reader, Lossy).ok()
    };
    serde_json::from_str(raw.get()).ok().or_else(lossy).map(Cow::Owned)
}

struct Lossy;

impl serde::de::Visitor<'_> for Lossy {
    type Value = String;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
        Ok(String::from_utf8_lossy(bytes).into_owned())
    }
}

/// What a parsed list or object takes, and each further value in one. So `[0]` grows more than a hundredfold.
const CONTAINER_BYTES: usize = 400;
const VALUE_BYTES: usize = 125;
const MAX_TREE_BYTES: usize = 60_000_000;

#[derive(Debug, thiserror::Error)]
#[error(
    "it has more values than are parsed at once: {} lists and objects, or {} others",
    MAX_TREE_BYTES / CONTAINER_BYTES,
    MAX_TREE_BYTES / VALUE_BYTES
)]
pub struct TooManyValues;

/// About how much memory the JSON would take as a `Value`, not counting the text of its strings.
pub fn tree_bytes(mut json: &[u8]) -> usize {
    let mut total = 0;
    while let Some((byte, rest)) = json.split_first() {
        json = rest;
        match byte {
            b'[' | b'{' => total += CONTAINER_BYTES,
            b',' => total += VALUE_BYTES,
            b'"' => json = after_string(json),
            _ => {}
        }
    }
    total
}

fn after_string(mut rest: &[u8]) -> &[u8] {
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        if rest[at] == b'"' {
            return &rest[at + 1..];
        }
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    &[]
}

pub fn check_values(json: &[u8]) -> Result<(), TooManyValues> {
    let fits = json.len() <= MAX_TREE_BYTES / CONTAINER_BYTES || tree_bytes(json) <= MAX_TREE_BYTES;
    if fits { Ok(()) } else { Err(TooManyValues) }
}

/// Use this in place of `serde_json::from_slice` for anything that a caller, a model or a site wrote.
pub fn parse<T: DeserializeOwned>(json: impl AsRef<[u8]>) -> serde_json::Result<T> {
    check_values(json.as_ref()).map_err(serde::de::Error::custom)?;
    serde_json::from_slice(json.as_ref())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn expected_bytes(value: &Value) -> usize {
        let inner: Vec<_> = match value {
            Value::Array(items) => items.iter().collect(),
            Value::Object(fields) => fields.values().collect(),
            _ => return 0,
        };
        CONTAINER_BYTES
            + VALUE_BYTES * inner.len().saturating_sub(1)
            + inner.into_iter().map(expected_bytes).sum::<usize>()
    }

    #[test]
    fn many_values_are_refused_and_a_long_string_is_not() {
        let brackets = "[[0]],".repeat(100_000);
        assert!(parse::<Value>(format!("[{brackets}0]")).unwrap_err().to_string().contains("150000 lists"));
        assert_eq!(parse::<Value>(format!("\"{brackets}\"")).unwrap(), brackets);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn every_value_is_counted_whatever_its_strings_hold(
            value in r#"[\\"\[{,a]{0,5}"#.prop_map(Value::from).prop_recursive(4, 40, 4, |inner| prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::hash_map(r#"[\\",]{0,3}"#, inner, 0..4).prop_map(|fields| json!(fields)),
            ])
        ) {
            prop_assert_eq!(tree_bytes(&to_vec(&value)), expected_bytes(&value));
            prop_assert_eq!(size(&value), to_vec(&value).len());
        }
    }
}
