//! A custom tool takes raw text. Any model is offered it as a function with one argument, and wraps that in its own way.

use serde_json::{Value, json};

use crate::util::json;

const ARGUMENT: &str = "input";

pub fn parameters() -> Value {
    let argument = json!({"type": "string", "description": "The tool's whole input, as raw text"});
    json!({"type": "object", "properties": {ARGUMENT: argument}, "required": [ARGUMENT]})
}

/// The arguments of a call, as they were declared.
pub fn arguments(input: &str) -> String {
    json!({ARGUMENT: input}).to_string()
}

/// The raw text in a call's arguments. Arguments that wrap no one text are themselves the input.
pub fn input(arguments: &str) -> String {
    // Models that write a patch often leave its line breaks as they are, which JSON does not allow in a string.
    let escaped = || arguments.trim().replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t");
    let parsed: Value = json::parse(arguments).or_else(|_| json::parse(escaped())).unwrap_or_default();
    match (wrapped_text(&parsed), parsed.get(ARGUMENT)) {
        (Some(text), _) => text.to_owned(),
        (None, Some(written_as_json)) => written_as_json.to_string(),
        (None, None) => arguments.to_owned(),
    }
}

fn wrapped_text(value: &Value) -> Option<&str> {
    match value {
        Value::Object(fields) if fields.len() == 1 => wrapped_text(fields.values().next()?),
        Value::Object(fields) => wrapped_text(fields.get(ARGUMENT)?),
        Value::Array(items) if items.len() == 1 => wrapped_text(&items[0]),
        other => other.as_str(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_input_is_found_however_it_is_wrapped() {
        for wrapped in [
            "a\nb",
            r#""a\nb""#,
            r#"{"patch": "a\nb"}"#,
            r#"{"why": "asked", "input": "a\nb"}"#,
            r#"{"arguments": {"input": ["a\nb"]}}"#,
            "{\"input\": \"a\nb\"}",
        ] {
            assert_eq!(input(wrapped), "a\nb", "{wrapped}");
        }
        assert_eq!([input(r#"{"input": {"a":1,"b":2}}"#), input(r#"{"a":1,"b":2}"#)], [r#"{"a":1,"b":2}"#; 2]);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn an_input_that_is_given_as_declared_stays_as_it_is(text in r#"(\{"input":|"|a|\}|\n|\\){0,8}"#) {
            prop_assert_eq!(input(&arguments(&text)), text);
        }
    }
}
