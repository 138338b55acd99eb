//! Whether a model can use our tools, for `doctor`.

use std::sync::Arc;

use super::{Tool, prompt};
use crate::transcript::Entry;
use crate::upstream::{Model, ModelInput, Sampling};
use crate::util::failure::Failure;

/// No model can know the answer, so it must search.
const QUESTION: &str = "What is the default value of the berth_timeout setting?";
/// Room for a model that thinks first.
const MAX_TOKENS: u64 = 2000;

/// Asks as a run's first step would. Gives the name of the tool that was called, or what was wrong with the reply.
pub async fn try_tools(model: &dyn Model, tools: &[Arc<dyn Tool>]) -> Result<Result<String, String>, Failure> {
    let (entries, options, system) = ([Entry::user(QUESTION)], Sampling::default(), prompt::research());
    let declared: Vec<_> = tools.iter().map(|tool| &tool.spec().declaration).collect();
    let request = ModelInput {
        system: &system,
        tools: &declared,
        max_tokens: Some(MAX_TOKENS),
        ..ModelInput::probe(&entries, &options)
    };
    let reply = model.reply(&request, &mut |_| {}).await?;
    let Some(call) = reply.calls.into_iter().next() else { return Ok(Err("it answered without searching".into())) };
    let spec = tools.iter().map(|tool| tool.spec()).find(|spec| spec.name() == call.name);
    let is_valid = spec.zip(serde_json::from_str(&call.arguments).ok()).is_some_and(|(spec, mut arguments)| {
        spec.coerce_arguments(&mut arguments);
        spec.validate(&arguments).is_ok()
    });
    Ok(if is_valid { Ok(call.name) } else { Err(format!("its call of {} was not valid", call.name)) })
}
