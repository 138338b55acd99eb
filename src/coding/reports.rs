//! What `status`, `sessions` and `/permissions` print.

use super::permissions::{Decision, Rules};
use super::tools::memory;
use super::workspace::Workspace;
use super::{Settings, instructions, session};
use crate::net;
use crate::util::text;

pub fn status(settings: &Settings) -> String {
    let providers: Vec<_> = settings.search.providers.iter().map(|configured| configured.provider.name).collect();
    let key = match (&settings.key, &settings.saved_key_is_for) {
        (Some((_, source)), _) => format!("from {source}"),
        (None, Some(origin)) => format!("none: the saved one is for {origin}"),
        (None, None) => "none".into(),
    };
    let rows = [
        ("Workspace", settings.workspace.root.display().to_string()),
        ("Model", settings.model.clone().unwrap_or("the first that the upstream lists".into())),
        ("Upstream", net::without_secrets(&settings.upstream.base_url)),
        ("Key", key),
        ("Mode", settings.mode.name().into()),
        ("Steps", if settings.max_steps == 0 { "unlimited".into() } else { settings.max_steps.to_string() }),
        ("Search", if providers.is_empty() { "none".into() } else { providers.join(", ") }),
        ("State", settings.workspace.state.display().to_string()),
    ];
    rows.iter().map(|(name, value)| format!("{name:<10} {value}\n")).collect()
}

pub fn sessions(workspace: &Workspace, of_all_workspaces: bool) -> Result<String, String> {
    let (mut lines, zone) = (String::new(), jiff::tz::TimeZone::system());
    for listed in
        session::list(workspace)?.iter().filter(|listed| of_all_workspaces || listed.workspace == workspace.root)
    {
        let changed = jiff::Timestamp::try_from(listed.changed).unwrap_or_default().to_zoned_datetime(zone.clone());
        let place = if of_all_workspaces { format!("{}  ", listed.workspace.display()) } else { String::new() };
        lines += &format!("{}  {}  {place}{}\n", listed.id, changed.strftime("%F %R"), listed.first_question);
    }
    Ok(if lines.is_empty() { "No sessions here yet.\n".into() } else { lines })
}

pub(super) fn permissions(rules: &Rules) -> Result<String, String> {
    let mut lines = String::new();
    for rule in rules.list()? {
        let decision = if rule.decision == Decision::Allow { "always" } else { "never " };
        lines += &format!("{}  {decision}  {}\n", rule.id, text::escaped(&rule.action).replace('\n', "\\n"));
    }
    Ok(if lines.is_empty() { "No saved rules for this workspace.\n".into() } else { lines })
}

/// Whether each file that a turn needs can be used.
pub fn check_files(workspace: &Workspace) -> Result<String, String> {
    let (rules, facts) = (Rules::of(workspace).list()?.len(), memory::facts(workspace)?.len());
    let guide = if instructions::guides(workspace).into_iter().collect::<Result<Vec<_>, _>>()?.is_empty() {
        "no"
    } else {
        "an"
    };
    crate::util::files::create_private_folder(&workspace.state)
        .and_then(|()| tempfile::tempfile_in(&workspace.state))
        .map_err(|error| format!("{} cannot be written: {error}. Set FX_HOME", workspace.state.display()))?;
    Ok(format!("{rules} saved rules, {facts} memories, and {guide} AGENTS.md"))
}
