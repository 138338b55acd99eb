//! Brings an index to a list of pages whose text is in the database.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};

use super::index::{IndexUpdater, Indexed, Manifest, NewPage};
use super::indexed_source::IndexedSource;
use crate::document::Document;
use crate::util::isolate::blocking;

const PAGES_AT_ONCE: usize = 4;
const BULK_BYTES: u64 = 2 << 20;

/// `load` is given a page's path and digest. A page that it does not find is left out, and the result is then false.
pub async fn update<F: Future<Output = Result<Option<Document>, String>>>(
    source: &IndexedSource,
    mut updater: IndexUpdater,
    mut wanted: Manifest,
    load: impl Fn(&str, u64) -> F,
) -> Result<bool, String> {
    let _permit = source.group.crawl_slots.acquire().await;
    let (known, mut changed) = (source.status().manifest, Vec::new());
    wanted.pages.retain(|path, page| match known.pages.get(path).filter(|old| old.digest == page.digest) {
        Some(old) => {
            (page.passages, page.language, page.is_cut) = (old.passages, old.language.clone(), old.is_cut);
            true
        }
        None => {
            changed.push((path.clone(), std::mem::take(page)));
            false
        }
    });
    updater.is_bulk = changed.iter().map(|(_, page)| page.bytes).sum::<u64>() > BULK_BYTES;
    let (updater, expected) = (Arc::new(updater), wanted.pages.len() + changed.len());
    let add = |(path, page): (String, Indexed)| {
        let (loading, updater) = (load(&path, page.digest), updater.clone());
        async move {
            let Some(document) = loading.await? else { return Ok(None) };
            let indexing = source.group.workers.in_thread(move || index(&updater, path, page, &document));
            indexing.await.map_err(|error| error.to_string())?.map(Some)
        }
    };
    let added: Vec<_> = stream::iter(changed).map(add).buffer_unordered(PAGES_AT_ONCE).try_collect().await?;
    wanted.pages.extend(added.into_iter().flatten());
    let is_whole = wanted.pages.len() == expected;
    let commit = move || {
        known
            .pages
            .keys()
            .filter(|path| !wanted.pages.contains_key(*path))
            .try_for_each(|path| updater.remove(path))?;
        wanted.update_totals();
        updater.commit(&wanted, true).map(|()| (Arc::new(wanted), updater.has_written()))
    };
    let (manifest, has_changed) = blocking(commit).await?;
    source.status.send_modify(|status| status.take_up(manifest, has_changed));
    Ok(is_whole)
}

fn index(
    updater: &IndexUpdater,
    path: String,
    page: Indexed,
    document: &Document,
) -> Result<(String, Indexed), String> {
    let facts =
        updater.replace(NewPage { path: &path, title: &page.title, document, upload: page.upload.as_deref() })?;
    Ok((
        path,
        Indexed { passages: facts.passages, language: facts.language.code.to_owned(), is_cut: facts.is_cut, ..page },
    ))
}
