//! What a tool is.

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::transcript::ToolDeclaration;
use crate::transcript::{Entry, Part};
use crate::util::text;

pub const MAX_RESULT_CHARS: usize = 24_000;

#[async_trait]
pub trait Tool: Send + Sync {
    fn spec(&self) -> &ToolSpec;

    /// What the client is shown. The arguments may not fit the schema.
    fn activity(&self, arguments: &Value) -> Activity;

    /// The arguments fit the schema.
    async fn call(&self, arguments: Value) -> Result<Output, ToolError>;
}

/// Decides whether a call with valid arguments may run. A refusal is told to the model.
#[async_trait]
pub trait Gate: Send + Sync {
    async fn permit(&self, tool: &ToolSpec, arguments: &Value, transcript: &[Entry]) -> Result<(), String>;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Search {
        query: String,
    },
    OpenPage {
        url: String,
    },
    FindInPage {
        url: String,
        pattern: String,
    },
    /// A search of a knowledge base's passages.
    PassageSearch {
        query: String,
    },
    /// A search for deferred tools.
    ToolSearch {
        query: String,
    },
    Remote(RemoteCall),
    /// A call of a tool that works on the user's own machine. No server has one.
    Local {
        tool: String,
        subject: String,
    },
}

/// A call of another server's tool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RemoteCall {
    pub server: String,
    pub name: String,
    pub arguments: String,
    /// A digest of the server's label and URL, so that an approval cannot be used on another server.
    pub server_identity: String,
    /// The id of the approval that it runs on.
    pub approval: Option<String>,
}

impl Activity {
    /// Opening a page, or with a `find` argument searching it.
    pub fn reading(url: String, arguments: &Value) -> Self {
        match arguments["find"].as_str().filter(|pattern| !pattern.trim().is_empty()) {
            Some(pattern) => Self::FindInPage { url, pattern: pattern.to_owned() },
            None => Self::OpenPage { url },
        }
    }
}

#[derive(Debug, Default)]
pub struct Output {
    pub parts: Vec<Part>,
    pub provider: Option<&'static str>,
    pub cached: bool,
    /// For programs, not for the model.
    pub facts: Option<Value>,
    /// Whether the knowledge base that gave it is private.
    pub is_private: Option<bool>,
    /// The deferred tools that the model is to be told of from now on.
    pub found_tools: Vec<String>,
}

impl From<Vec<Part>> for Output {
    fn from(parts: Vec<Part>) -> Self {
        Self { parts, ..Self::default() }
    }
}

/// The call failed. The model is told why, and the run goes on.
#[derive(Debug)]
pub struct ToolError {
    pub message: String,
    pub provider: Option<&'static str>,
}

impl<T: std::fmt::Display> From<T> for ToolError {
    fn from(cause: T) -> Self {
        Self { message: cause.to_string(), provider: None }
    }
}

pub fn parse_arguments<T: DeserializeOwned>(arguments: Value) -> Result<T, ToolError> {
    Ok(serde_json::from_value(arguments)?)
}

pub struct ToolSpec {
    pub declaration: ToolDeclaration,
    /// It changes nothing, so it can run beside others and its result stays good.
    pub only_reads: bool,
    /// A call ends the run, until the client has approved it.
    pub needs_approval: bool,
    /// It works on what is the user's own, and gives nothing to cite.
    pub(super) is_local: bool,
    pub(super) tokens: usize,
    coerces_arguments: bool,
    /// `None` if the tool checks its own arguments.
    validator: Option<Result<jsonschema::Validator, String>>,
}

impl ToolSpec {
    pub fn reading(name: &str, description: &str, parameters: Value) -> Self {
        let declaration = ToolDeclaration { name: name.into(), description: description.into(), parameters };
        Self { is_local: false, ..Self::local(declaration, true) }
    }

