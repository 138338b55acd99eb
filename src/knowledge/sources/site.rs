//! Any documentation site: the union of its llms.txt, its sitemaps and its own links.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderValue, StatusCode, header};
use texting_robots::Robot;
use url::Url;

use super::remote::{self, Fault, Remote};
use super::{Catalog, Listed, Page, Read, Source, Version, sitemap};
use crate::document::{Document, Format, Raw};
use crate::knowledge::path;
use crate::net::Get;
use crate::web::raw;

const MAX_LIST_BYTES: usize = 4 << 20;
const MAX_CRAWL_DELAY: f32 = 10.0;
const PAGE_ENDINGS: &[&str] = &["html", "htm", "php", "aspx", "md", "txt", "xml"];
/// A link to one of these is not followed. `txt` is how generators offer a page's source.
const ASSET_ENDINGS: &str = "7z apk atom avif bz2 css csv deb dmg doc docx epub exe gif gz ico inv ipynb iso jar jpeg jpg js json map mov mp3 \
    mp4 msi pkg png ppt pptx py rpm rss rst sh svg tar tgz ttf txt wasm webm webp whl woff woff2 xls xlsx xml xz yaml yml zip";

pub struct Site {
    start: Url,
    remote: Remote,
    /// Found with the catalog, which is read before any page.
    bounds: RwLock<Arc<Bounds>>,
}

struct Bounds {
    root: Url,
    /// The root's own page, which may have no slash at its end.
    home: Option<Url>,
    robots: Option<Robot>,
}

impl Bounds {
    fn url(&self, path: &str) -> Url {
        self.home.clone().filter(|_| path == "/").unwrap_or_else(|| path::url(&self.root, path))
    }

    /// The path of a URL that the crawl may visit.
    fn path_of(&self, url: &Url) -> Option<String> {
        let whole = path::decode(url.path()).filter(|_| url.origin() == self.root.origin())?;
        let path = path::below(&whole, &path::decode(self.root.path())?)?;
        self.robots.as_ref().is_none_or(|robots| robots.allowed(url.as_str())).then(|| path.to_owned())
    }

    fn page_path(&self, url: &Url) -> Option<String> {
        let is_asset = |path: &String| {
            path::extension(path).is_some_and(|ending| ASSET_ENDINGS.split(' ').any(|asset| asset == ending))
        };
        self.path_of(url).filter(|path| !is_asset(path))
    }
}

impl Site {
    pub fn new(start: Url, remote: Remote) -> Self {
        let bounds = Bounds { root: root_of(&start, &start, &[]), home: None, robots: None };
        Self { start, remote, bounds: RwLock::new(Arc::new(bounds)) }
    }

