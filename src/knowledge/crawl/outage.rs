//! Tells a source that has changed from one that is only away: a site behind a maintenance or login page, or a folder
//! whose volume is not mounted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use crate::knowledge::index::{IndexUpdater, Indexed, Manifest};
use crate::knowledge::indexed_source::IndexedSource;
use crate::knowledge::sources::{Location, Version};

/// A loss that lasts this long is real.
const TRIAL_MILLISECONDS: i64 = 3_600_000;
/// In a smaller source, removing most of the pages is an ordinary edit.
const MIN_PAGES_TO_COMPARE: usize = 10;

type Pages = BTreeMap<String, Indexed>;

/// Refuses a refresh that looks like an outage, unless the source has looked so for an hour.
pub async fn judge(target: &IndexedSource, updater: &Arc<IndexUpdater>, found: &mut Manifest) -> Result<(), String> {
    let (known, now) = (target.status().manifest, jiff::Timestamp::now().as_millisecond());
    let is_site = !matches!(target.settings.location, Location::Folder(_));
    let seen_at = known.loss_seen_at.unwrap_or(now).min(now);
    let Some(loss) = loss(&known.pages, &found.pages, is_site).filter(|_| now - seen_at < TRIAL_MILLISECONDS) else {
        if is_site {
            forget_doubtful_versions(&known.pages, &mut found.pages);
        }
        return Ok(());
    };
    if known.loss_seen_at != Some(seen_at) {
        let (doubted, updater) =
            (Arc::new(Manifest { loss_seen_at: Some(seen_at), ..Manifest::clone(&known) }), updater.clone());
        target.status.send_modify(|status| status.manifest = doubted.clone());
        let _ = tokio::task::spawn_blocking(move || updater.save_manifest(&doubted)).await;
    }
    Err(format!("{loss}, which looks like an outage. The last good index is kept, unless this lasts for an hour"))
}

/// What was lost, if it is more than an edit would explain.
fn loss(before: &Pages, after: &Pages, is_site: bool) -> Option<String> {
    if after.is_empty() {
        return (!before.is_empty()).then(|| format!("all {} of its pages are gone", before.len()));
    }
    // A maintenance page may quote the address that was asked for, so titles are compared too.
    let became_alike =
        most_became_alike(before, after, |page| page.digest) || most_became_alike(before, after, |page| &page.title);
    if is_site && (became_alike || leads_to_one_page(before, after)) {
        return Some("it shows one page at most of its addresses".into());
    }
    let had = distinct(before.values(), |page| page.digest).len();
    let whole = after.iter().filter(|(path, page)| !has_shrunk(before, path, page)).map(|(_, page)| page);
    let has = distinct(whole, |page| page.digest).len();
    (had >= MIN_PAGES_TO_COMPARE && has * 2 < had).then(|| format!("only {has} of its {had} pages are left"))
}

fn distinct<'p, K: Eq + Hash>(pages: impl Iterator<Item = &'p Indexed>, key: fn(&'p Indexed) -> K) -> HashSet<K> {
    pages.map(key).collect()
}

/// Whether pages that differed, and more than half of all, have changed to have the same `key`.
fn most_became_alike<'p, K: Eq + Hash>(before: &'p Pages, after: &'p Pages, key: fn(&'p Indexed) -> K) -> bool {
    let mut replaced_by = HashMap::<K, Vec<&Indexed>>::new();
    for (old, new) in after.iter().filter_map(|(path, new)| Some((before.get(path)?, new))) {
        if key(old) != key(new) {
            replaced_by.entry(key(new)).or_default().push(old);
        }
    }
    replaced_by.into_values().any(|old| old.len() * 2 > before.len() && distinct(old.into_iter(), key).len() > 1)
}

/// Whether one page is left, as when all redirect to it. Of two or three pages, that can be one of its own after an edit.
fn leads_to_one_page(before: &Pages, after: &Pages) -> bool {
    let is_new = |page: &Indexed| before.values().all(|old| old.title != page.title);
    after.len() == 1 && (before.len() > 3 || before.len() > 1 && after.values().all(is_new))
}

fn has_shrunk(before: &Pages, path: &str, page: &Indexed) -> bool {
    before.get(path).is_some_and(|old| page.bytes * 4 < old.bytes)
}

/// An outage can hit only some pages. Their stand-in is newer than they are, so a site that is asked for changes since
/// then would never send them again.
fn forget_doubtful_versions(before: &Pages, after: &mut Pages) {
    let mut copies = HashMap::<u64, usize>::new();
    after.values().for_each(|page| *copies.entry(page.digest).or_default() += 1);
    for (path, page) in after {
        let Some(old) = before.get(path) else { continue };
        let is_new_or_doubted = old.digest != page.digest || old.version == Version::default();
        if is_new_or_doubted && copies[&page.digest] > 1 || has_shrunk(before, path, page) {
            page.version = Version::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A page for each of these texts, titled by the text's first word.
    fn pages(texts: impl IntoIterator<Item = String>) -> Pages {
        let page = |text: String| Indexed {
            title: text.split(' ').next().unwrap().into(),
            upload: None,
            url: String::new(),
            version: Version { tag: Some("1".into()), modified: None },
            digest: crate::util::ids::fingerprint(&text),
            passages: 1,
            bytes: text.len() as u64,
            language: String::new(),
            canonical: None,
            is_cut: false,
        };
        texts.into_iter().enumerate().map(|(at, text)| (format!("/{at}"), page(text))).collect()
    }

    fn manual(count: usize, edition: &str) -> Vec<String> {
        (0..count).map(|n| format!("Chapter{n} of the {edition} manual, which has many words on each page")).collect()
    }

    #[test]
    fn an_outage_is_told_from_an_edit() {
        let lost = |after: Vec<String>| loss(&pages(manual(20, "old")), &pages(after), true);
        assert_eq!([lost(manual(20, "new")), lost(manual(10, "old")), lost(manual(90, "new"))], [None, None, None]);
        assert_eq!(lost(manual(9, "old")).unwrap(), "only 9 of its 20 pages are left");
        assert_eq!(lost(Vec::new()).unwrap(), "all 20 of its pages are gone");
        assert_eq!(lost((0..20).map(|n| format!("No{n} page")).collect()).unwrap(), "only 0 of its 20 pages are left");
        let quoting = (0..20).map(|n| format!("Maintenance is under way, so /{n} cannot be shown just now"));
        assert_eq!(lost(quoting.collect()).unwrap(), "it shows one page at most of its addresses");
    }

    #[test]
    fn a_small_sites_outage_is_seen_although_one_old_page_stays() {
        let (before, stand_in) =
            (pages(manual(8, "old")), "Maintenance is under way, so this page cannot be shown".to_owned());
        let one_failed = manual(1, "old").into_iter().chain(vec![stand_in; 7]);
        assert!(
            loss(&before, &pages(one_failed), true).is_some()
                && loss(&before, &pages(manual(1, "old")), true).is_some()
        );
        assert_eq!(loss(&before, &pages(manual(1, "old")), false), None);
    }

    #[test]
    fn pages_that_became_alike_are_read_in_full_next_time() {
        let stand_in = "Maintenance is under way, so this page cannot be shown".to_owned();
        let mut after = pages(manual(3, "old").into_iter().chain([stand_in.clone(), stand_in]));
        forget_doubtful_versions(&pages(manual(5, "old")), &mut after);
        assert_eq!(
            Vec::from_iter(after.values().map(|page| page.version.tag.is_some())),
            [true, true, true, false, false]
        );
    }
}
