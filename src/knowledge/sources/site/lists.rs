//! The pages that a site lists: in its sitemaps, its llms.txt, or the menu of its Markdown viewer.

use url::Url;

use super::bounds::Bounds;
use crate::document::{Document, Format, Raw};
use crate::knowledge::path;
use crate::knowledge::sources::remote::Remote;
use crate::knowledge::sources::{is_same_site, sitemap};

const MAX_LIST_BYTES: usize = 4 << 20;

pub struct Lists<'l> {
    pub remote: &'l Remote,
    pub bounds: &'l Bounds,
}

impl Lists<'_> {
    pub async fn sitemap_paths(&self, max_pages: usize) -> Vec<String> {
        let root = &self.bounds.root;
        let on_site = |address: &str| root.join(address).ok().and_then(|url| self.moved_here(&url));
        let in_bounds = |address: &str| self.bounds.path_of(&on_site(address)?);
        let declared =
            self.bounds.robots.iter().flat_map(|robots| &robots.sitemaps).filter_map(|address| on_site(address));
        let sitemaps = declared
            .chain(["sitemap.xml", "sitemap-index.xml"].iter().flat_map(|name| self.beside_and_above(name)))
            .collect();
        // A copy of a site can lie at another path than the one that its sitemap was made for.
        let is_foreign = |address: &str| Url::parse(address).is_ok_and(|url| !is_same_site(&url, root));
        let is_wanted = |address: &str| in_bounds(address).is_some() || is_foreign(address);
        let pages = sitemap::read_all(self.remote, sitemaps, on_site, is_wanted, max_pages).await.pages;

        let mut paths: Vec<_> = pages.iter().filter_map(|address| in_bounds(address)).collect();
        let folder = common_folder(&pages);
        // Whether that folder is our root or lies in it cannot be told, so both are tried.
        if is_foreign(folder) && on_site(folder).is_some_and(|url| url.path() != root.path()) {
            let below_root = |address: &String| self.bounds.path_of(&root.join(address.get(folder.len()..)?).ok()?);
            paths.extend(pages.iter().filter_map(below_root));
        }
        paths
    }

    /// Sitemaps name the production host, or an older one, whichever copy of the site they are on.
    fn moved_here(&self, url: &Url) -> Option<Url> {
        let mut here = self.bounds.root.clone();
        here.set_path(url.path());
        here.set_query(url.query());
        matches!(url.scheme(), "http" | "https").then_some(here)
    }

    pub async fn llms_paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for list in self.beside_and_above("llms.txt") {
            let mut links = self.links(list).await.unwrap_or_default();
            // On a copy of the site, no link is to this host, and most are to the production one.
            if !links.iter().any(|link| is_same_site(link, &self.bounds.root))
                && let Some(middle) = links.get(links.len() / 2).cloned()
            {
                links = links
                    .iter()
                    .filter(|link| is_same_site(link, &middle))
                    .filter_map(|link| self.moved_here(link))
                    .collect();
            }
            paths.extend(links.iter().filter_map(|link| self.bounds.path_of(link)));
        }
        paths.retain(|path| !path.ends_with("/llms-full.txt"));
        paths
    }

    pub async fn viewer_paths(&self) -> Vec<String> {
        let mut paths = vec!["/README.md".to_owned()];
        for menu in ["/_sidebar.md", "/_navbar.md", "/SUMMARY.md"] {
            let links = self.links(self.bounds.url(menu)).await.unwrap_or_default();
            paths.extend(links.iter().flat_map(|link| self.bounds.viewed_paths(menu, link)));
        }
        paths
    }

    /// Those of a Markdown file, if it is there.
    pub async fn links(&self, url: Url) -> Option<Vec<Url>> {
        let file = self.remote.get_file(url, MAX_LIST_BYTES).await.ok()??;
        Some(Document::read_as(Format::Markdown, Raw::from(file), &self.remote.workers).await.ok()?.links)
    }

    fn beside_and_above(&self, name: &str) -> Vec<Url> {
        let root = &self.bounds.root;
        let mut places: Vec<_> =
            [path::url(root, &format!("/{name}"))].into_iter().chain(root.join(&format!("/{name}"))).collect();
        places.dedup();
        places
    }
}

/// What all of the addresses start with, up to a slash.
fn common_folder(addresses: &[String]) -> &str {
    let first = addresses.first().map_or("", String::as_str);
    let shared = |other: &String| first.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let length = addresses.iter().map(shared).min().unwrap_or(0);
    first.as_bytes()[..length].iter().rposition(|byte| *byte == b'/').map_or("", |slash| &first[..=slash])
}
