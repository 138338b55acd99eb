//! Answers that must be JSON.

use serde_json::Value;

use super::schema;
use crate::transcript::citations::{Citable, strip_markers};
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::json;

const PARAM: &str = "text.format.schema";

pub struct Format {
    pub(super) wanted: JsonFormat,
    workers: Workers,
}

pub(super) enum Verdict {
    Valid(String),
    /// JSON that breaks the schema, and how.
    SchemaMismatch(String, String),
    NotJson(String),
}

impl Format {
    /// Refuses a schema that cannot be compiled.
    pub async fn new(wanted: JsonFormat, workers: Workers) -> Result<Self, Failure> {
        let format = Self { wanted, workers };
        format.fault(None).await?.map_or(Ok(format), |fault| Err(schema::unusable(PARAM, fault)))
    }

    pub(super) async fn judge(&self, reply: &str, citable: &Citable<'_>) -> Result<Verdict, Failure> {
        let (text, mut value) = match find_json(reply) {
            Ok(found) => found,
            Err(error) => return Ok(Verdict::NotJson(error.to_string())),
        };
        if self.wanted.schema.is_none() && !value.is_object() {
            return Ok(Verdict::NotJson("it is not an object".into()));
        }
        // The model's own text is kept where it can be, with its numbers spelt as they were.
        let text = if !citable.is_empty() && remove_markers(&mut value, citable) {
            value.to_string()
        } else {
            text.to_owned()
        };
        Ok(match self.fault(Some(&value)).await? {
            None => Verdict::Valid(text),
            Some(fault) => Verdict::SchemaMismatch(text, fault),
        })
    }

    async fn fault(&self, instance: Option<&Value>) -> Result<Option<String>, Failure> {
        let Some(wanted) = &self.wanted.schema else { return Ok(None) };
        schema::fault(&self.workers, wanted, instance, PARAM).await
    }
}

/// The reply itself, or the one object in it among a code fence or a few words.
fn find_json(reply: &str) -> serde_json::Result<(&str, Value)> {
    let whole = reply.trim();
    let unfenced = whole
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"))
        .map(|rest| rest.trim_start_matches("json").trim());
    let braces = whole.find('{').zip(whole.rfind('}')).and_then(|(start, end)| whole.get(start..=end));
    let parse = |text| json::parse(text).map(|value| (text, value));
    parse(whole).or_else(|error| unfenced.into_iter().chain(braces).find_map(|text| parse(text).ok()).ok_or(error))
}

fn remove_markers(value: &mut Value, citable: &Citable) -> bool {
    match value {
        Value::String(text) => {
            let std::borrow::Cow::Owned(stripped) = strip_markers(text, citable) else { return false };
            *text = stripped;
            true
        }
        Value::Array(items) => {
            items.iter_mut().map(|inner| remove_markers(inner, citable)).filter(|changed| *changed).count() > 0
        }
        Value::Object(fields) => {
            fields.values_mut().map(|inner| remove_markers(inner, citable)).filter(|changed| *changed).count() > 0
        }
        _ => false,
    }
}
