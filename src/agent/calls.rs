//! The tool calls of one step: checked, run side by side, and answered in order.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::call_memory::CallMemory;
use super::state::AgentLoop;
use super::{Activity, Event, Output, Tool, ToolError, ToolReport, budget, condense, prompt};
use crate::transcript::{Entry, Part, ToolCall, ToolResult};
use crate::util::{json, text};

const MAX_AT_ONCE: usize = 8;
const CORRECT_IT: &str = "Correct them and call again.";
const REPEATED: &str = "You made this call before, and its result is above. Use that, or try something else.";

/// One call outside any run, with the same checks.
pub async fn call_alone(tool: &dyn Tool, mut arguments: Value) -> Result<ToolResult, ToolError> {
    tool.spec().coerce_arguments(&mut arguments);
    tool.spec().validate(&arguments).map_err(|fault| format!("{fault} {CORRECT_IT}"))?;
    Ok(CallMemory::new(&[]).prepare_result("", tool.call(arguments).await?.parts))
}

type Finished = (Result<Output, ToolError>, Duration);

enum Work {
    /// Dropping the handle stops the tool, and a panic in it costs this call only.
    Running(AbortOnDropHandle<Finished>),
    Refused(String),
    Repeated,
    Unknown,
}

struct Started {
    call: ToolCall,
    identity: String,
    work: Work,
}

impl AgentLoop {
    pub(super) async fn run_calls(&mut self, calls: Vec<ToolCall>) {
        let mut started: VecDeque<Started> = VecDeque::new();
        for call in calls {
            let tool = self.plan.tools.iter().find(|tool| tool.spec().name() == call.name).cloned();
            // A call that changes something runs alone.
            let is_barrier = tool.as_ref().is_some_and(|tool| !tool.spec().only_reads);
            self.finish_calls(&mut started, if is_barrier { 0 } else { MAX_AT_ONCE - 1 }).await;
            let next = match tool {
                Some(tool) => self.start(call, tool, &mut started).await,
                None => {
                    if self.plan.reports_skipped_calls {
                        self.report_start(Activity::Local { tool: call.name.clone(), subject: call.arguments.clone() });
                    }
                    Started { call, identity: String::new(), work: Work::Unknown }
                }
            };
            started.push_back(next);
            if is_barrier {
                self.finish_calls(&mut started, 0).await;
                self.calls.forget_results();
            }
        }
        self.finish_calls(&mut started, 0).await;
    }

    async fn start(&mut self, call: ToolCall, tool: Arc<dyn Tool>, started: &mut VecDeque<Started>) -> Started {
        let spec = tool.spec();
        let parsed = json::parse::<Value>(&call.arguments).map(|mut arguments| {
            spec.coerce_arguments(&mut arguments);
            arguments.sort_all_objects();
            arguments
        });
        let arguments = parsed.as_ref().unwrap_or(&Value::Null);
        let identity = format!("{} {arguments}", call.name);
        if self.plan.debug {
            tracing::info!(tool = call.name, arguments = text::one_line(&call.arguments, 2000), "tool call");
        }
        if started.iter().any(|other| other.identity == identity) {
            self.finish_calls(started, 0).await;
        }
        if spec.only_reads && self.calls.answered.contains(&identity) {
            if self.plan.reports_skipped_calls {
                self.report_start(tool.activity(arguments));
            }
            return Started { call, identity, work: Work::Repeated };
        }

        let mut activity = tool.activity(arguments);
        if let Activity::Remote(remote) = &mut activity {
            remote.approval = self.approval_of(&call);
        }
        self.report_start(activity);
        let work = match parsed {
            Err(error) => Work::Refused(format!("The arguments are not valid JSON ({error}). {CORRECT_IT}")),
            Ok(arguments) => match self.admit(&*tool, &arguments).await {
                Ok(()) => self.spawn(tool, arguments),
                Err(refusal) => Work::Refused(refusal),
            },
        };
        Started { call, identity, work }
    }

    fn report_start(&self, activity: Activity) {
        self.emitter.emit(Event::ToolStarted(Box::new(activity)));
        self.emitter.outbox().tool_calls += 1;
    }

    fn approval_of(&self, call: &ToolCall) -> Option<String> {
        self.plan.approved.iter().find(|approved| approved.call.id == call.id).map(|approved| approved.id.clone())
    }

    async fn admit(&mut self, tool: &dyn Tool, arguments: &Value) -> Result<(), String> {
        tool.spec().validate(arguments).map_err(|fault| {
            let search =
                self.search_instead().filter(|_| tool.spec().only_reads && tool.spec().lacks_required(arguments));
            format!("{fault} {}", search.as_deref().unwrap_or(CORRECT_IT))
        })?;
        if let Some(max) = self.plan.limits.tool_calls.filter(|max| self.progress.tool_calls >= *max) {
            return Err(format!("Not run: the limit of {max} tool calls is reached."));
        }
        if let Some(gate) = &self.plan.gate {
            gate.permit(tool.spec(), arguments, &self.plan.transcript).await?;
        }
        self.progress.tool_calls += 1;
        Ok(())
    }

