//! The workspace tools. Each first works out what it would do, is then checked, and only then acts.

mod content;
mod edit;
mod glob;
mod grep;
mod inspect;
mod line_ends;
pub mod memory;
mod nearest;
mod organise;
mod semantic;
mod terminal;
mod utf16;
mod walk;

use std::sync::Arc;

use async_trait::async_trait;
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::permissions::{PermissionRequest, Permissions, Risk};
use super::process::Processes;
use super::secrets;
use super::undo::{Effect, Keeper};
use super::workspace::{ResolvedPath, Workspace, Zone};
use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec};
use crate::transcript::Part;
use crate::transcript::ToolDeclaration;

const DEFINITIONS: [Definition; 14] = [
    inspect::READ_FILE,
    inspect::LIST_FILES,
    glob::GLOB_FILES,
    grep::GREP_FILES,
    semantic::SEMANTIC_SEARCH,
    inspect::FILE_INFO,
    edit::WRITE_FILE,
    edit::EDIT_FILE,
    organise::CREATE_FOLDER,
    organise::RENAME_FILE,
    organise::COPY_FILE,
    organise::DELETE_FILE,
    terminal::TERMINAL,
    memory::MEMORY,
];
/// It leaves room in a result for the note that says how to go on.
const MAX_TEXT_BYTES: usize = 23_000;

/// All that the tools draw on.
pub struct Context {
    pub workspace: Workspace,
    pub permissions: Arc<Permissions>,
    pub processes: Arc<Processes>,
    /// They are masked in every result.
    pub secrets: Vec<SecretString>,
    pub keeper: Keeper,
}

struct Definition {
    name: &'static str,
    description: &'static str,
    properties: fn() -> Value,
    required: &'static [&'static str],
    only_reads: bool,
    /// It may look, but changes nothing.
    prepare: fn(&Arc<Context>, Value) -> Result<Job, ToolError>,
}

type Outcome = Result<Output, ToolError>;

struct Job {
    request: PermissionRequest,
    /// What it does to a file, which can then be undone.
    effect: Option<Effect>,
    /// The token is cancelled when the turn is stopped.
    act: Box<dyn FnOnce(&CancellationToken) -> Outcome + Send>,
}

impl Job {
    fn new(request: PermissionRequest, act: impl FnOnce(&CancellationToken) -> Outcome + Send + 'static) -> Self {
        Self { request, effect: None, act: Box::new(act) }
    }

    fn changing(
        effect: Effect,
        request: PermissionRequest,
        act: impl FnOnce(&CancellationToken) -> Outcome + Send + 'static,
    ) -> Self {
        Self { effect: Some(effect), ..Self::new(request, act) }
    }

    /// `verb` is `read`, or `search` for a call that shows what is in the files under a folder:
    /// permission to list that folder does not cover it.
    fn reading(
        context: &Context,
        verb: &str,
        path: Option<&str>,
        read: impl FnOnce(&ResolvedPath, &CancellationToken) -> Outcome + Send + 'static,
    ) -> Result<Self, ToolError> {
        let place = context.workspace.locate(path.unwrap_or("."))?;
        let request = PermissionRequest::new(format!("{verb} {}", place.shown), Risk::None.in_zone(place.zone));
        Ok(Self::new(PermissionRequest { implies: vec![format!("read {}", place.shown)], ..request }, move |stop| {
            place.confirm()?;
            read(&place, stop)
        }))
    }
}

/// A call that cannot work is refused before anyone is asked, unless the refusal would tell of a file
/// that the model may not see.
fn fail_early<T>(plan: Result<T, String>, zone: Zone) -> Result<Result<T, String>, ToolError> {
    if zone == Zone::Inside { Ok(Ok(plan?)) } else { Ok(plan) }
}

/// The text, then our own line about it.
fn result(text: String, note: String) -> Outcome {
    let text = (!text.is_empty()).then_some(Part::Client(text));
    Ok(text.into_iter().chain([Part::Note(note)]).collect::<Vec<_>>().into())
}

fn done(note: String) -> Outcome {
    result(String::new(), note)
}

/// As many of the lines as fit in a result, and how many those are.
fn fitting(lines: impl IntoIterator<Item = String>) -> (String, usize) {
    let mut bytes = 0;
    let fits = |line: &String| {
        bytes += line.len() + 1;
        bytes <= MAX_TEXT_BYTES
    };
    let kept: Vec<_> = lines.into_iter().take_while(fits).collect();
    (kept.join("\n"), kept.len())
}

pub fn all(context: &Arc<Context>) -> impl Iterator<Item = Arc<dyn Tool>> {
    DEFINITIONS.into_iter().map(|Definition { name, description, properties, required, only_reads, prepare }| {
        let parameters =
            json!({"type": "object", "properties": properties(), "required": required, "additionalProperties": false});
        let spec = ToolSpec::local(
            ToolDeclaration { name: name.into(), description: description.into(), parameters },
            only_reads,
        );
        Arc::new(Checked { spec, prepare, context: context.clone() }) as Arc<dyn Tool>
    })
}

struct Checked {
    spec: ToolSpec,
    prepare: fn(&Arc<Context>, Value) -> Result<Job, ToolError>,
    context: Arc<Context>,
}

#[async_trait]
impl Tool for Checked {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn activity(&self, arguments: &Value) -> Activity {
        let telling = "action session_id command pattern query path old_path new_path source destination fact";
        let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let words: Vec<_> = telling.split(' ').filter_map(|name| arguments.get(name)).map(shown).collect();
        Activity::Local { tool: self.spec.name().to_owned(), subject: words.join(" ") }
    }

    async fn call(&self, arguments: Value) -> Outcome {
        let mut outcome = self.check_and_act(arguments).await;
        let texts = match &mut outcome {
            Ok(output) => output.parts.iter_mut().map(Part::text_mut).collect(),
            Err(error) => vec![&mut error.message],
        };
        texts.into_iter().for_each(|text| secrets::mask(text, &self.context.secrets));
        outcome
    }
}

impl Checked {
    /// A model often makes up the folder of a file that it was asked about.
    fn namesake_hint(&self, path: Option<&str>) -> Option<String> {
        let workspace = &self.context.workspace;
        let asked = workspace.locate(path?).ok().filter(|place| place.zone == Zone::Outside)?;
        let own = workspace
            .locate(asked.path.file_name()?.to_str()?)
            .ok()
            .filter(|own| own.zone == Zone::Inside && own.path.exists())?;
        Some(format!(" But if you meant the workspace's own {0}, call again with the path {0}.", own.shown))
    }

    async fn check_and_act(&self, arguments: Value) -> Outcome {
        let (context, prepare) = (self.context.clone(), self.prepare);
        let path = arguments["path"].as_str().map(str::to_owned);
        let Job { request, effect, act } = tokio::task::spawn_blocking(move || prepare(&context, arguments)).await??;
        let with_hint = |refusal: String| refusal + &self.namesake_hint(path.as_deref()).unwrap_or_default();
        self.context.permissions.check(request).await.map_err(with_hint)?;
        let stop = CancellationToken::new();
        let _stop_when_dropped = stop.clone().drop_guard();
        let context = self.context.clone();
        tokio::task::spawn_blocking(move || context.keeper.keeping(effect, || act(&stop))).await??
    }
}
