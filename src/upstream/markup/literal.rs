//! Arguments that are nearly JSON: Python's keywords and quotes, and Gemma's bare keys.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::util::{json, text};

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    text::pattern(
        r#"(?xs)
        (?: <\|"\|> | <escape> ) (?<raw> .*? ) (?: <\|"\|> | <escape> )
        | (?<quoted> " (?: [^"\\] | \\. )* " | ' (?: [^'\\] | \\. )* ' )
        | (?<key> [A-Za-z_] [A-Za-z0-9_-]* ) [\ ]* [:=]
        | [A-Za-z0-9_.+-]+ | [^\s]"#,
    )
});

/// The value between the brackets that `text` starts with, and the text after them.
pub fn read(text: &str) -> Option<(Value, &str)> {
    let (mut json, mut depth) = (String::new(), 0usize);
    for token in TOKEN.captures_iter(text) {
        let whole = token.get(0)?;
        if let Some(raw) = token.name("raw") {
            json.push_str(&Value::from(raw.as_str()).to_string());
        } else if let Some(quoted) = token.name("quoted") {
            push_string(&text[quoted.start() + 1..quoted.end() - 1], &mut json);
        } else if let Some(key) = token.name("key") {
            json.extend(["\"", key.as_str(), "\":"]);
        } else {
            let symbol = match whole.as_str() {
                "True" => "true",
                "False" => "false",
                "None" => "null",
                "(" => "{",
                ")" => "}",
                // An open quote means that the text was cut.
                "\"" | "'" | "<" => return None,
                other => other,
            };
            if matches!(symbol, "}" | "]") {
                json.truncate(json.trim_end_matches(',').len());
                depth = depth.checked_sub(1)?;
            }
            depth += usize::from(matches!(symbol, "{" | "["));
            json.push_str(symbol);
        }
        if depth == 0 {
            return Some((json::parse(&json).ok()?, &text[whole.end()..]));
        }
    }
    None
}

/// Writes the inside of either kind of quotes as a JSON string.
fn push_string(inside: &str, json: &mut String) {
    json.push('"');
    let mut chars = inside.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some('\'') => json.push('\''),
                escaped => json.extend(['\\'].into_iter().chain(escaped)),
            },
            '"' | '\n' | '\r' | '\t' => json.extend(c.escape_default()),
            _ => json.push(c),
        }
    }
    json.push('"');
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn python_and_gemma_arguments_are_read() {
        let expected = json!({"q": "it's \"a\": (b)\n", "n": [1, -2.5e3], "on": true});
        for text in [
            r#"(q='it\'s "a": (b)\n', n=[1, -2.5e3], on=True,) rest"#,
            "{q:<|\"|>it's \"a\": (b)\n<|\"|>,n:[1,-2.5e3],on:true} rest",
        ] {
            assert_eq!(read(text), Some((expected.clone(), " rest")));
        }
        assert_eq!(read(r#"{"q": "cut}"#), None);
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn json_is_read_as_itself(key in "\\PC{0,6}", text in r#"(['"\\(){}=:\n é]|True|<\|"\|>){0,12}"#) {
            let value = json!({key: [text, null, 1.5]});
            let written = value.to_string();
            prop_assert_eq!(read(&written), Some((value, "")));
        }
    }
}
