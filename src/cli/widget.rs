//! `fx-proxy widget`: from a docs URL to a config file and a script tag.

use std::io::Write;
use std::path::PathBuf;

use url::Url;

use super::Overrides;
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::knowledge::{Location, SourceSettings};
use crate::net;
use crate::util::console::{note, say};
use crate::util::{files, ids};

const USUAL_FILE: &str = "fx-proxy.toml";
const TOKENS_PER_DAY: &str = "1_000_000";

#[derive(clap::Args)]
pub struct Arguments {
    /// The docs site
    #[arg(value_parser = net::parse_web_url)]
    url: Url,
    /// The address at which visitors will reach this server [default: the one that it listens on]
    #[arg(long, value_name = "URL", value_parser = net::parse_web_url)]
    host: Option<Url>,
}

/// A file that exists is added to, and keeps all that it had.
pub fn run(Arguments { url, host }: Arguments, overrides: &Overrides) -> CommandResult {
    let named = overrides.config_file();
    let path = PathBuf::from(named.as_deref().unwrap_or(USUAL_FILE));
    let config =
        overrides.with("FX_CONFIG", if path.exists() { named.as_deref().unwrap_or(USUAL_FILE) } else { "" }).load()?;
    note_earlier_setup(&config, &url);
    let (name, key) = (unused_name(&config, "docs"), ids::random("fx_public"));
    let mut tables = format!(
        "\n[knowledge.{name}]\nurl = {}\n\n\
         # Anyone can read this key in your pages, so tokens_per_day is what caps your cost.\n\
         [[keys]]\nname = \"{name}\"\nkey = \"{key}\"\npublic = true\nknowledge = [\"{name}\"]\norigins = [{}]\n\
         tokens_per_day = {TOKENS_PER_DAY}\ninsights = true\n",
        toml::Value::from(url.as_str()),
        toml::Value::from(url.origin().ascii_serialization()),
    );
    let admin_key = (!config.access.keys.iter().any(|key| key.is_admin)).then(|| ids::random("fx"));
    if let Some(key) = &admin_key {
        let name = unused_name(&config, "owner");
        tables += &format!("\n[[keys]]\nname = \"{name}\"\nkey_sha256 = \"{}\"\nadmin = true\n", ids::digest(key));
    }
    add_to_file(&path, &tables, overrides).map_err(|why| format!("{} was not changed: {why}", path.display()))?;

    let host =
        host.map_or(format!("http://{}", super::serve::reachable(config.listen)), |host| net::without_secrets(&host));
    let (host, file) = (host.trim_end_matches('/'), shlex::try_quote(&path.to_string_lossy())?.into_owned());
    note(&format!(
        "The base and a public key, both named {name}, are in {file}. Start the server:\n\n  fx-proxy --config {file}\n"
    ));
    if let Some(key) = admin_key {
        note(&format!(
            "Every caller now needs a key. This is yours, for {host}/insights. It is shown only now:\n\n  {key}\n"
        ));
    }
    note("Put this in each page of the site:\n");
    Ok(say(&format!("<script src=\"{host}/widget.js\" data-key=\"{key}\" async></script>\n"))?)
}

/// A second key can be meant, as for another origin, but it has a quota of its own.
fn note_earlier_setup(config: &Config, url: &Url) {
    let is_site = |source: &SourceSettings| matches!(&source.location, Location::Site(known) if known == url);
    if let Some(base) = config.knowledge.named.iter().find(|base| base.sources.iter().any(is_site)) {
        note(&format!(
            "This site is already the base {}. Another is added, with a key and a quota of its own.\n",
            base.name
        ));
    }
}

fn unused_name(config: &Config, wanted: &str) -> String {
    let taken =
        || config.access.keys.iter().map(|key| &key.name).chain(config.knowledge.named.iter().map(|base| &base.name));
    let mut names = [wanted.to_owned()].into_iter().chain((2..).map(|number| format!("{wanted}-{number}")));
    names.find(|name| !taken().any(|other| other.eq_ignore_ascii_case(name))).unwrap_or_default()
}

/// The file changes only if the server would accept the result.
fn add_to_file(path: &std::path::Path, tables: &str, overrides: &Overrides) -> CommandResult {
    let before = if path.exists() { std::fs::read(path)? } else { Vec::new() };
    let added = if before.is_empty() { tables.trim_start() } else { tables };
    let draft = files::draft_for(path, &mut [&before, added.as_bytes()].concat().as_slice(), Some(0o600))?;
    overrides.with("FX_CONFIG", &draft.path().to_string_lossy()).load()?;
    let mut file =
        if path.exists() { std::fs::File::options().append(true).open(path)? } else { files::open_private_file(path)? };
    Ok(file.write_all(added.as_bytes())?)
}
