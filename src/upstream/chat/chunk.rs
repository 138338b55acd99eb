//! One chunk of a Chat Completions stream. Only the fields that we use are parsed.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transcript::Usage;
use crate::upstream::decoder::count;
use crate::util::json;

#[derive(Deserialize)]
pub struct Chunk<'a> {
    #[serde(borrow)]
    pub choices: Option<Vec<Choice<'a>>>,
    pub usage: Option<Box<WireUsage>>,
    #[serde(borrow)]
    pub error: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub struct Choice<'a> {
    /// `message` is what a server that ignores `stream` sends.
    #[serde(borrow)]
    pub delta: Option<Piece<'a>>,
    #[serde(borrow)]
    pub message: Option<Box<Piece<'a>>>,
    pub finish_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Piece<'a> {
    /// A string, or on Mistral a list of thinking and text parts.
    #[serde(borrow)]
    pub content: Option<&'a RawValue>,
    #[serde(borrow)]
    pub refusal: Option<&'a RawValue>,
    #[serde(borrow)]
    pub reasoning: Option<&'a RawValue>,
    #[serde(borrow)]
    pub reasoning_content: Option<&'a RawValue>,
    pub reasoning_details: Option<Vec<Value>>,
    pub tool_calls: Option<Vec<CallPiece>>,
}

impl Piece<'_> {
    /// About how many bytes it adds to the reply.
    pub fn size(&self) -> usize {
        // The same reasoning often comes in several fields.
        let texts = [self.content, self.refusal, self.reasoning_content.or(self.reasoning)];
        let arguments = self.tool_calls.iter().flatten().filter_map(|call| call.function.as_ref()?.arguments.as_ref());
        let details =
            self.reasoning_details.iter().flatten().flat_map(Value::as_object).flat_map(|fields| fields.values());
        texts.iter().flatten().map(|text| text.get().len()).sum::<usize>()
            + arguments
                .chain(details)
                .map(|value| value.as_str().map_or_else(|| json::size(value), str::len))
                .sum::<usize>()
    }
}

#[derive(Deserialize)]
pub struct CallPiece {
    pub index: Option<i64>,
    pub id: Option<String>,
    pub function: Option<FunctionPiece>,
    pub extra_content: Option<Value>,
}

#[derive(Deserialize)]
pub struct FunctionPiece {
    pub name: Option<String>,
    /// A piece of a string, or from some servers the whole object.
    pub arguments: Option<Value>,
}

#[derive(Deserialize)]
pub struct WireUsage {
    prompt_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    total_tokens: Option<f64>,
    /// SGLang has it here, and not among the details.
    reasoning_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    cache_creation_input_tokens: Option<f64>,
    cost: Option<Value>,
    market_cost: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

impl From<WireUsage> for Usage {
    fn from(wire: WireUsage) -> Self {
        let dollars = |value: Option<Value>| value?.as_f64();
        let input = wire.prompt_tokens_details.unwrap_or_default();
        let cost = dollars(wire.cost);
        let (prompt, completion) = (count(wire.prompt_tokens), count(wire.completion_tokens));
        let thinking =
            count(wire.completion_tokens_details.unwrap_or_default().reasoning_tokens.or(wire.reasoning_tokens));
        // Most count thinking as part of the completion. Some count it beside that, and some only in the total.
        let beside = match wire.total_tokens.filter(|_| prompt > 0) {
            Some(total) => count(Some(total)).saturating_sub(prompt + completion),
            None => 0,
        };
        let beside = if thinking > completion + beside { thinking } else { beside };
        Self {
            input: prompt,
            cached_input: count(input.cached_tokens),
            cache_write: count(input.cache_write_tokens.or(wire.cache_creation_input_tokens)),
            output: completion + beside,
            reasoning: thinking.max(beside),
            // The gateway reports 0 when the customer's own provider key paid.
            cost: cost.filter(|cost| *cost > 0.0).or(dollars(wire.market_cost)).or(cost),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn thinking_is_counted_once_wherever_it_is_reported() {
        let details = json!({"reasoning_tokens": 40});
        for mut wire in [
            json!({"completion_tokens": 50, "total_tokens": 150, "completion_tokens_details": details}),
            json!({"completion_tokens": 10, "total_tokens": 150, "completion_tokens_details": details}),
            json!({"completion_tokens": 10, "completion_tokens_details": details}),
            json!({"completion_tokens": 50, "reasoning_tokens": 40}),
            json!({"completion_tokens": 10, "total_tokens": 150}),
        ] {
            wire["prompt_tokens"] = 100.into();
            let usage = Usage::from(WireUsage::deserialize(&wire).unwrap());
            assert_eq!((usage.input, usage.output, usage.reasoning), (100, 50, 40), "{wire}");
        }
    }
}