    fn bounds(&self) -> Arc<Bounds> {
        self.bounds.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Where the start URL leads, if to a page, and that page's links.
    async fn landing(&self) -> Result<(Option<Url>, Vec<Url>), Fault> {
        let Some(download) = self.remote.get(page_request(self.start.clone()), None).await? else {
            return Ok(Default::default());
        };
        let url = download.url.clone();
        let page = Document::read(raw(download), &self.remote.workers).await.unwrap_or_default();
        Ok((Some(page.refresh.filter(|next| next.origin() == url.origin()).unwrap_or(url)), page.links))
    }

    async fn robots(&self, root: &Url) -> Result<Option<Robot>, String> {
        let url = root.join("/robots.txt").map_err(|error| error.to_string())?;
        match self.remote.get_file(url, 500 << 10).await {
            Ok(file) => Ok(file.and_then(|file| Robot::new("fx-proxy", &file.bytes).ok())),
            // Storage hosts answer 403 for a file that is not there.
            Err(Fault::Protected(_)) => Ok(None),
            Err(cause) => Err(format!("its robots.txt could not be read: {cause}")),
        }
    }

    async fn llms_links(&self, url: Url) -> Vec<Url> {
        let Ok(Some(file)) = self.remote.get_file(url, MAX_LIST_BYTES).await else { return Vec::new() };
        let file = Raw { content_type: Some("text/markdown".into()), ..raw(file) };
        Document::read(file, &self.remote.workers).await.map(|list| list.links).unwrap_or_default()
    }

    async fn read_one(&self, path: &str, known: Option<&Version>) -> Result<Read, String> {
        let bounds = self.bounds();
        let url = bounds.url(path);
        if bounds.path_of(&url).is_none() {
            return Ok(Read::Missing);
        }
        let is_same_page = |next: &Url| bounds.path_of(next).is_some_and(|next| path::bare(&next) == path::bare(path));
        let moved =
            |next: Option<Url>| next.and_then(|next| bounds.page_path(&next)).map_or(Read::Missing, Read::Moved);
        let download = match self.remote.get(Get { follow: &is_same_page, ..page_request(url) }, known).await {
            Err(fault) => return fault.of_page(),
            Ok(None) => return Ok(Read::Missing),
            Ok(Some(download)) if download.status == StatusCode::NOT_MODIFIED => return Ok(Read::Unchanged),
            Ok(Some(download)) if download.status.is_redirection() => return Ok(moved(download.redirect())),
            Ok(Some(download)) => download,
        };
        let (version, file) = (remote::version(&download), raw(download));
        if matches!(Format::of(&file), Format::Binary(_)) {
            return Ok(Read::Missing);
        }
        let mut document = Document::read(file, &self.remote.workers).await.map_err(|error| error.to_string())?;
        if document.refresh.as_ref().is_some_and(|next| !is_same_page(next)) {
            return Ok(moved(document.refresh));
        }
        let links = std::mem::take(&mut document.links).iter().filter_map(|link| bounds.page_path(link)).collect();
        Ok(Read::Page(Box::new(Page { document, version, links })))
    }
}

/// HTML has the links to follow and the ids to cite.
fn page_request(url: Url) -> Get<'static> {
    let mut get = Get::new(url);
    get.headers.insert(header::ACCEPT, HeaderValue::from_static("text/html, */*;q=0.8"));
    get
}

/// The folder that the crawl stays in: where `start` landed, less a final name.
fn root_of(start: &Url, landing: &Url, links: &[Url]) -> Url {
    let is_below = |url: &Url, folder: &Url| {
        url.origin() == folder.origin() && path::below(url.path(), folder.path()).is_some_and(|rest| rest != "/")
    };
    let parent = landing.join("./").unwrap_or_else(|_| landing.clone());
    let is_file = path::extension(landing.path()).is_some_and(|ending| PAGE_ENDINGS.contains(&ending.as_str()));
    // `/docs/intro` is a page, not a folder, if it links to its neighbours and to nothing below itself.
    let has_neighbours = parent.path() != "/"
        && links.iter().any(|link| is_below(link, &parent) && path::below(link.path(), landing.path()).is_none());
    let is_page = is_below(landing, start) || has_neighbours && !links.iter().any(|link| is_below(link, landing));
    let mut root = match is_file || landing.path().ends_with('/') {
        true => parent,
        false if is_below(landing, start) && start.path() != "/" => path::url(start, "/"),
        false if is_page => parent,
        false => path::url(landing, "/"),
    };
    root.set_query(None);
    root.set_fragment(None);
    root
}

