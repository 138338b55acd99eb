//! Reading one page, and indexing it.

use std::sync::Arc;

use crate::document::{Obstacle, visible_text};
use crate::knowledge::index::{IndexUpdater, Indexed, NewPage, Unread};
use crate::knowledge::indexed_source::IndexedSource;
use crate::knowledge::sources::{Catalog, Page, Read, Version};
use crate::knowledge::template::{self, Block, Template};
use crate::util::ids::fingerprint;
use crate::util::{json, text};

pub enum Visit {
    Read(Box<Reading>),
    Unchanged,
    /// It is not in the index, but may lead to pages that are. With no reason, nobody would miss it.
    Unread {
        why: Option<Unread>,
        links: Vec<String>,
    },
    /// It could not be had this time, so what the index has of it stays.
    Failed(String),
}

pub struct Reading {
    pub page: Page,
    pub title: String,
    pub url: String,
    /// Of all that is indexed of it.
    pub digest: u64,
    /// Only a web page has them.
    pub blocks: Vec<Block>,
    /// The digests of its words, less numbers, if its path has a query.
    pub words: Vec<u64>,
}

fn unread(is_failure: bool, reason: impl ToString, links: Vec<String>) -> Visit {
    Visit::Unread { why: Some(Unread { is_failure, reason: reason.to_string() }), links }
}

pub async fn read(target: &IndexedSource, catalog: &Catalog, path: &str, known: Option<&Indexed>) -> Visit {
    let url = target.source.public_url(path, catalog);
    let version: Option<&Version> = known.filter(|known| known.url == url).map(|known| &known.version);
    let page = match target.source.read(path, catalog, version).await {
        Ok(Read::Page(page)) => *page,
        Ok(Read::Unchanged) => return Visit::Unchanged,
        Ok(Read::Moved(next)) => return Visit::Unread { why: None, links: vec![next] },
        Ok(Read::Missing) if catalog.pages.contains_key(path) => {
            return unread(false, "it is listed, but is not there", vec![]);
        }
        Ok(Read::Missing) => return Visit::Unread { why: None, links: Vec::new() },
        Ok(Read::Skipped(reason)) => return unread(false, reason, Vec::new()),
        Ok(Read::Closed(fault)) => return unread(true, fault, Vec::new()),
        Err(fault) => return Visit::Failed(fault),
    };
    let document = &page.document;
    if page.is_asset || !target.scope.covers(path, &catalog.root_path) {
        return Visit::Unread { why: None, links: page.links };
    } else if document.noindex {
        return unread(false, "it asks not to be indexed", page.links);
    } else if document.is_draft {
        return unread(false, "it is a draft", Vec::new());
    } else if let Some(obstacle) = document.obstacle {
        // Many a site has a login page beside its docs.
        return unread(obstacle != Obstacle::Login, obstacle, page.links);
    } else if document.markdown.trim().is_empty() {
        return unread(false, "it has no text", page.links);
    }
    let (title, has_query) = (catalog.title_of(document, path), path.contains('?'));
    let examine = move || {
        let (document, mut words) = (&page.document, Vec::new());
        if has_query {
            // A long one with digits is an id, which can differ on every visit.
            let is_word = |word: &&str| {
                word.starts_with(char::is_alphabetic) && (word.len() < 10 || !word.contains(char::is_numeric))
            };
            text::words(&visible_text(&document.markdown).0, |word| {
                words.extend(Some(word).filter(is_word).map(fingerprint))
            });
        }
        Reading {
            digest: fingerprint(&document.markdown) ^ fingerprint(&format!("{title} {:?}", document.sections)),
            blocks: if document.is_html { template::blocks(document) } else { Vec::new() },
            words,
            title,
            url,
            page,
        }
    };
    target
        .group
        .workers
        .in_thread(examine)
        .await
        .map_or_else(|error| Visit::Failed(error.to_string()), |read| Visit::Read(read.into()))
}

/// It blocks. `known` is what the index has of the page. With `wants_json`, a page that has changed is also given as that.
pub fn index(
    updater: &IndexUpdater,
    template: Arc<Template>,
    path: &str,
    read: Reading,
    known: Option<Indexed>,
    wants_json: bool,
) -> Result<(Indexed, Option<Vec<u8>>), String> {
    let Reading { page: Page { mut document, version, .. }, title, url, digest, blocks, .. } = read;
    let (bytes, mut json) = (document.markdown.len() as u64, None);
    let (passages, language, is_cut) = match known.filter(|known| known.digest == digest) {
        Some(known) => (known.passages, known.language, known.is_cut),
        None => {
            template.strip(path, &mut document, &blocks);
            let facts = updater.replace(NewPage { path, title: &title, document: &document, upload: None })?;
            json = wants_json.then(|| json::to_vec(&document));
            (facts.passages, facts.language.code.to_owned(), facts.is_cut)
        }
    };
    let canonical = document.canonical;
    Ok((Indexed { title, url, version, digest, passages, bytes, language, canonical, is_cut, upload: None }, json))
}
