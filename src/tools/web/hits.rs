//! Search hits, made fit to show.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::Query;
use crate::util::text;

const MAX_SNIPPET_CHARS: usize = 1200;
const MAX_URL_BYTES: usize = 2048;
const AD_LINKS: &[&str] =
    &["duckduckgo.com/y.js", "bing.com/aclick", "google.com/aclk", "googleadservices.com/", "doubleclick.net/"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hit {
    pub url: String,
    pub title: String,
    pub snippet: String,
    pub date: Option<String>,
}

/// A provider's own filters only improve the yield, so ours are applied here.
pub fn tidy(hits: Vec<Hit>, query: &Query) -> Vec<Hit> {
    let mut pages = HashSet::new();
    let keep = |hit: Hit| {
        let url = Url::parse(hit.url.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_URL_BYTES)?;
        (query.domains.permits(&url) && !is_ad(&url) && pages.insert(page_key(&url))).then(|| Hit {
            url: url.into(),
            title: plain(&hit.title, 200),
            snippet: plain(&hit.snippet, MAX_SNIPPET_CHARS),
            date: hit.date.as_deref().map(day).filter(|date| !date.is_empty()),
        })
    };
    hits.into_iter().filter_map(keep).take(query.count).collect()
}

fn is_ad(url: &Url) -> bool {
    let place = format!(".{}{}", url.host_str().unwrap_or_default(), url.path());
    let host_end = place.find('/').unwrap_or(0);
    AD_LINKS.iter().any(|link| place.find(link).is_some_and(|at| at < host_end && place[..at].ends_with('.')))
}

fn page_key(url: &Url) -> String {
    let host = url[url::Position::BeforeHost..url::Position::AfterPort].trim_start_matches("www.");
    let query = url.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("utm_"));
    format!("{host}{}?{}", url.path().trim_end_matches('/'), query.collect::<Vec<_>>().join("&"))
}

/// Only the tags that engines mark snippets up with go: `Vec<T>` is text.
fn plain(marked_up: &str, max_chars: usize) -> String {
    static TAG: LazyLock<Regex> =
        LazyLock::new(|| text::pattern(r"</?(?:(?:a|b|code|em|i|mark|span|strong|u)|(br|div|li|p))(?:\s[^<>]*)?/?>"));
    let mut text = std::borrow::Cow::from(text::clip(marked_up, 4 * max_chars));
    if text.contains('<') {
        text = TAG
            .replace_all(&text, |found: &regex::Captures| if found.get(1).is_some() { " " } else { "" })
            .into_owned()
            .into();
    }
    if text.contains('&') && text.contains(';') {
        text =
            scraper::Html::parse_fragment(&text.replace('<', "&lt;")).root_element().text().collect::<String>().into();
    }
    text::one_line(&text, max_chars)
}

fn day(date: &str) -> String {
    let is_timestamp = date.as_bytes().get(10) == Some(&b'T') && date.starts_with(|c: char| c.is_ascii_digit());
    text::one_line(if is_timestamp { text::clip(date, 10) } else { date }, 40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_ads_and_repeats_go() {
        let urls = [
            "https://a.test/p",
            "http://www.a.test/p/?utm_source=x#top",
            "https://www.bing.com/aclick?u=1",
            "javascript:x",
            "https://b.test/",
        ];
        let hit = |url: &str| Hit { url: url.into(), snippet: "<b>Vec<T></b> &amp; more".into(), ..Hit::default() };
        let hits = tidy(urls.map(hit).into(), &Query::new("x"));
        let found: Vec<_> = hits.iter().map(|hit| (hit.url.as_str(), hit.snippet.as_str())).collect();
        assert_eq!(found, [("https://a.test/p", "Vec<T> & more"), ("https://b.test/", "Vec<T> & more")]);
    }
}
