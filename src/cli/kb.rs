//! `fx-proxy kb`, and choosing a base on the command line.

use std::time::Duration;

use clap::{Args, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

use super::Overrides;
use crate::app;
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::knowledge::{AemSite, Base, BaseChoice, Library, RefreshRequest, Status};
use crate::util::console::{note, say};

#[derive(Args)]
pub struct Choice {
    /// A knowledge base: a site, a folder, or a name from the config file
    #[arg(long, value_name = "URL|FOLDER|NAME", conflicts_with = "org")]
    kb: Option<String>,
    /// The organisation of an AEM site
    #[arg(long, requires = "repo")]
    org: Option<String>,
    /// Its repository
    #[arg(long, requires = "org")]
    repo: Option<String>,
    /// Its branch [default: main]
    #[arg(long = "ref", requires = "org")]
    branch: Option<String>,
}

/// One base, or else all that are configured.
#[derive(Args)]
pub struct Bases {
    /// The same as --kb
    #[arg(value_name = "URL|FOLDER|NAME", conflicts_with_all = ["kb", "org"])]
    base: Option<String>,
    #[command(flatten)]
    choice: Choice,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build the index, or bring it up to date
    Index(Bases),
    /// Check for changes now, also for a server that is running
    Refresh {
        #[command(flatten)]
        bases: Bases,
        /// Believe what is found, even if most pages are gone
        #[arg(long)]
        force: bool,
    },
    /// Print the best passages
    Search {
        /// The words to search for
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        choice: Choice,
        /// How many passages
        #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u8).range(1..=50))]
        limit: u8,
    },
}

impl Choice {
    pub fn load(&self, overrides: &Overrides) -> Result<(Config, BaseChoice), Box<dyn std::error::Error>> {
        let config = overrides.load()?;
        Ok(match (&self.kb, self.org.as_ref().zip(self.repo.as_ref())) {
            (Some(name), _) if config.knowledge.named.iter().any(|base| base.name.eq_ignore_ascii_case(name)) => {
                (config, BaseChoice::Named(name.clone()))
            }
            (Some(place), _) => (
                overrides
                    .with("FX_KB", place)
                    .load()
                    .map_err(|error| error.to_string().replacen("FX_KB", "--kb", 1))?,
                BaseChoice::Default,
            ),
            (None, Some((org, repo))) => (config, BaseChoice::Aem(AemSite::new(org, repo, self.branch.as_deref())?)),
            (None, None) => (config, BaseChoice::Default),
        })
    }
}

pub async fn run(command: Command, overrides: &Overrides) -> CommandResult {
    match command {
        Command::Index(bases) => index_all(bases, None, overrides).await,
        Command::Refresh { bases, force } => {
            index_all(bases, Some(RefreshRequest { accepts_loss: force }), overrides).await
        }
        Command::Search { query, choice, limit } => search(&query.join(" "), &choice, limit, overrides).await,
    }
}

async fn index_all(
    Bases { base, choice }: Bases,
    request: Option<RefreshRequest>,
    overrides: &Overrides,
) -> CommandResult {
    let choice = Choice { kb: base.or(choice.kb), ..choice };
    let (config, base_choice) = choice.load(overrides)?;
    // A server learns of our crawl through the database, so a refresh without it would do nothing.
    if request.is_some() {
        app::open_store(&config).await?;
    }
    let library = app::command_services(&config).await.tools.library.clone();
    let bases: Vec<_> = match base_choice == BaseChoice::Default && choice.kb.is_none() {
        true => library.named(),
        false => library.base_for(&base_choice)?.into_iter().collect(),
    };
    for base in &bases {
        match request {
            Some(request) => refresh(base, request).await?,
            None => report(base, index(base, Duration::ZERO).await)?,
        }
    }

    if bases.is_empty() { Err(NO_BASE.into()) } else { Ok(()) }
}

async fn refresh(base: &Base, request: RefreshRequest) -> CommandResult {
    let Some(ours) = base.pass_on_refresh(request)? else {
        return Ok(say(&format!(
            "{}: the running server will check for changes before its next search.\n",
            base.name
        ))?);
    };
    ours.request_refresh(request).await;
    report(&ours, follow_progress(&ours).await)
}

fn report(base: &Base, outcome: Result<(), String>) -> CommandResult {
    say(&account(&base.name, &base.status()))?;
    outcome?;
    let fault = base.status().model_fault();
    fault.map_or(Ok(()), |fault| Err(format!("{fault} Passages with no vector are found by their words.").into()))
}

async fn search(query: &str, choice: &Choice, limit: u8, overrides: &Overrides) -> CommandResult {
    let (config, base_choice) = choice.load(overrides)?;
    let library = app::command_services(&config).await.tools.library.clone();
    let base = library.base_for(&base_choice)?.ok_or(NO_BASE)?;
    prepare(&library, &base_choice, config.knowledge.refresh).await?;
    let (hits, status) = base.search(query, None, limit.into()).await?;
    status.model_fault().iter().for_each(|fault| note(&format!("{fault} The search went on without it.")));
    if hits.is_empty() {
        note("No passage matches.");
    }
    Ok(hits
        .iter()
        .try_for_each(|hit| say(&format!("{} ({:.2})\n{}\n\n{}\n\n\n", hit.title, hit.score, hit.url, hit.text)))?)
}

/// What was read, what was not, and why.
fn account(name: &str, status: &Status) -> String {
    let mut lines = vec![format!(
        "{name}: {} pages are indexed. {}",
        status.pages(),
        status.shortfall().filter(|_| status.fault().is_none()).unwrap_or_default()
    )];
    lines.extend(
        status.vectors().map(|vectors| format!("  {} of {} passages have a vector.", vectors.stored, vectors.wanted)),
    );
    let (failed, skipped): (Vec<_>, Vec<_>) =
        status.files().filter_map(|file| Some((file.path, file.unread?))).partition(|(_, unread)| unread.is_failure);
    for (label, files, most) in [("Failed", failed, MAX_FAILED_LINES), ("Skipped", skipped, MAX_SKIPPED_LINES)] {
        lines.extend(files.iter().take(most).map(|(path, unread)| format!("  {label} {path}: {}.", unread.reason)));
        lines.extend((files.len() > most).then(|| {
            format!("  {label} {} more. The server lists them at /v1/vector_stores/NAME/files.", files.len() - most)
        }));
    }
    lines.extend(status.unmatched_rules().iter().map(|rule| format!("  The rule {rule} matches no page.")));
    lines.iter().map(|line| format!("{}\n", line.trim_end())).collect()
}

const MAX_FAILED_LINES: usize = 100;
const MAX_SKIPPED_LINES: usize = 20;
pub const NO_BASE: &str = "name a knowledge base with --kb, --org and --repo, FX_KB or --config";

/// A command ends before a crawl in the background would, so it indexes first.
pub async fn prepare(library: &Library, base_choice: &BaseChoice, max_age: Duration) -> CommandResult {
    let Some(base) = library.base_for(base_choice)? else { return Ok(()) };
    // Looking for changes in a folder is cheap.
    let max_age = if base.has_only_folders() { Duration::ZERO } else { max_age };
    match index(&base, max_age).await {
        Err(fault) if base.status().pages() == 0 => Err(fault.into()),
        _ => Ok(()),
    }
}

async fn index(base: &Base, max_age: Duration) -> Result<(), String> {
    base.refresh(max_age).await.map_err(unreadable)?;
    follow_progress(base).await
}

fn unreadable(cause: String) -> String {
    format!("the knowledge base could not be read: {cause}")
}

async fn follow_progress(base: &Base) -> Result<(), String> {
    let bar = ProgressBar::new(0).with_style(
        ProgressStyle::with_template("{prefix} {wide_bar} {pos}/{len} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar()),
    );
    while tokio::time::timeout(Duration::from_millis(100), base.indexing_ended()).await.is_err() {
        let status = base.status();
        let (work, done, all, unit) = match status.vectors().filter(|_| !status.is_crawling()) {
            Some(vectors) => ("Embedding", vectors.stored, vectors.wanted, "passages"),
            None => ("Indexing", status.pages_read(), status.pages_found(), "pages"),
        };
        bar.set_prefix(work);
        bar.set_message(unit);
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    }
    bar.finish_and_clear();
    base.located_fault().map_or(Ok(()), |cause| Err(unreadable(cause)))
}
