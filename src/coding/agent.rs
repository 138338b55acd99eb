//! One turn: the loop with the workspace's tools, read into the screen and the session.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;

use super::permissions::{Permissions, Question, Rules, WebGate, is_denial};
use super::process::{Processes, end_with_this_program};
use super::tools::{self, Context};
use super::{Screen, Session, Settings, approval, instructions};
use crate::agent;
use crate::agent::{Event, Outcome, Plan, Recorder, StopReason, Summary, Tool};
use crate::net::Net;
use crate::tools::web::{self, Payer, Web};
use crate::transcript::Entry;
use crate::upstream::{Model, Upstream, UpstreamModel};
use crate::util::failure::Failure;
use crate::util::isolate::Workers;

/// A history this small fits any window, so the upstream is not asked for its size.
const SMALL_HISTORY_TOKENS: usize = 500;

pub struct CodingAgent {
    /// The shell's `/model` and `/mode` commands change these.
    pub settings: Settings,
    pub session: Session,
    pub(super) context: Arc<Context>,
    pub upstream: Arc<Upstream>,
    web: Web,
    tools: Vec<Arc<dyn Tool>>,
    questions: mpsc::Receiver<Question>,
}

#[derive(Default)]
pub struct Turn {
    pub answer: String,
    pub calls: Vec<Value>,
    pub citations: Vec<Value>,
    /// `None` if the loop never started.
    pub summary: Option<Summary>,
    pub failure: Option<Failure>,
    pub was_interrupted: bool,
    pub denied_calls: usize,
    pub elapsed: Duration,
}

impl CodingAgent {
    pub fn new(settings: Settings, session: Session) -> Result<Self, String> {
        let (rules, (user, questions)) = (Rules::of(&settings.workspace), mpsc::channel(1));
        rules.list()?;
        let context = Arc::new(Context {
            workspace: settings.workspace.clone(),
            permissions: Arc::new(Permissions::new(rules, approval::is_possible().then_some(user))),
            processes: Arc::new(Processes::new(settings.hidden_variables.clone())),
            secrets: settings.secrets.clone(),
            keeper: Default::default(),
        });
        end_with_this_program(&context.processes).map_err(|error| error.to_string())?;
        let net = Net::new(settings.net.clone());
        let web = Web::new(settings.search.clone(), &net, Workers::new(settings.helper.clone()), Arc::default());
        let upstream = Arc::new(Upstream::new(settings.upstream.clone(), &net));
        Ok(Self { tools: tools::all(&context).collect(), settings, session, context, upstream, web, questions })
    }

    pub fn payer(&self) -> Payer {
        let upstream_key = self.settings.key.as_ref().map(|(key, _)| key.clone());
        Payer { owner: String::new(), upstream_key, is_trusted: true }
    }

    pub async fn models(&self) -> Result<Vec<String>, Failure> {
        let listed = self.upstream.catalog.models(self.payer().upstream_key.as_ref()).await?;
        Ok(listed.iter().map(|model| model.id.clone()).collect())
    }

    pub async fn model(&mut self) -> Result<UpstreamModel, Failure> {
        if self.settings.key.is_none() && self.upstream.needs_key() {
            let message = "There is no API key. Run `fx-agent setup`, set FX_API_KEY, or set FX_GATEWAY_BASE_URL to a local model.";
            return Err(Failure::new(http::StatusCode::UNAUTHORIZED, message));
        }
        let unnamed = |why: &str| format!("No model is named, and the upstream gave none. Set FX_MODEL. {why}");
        let name = match self.settings.model.clone() {
            Some(name) => name,
            None => {
                let listed = self
                    .upstream
                    .catalog
                    .default_model(self.payer().upstream_key.as_ref())
                    .await
                    .map_err(|failure| Failure { message: unnamed(&failure.message), ..failure });
                listed?.ok_or_else(|| Failure::bad_gateway(unnamed("Its list has none that it runs itself.")))?
            }
        };
        self.settings.model = Some(name.clone());
        Ok(self.upstream.model(&name, self.payer().upstream_key.as_ref()))
    }

    pub async fn turn(&mut self, prompt: &str, screen: &mut Screen) -> Turn {
        let (mut turn, began) = (Turn::default(), std::time::Instant::now());
        turn.failure = self.run(prompt, screen, &mut turn).await.err();
        turn.elapsed = began.elapsed();
        screen.end_line();
        turn
    }

    async fn run(&mut self, prompt: &str, screen: &mut Screen, turn: &mut Turn) -> Result<(), Failure> {
        let mut interrupts = signal(SignalKind::interrupt()).map_err(|error| Failure::internal(error.to_string()))?;
        let mut events = tokio::select! {
            plan = self.plan(prompt, screen) => agent::run(plan?),
            _ = interrupts.recv() => {
                turn.was_interrupted = true;
                return Ok(());
            }
        };
        let mut recorder = Recorder::with_stop_notes();
        loop {
            tokio::select! {
                // What led up to a question is shown before it.
                biased;
                _ = interrupts.recv() => events.stop(Outcome::Cancelled),
                event = events.next() => {
                    let Some(event) = event else { return Ok(()) };
                    screen.show(&event);
                    self.session.add(recorder.record(&event)).map_err(Failure::internal)?;
                    self.session.follow(&event).map_err(Failure::internal)?;
                    recorder.answer().clone_into(&mut turn.answer);
                    turn.note(event)?;
                }
                Some(question) = self.questions.recv() => {
                    if !self.put_to_user(question, screen).map_err(Failure::internal)? {
                        events.stop(Outcome::Cancelled);
                    }
                }
            }
        }
    }

