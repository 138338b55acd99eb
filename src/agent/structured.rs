//! Answers that must be JSON.

use serde_json::{Value, json};

use crate::transcript::citations::{Citable, strip_markers};
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::util::isolate::{self, Job, Workers};
use crate::util::{json, text};

/// A run does up to four of these: one for the schema, and one for each try at the answer.
pub const SCHEMA_JOB: Job = Job { name: "schema", cpu_seconds: 1 };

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
        format.fault(None).await?.map_or(Ok(format), |fault| Err(unusable(fault)))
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

    /// References can make a small schema take forever, so a child process does the checking.
    async fn fault(&self, instance: Option<&Value>) -> Result<Option<String>, Failure> {
        let Some(schema) = &self.wanted.schema else { return Ok(None) };
        let job = json!({"schema": schema, "instances": Vec::from_iter(instance)}).to_string();
        self.workers.in_child(SCHEMA_JOB, job.as_bytes()).await.map_err(|error| match error {
            isolate::Error::Helper(_) => Failure::internal(error.to_string()),
            _ => unusable(error),
        })
    }
}

fn unusable(cause: impl std::fmt::Display) -> Failure {
    Failure::invalid("text.format.schema", format!("The schema cannot be used: {cause}.")).code("invalid_json_schema")
}

/// The child's side of `Format::fault`.
pub fn check_schema_job(input: &[u8]) -> Option<String> {
    let check = || -> Result<(), String> {
        let job: Value = serde_json::from_slice(input).map_err(|error| error.to_string())?;
        let validator = jsonschema::options().offline().build(&job["schema"]).map_err(|error| error.to_string())?;
        let errors =
            job["instances"].as_array().into_iter().flatten().flat_map(|instance| validator.iter_errors(instance));
        let faults: Vec<_> =
            errors.take(5).map(|error| format!("{} {}", error.instance_path(), error.masked())).collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    };
    check().err().map(|fault| text::one_line(&fault, 600))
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
