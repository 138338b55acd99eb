//! Whether a call may run: by the mode, a saved rule, or the user's word.

mod allow_list;
mod arguments;
pub mod commands;
mod git;
mod hardened;
mod prefix;
mod rules;
mod search;
mod spelling;
mod syntax;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

pub use self::rules::{Decision, Rules};
use super::workspace::{GUIDE, ResolvedPath, Workspace, Zone};
use crate::agent::{Gate, ToolSpec};
use crate::tools::web;
use crate::transcript::citations::SeenUrls;
use crate::transcript::{self, Entry};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    Ask,
    #[default]
    Auto,
    Yolo,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ask => "ask",
            Self::Auto => "auto",
            Self::Yolo => "yolo",
        }
    }
}

impl std::str::FromStr for Mode {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        let mut modes = [Self::Ask, Self::Auto, Self::Yolo].into_iter();
        modes.find(|mode| mode.name().eq_ignore_ascii_case(word.trim())).ok_or("expected ask, auto or yolo")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    None,
    /// An edit of the workspace, or a command that only looks.
    Low,
    /// It runs the workspace's code or instructs its later sessions, so a web page could put it to its own use.
    Steerable,
    /// Why the user must always decide.
    High(&'static str),
}

impl Risk {
    pub fn of_changing(place: &ResolvedPath, workspace: &Workspace) -> Self {
        let instructs_later_sessions = place.path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(GUIDE))
            || workspace.guides().iter().flatten().any(|guide| guide.path == place.path);
        if instructs_later_sessions { Self::Steerable } else { Self::Low }.in_zone(place.zone)
    }

    pub fn in_zone(self, zone: Zone) -> Self {
        match zone {
            Zone::Inside => self,
            Zone::Protected => Self::High("the path is protected"),
            Zone::Outside => Self::High("the path is outside the workspace"),
        }
    }

    fn reason_to_ask(self, mode: Mode, has_read_web: bool) -> Option<&'static str> {
        match (self, mode) {
            (Self::None, _) | (_, Mode::Yolo) => None,
            (Self::High(reason), _) => Some(reason),
            (_, Mode::Ask) => Some("the mode is ask"),
            (Self::Steerable, _) if has_read_web => Some("this session has read web content"),
            _ => None,
        }
    }
}

/// A call that is about to run.
#[derive(Debug)]
pub struct PermissionRequest {
    /// Exactly what it does. A saved rule is for this text.
    pub action: String,
    /// Actions that it amounts to. If one was refused for good, so is this.
    pub implies: Vec<String>,
    /// A wider action that covers it, which the user can allow in its place.
    pub wider: Option<String>,
    pub risk: Risk,
    /// A file's text before and after.
    pub change: Option<(String, String)>,
}

impl PermissionRequest {
    pub fn new(action: String, risk: Risk) -> Self {
        Self { action, implies: Vec::new(), wider: None, risk, change: None }
    }
}

pub struct Question {
    pub request: PermissionRequest,
    pub reason: &'static str,
    pub answer: oneshot::Sender<Answer>,
}

#[derive(Debug)]
pub struct Answer {
    pub decision: Decision,
    /// The action for which it is to be remembered.
    pub remembered: Option<String>,
    /// What the user added to a refusal, for the model.
    pub remark: String,
}

pub struct Permissions {
    pub rules: Rules,
    mode: Mutex<Mode>,
    has_read_web: AtomicBool,
    /// `None` without a terminal. It is held for as long as a question is open.
    user: Option<tokio::sync::Mutex<mpsc::Sender<Question>>>,
}

impl Permissions {
    pub fn new(rules: Rules, user: Option<mpsc::Sender<Question>>) -> Self {
        Self { rules, mode: Mutex::default(), has_read_web: false.into(), user: user.map(Into::into) }
    }

    pub fn start_turn(&self, mode: Mode, has_read_web: bool) {
        *self.mode.lock().unwrap_or_else(PoisonError::into_inner) = mode;
        self.has_read_web.store(has_read_web, Ordering::Relaxed);
    }

    /// Whether the user has refused this for good.
    pub fn is_refused(&self, action: String) -> bool {
        self.rules
            .decision(&PermissionRequest::new(action, Risk::None))
            .is_ok_and(|decision| decision == Some(Decision::Deny))
    }

    /// A refusal is for the model to read.
    pub async fn check(&self, request: PermissionRequest) -> Result<(), String> {
        let mode = *self.mode.lock().unwrap_or_else(PoisonError::into_inner);
        if mode == Mode::Yolo {
            return Ok(());
        }
        let user = match &self.user {
            Some(user) => Some(user.lock().await),
            None => None,
        };
        match self.rules.decision(&request)? {
            Some(Decision::Allow) => return Ok(()),
            Some(Decision::Deny) => return Err("policy_denied: the user has refused this for good.".into()),
            None => {}
        }
        let Some(reason) = request.risk.reason_to_ask(mode, self.has_read_web.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        let Some(user) = user else {
            return Err(format!(
                "permission_required: denied, since it needs the user's approval ({reason}) and there is no \
                terminal to ask at. Do not work around this. Do the rest, and say what is left."
            ));
        };
        let (answer, answered) = oneshot::channel();
        let _ = user.send(Question { request, reason, answer }).await;
        let answer = answered.await.map_err(|_| "user_denied: the user stopped the turn.")?;
        if let Some(action) = &answer.remembered {
            self.rules.save(action, answer.decision)?;
        }
        match answer.decision {
            Decision::Allow => Ok(()),
            Decision::Deny if !answer.remark.is_empty() => {
                Err(format!("user_denied: the user said no: {}", answer.remark))
            }
            Decision::Deny => Err("user_denied: the user said no. Do not work around this. Ask what they want.".into()),
        }
    }
}

/// Whether a tool's error is a refusal by `Permissions::check`.
pub fn is_denial(error: &str) -> bool {
    ["policy_denied:", "permission_required:", "user_denied:"].iter().any(|word| error.starts_with(word))
}

/// It sees every call first, and checks those of `web_fetch`. The other tools check for themselves,
/// once they know what they would change.
pub struct WebGate(pub std::sync::Arc<Permissions>);

#[async_trait]
impl Gate for WebGate {
    async fn permit(&self, tool: &ToolSpec, arguments: &Value, transcript: &[Entry]) -> Result<(), String> {
        // The loop is polled again only after its events have been read, so the session has this call before it can act.
        tokio::task::yield_now().await;
        if transcript::sources(transcript).next().is_some() {
            self.0.has_read_web.store(true, Ordering::Relaxed);
        }
        if tool.name() != web::FETCH_TOOL {
            return Ok(());
        }
        let url = arguments["url"].as_str().unwrap_or_default();
        if url.trim().starts_with(['/', '.', '~']) || url.trim().starts_with("file:") {
            return Err("That is a path, and no web address. Use read_file or list_files.".into());
        }
        let is_seen = SeenUrls::outside_files(transcript).contains(url);
        let unseen = Risk::High("neither you nor a page gave this URL");
        self.0.check(PermissionRequest::new(format!("fetch {url}"), if is_seen { Risk::None } else { unseen })).await
    }
}
