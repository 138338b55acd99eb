//! The operator's `include` and `exclude` rules.

use std::sync::atomic::{AtomicBool, Ordering};

use globset::{GlobBuilder, GlobMatcher};
use unicode_normalization::UnicodeNormalization;

use super::path;
use super::sources::SourceSettings;

pub struct Scope {
    include: Vec<Rule>,
    exclude: Vec<Rule>,
}

/// It covers the paths that it matches, and all below them.
struct Rule {
    /// Such as `exclude "/blog"`.
    name: String,
    /// As a plain path from the root. A file's name can hold `[` and `{`, so it counts for a glob too.
    prefix: String,
    /// The same in lower case and one Unicode form, as paths are compared.
    folded_prefix: String,
    glob: Option<GlobMatcher>,
    has_matched: AtomicBool,
}

fn folded(text: &str) -> String {
    text.to_lowercase().nfc().collect()
}

impl Rule {
    fn new(kind: &str, written: &str) -> Self {
        let plain = if written.contains("://") { path::of_link(written) } else { path::decode(written) };
        let plain = plain.unwrap_or_else(|| written.to_owned());
        let prefix = plain.trim_end_matches('/').trim_end_matches("/**").trim_end_matches("/*").to_owned();
        let glob = prefix.contains(['*', '?', '[', '{']).then(|| {
            // As in `.gitignore`, a pattern without a slash is for a name at any depth. So is `*/name`, as in `find`.
            let pattern = match prefix.strip_prefix("/*/") {
                Some(rest) if written.starts_with('*') => format!("/**/{rest}"),
                _ if !written.trim_end_matches('/').contains(['/', '\\']) => format!("/**{prefix}"),
                _ => prefix.clone(),
            };
            GlobBuilder::new(&folded(&pattern)).literal_separator(true).build().ok()
        });
        let glob = glob.flatten().map(|glob| glob.compile_matcher());
        Self {
            name: format!("{kind} {written:?}"),
            folded_prefix: folded(&prefix),
            prefix,
            glob,
            has_matched: false.into(),
        }
    }

    fn matches(&self, folded_paths: &[String]) -> bool {
        let prefix = &self.folded_prefix;
        let is_match = |place: &str| place == prefix || self.glob.as_ref().is_some_and(|glob| glob.is_match(place));
        let matches = prefix.is_empty() || folded_paths.iter().flat_map(|path| path::prefixes(path)).any(is_match);
        self.has_matched.fetch_or(matches, Ordering::Relaxed);
        matches
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    Covered,
    NotIncluded,
    Excluded,
}

impl Scope {
    pub fn new(settings: &SourceSettings) -> Self {
        let rules = |kind, list: &[String]| list.iter().map(|written| Rule::new(kind, written)).collect();
        Self { include: rules("include", &settings.include), exclude: rules("exclude", &settings.exclude) }
    }

    /// A rule may be written from the base's root, or from its site's.
    pub fn standing(&self, path: &str, root_path: &str) -> Standing {
        if self.include.is_empty() && self.exclude.is_empty() {
            return Standing::Covered;
        }
        let from_site = format!("{}{path}", root_path.trim_end_matches('/'));
        let paths = [path, &from_site, path::without_query(path), path::without_query(&from_site)].map(folded);
        // Every rule is tried, so that each knows whether it matches anything.
        let count = |rules: &[Rule]| rules.iter().filter(|rule| rule.matches(&paths)).count();
        match (count(&self.include), count(&self.exclude)) {
            (_, 1..) => Standing::Excluded,
            (0, _) if !self.include.is_empty() => Standing::NotIncluded,
            _ => Standing::Covered,
        }
    }

    pub fn covers(&self, path: &str, root_path: &str) -> bool {
        self.standing(path, root_path) == Standing::Covered
    }

    /// Where a crawl by links can start, if the site's first page does not lead to what is included.
    pub fn entrances(&self) -> impl Iterator<Item = String> {
        self.include.iter().filter(|rule| rule.glob.is_none()).map(|rule| format!("{}/", rule.prefix))
    }

    /// A glob names no place to start from, so its pages are found only through those that it leaves out.
    pub fn includes_by_glob(&self) -> bool {
        self.include.iter().any(|rule| rule.glob.is_some())
    }

    /// The rules that no path has matched so far.
    pub fn unmatched(&self) -> Vec<String> {
        let rules = self.include.iter().chain(&self.exclude);
        rules.filter(|rule| !rule.has_matched.load(Ordering::Relaxed)).map(|rule| rule.name.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::knowledge::Location;

    fn excluding(rule: &str) -> Scope {
        Scope::new(&SourceSettings { exclude: vec![rule.into()], ..SourceSettings::new(Location::Folder("/".into())) })
    }

    #[test]
    fn a_rule_is_read_as_people_write_it() {
        for (rule, excluded, kept) in [
            ("drafts", "/Drafts/a.md", "/drafts-of-wind.md"),
            (".\\Drafts\\", "/drafts/a.md", "/old/drafts/a.md"),
            ("/blog/*", "/blog.html", "/blogs/a"),
            ("/blog", "/blog?page=2", "/blogs?page=2"),
            ("/v2/api", "/api/a", "/v2"),
            ("https://a.test/v2/caf%C3%A9/", "/CAFE\u{301}/a", "/cafe"),
            ("**/internal", "/a/b/Internal/pay.md", "/internals.md"),
            ("**/internal/**", "/internal/pay.md", "/a/pay.md"),
            ("*/internal/*", "/a/b/internal/pay.md", "/a/pay.md"),
            ("*.private.md", "/a/pay.PRIVATE.md", "/private.md"),
            ("/*.{txt,pdf}", "/a.pdf", "/b/a.pdf"),
            ("/docs/*/old", "/docs/en/old/a", "/docs/en/x/old"),
            ("/[slug]", "/[slug]/a.md", "/slug/a.md"),
        ] {
            let scope = excluding(rule);
            assert!(scope.covers(kept, "/v2/") && scope.unmatched().len() == 1, "{rule} leaves {kept}");
            assert!(!scope.covers(excluded, "/v2/") && scope.unmatched().is_empty(), "{rule} takes {excluded}");
        }
    }
}