#[async_trait]
impl Source for Site {
    async fn catalog(&self, max_pages: usize) -> Result<Catalog, String> {
        // A host with no page at its root may still have an llms.txt or a sitemap.
        let ((landing, links), fault) = match self.landing().await {
            Err(cause @ Fault::Protected(StatusCode::FORBIDDEN)) => (Default::default(), Some(cause.to_string())),
            landing => (landing?, None),
        };
        let root = root_of(&self.start, landing.as_ref().unwrap_or(&self.start), &links);
        let robots = self.robots(&root).await?;
        let delay = robots
            .as_ref()
            .and_then(|robots| robots.delay)
            .and_then(|delay| Duration::try_from_secs_f32(delay.min(MAX_CRAWL_DELAY)).ok());
        self.remote.set_interval(delay.unwrap_or_default());
        let bounds = Arc::new(Bounds {
            home: landing.clone().filter(|url| path::below(url.path(), root.path()) == Some("/")),
            root,
            robots,
        });
        *self.bounds.write().unwrap_or_else(PoisonError::into_inner) = bounds.clone();

        let root = &bounds.root;
        let on_site = |address: &str| Url::parse(address).ok().filter(|url| url.origin() == root.origin());
        let beside_and_above = |name: &str| {
            let mut places: Vec<_> =
                [name.to_owned(), format!("/{name}")].iter().filter_map(|name| root.join(name).ok()).collect();
            places.dedup();
            places
        };
        let declared = bounds.robots.iter().flat_map(|robots| &robots.sitemaps).filter_map(|address| on_site(address));
        let in_bounds = |address: &str| on_site(address).and_then(|url| bounds.path_of(&url)).is_some();
        let mapped = sitemap::read_all(
            &self.remote,
            declared.chain(beside_and_above("sitemap.xml")).collect(),
            on_site,
            in_bounds,
            max_pages,
        )
        .await;
        let mut paths: Vec<_> = landing.iter().filter_map(|url| bounds.page_path(url)).collect();
        paths.extend(mapped.pages.iter().filter_map(|address| bounds.path_of(&on_site(address)?)));
        for list in beside_and_above("llms.txt") {
            let links = self.llms_links(list).await;
            paths.extend(
                links.iter().filter_map(|link| bounds.path_of(link)).filter(|path| !path.ends_with("/llms-full.txt")),
            );
        }

        let mut catalog = Catalog {
            entrance: landing.as_ref().and_then(|url| bounds.page_path(url)),
            root_path: path::decode(root.path()).unwrap_or_default(),
            ..Catalog::default()
        };
        let mut first_spelling: HashMap<&str, &String> = HashMap::new();
        for path in &paths {
            let first = *first_spelling.entry(path::bare(path)).or_insert(path);
            let listed: &mut Listed = catalog.pages.entry(first.clone()).or_default();
            if first != path && path.ends_with(".md") {
                listed.markdown = Some(path.clone());
            }
        }
        if catalog.pages.is_empty() {
            let absent = if landing.is_some() {
                "its robots.txt forbids the crawl"
            } else {
                "there is no page, llms.txt or sitemap at its URL"
            };
            return Err(fault.unwrap_or_else(|| absent.into()));
        }
        Ok(catalog)
    }

    async fn read(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let Some(twin) = catalog.pages.get(path).and_then(|listed| listed.markdown.as_ref()) else {
            return self.read_one(path, known).await;
        };
        // The twin is the author's own text, and is whole even where the page needs scripts.
        match self.read_one(twin, known).await? {
            Read::Page(mut page) => {
                if let Ok(Read::Page(rendered)) = self.read_one(path, None).await {
                    page.links.extend(rendered.links);
                }
                Ok(Read::Page(page))
            }
            Read::Unchanged => Ok(Read::Unchanged),
            Read::Missing | Read::Moved(_) | Read::Closed(_) => self.read_one(path, known).await,
        }
    }

    fn spellings(&self, path: &str) -> Vec<String> {
        let bare = path::bare(path);
        [path.to_owned()]
            .into_iter()
            .chain(["", "/", ".html", ".md"].map(|ending| format!("{bare}{ending}")))
            .filter(|path| path.starts_with('/'))
            .collect()
    }

    fn public_url(&self, path: &str, _: &Catalog) -> String {
        self.bounds().url(path).into()
    }

    fn is_found_by_links(&self) -> bool {
        true
    }

    fn identity<'p>(&self, path: &'p str) -> &'p str {
        path::bare(path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_crawl_stays_where_its_url_landed() {
        let url = |path: &str| Url::parse(&format!("https://a.test{path}")).unwrap();
        let cases = [
            ("/3.11", "/3.11", "/3.11/"),
            ("/", "/en/latest/", "/en/latest/"),
            ("/docs", "/docs/intro", "/docs/"),
            ("/a/index.html", "/a/index.html?x", "/a/"),
        ];
        for (start, landing, root) in cases {
            assert_eq!(root_of(&url(start), &url(landing), &[]), url(root));
        }
        let pasted = url("/docs/intro");
        assert_eq!(root_of(&pasted, &pasted, &[url("/docs/keys")]), url("/docs/"));
        assert_eq!(root_of(&pasted, &pasted, &[url("/docs/keys"), url("/docs/intro/a")]), url("/docs/intro/"));
        assert_eq!(root_of(&url("/docs"), &url("/docs/start/intro"), &[]), url("/docs/"));
    }
}
