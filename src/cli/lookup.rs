//! `fx-proxy read` and `fx-proxy search`: what the model's tools would see.

use std::io::Read;
use std::path::Path;

use super::Overrides;
use crate::access::Caller;
use crate::app;
use crate::app::command::CommandResult;
use crate::document::{Document, Raw};
use crate::net::{self, Net};
use crate::tools::web::{DomainFilter, Pages, Query, Reach};
use crate::util::console::{note, say};
use crate::util::isolate::Workers;

const MAX_FILE_BYTES: u64 = 256 << 20;

pub async fn read(source: &str, overrides: &Overrides) -> CommandResult {
    let config = overrides.load()?;
    let workers = Workers::new(config.helper);
    let unreadable = |cause: &dyn std::fmt::Display| format!("{source} could not be read: {cause}");
    let looks_like_host = source.split_once('/').is_some_and(|(host, _)| host.trim_matches('.').contains('.'));
    let document = if !Path::new(source).exists() && (source.contains("://") || looks_like_host) {
        let url = net::parse_web_url(source).map_err(|cause| unreadable(&cause))?;
        let (page, _) = Pages::new(Net::new(config.net), workers)
            .open(&url, &Reach { filter: DomainFilter::default(), allowed_addresses: true })
            .await
            .map_err(|cause| unreadable(&cause))?;
        page.document.clone()
    } else {
        let mut bytes = Vec::new();
        std::fs::File::open(source)
            .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
            .map_err(|cause| unreadable(&cause))?;
        let raw = Raw { cut: bytes.len() as u64 == MAX_FILE_BYTES, bytes, name: source.to_owned(), ..Raw::default() };
        Document::read(raw, &workers).await.map_err(|cause| unreadable(&cause))?
    };
    document.notice.as_deref().into_iter().for_each(note);
    Ok(say(&(document.markdown + "\n"))?)
}

pub async fn search(query: &str, overrides: &Overrides) -> CommandResult {
    let (config, query) = (overrides.load()?, Query::new(query));
    if query.text.is_empty() {
        return Err("the query is empty".into());
    }
    let tools = app::command_services(&config).await.tools;
    let found = tools
        .web
        .search
        .find(&query, &crate::run::payer(&Caller::operator(&config.access)))
        .await
        .map_err(|error| error.message)?;
    if found.hits.is_empty() {
        note("No results.");
    }
    Ok(found.hits.iter().try_for_each(|hit| say(&format!("{}\n{}\n{}\n\n", hit.title, hit.url, hit.snippet)))?)
}
