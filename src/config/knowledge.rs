use std::path::Path;
use std::time::Duration;

use url::Url;

use super::ConfigError;
use super::section::Section;
use crate::knowledge::{AemSite, AemTemplate, BaseSettings, DEFAULT_NAME, Location, Settings, SourceSettings};

pub fn read(top: &Section, data_folder: Option<&Path>) -> Result<Settings, ConfigError> {
    let template: AemTemplate = top.parse("FX_AEM_ORIGIN")?.unwrap_or_default();
    let mut named: Vec<BaseSettings> = Vec::new();
    for (name, table) in top.tables("knowledge")? {
        let is_plain = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if !is_plain || named.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
            return Err(top.error(
                "knowledge",
                format_args!("'{name}' must be a name of its own, of letters, digits, '-', '_' and '.'"),
            ));
        }
        named.push(base(&name, &table, &template)?);
    }
    if let Some(text) = top.text("FX_KB")? {
        let is_url = text.contains("://")
            || !top.resolve("FX_KB", &text).exists()
                && text.split('/').next().is_some_and(|host| host.trim_matches('.').contains('.'));
        let location = match top.url("FX_KB") {
            url if is_url => site(top, "FX_KB", url?, &template)?,
            _ => folder(top, "FX_KB")?,
        };
        named.retain(|base| !base.name.eq_ignore_ascii_case(DEFAULT_NAME));
        named.extend(location.map(|location| BaseSettings {
            name: DEFAULT_NAME.into(),
            description: None,
            sources: vec![signed_in(SourceSettings::new(location))],
        }));
    }
    Ok(Settings {
        named,
        aem_origin: template,
        folder: data_folder.map(|folder| folder.join("knowledge")),
        refresh: Duration::from_secs(top.number("FX_KB_REFRESH_SECONDS", 1..=365 * super::DAY)?.unwrap_or(300)),
        max_pages: top.size("FX_KB_MAX_PAGES", 1..=10_000_000)?.unwrap_or(100_000),
        max_sites: top.size("FX_KB_MAX_SITES", 1..=100_000)?.unwrap_or(64),
        max_disk_bytes: top.number("FX_KB_MAX_DISK_MB", 1..=1 << 30)?.unwrap_or(2048) << 20,
        site_passages_per_day: top.size("FX_EMBEDDING_SITE_PASSAGES", 0..=100_000_000)?.unwrap_or(10_000),
    })
}

/// The table is one source, or has a list of them.
fn base(name: &str, table: &Section, template: &AemTemplate) -> Result<BaseSettings, ConfigError> {
    let (listed, description) = (table.tables("sources")?, table.text("description")?);
    if listed.is_empty() {
        return Ok(BaseSettings { name: name.to_owned(), description, sources: vec![source(table, template)?] });
    }
    table
        .finish()
        .map_err(|error| ConfigError(format!("{error} (with sources, every other setting belongs to one of them)")))?;
    let mut sources = listed.iter().map(|(_, own)| source(own, template)).collect::<Result<Vec<_>, _>>()?;
    let unpublished =
        |source: &&mut SourceSettings| matches!(source.location, Location::Folder(_)) && source.public_url.is_none();
    // Two folders can have files of one name, and each must be cited by a URL of its own.
    for (number, folder) in (1..).zip(sources.iter_mut().filter(unpublished)).skip(1) {
        folder.public_url = Url::parse(&format!("kb://{name}.{number}/")).ok();
    }
    Ok(BaseSettings { name: name.to_owned(), description, sources })
}

fn source(table: &Section, template: &AemTemplate) -> Result<SourceSettings, ConfigError> {
    let rules = |key| table.list::<String>(key).map(Option::unwrap_or_default);
    let (token, public_url, include, exclude) =
        (table.secret_or_variable("token")?, table.url("public_url")?, rules("include")?, rules("exclude")?);
    let (org, repo, branch) = (table.text("org")?, table.text("repo")?, table.text("ref")?);
    let (site, folder) = (site(table, "url", table.url("url")?, template)?, folder(table, "path")?);
    table.finish()?;
    let location = match (site, folder, org.zip(repo)) {
        (Some(location), None, None) | (None, Some(location), None) => location,
        (None, None, Some((org, repo))) => {
            let site = AemSite::new(&org, &repo, branch.as_deref()).map_err(|why| table.error("org", why))?;
            Location::Aem(template.url(&site).map_err(|why| table.error("org", why))?)
        }
        _ => return Err(table.error("url", "set exactly one of url, path, or org and repo")),
    };
    Ok(signed_in(SourceSettings { location, token, public_url, include, exclude }))
}

/// A `user:password@` becomes the source's token, so that it is in no page's URL and the base counts as private.
fn signed_in(mut source: SourceSettings) -> SourceSettings {
    if let Location::Site(url) | Location::Aem(url) = &mut source.location {
        source.token = crate::net::take_credentials(url).map(Into::into).or(source.token);
    }
    source
}

/// An `aem.live` URL binds as AEM, at the origin that the template gives. A preview stays as it is.
fn site(
    section: &Section,
    name: &str,
    url: Option<Url>,
    template: &AemTemplate,
) -> Result<Option<Location>, ConfigError> {
    let Some(url) = url else { return Ok(None) };
    let root = match AemSite::of_url(&url) {
        None => return Ok(Some(Location::Site(url))),
        Some(_) if url.host_str().is_some_and(|host| host.ends_with(".aem.page")) => {
            url.join("/").map_err(|why| why.to_string())
        }
        Some(site) => template.url(&site),
    };
    root.map(|root| Some(Location::Aem(root))).map_err(|why| section.error(name, why))
}

fn folder(section: &Section, name: &str) -> Result<Option<Location>, ConfigError> {
    let Some(path) = section.path(name)? else { return Ok(None) };
    // A link is not resolved here, as it may later be moved to a new release.
    let folder = std::path::absolute(&path).ok().filter(|folder| folder.is_dir());
    folder
        .map(|folder| Some(Location::Folder(folder.components().collect())))
        .ok_or_else(|| section.error(name, format_args!("there is no folder at {}", path.display())))
}