    fn spawn(&self, tool: Arc<dyn Tool>, arguments: Value) -> Work {
        let began = Instant::now();
        let deadline = budget::work_deadline(self.plan.started, &self.plan.limits);
        let span = tracing::debug_span!("tool", name = tool.spec().name());
        let work = async move {
            let outcome = tokio::time::timeout_at(deadline, tool.call(arguments)).await;
            (outcome.unwrap_or_else(|_| Err("The run's time is up.".into())), began.elapsed())
        };
        Work::Running(AbortOnDropHandle::new(tokio::spawn(work.instrument(span))))
    }

    /// Waits for the oldest calls and records their results, until only `keep` are still running.
    async fn finish_calls(&mut self, started: &mut VecDeque<Started>, keep: usize) {
        while started.len() > keep
            && let Some(Started { call, identity, work }) = started.pop_front()
        {
            let result = match work {
                Work::Running(task) => {
                    let mut finished = task.await.unwrap_or_else(|_| (Err("The tool crashed.".into()), Duration::ZERO));
                    self.count_repeats(&call, &identity, finished.0.is_ok());
                    if let Ok(output) = &mut finished.0 {
                        self.calls.answered.insert(identity);
                        self.calls.successes += 1;
                        self.condense(&mut output.parts);
                    }
                    self.report(call, finished)
                }
                Work::Refused(why) => {
                    self.count_repeats(&call, &identity, false);
                    self.report(call, (Err(why.into()), Duration::ZERO))
                }
                Work::Repeated => {
                    self.progress.repeats += 1;
                    self.answer_skipped(call, Ok(vec![Part::Note(REPEATED.into())].into()))
                }
                Work::Unknown => {
                    let why = self.no_such_tool(&call.name);
                    self.answer_skipped(call, Err(why.into()))
                }
            };
            self.plan.transcript.push(Entry::ToolResult(result));
        }
    }

    /// A local call that failed will fail again, until something has changed.
    fn count_repeats(&mut self, call: &ToolCall, identity: &str, succeeded: bool) {
        let mut specs = self.plan.tools.iter().map(|tool| tool.spec());
        let Some(spec) = specs.find(|spec| spec.is_local && spec.name() == call.name) else { return };
        if !succeeded {
            self.progress.repeats += u32::from(!self.calls.failed.insert(identity.to_owned()));
        } else if !spec.only_reads {
            self.progress.repeats = 0;
            self.calls.failed.clear();
        }
    }

    /// Leaves out what a model would pay for and not need. Quotes stay as they were found.
    fn condense(&self, parts: &mut Vec<Part>) {
        if self.plan.model().is_some() {
            condense::drop_inner_links(parts);
            if self.is_direct() {
                condense::keep_best(parts);
            }
        }
    }

    /// The next step for a model that has found nothing yet, and has nothing to do but answer.
    fn search_instead(&self) -> Option<String> {
        let is_lost = !self.calls.has_source && self.plan.client_tools.is_empty() && !self.query.is_empty();
        self.plan.search_tool.filter(|_| is_lost).map(|tool| prompt::search_instead(tool, &self.query))
    }

    fn no_such_tool(&self, name: &str) -> String {
        let names: Vec<_> =
            self.hosted_declarations().chain(self.client_declarations()).map(|tool| tool.name.as_str()).collect();
        let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        let next = self.search_instead().map(|next| format!(" {next}")).unwrap_or_default();
        format!("there is no tool named '{}'. Tools on offer: {others}.{next}", text::one_line(name, 100))
    }

    fn answer_skipped(&mut self, call: ToolCall, outcome: Result<Output, ToolError>) -> ToolResult {
        if self.plan.reports_skipped_calls {
            return self.report(call, (outcome, Duration::ZERO));
        }
        let failed = |error: ToolError| vec![Part::Note(format!("Error: {}", error.message))];
        ToolResult::new(&call.id, outcome.map_or_else(failed, |output| output.parts))
    }

    fn report(&mut self, call: ToolCall, (outcome, elapsed): Finished) -> ToolResult {
        let (output, error) = match outcome {
            Ok(output) => (output, None),
            Err(ToolError { message, provider }) => {
                // A local tool can quote a file, whose lines must stay as they are. Another's error may be a stranger's text.
                let is_local =
                    self.plan.tools.iter().any(|tool| tool.spec().is_local && tool.spec().name() == call.name);
                let line = text::one_line(&message, 2000);
                let shown = if is_local { text::clip(&message, 20_000) } else { &line };
                (Output { provider, ..vec![Part::Note(format!("Error: {shown}"))].into() }, Some(line))
            }
        };
        self.reveal_tools(&output.found_tools);
        let prepared = self.calls.prepare_result(&call.id, output.parts);
        let result = ToolResult { is_private: output.is_private, found_tools: output.found_tools, ..prepared };
        let was_approved = self.approval_of(&call).is_some();
        let report = ToolReport {
            call,
            result: result.clone(),
            provider: output.provider,
            cached: output.cached,
            facts: output.facts,
            was_approved,
            elapsed,
            error,
        };
        self.emitter.emit(Event::ToolFinished(Box::new(report)));
        result
    }
}
