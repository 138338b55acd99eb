//! A page's path within its base: decoded, with a leading slash, and unable to climb out.

use percent_encoding::percent_decode_str;
use url::Url;

const MAX_BYTES: usize = 2048;

/// `None` if the path climbs out or is too long.
pub fn clean(path: &str) -> Option<String> {
    let path = path.replace('\\', "/");
    let mut clean = String::with_capacity(path.len() + 1);
    for segment in path.split('/').filter(|segment| !matches!(*segment, "" | ".")) {
        if segment == ".." || segment.contains(char::is_control) {
            return None;
        }
        clean.extend(["/", segment]);
    }
    if path.ends_with('/') || clean.is_empty() {
        clean.push('/');
    }
    (clean.len() <= MAX_BYTES).then_some(clean)
}

pub fn decode(encoded: &str) -> Option<String> {
    clean(&percent_decode_str(encoded).decode_utf8_lossy())
}

/// The path of a URL or of something that is written like one, less its query and fragment.
pub fn of_link(link: &str) -> Option<String> {
    let link = link.trim();
    let path = match link.split_once("://") {
        Some((_, rest)) => rest.find('/').map_or("/", |at| &rest[at..]),
        None => link,
    };
    decode(path.split(['?', '#']).next()?)
}

/// A site's page with the part of its query that can choose a page, in one order. `None` if that is too long.
pub fn with_query(path: &str, query: Option<&str>) -> Option<String> {
    let is_tracking = |pair: &str| ["utm_", "fbclid=", "gclid="].iter().any(|start| pair.starts_with(start));
    let mut pairs: Vec<_> =
        query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty() && !is_tracking(pair)).collect();
    pairs.sort_by_key(|pair| pair.split('=').next());
    let whole = if pairs.is_empty() { path.to_owned() } else { format!("{path}?{}", pairs.join("&")) };
    (whole.len() <= MAX_BYTES).then_some(whole)
}

pub fn without_query(path: &str) -> &str {
    path.split_once('?').map_or(path, |(file, _)| file)
}

/// What is left of `path` below `prefix`, by whole segments.
pub fn below<'p>(path: &'p str, prefix: &str) -> Option<&'p str> {
    match path.strip_prefix(prefix.trim_end_matches('/'))? {
        "" => Some("/"),
        rest => rest.starts_with('/').then_some(rest),
    }
}

/// Each prefix that `path` lies under, itself included.
pub fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    let path = path.trim_end_matches('/');
    path.match_indices('/').skip(1).map(|(at, _)| &path[..at]).chain([path, bare(path)])
}

/// One name for `/a`, `/a/`, `/a.html`, `/a.md` and `/a/index.html`.
pub fn bare(path: &str) -> &str {
    let path = [".md", ".plain.html", ".html", ".htm"]
        .iter()
        .fold(path, |path, ending| path.strip_suffix(ending).unwrap_or(path));
    path.strip_suffix("/index").unwrap_or(path).trim_end_matches('/')
}

/// In lower case.
pub fn extension(path: &str) -> Option<String> {
    Some(path.rsplit('/').next()?.rsplit_once('.')?.1.to_ascii_lowercase())
}

pub fn url(root: &Url, path: &str) -> Url {
    let mut url = root.clone();
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.pop_if_empty().extend(path.split('/').skip(1));
    }
    url
}

pub fn with_anchor(page: &str, anchor: &str) -> String {
    let Some(mut url) = Url::parse(page).ok().filter(|_| !anchor.is_empty()) else { return page.to_owned() };
    url.set_fragment(Some(anchor));
    url.into()
}

pub fn with_pdf_page(url: String, page: Option<u32>) -> String {
    page.map_or_else(|| url.clone(), |page| with_anchor(&url, &format!("page={page}")))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn paths_as_models_write_them_are_one_path() {
        for written in ["docs/a b", " /docs//a%20b#top", "https://a.test/docs/./a%20b?x=/..", "\\docs\\a b"] {
            assert_eq!(of_link(written).as_deref(), Some("/docs/a b"));
        }
        assert_eq!((below("/docs/a", "/docs/"), below("/docs-old", "/docs")), (Some("/a"), None));
    }

    proptest! {
        #![proptest_config(crate::util::testing::seeded())]
        #[test]
        fn no_path_leaves_its_root(written in r"(/|\\|\.|\.\.|%2e|%2F|%5c|%25|%09|a|\?|#|:|@){0,12}") {
            let root = Url::parse("https://a.test/site").unwrap();
            if let Some(path) = of_link(&written) {
                let again = Url::parse(url(&root, &path).as_str()).unwrap();
                prop_assert!(again.as_str().starts_with("https://a.test/site/") && again.query().is_none(), "{}", again);
            }
        }
    }
}
