//! Which of a folder's files are pages.

use std::collections::HashSet;

use crate::knowledge::path;
use crate::util::text;

/// JSON, YAML, XML and code are left out, as they are where secrets are kept.
const PAGE_ENDINGS: &str = "adoc asciidoc csv dita doc docm docx htm html ipynb markdown md mdx mediawiki org pdf pod ppt \
    pptx qmd rdoc rmd rst tex texi text textile tsv txt wiki xhtml xls xlsm xlsx";
/// What pages are made with. Nobody expects these to be searched, so they are not reported.
const ASSET_ENDINGS: &str = "avif css eot gif ico inv jpeg jpg js map otf png scss svg ttf webp woff woff2";
const SOURCE_ENDINGS: &[&str] = &[".txt", ".rst", ".md", ".adoc", ".asciidoc", ".ipynb"];

fn ends_in(path: &str, endings: &str) -> bool {
    path::extension(path).is_some_and(|ending| endings.split_whitespace().any(|known| known == ending))
}

pub fn is_page(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    // Office keeps a lock file beside each open document.
    let is_lock = name.starts_with("~$");
    ends_in(path, PAGE_ENDINGS) && !is_lock
        || ["README", "INSTALL", "CHANGELOG", "CHANGES", "NEWS", "FAQ", "CONTRIBUTING"].contains(&name)
}

pub fn is_asset(path: &str) -> bool {
    ends_in(path, ASSET_ENDINGS)
}

/// The page that this file may be the source of: one beside it, or for Sphinx one outside `_sources`.
pub fn rendered_page(source: &str, exists: impl Fn(&str) -> bool) -> Option<String> {
    let stem = SOURCE_ENDINGS.iter().fold(source, |path, ending| path.strip_suffix(ending).unwrap_or(path));
    let stem = Some(stem).filter(|stem| stem.len() < source.len())?.replacen("/_sources/", "/", 1);
    [".html", ".htm", "/index.html"].map(|ending| format!("{stem}{ending}")).into_iter().find(|page| exists(page))
}

/// Two files can share a name and no more, so a source must have its words in its page.
pub fn is_source_of(source: &[u8], page: &[u8]) -> bool {
    let [source, page] = [source, page].map(|bytes| {
        let mut words = HashSet::new();
        text::words(&String::from_utf8_lossy(bytes), |word| {
            if !words.contains(word) {
                words.insert(word.to_owned());
            }
        });
        words
    });
    source.intersection(&page).count() * 10 >= source.len() * 8
}
