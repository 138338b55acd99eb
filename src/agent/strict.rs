//! Holds the model to the schemas of the client's strict tools. A call that breaks one never reaches the client.

use std::collections::HashMap;

use serde_json::Value;

use super::main_loop::schema_check_out_of_time;
use super::state::AgentLoop;
use super::{Outcome, Phase, budget, schema};
use crate::transcript::citations::Evidence;
use crate::transcript::{Assistant, ClientTool, Entry, Part, ToolCall, ToolResult};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::json;

const MAX_RETRIES: u32 = 2;

/// What is wrong with each call, by its position in the reply.
type Faults = HashMap<usize, String>;

impl AgentLoop {
    pub(super) async fn invalid_client_calls(&self, calls: &[ToolCall]) -> Result<Faults, Failure> {
        let (mut faults, deadline) = (Faults::new(), budget::work_deadline(self.plan.started, &self.plan.limits));
        for (at, call) in calls.iter().enumerate() {
            if let Some((tool, workers)) =
                self.client_tool(&call.name).filter(|tool| tool.is_strict).zip(self.plan.workers.as_ref())
            {
                let checked = tokio::time::timeout_at(deadline, fault(workers, tool, &call.arguments)).await;
                faults.extend(checked.map_err(|_| schema_check_out_of_time())??.map(|fault| (at, fault)));
            }
        }
        Ok(faults)
    }

    /// None of the reply's calls is made, since the valid ones would end the run before the others were corrected.
    pub(super) fn refuse_calls(
        &mut self,
        assistant: Assistant,
        evidence: Vec<Evidence>,
        faults: Result<Faults, Failure>,
    ) -> Option<Outcome> {
        self.invalid_calls += 1;
        let faults = faults.and_then(|faults| match faults.iter().min().filter(|_| self.invalid_calls > MAX_RETRIES) {
            Some((at, fault)) => {
                let (name, tries) = (&assistant.calls[*at].name, MAX_RETRIES + 1);
                let message =
                    format!("The model's call of '{name}' did not fit its strict schema in {tries} tries: {fault}.");
                Err(Failure::bad_gateway(message).code("invalid_function_arguments").quoting_upstream().do_not_retry())
            }
            None => Ok(faults),
        });
        self.emit_reply_ended(&assistant, if faults.is_ok() { Phase::Commentary } else { Phase::Unfinished }, evidence);
        let faults = match faults {
            Ok(faults) => faults,
            Err(failure) => return Some(Outcome::Failed(failure)),
        };
        let results = assistant.calls.iter().enumerate().map(|(at, call)| {
            let note = match faults.get(&at) {
                Some(fault) => {
                    format!("Error: not run, as its arguments are invalid: {fault}. Correct them and call again.")
                }
                None => "Not run, as another call beside it was invalid. Call again.".into(),
            };
            Entry::ToolResult(ToolResult::new(&call.id, vec![Part::Note(note)]))
        });
        let results: Vec<_> = results.collect();
        self.plan.transcript.extend([Entry::Assistant(assistant)].into_iter().chain(results));
        None
    }
}

async fn fault(workers: &Workers, tool: &ClientTool, arguments: &str) -> Result<Option<String>, Failure> {
    let wanted = &tool.declaration.parameters;
    let arguments: Value = match json::parse(arguments) {
        Ok(arguments) => arguments,
        Err(error) => return Ok(Some(format!("they are not JSON ({error})"))),
    };
    let Some(fault) = schema::fault(workers, wanted, Some(&arguments), "tools").await? else { return Ok(None) };
    // The schema is compiled only now, as most of a request's tools are never called. So it may itself be the fault.
    match schema::fault(workers, wanted, None, "tools").await? {
        Some(own) => Err(schema::unusable("tools", format_args!("in '{}', {own}", tool.name))),
        None => Ok(Some(fault)),
    }
}