    /// False if the user stopped the turn instead.
    fn put_to_user(
        &mut self,
        Question { request, reason, answer }: Question,
        screen: &mut Screen,
    ) -> Result<bool, String> {
        // Its turn is over.
        if answer.is_closed() {
            return Ok(true);
        }
        self.session.set_waiting(true)?;
        let Some(given) = approval::ask(request, reason, screen) else { return Ok(false) };
        self.session.set_waiting(false)?;
        let _ = answer.send(given);
        Ok(true)
    }

    /// About how many tokens the next turn starts with, and the size of the model's window if that is known.
    pub async fn context_use(&mut self) -> (usize, Option<u64>) {
        let declared = self.tools.iter().map(|tool| crate::util::json::to_string(&tool.spec().declaration));
        let fixed = Entry::user(String::from_iter(declared.chain(instructions::all(&self.settings.workspace))));
        let window = match self.model().await {
            Ok(model) => model.context_window().await,
            Err(_) => None,
        };
        (self.session.tokens() + agent::tokens(&[fixed]), window)
    }

    async fn plan(&mut self, prompt: &str, screen: &mut Screen) -> Result<Plan, Failure> {
        let model = self.model().await?;
        if self.session.tokens() > SMALL_HISTORY_TOKENS
            && let turns @ 1.. = self.session.compact(model.context_window().await).map_err(Failure::internal)?
        {
            screen.aside(&format!("To make room, older turns were cut down to a line each: {turns}."));
        }
        self.session.add(vec![Entry::user(prompt)]).map_err(Failure::internal)?;
        self.context.keeper.start_turn(self.session.journal(), prompt);
        let permissions = &self.context.permissions;
        permissions.start_turn(self.settings.mode, self.session.has_read_web);
        Ok(Plan {
            instructions: instructions::all(&self.settings.workspace),
            tools: [self.tools.clone(), self.web.tools(web::Options::default(), self.payer())].concat(),
            gate: Some(Box::new(WebGate(permissions.clone()))),
            ..Plan::open_ended(
                Arc::new(model),
                self.session.transcript().map_err(Failure::internal)?,
                self.settings.max_steps,
            )
        })
    }
}

impl Drop for CodingAgent {
    fn drop(&mut self) {
        self.context.processes.end_all();
    }
}

impl Turn {
    fn note(&mut self, event: Event) -> Result<(), Failure> {
        match event {
            Event::ToolFinished(report) => {
                self.denied_calls += usize::from(report.error.as_deref().is_some_and(is_denial));
                let status = if report.error.is_some() { "error" } else { "success" };
                let mut call = json!({"name": report.call.name, "status": status});
                for (field, value) in [("error", report.error.map(Value::from)), ("command_result", report.facts)] {
                    value.into_iter().for_each(|value| call[field] = value);
                }
                self.calls.push(call);
            }
            Event::ReplyEnded(ended) => {
                let cited = ended.evidence.into_iter();
                self.citations = cited.map(|found| json!({"url": found.url, "quote": found.verdict.quote})).collect();
            }
            Event::Finished(summary) => {
                self.was_interrupted = matches!(summary.outcome, Outcome::Cancelled);
                return match &self.summary.insert(*summary).outcome {
                    Outcome::Failed(failure) => Err(failure.clone()),
                    short @ Outcome::Answered(StopReason::MaxOutputTokens | StopReason::Refused) => {
                        Err(Failure::bad_gateway(format!("The answer is incomplete ({}).", short.name())))
                    }
                    _ => Ok(()),
                };
            }
            _ => {}
        }
        Ok(())
    }

    pub fn is_auth_failure(&self) -> bool {
        self.failure.as_ref().is_some_and(|failure| matches!(failure.status.as_u16(), 401 | 403))
    }

    /// What the user should know of how it ended.
    pub fn remark(&self) -> Option<String> {
        let remedy = if self.is_auth_failure() { " `fx-agent status` shows which key is used." } else { "" };
        Some(match (&self.failure, self.summary.as_ref().map(|summary| &summary.outcome)) {
            (Some(failure), _) => format!("{failure}{remedy}"),
            _ if self.was_interrupted => "Interrupted.".into(),
            (_, Some(Outcome::Answered(StopReason::MaxSteps))) => {
                "The turn reached its limit of steps (FX_MAX_STEPS), so the job may be unfinished.".into()
            }
            (_, Some(Outcome::Answered(StopReason::RepeatedCalls))) => {
                "The model kept repeating a call and was stopped, so the job may be unfinished.".into()
            }
            _ if self.denied_calls > 0 => {
                format!("Calls that were denied: {}. The job may be unfinished.", self.denied_calls)
            }
            _ => return None,
        })
    }

    /// It ended by itself, but a limit or a denial may have left the job undone.
    pub fn is_unfinished(&self) -> bool {
        let outcome = self.summary.as_ref().map(|summary| &summary.outcome);
        self.denied_calls > 0
            || matches!(outcome, Some(Outcome::Answered(StopReason::MaxSteps | StopReason::RepeatedCalls)))
    }
}
