//! The settings at the head of a page's source, in YAML or TOML.

use serde_json::{Map, Value};

use super::Document;
use crate::util::text;

const MAX_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct FrontMatter(Map<String, Value>);

impl FrontMatter {
    /// With the text after it. What does not parse as settings is text: `---` is a rule too.
    pub fn split(text: &str) -> Option<(Self, &str)> {
        let (opener, rest) = text.split_once('\n')?;
        let opener = Some(opener.trim_end()).filter(|opener| ["---", "+++"].contains(opener))?;
        let mut length = 0;
        let closer = rest.split_inclusive('\n').find(|line| {
            length += line.len();
            line.trim_end() == opener || opener == "---" && line.trim_end() == "..."
        })?;
        let source = Some(&rest[..length - closer.len()]).filter(|source| source.len() <= MAX_BYTES)?;
        let fields = match opener {
            _ if source.trim().is_empty() => Map::new(),
            "+++" => toml::from_str(source).ok()?,
            // A slip in one line must not publish a draft, so the other lines are then read one by one.
            _ => yaml(source).or_else(|| {
                let fields: Map<_, _> = source.lines().filter_map(yaml).flatten().collect();
                fields.keys().any(|key| ["title", "draft", "published"].contains(&key.as_str())).then_some(fields)
            })?,
        };
        Some((Self(fields), &rest[length..]))
    }

    pub fn apply(&self, document: Document) -> Document {
        Document {
            title: self.text("title").map_or(document.title, |title| text::one_line(&title, 200)),
            language: self.text("lang").or(document.language),
            is_draft: self.is_draft() || document.is_draft,
            ..document
        }
    }

    fn text(&self, name: &str) -> Option<String> {
        match self.0.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?.1 {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        }
    }

    fn is_draft(&self) -> bool {
        let is = |name, words: [&str; 2]| self.text(name).is_some_and(|text| words.contains(&&*text.to_lowercase()));
        is("draft", ["true", "yes"]) || is("published", ["false", "no"])
    }
}

fn yaml(source: &str) -> Option<Map<String, Value>> {
    serde_saphyr::from_str::<Value>(source).ok()?.as_object().cloned()
}