    pub fn local(declaration: ToolDeclaration, only_reads: bool) -> Self {
        let validator =
            jsonschema::options().offline().build(&declaration.parameters).map_err(|error| error.to_string());
        Self {
            only_reads,
            is_local: true,
            coerces_arguments: true,
            validator: Some(validator),
            ..Self::foreign(declaration, false)
        }
    }

    /// Another server's tool. Its schema could take forever to check, so that server does the checking.
    pub fn foreign(declaration: ToolDeclaration, needs_approval: bool) -> Self {
        Self {
            tokens: super::fit::declaration_tokens(&declaration),
            declaration,
            only_reads: false,
            needs_approval,
            is_local: false,
            coerces_arguments: false,
            validator: None,
        }
    }

    /// For a tool whose arguments we do not know the meaning of: an amount must not be brought into range.
    pub fn verbatim(self) -> Self {
        Self { coerces_arguments: false, ..self }
    }

    pub fn name(&self) -> &str {
        &self.declaration.name
    }

    /// Corrects mistakes that have one obvious meaning, such as "5" for 5, or an enum value in the wrong case.
    pub(super) fn coerce_arguments(&self, arguments: &mut Value) {
        let schema = &self.declaration.parameters;
        let Some(arguments) = arguments.as_object_mut().filter(|_| self.coerces_arguments) else { return };
        let is_required = |name: &str| {
            schema["required"].as_array().is_some_and(|names| names.iter().any(|required| required == name))
        };
        arguments.retain(|name, value| is_required(name) || !(value.is_null() || *value == ""));
        for (name, value) in arguments {
            let rule = &schema["properties"][name];
            let number =
                value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite());
            let spelt = |option: &&Value| {
                option.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b.trim()))
            };
            if let Some(number) = number.filter(|_| rule["type"] == "integer") {
                let at_least = rule["minimum"].as_f64().map_or(number, |minimum| number.max(minimum));
                *value = (rule["maximum"].as_f64().map_or(at_least, |maximum| at_least.min(maximum)) as i64).into();
            } else if let Some(flag) = value.as_str().and_then(|word| word.trim().to_lowercase().parse::<bool>().ok())
                && rule["type"] == "boolean"
            {
                *value = flag.into();
            } else if rule["type"] == "string" && value.is_number() {
                *value = value.to_string().into();
            } else if let Some(option) = rule["enum"].as_array().and_then(|options| options.iter().find(spelt)) {
                *value = option.clone();
            }
        }
    }

    pub(super) fn lacks_required(&self, arguments: &Value) -> bool {
        let required = self.declaration.parameters["required"].as_array().into_iter().flatten();
        required.filter_map(Value::as_str).any(|name| arguments.get(name).is_none())
    }

    pub(super) fn validate(&self, arguments: &Value) -> Result<(), String> {
        let Some(validator) = &self.validator else {
            return arguments.as_object().map(drop).ok_or_else(|| "The arguments must be a JSON object.".into());
        };
        let errors = validator.as_ref().map_err(Clone::clone)?.iter_errors(arguments).take(5);
        let faults: Vec<_> =
            errors.map(|error| text::one_line(&format!("{} {}", error.instance_path(), error.masked()), 200)).collect();
        if faults.is_empty() { Ok(()) } else { Err(format!("Invalid arguments: {}.", faults.join("; "))) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn slips_are_mended_and_real_faults_named() {
        let properties =
            json!({"q": {"type": "string"}, "n": {"type": "integer", "maximum": 20}, "when": {"enum": ["day"]}});
        let spec = ToolSpec::reading("f", "", json!({"type": "object", "properties": properties, "required": ["q"]}));
        let mut arguments = json!({"q": 2024, "n": " 99", "when": "Day", "site": null});
        spec.coerce_arguments(&mut arguments);
        assert_eq!(arguments, json!({"q": "2024", "n": 20, "when": "day"}));
        assert!(spec.validate(&arguments).is_ok());
        let fault = spec.validate(&json!({"when": "decade"})).unwrap_err();
        assert!(fault.contains("/when") && fault.contains("\"q\""), "{fault}");
    }
}
