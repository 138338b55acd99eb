//! Checking JSON against a caller's schema. References can make a small one take forever, so a child process does it.

use serde_json::{Value, json};

use crate::util::failure::Failure;
use crate::util::isolate::{self, Job, Workers};
use crate::util::text;

pub const SCHEMA_JOB: Job = Job { name: "schema", cpu_seconds: 1 };

/// What is wrong with the instance, or with the schema itself. `param` is the request field that has the schema.
pub async fn fault(
    workers: &Workers,
    schema: &Value,
    instance: Option<&Value>,
    param: &str,
) -> Result<Option<String>, Failure> {
    let job = json!({"schema": schema, "instances": Vec::from_iter(instance)}).to_string();
    workers.in_child(SCHEMA_JOB, job.as_bytes()).await.map_err(|error| match error {
        isolate::Error::Helper(_) => Failure::internal(error.to_string()),
        _ => unusable(param, error),
    })
}

pub fn unusable(param: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::invalid(param, format!("The schema cannot be used: {cause}.")).code("invalid_json_schema")
}

/// The child's side of `fault`.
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
