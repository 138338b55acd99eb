//! Reads a request's JSON so that every error names its field. `null` counts as absent.
//!
//! Deriving `Deserialize` would not do: serde loses a field's path inside tagged enums, such as items and tools.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::util::failure::Failure;
use crate::util::{json, text};

pub fn parse_json(body: &[u8]) -> Result<Value, Failure> {
    let refuse = |why: String| {
        Failure::new(http::StatusCode::BAD_REQUEST, format!("The request body {why}.")).code("invalid_json")
    };
    // Windows tools write a byte order mark, and sometimes UTF-16.
    let decoded = encoding_rs::Encoding::for_bom(body).map(|(encoding, _)| encoding.decode(body).0);
    let body = decoded.as_ref().map_or(body, |text| text.as_bytes());
    check_values(body)?;
    serde_json::from_slice(body)
        .map_err(|error| refuse(format!("is not valid JSON: {error}")))
        .and_then(|json: Value| json.is_object().then_some(json).ok_or_else(|| refuse("must be a JSON object".into())))
}

/// Refuses a body that would take too much memory to parse.
pub fn check_values(body: &[u8]) -> Result<(), Failure> {
    json::check_values(body).map_err(|cause| Failure::too_large(format!("The request body is too large: {cause}.")))
}

/// A JSON value with its path in the request, such as `input[2].content`.
#[derive(Clone)]
pub struct Field<'v> {
    pub value: &'v Value,
    pub path: String,
}

type Read<T> = Result<Option<T>, Failure>;

impl<'v> Field<'v> {
    pub fn root(value: &'v Value) -> Self {
        Self { value, path: String::new() }
    }

    fn path_to(&self, name: &str) -> String {
        if self.path.is_empty() { name.to_owned() } else { format!("{}.{name}", self.path) }
    }

    pub fn get(&self, name: &str) -> Option<Self> {
        Some(Self { value: self.value.get(name).filter(|value| !value.is_null())?, path: self.path_to(name) })
    }

    /// `why` completes a sentence that starts with the field's name.
    pub fn refuse(&self, why: impl std::fmt::Display) -> Failure {
        Failure::invalid(&self.path, format!("'{}' {why}.", self.path)).code("invalid_value")
    }

    pub fn missing(&self, name: &str) -> Failure {
        let path = self.path_to(name);
        Failure::invalid(&path, format!("'{path}' is required.")).code("missing_required_parameter")
    }

    pub fn unsupported(&self, what: &str) -> Failure {
        Failure::invalid(
            &self.path,
            format!("'{}': {} is not supported by this server.", self.path, text::one_line(what, 100)),
        )
        .code("unsupported_parameter")
    }

    fn typed<T>(
        &self,
        name: &str,
        expected: impl std::fmt::Display,
        read: impl FnOnce(&'v Value) -> Option<T>,
    ) -> Read<T> {
        self.get(name)
            .map(|field| read(field.value).ok_or_else(|| field.refuse(format_args!("must be {expected}"))))
            .transpose()
    }

    pub fn as_text(&self) -> Result<&'v str, Failure> {
        self.value.as_str().ok_or_else(|| self.refuse("must be a string"))
    }

    pub fn text(&self, name: &str) -> Read<&'v str> {
        self.typed(name, "a string", Value::as_str)
    }

    pub fn required_text(&self, name: &str) -> Result<&'v str, Failure> {
        self.text(name)?.ok_or_else(|| self.missing(name))
    }

    /// A name or an id, trimmed. A blank one counts as absent.
    pub fn name(&self, name: &str) -> Read<&'v str> {
        let is_plain = |text: &&str| text.len() <= 512 && !text.contains(char::is_control);
        Ok(self
            .typed(name, "one line of at most 512 bytes", |value| value.as_str().map(str::trim).filter(is_plain))?
            .filter(|text| !text.is_empty()))
    }

    pub fn flag(&self, name: &str) -> Read<bool> {
        self.typed(name, "true or false", Value::as_bool)
    }

    pub fn number(&self, name: &str, range: RangeInclusive<f64>) -> Read<f64> {
        self.typed(name, format_args!("a number from {} to {}", range.start(), range.end()), |value| {
            value.as_f64().filter(|number| range.contains(number))
        })
    }

    pub fn count(&self, name: &str, range: RangeInclusive<u32>) -> Read<u64> {
        let whole = |value: &Value| {
            value.as_f64().filter(|number| {
                number.fract() == 0.0 && (f64::from(*range.start())..=f64::from(*range.end())).contains(number)
            })
        };
        self.typed(name, format_args!("a whole number from {} to {}", range.start(), range.end()), |value| {
            whole(value).map(|number| number as u64)
        })
    }

    /// One of `words`, in any letter case.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Read<&'static str> {
        let find = |value: &Value| {
            words.iter().find(|word| value.as_str().is_some_and(|said| said.trim().eq_ignore_ascii_case(word))).copied()
        };
        self.get(name)
            .map(|field| {
                find(field.value).ok_or_else(|| field.refuse(format_args!("must be one of: {}", words.join(", "))))
            })
            .transpose()
    }

    pub fn object(&self, name: &str) -> Read<Self> {
        self.typed(name, "an object", Value::as_object).map(|_| self.get(name))
    }

    /// An absent list is an empty one.
    pub fn list(&self, name: &str, max: usize) -> Result<Vec<Self>, Failure> {
        let items = self.typed(name, format_args!("a list of at most {max} items"), |value| {
            value.as_array().filter(|items| items.len() <= max)
        })?;
        let path = if items.is_some() { self.path_to(name) } else { String::new() };
        Ok(items
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(at, value)| Self { value, path: format!("{path}[{at}]") })
            .collect())
    }
}
