//! Reads the request fields that both APIs have, other than those for sampling.

use serde_json::{Value, json};

use super::field::Field;
use super::request::RunRequest;
use super::sampling;
use crate::tools::web::{self, ContextSize, DomainFilter};
use crate::upstream::JsonFormat;
use crate::util::failure::Failure;
use crate::util::strategy::Strategy;

const MAX_DOMAINS: usize = 100;

/// A request with the fields that both APIs spell alike.
pub fn common_fields(body: &Field) -> Result<RunRequest, Failure> {
    Ok(RunRequest {
        model: body.name("model")?.map(str::to_owned),
        strategy: strategy(body)?,
        options: sampling::options(body)?,
        max_output_tokens: sampling::max_output_tokens(body)?,
        max_tool_calls: body.count("max_tool_calls", 0..=u32::MAX)?,
        may_truncate: body.word("truncation", &["auto", "disabled"])? == Some("auto"),
        end_users: ["user", "safety_identifier"]
            .iter()
            .filter_map(|name| Some(body.value[name].as_str()?.to_owned()))
            .collect(),
        ..RunRequest::default()
    })
}

fn strategy(body: &Field) -> Result<Option<Strategy>, Failure> {
    let Some(fx) = body.object("fx")? else { return Ok(None) };
    let word = fx.word("strategy", &Strategy::CHOICES.map(|(word, _)| word))?;
    Ok(Strategy::CHOICES.into_iter().find_map(|(name, strategy)| (Some(name) == word).then_some(strategy)))
}

/// `details` holds the schema: the format itself in Responses, and an object inside it in Chat Completions.
pub fn json_format(format: &Field, details: &Field) -> Result<Option<JsonFormat>, Failure> {
    Ok(match format.word("type", &["text", "json_object", "json_schema"])?.ok_or_else(|| format.missing("type"))? {
        "text" => None,
        "json_object" => Some(JsonFormat::default()),
        _ => Some(JsonFormat {
            name: details.name("name")?.unwrap_or("response").to_owned(),
            description: details.text("description")?.map(str::to_owned),
            schema: Some(details.object("schema")?.ok_or_else(|| details.missing("schema"))?.value.clone()),
            strict: details.flag("strict")?.unwrap_or(false),
        }),
    })
}

pub fn function_parameters(function: &Field) -> Result<Value, Failure> {
    let given = function.object("parameters")?.map(|schema| schema.value).filter(|schema| **schema != json!({}));
    Ok(given.cloned().unwrap_or_else(|| json!({"type": "object", "properties": {}})))
}

pub fn web_options(tool: &Field) -> Result<web::Options, Failure> {
    let filters = tool.object("filters")?;
    let domains = |name| -> Result<Vec<String>, Failure> {
        let listed = filters.as_ref().map(|filters| filters.list(name, MAX_DOMAINS)).transpose()?.unwrap_or_default();
        listed
            .iter()
            .map(|domain| {
                DomainFilter::domain(domain.as_text()?)
                    .ok_or_else(|| domain.refuse("must be a domain, such as example.com"))
            })
            .collect()
    };
    // Chat Completions has the country one level deeper.
    let location = tool.object("user_location")?.map(|location| location.get("approximate").unwrap_or(location));
    let country = location.map(|location| location.name("country")).transpose()?.flatten();
    Ok(web::Options {
        filter: DomainFilter { allowed: domains("allowed_domains")?, blocked: domains("blocked_domains")? },
        country: country
            .filter(|code| code.len() == 2 && code.chars().all(|c| c.is_ascii_alphabetic()))
            .map(str::to_ascii_uppercase),
        context_size: match tool.word("search_context_size", &["low", "medium", "high"])? {
            Some("low") => ContextSize::Low,
            Some("high") => ContextSize::High,
            _ => ContextSize::Medium,
        },
        search_only: tool.flag("external_web_access")? == Some(false),
    })
}
