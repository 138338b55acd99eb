//! `fx-proxy erase` and `fx-proxy backup`. Both work beside a running server.

use std::path::Path;

use indicatif::ProgressBar;

use super::Overrides;
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::store::{self, Holdings, Location, Store};
use crate::util::console::{note, say};
use crate::{access, app};

#[derive(clap::Args)]
pub struct Erasure {
    /// The key's name. It need no longer be in the config file
    #[arg(long, value_name = "NAME")]
    key: String,
    /// Only what was sent with this `user` or `safety_identifier`
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Rewrite SQLite's file however large it is. Stop the server first
    #[arg(long)]
    rewrite: bool,
}

/// It makes no new database, in which a command would find nothing and call that success.
pub async fn open_existing(config: &Config) -> CommandResult<Store> {
    existing(config)?;
    Ok(app::open_store(config).await?.ok_or(NO_DATABASE)?)
}

const NO_DATABASE: &str =
    "these settings have no database. Give this command the server's FX_DATABASE_URL or config file";

fn existing(config: &Config) -> CommandResult<&Location> {
    match config.store.location.as_ref().ok_or(NO_DATABASE)? {
        Location::Sqlite(path) if !path.is_file() => Err(format!(
            "there is no database at {}. Give this command the server's FX_DATA_DIR or FX_DATABASE_URL",
            path.display()
        )
        .into()),
        location => Ok(location),
    }
}

pub async fn backup(copy: &Path, overrides: &Overrides) -> CommandResult {
    let config = overrides.load()?;
    let Location::Sqlite(database) = existing(&config)? else {
        return Err(
            "the database is PostgreSQL, so use its own tool: pg_dump --format=custom --file FILE \"$FX_DATABASE_URL\""
                .into(),
        );
    };
    if copy.symlink_metadata().is_ok() {
        return Err(format!("{} exists, and is left as it is. Choose a new name", copy.display()).into());
    }
    store::back_up(database, copy)
        .await
        .map_err(|error| format!("{} could not be written: {error}", copy.display()))?;
    Ok(say(&format!("{} has {:.1} MB.\n", copy.display(), copy.metadata()?.len() as f64 / 1e6))?)
}

pub async fn erase(Erasure { key, user, yes, rewrite }: Erasure, overrides: &Overrides) -> CommandResult {
    if user.as_ref().is_some_and(|user| user.trim().is_empty()) {
        return Err("--user is empty. To erase all of the key's data, leave it out".into());
    }
    let (config, owner) = (overrides.load()?, access::owner_of(&key));
    let store = open_existing(&config).await?;
    let found = store.holdings(&owner, user.as_deref()).await?;
    let counts = counts(&found);
    let total: usize = counts.iter().map(|(_, count)| count).sum();
    if total == 0 && !rewrite && !config.access.keys.iter().any(|known| known.owner() == owner) {
        return Err(format!("there is no key named '{key}', and nothing is stored under that name").into());
    }
    let whose = user.map_or(format!("the key '{key}'"), |user| format!("the user '{user}' of the key '{key}'"));
    if total == 0 {
        say(&format!("Nothing is stored for {whose}.\n"))?;
    } else {
        say(&format!("This erases, for {whose}:\n"))?;
        counts
            .iter()
            .filter(|(_, count)| *count > 0)
            .try_for_each(|(what, count)| say(&format!("  {what}: {count}\n")))?;
        if !yes && !is_confirmed()? {
            return Err("nothing was erased. Answer y, or give --yes".into());
        }
        let bar = ProgressBar::new(total as u64);
        store.erase(&owner, &found, |more| bar.inc(more as u64)).await?;
        bar.finish_and_clear();
    }
    app::services_on(&config, store.clone()).await.tools.library.erase_deleted_stores().await?;
    if !store.scrub(rewrite).await? {
        note(
            "The file is too large to rewrite beside a server, so its unused space may hold fragments. To remove those too, stop the server and run this again with --rewrite.",
        );
    }
    Ok(say(if total == 0 { "" } else { "Erased. The counts of usage stay.\n" })?)
}

fn counts(found: &Holdings) -> [(&'static str, usize); 6] {
    [
        ("Responses", found.responses.len()),
        ("Other turns", found.other_turns.len()),
        ("Conversations", found.conversations.len()),
        ("Recorded questions", found.questions.len()),
        ("Files", found.files.len()),
        ("Vector stores", found.stores.len()),
    ]
}

fn is_confirmed() -> std::io::Result<bool> {
    note("It cannot be undone. Go on? [y/N]");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
