//! Finding one page from a path or a URL as a model wrote it.

use std::collections::BTreeSet;
use std::sync::Arc;

use url::Url;

use super::index::{Indexed, Manifest};
use super::indexed_source::{IndexedSource, LivePage};
use super::sources::Read;
use super::{path, template};
use crate::util::text;

/// How many redirects are followed from each spelling of a path.
const MAX_MOVES: usize = 5;
const MAX_SUGGESTIONS: usize = 5;
pub const FOREIGN_URL: &str = "the URL is another site's. Give the path of a page of this knowledge base";

/// The page and whether it came from the cache, or `None` if there is no such page.
pub async fn page(indexed: &IndexedSource, written: &str) -> Result<Option<(Arc<LivePage>, bool)>, String> {
    // An upload can be deleted at any moment.
    if indexed.is_store() {
        return Ok(read_page(indexed, written).await?.map(|page| (Arc::new(page), false)));
    }
    let (cache, key) = (&indexed.group.page_cache, (indexed.id.clone(), indexed.status().revision, written.to_owned()));
    let load = Box::pin(async { Ok::<_, String>(read_page(indexed, written).await?.map(Arc::new)) });
    let entry = cache.entry_by_ref(&key).or_try_insert_with(load).await.map_err(Arc::unwrap_or_clone)?;
    if entry.value().is_none() {
        cache.invalidate(&key).await;
    }
    Ok(entry.value().clone().map(|page| (page, !entry.is_fresh())))
}

/// Tries each spelling of the path, starting with those that the source is known to have.
async fn read_page(indexed: &IndexedSource, written: &str) -> Result<Option<LivePage>, String> {
    let path = path::of_link(written).ok_or("the path leads out of the knowledge base")?;
    // A site that has no catalog may still have the page.
    let catalog = indexed.catalog(indexed.group.refresh_interval).await.unwrap_or_default();
    if Url::parse(written.trim()).is_ok_and(|url| url.has_host() && !indexed.source.has_address(&url, &catalog)) {
        return Err(FOREIGN_URL.into());
    }
    let manifest = indexed.status().manifest;
    let inner = path::below(&path, &catalog.root_path).filter(|inner| *inner != path);
    let readings = || inner.into_iter().chain([path.as_str()]);
    let address = written.trim().split_once('#').map_or(written.trim(), |(address, _)| address);
    let query = address.split_once('?').map(|(_, query)| query).filter(|_| indexed.source.is_found_by_links());
    let variants = readings().filter_map(|path| path::with_query(path, Some(query?)));
    let mut spellings: Vec<_> = variants.chain(readings().flat_map(|path| indexed.source.spellings(path))).collect();
    // A file's name can hold `#`, `?` and `%`.
    spellings.extend(path::clean(written.trim()).filter(|literal| catalog.pages.contains_key(literal)));
    spellings.sort_by_key(|path| !catalog.pages.contains_key(path) && !manifest.pages.contains_key(path));
    // A model may ask for an upload by its name.
    spellings.extend(named_upload(&manifest, &path));
    let mut tried = std::collections::HashSet::new();
    for mut path in spellings {
        for _ in 0..MAX_MOVES {
            if !indexed.scope.covers(&path, &catalog.root_path) || !tried.insert(path.clone()) {
                break;
            }
            match indexed.source.read(&path, &catalog, None).await? {
                Read::Page(page) if page.document.is_draft => break,
                Read::Page(page) => {
                    let mut document = page.document;
                    if document.is_html && !document.declares_body {
                        let blocks = template::blocks(&document);
                        manifest.template.strip(&path, &mut document, &blocks);
                    }
                    let uploaded = manifest.pages.get(&path).filter(|page| page.upload.is_some());
                    document.title =
                        uploaded.map_or_else(|| catalog.title_of(&document, &path), |page| page.title.clone());
                    let (url, upload) =
                        (indexed.source.public_url(&path, &catalog), uploaded.and_then(|page| page.upload.clone()));
                    return Ok(Some(LivePage { url, path, document, upload }));
                }
                Read::Moved(next) => path = next,
                Read::Closed(fault) | Read::Skipped(fault) => return Err(fault),
                Read::Missing | Read::Unchanged => break,
            }
        }
    }
    Ok(None)
}

fn named_upload(manifest: &Manifest, path: &str) -> Option<String> {
    let is_named =
        |page: &Indexed| page.upload.as_ref().is_some_and(|upload| path.strip_prefix('/') == Some(&upload.name));
    manifest.pages.iter().find(|(_, page)| is_named(page)).map(|(path, _)| path.clone())
}

/// The known paths that look most like one that was not found.
pub async fn similar_paths(indexed: &IndexedSource, written: &str) -> Vec<String> {
    let catalog = indexed.catalog(indexed.group.refresh_interval).await.unwrap_or_default();
    let (manifest, wanted) = (indexed.status().manifest, path::of_link(written).unwrap_or_default());
    let compare = move || {
        let paths: BTreeSet<_> = catalog.pages.keys().chain(manifest.pages.keys()).map(String::as_str).collect();
        nearest(&wanted, paths).into_iter().map(str::to_owned).collect()
    };
    indexed.group.workers.in_thread(compare).await.unwrap_or_default()
}

fn nearest<'p>(wanted: &str, paths: impl IntoIterator<Item = &'p str>) -> Vec<&'p str> {
    let wanted = text::clip(path::bare(wanted), 200).to_lowercase();
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let likeness = |path: &str| {
        let path = text::clip(path::bare(path), 200).to_lowercase();
        strsim::sorensen_dice(&wanted, &path) + strsim::sorensen_dice(&last(&wanted), &last(&path))
    };
    let mut scored: Vec<_> =
        paths.into_iter().map(|path| (likeness(path), path)).filter(|(likeness, _)| *likeness > 0.6).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, path)| path).collect()
}
