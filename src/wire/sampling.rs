//! The fields that steer the model. Each API also takes the other's names, which apps carry over.

use serde_json::Value;

use crate::upstream::Sampling;
use crate::util::failure::Failure;
use crate::wire::field::Field;

const EFFORTS: &[&str] = &["none", "minimal", "low", "medium", "high", "xhigh", "max"];
/// What vLLM, llama.cpp and hosted vendors add to Chat Completions.
const EXTENSIONS: &[&str] = &[
    "top_k",
    "top_a",
    "min_p",
    "typical_p",
    "min_tokens",
    "repetition_penalty",
    "repeat_penalty",
    "repeat_last_n",
    "chat_template_kwargs",
    "thinking",
    "enable_thinking",
    "thinking_budget",
];
/// The loop cannot honour these. A grammar would bind its tool calls too.
const UNSUPPORTED: &[&str] = &[
    "n",
    "logprobs",
    "logit_bias",
    "modalities",
    "audio",
    "functions",
    "function_call",
    "grammar",
    "json_schema",
    "structured_outputs",
    "guided_json",
    "guided_regex",
    "guided_choice",
    "guided_grammar",
];

pub fn options(body: &Field) -> Result<Sampling, Failure> {
    let stop = match body.get("stop").filter(|stop| stop.value.is_string()) {
        Some(one) => vec![one],
        None => body.list("stop", 16)?,
    };
    let seed = body.get("seed").map(|seed| seed.value.as_i64().ok_or_else(|| seed.refuse("must be a whole number")));
    Ok(Sampling {
        temperature: body.number("temperature", 0.0..=2.0)?,
        top_p: body.number("top_p", 0.0..=1.0)?,
        presence_penalty: body.number("presence_penalty", -2.0..=2.0)?,
        frequency_penalty: body.number("frequency_penalty", -2.0..=2.0)?,
        effort: effort(body)?.map(str::to_owned),
        stop: stop.iter().map(|word| word.as_text().map(str::to_owned)).collect::<Result<_, _>>()?,
        seed: seed.transpose()?,
        parallel_tool_calls: body.flag("parallel_tool_calls")?,
        provider_options: body.object("providerOptions")?.map(|field| field.value.clone()),
        provider: body.get("provider").map(|field| field.value.clone()),
        extensions: EXTENSIONS
            .iter()
            .filter_map(|name| Some(((*name).to_owned(), body.get(name)?.value.clone())))
            .collect(),
    })
}

fn effort(body: &Field) -> Result<Option<&'static str>, Failure> {
    let flat = body.word("reasoning_effort", EFFORTS)?;
    let Some(reasoning) = body.object("reasoning")? else { return Ok(flat) };
    if let Some(budget) = reasoning.get("max_tokens") {
        return Err(budget.unsupported("this field (use 'reasoning.effort')"));
    }
    let switched = reasoning.flag("enabled")?.map(|is_on| if is_on { "medium" } else { "none" });
    Ok(reasoning.word("effort", EFFORTS)?.or(flat).or(switched))
}

pub fn max_output_tokens(body: &Field) -> Result<Option<u64>, Failure> {
    let mut names = ["max_output_tokens", "max_completion_tokens", "max_tokens"].into_iter();
    names.find_map(|name| body.count(name, 1..=u32::MAX).transpose()).transpose()
}

/// Refuses the fields that neither API takes, and `others`. Apps send many with their default values, which change nothing.
pub fn refuse_unless_default(body: &Field, others: &[&str]) -> Result<(), Failure> {
    let is_default = |field: &Field| match field.value {
        Value::Array(items) => items.iter().all(|item| item == "text"),
        Value::Object(fields) => fields.iter().all(|(name, value)| name == "type" && value == "text"),
        Value::Number(number) => field.path == "n" && number.as_u64() == Some(1),
        other => *other == false || *other == "" || *other == "none" || *other == "auto",
    };
    let mut fields = UNSUPPORTED.iter().chain(others).filter_map(|name| body.get(name));
    fields.find(|field| !is_default(field)).map_or(Ok(()), |field| Err(field.unsupported("this field")))
}
