//! Any documentation site: the union of its lists of pages and its own links.

mod bounds;
mod lists;

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderValue, StatusCode, header};
use texting_robots::Robot;
use url::Url;

use self::bounds::{Bounds, root_of};
use self::lists::Lists;
use super::remote::{self, FetchError, Remote};
use super::{Catalog, Listed, Page, Read, Source, Version, is_same_site};
use crate::document::{Document, Format, Obstacle, Raw, parse_refresh};
use crate::knowledge::path;
use crate::net::Get;

const MAX_CRAWL_DELAY: f32 = 10.0;
const MAX_REFRESHES: usize = 5;
const LOGIN_NAMES: &[&str] = &["login", "logon", "signin", "sso", "login.php"];
const ONLY_A_LOGIN: &str = "it shows only a login form. A protected site needs its token in a named knowledge base";

pub struct Site {
    start: Url,
    remote: Remote,
    /// Found with the catalog, which is read before any page.
    bounds: RwLock<Arc<Bounds>>,
}

/// Where the start URL leads.
#[derive(Default)]
struct Landing {
    url: Option<Url>,
    page: Document,
    /// Why it leads to no page.
    fault: Option<String>,
}

impl Site {
    pub fn new(start: Url, remote: Remote) -> Self {
        let bounds = Bounds { root: root_of(&start, &start, &[]), home: None, robots: None, is_markdown_viewer: false };
        Self { start, remote, bounds: RwLock::new(Arc::new(bounds)) }
    }

    fn bounds(&self) -> Arc<Bounds> {
        self.bounds.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// A host with no page at its root may still have an llms.txt or a sitemap, so that is no error.
    async fn landing(&self) -> Result<Landing, FetchError> {
        let (mut landing, mut next) = (Landing::default(), Some(self.start.clone()));
        for _ in 0..=MAX_REFRESHES {
            let Some(url) = next.take().filter(|url| Some(url) != landing.url.as_ref()) else { break };
            let download = match self.remote.get(page_request(url), None).await {
                Ok(Some(download)) => download,
                Ok(None) => return Ok(Landing::default()),
                Err(cause @ FetchError::Protected(StatusCode::FORBIDDEN)) => {
                    return Ok(Landing { fault: Some(cause.into()), ..Landing::default() });
                }
                Err(cause) => return Err(cause),
            };
            landing.url = Some(download.url.clone());
            let header = download.header(header::REFRESH).and_then(parse_refresh);
            let by_header = header.and_then(|(_, target)| download.url.join(target).ok());
            landing.page = Document::read(Raw::from(download), &self.remote.workers).await.unwrap_or_default();
            next = by_header.or(landing.page.refresh.clone());
        }
        let is_login = landing.page.obstacle == Some(Obstacle::Login)
            || landing.url.as_ref().is_some_and(|url| self.is_login(url));
        Ok(if is_login { Landing { fault: Some(ONLY_A_LOGIN.into()), ..Landing::default() } } else { landing })
    }

    /// A login with no password field is known by the address that the reader was sent to: by its name, or by its
    /// query, which says where to send them afterwards.
    fn is_login(&self, landing: &Url) -> bool {
        let is_start = |value: &str| value == self.start.as_str() || value == self.start.path() && value != "/";
        let name =
            path::bare(landing.path()).rsplit('/').next().unwrap_or_default().to_lowercase().replace(['-', '_'], "");
        let leads_back = landing.query_pairs().any(|(name, value)| is_start(&value) || name == "redirect_uri");
        path::bare(landing.path()) != path::bare(self.start.path())
            && (leads_back || LOGIN_NAMES.contains(&name.as_str()))
    }

    async fn robots(&self, root: &Url) -> Result<Option<Robot>, String> {
        let url = root.join("/robots.txt").map_err(|error| error.to_string())?;
        match self.remote.get_file(url, 500 << 10).await {
            Ok(file) => Ok(file.and_then(|file| Robot::new("fx-proxy", &file.bytes).ok())),
            // By RFC 9309, any 4xx means that there are no rules. A site that asks us to slow down has not said that.
            Err(FetchError::Protected(status) | FetchError::Answered(status))
                if status.is_client_error() && status != http::StatusCode::TOO_MANY_REQUESTS =>
            {
                Ok(None)
            }
            Err(cause) => Err(format!("its robots.txt could not be read: {cause}")),
        }
    }

    async fn find_bounds(&self, landing: &Landing) -> Result<Arc<Bounds>, String> {
        let root = root_of(&self.start, landing.url.as_ref().unwrap_or(&self.start), &landing.page.links);
        let robots = self.robots(&root).await?;
        let delay = robots.as_ref().and_then(|robots| robots.delay).unwrap_or(0.0).min(MAX_CRAWL_DELAY);
        self.remote.set_interval(Duration::try_from_secs_f32(delay).unwrap_or_default());
        let home = landing.url.clone().filter(|url| path::below(url.path(), root.path()) == Some("/"));
        let mut bounds = Bounds { root, home, robots, is_markdown_viewer: false };
        if landing.page.obstacle == Some(Obstacle::Scripts) {
            let first_file = Lists { remote: &self.remote, bounds: &bounds }.links(bounds.url("/README.md")).await;
            bounds.is_markdown_viewer = first_file.is_some();
        }
        let bounds = Arc::new(bounds);
        *self.bounds.write().unwrap_or_else(PoisonError::into_inner) = bounds.clone();
        Ok(bounds)
    }

    async fn read_one(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let bounds = self.bounds();
        let url = bounds.url(path);
        if bounds.path_of(&url).is_none() {
            return Ok(Read::Missing);
        }
        let is_same_page =
            |next: &Url| bounds.path_of(next).is_some_and(|next| self.identity(&next) == self.identity(path));
        let moved = |next: Option<Url>| {
            let away = || Read::Skipped("it redirects out of the knowledge base, perhaps to a login".into());
            next.and_then(|next| bounds.page_path(&next)).map_or_else(away, Read::Moved)
        };
        let download = match self.remote.get(Get { follow: &is_same_page, ..page_request(url) }, known).await {
            Err(fault) => return fault.of_page(),
            Ok(None) => return Ok(Read::Missing),
            Ok(Some(download)) if download.status == StatusCode::NOT_MODIFIED => return Ok(Read::Unchanged),
            Ok(Some(download)) if download.status.is_redirection() => return Ok(moved(download.redirect())),
            Ok(Some(download)) => download,
        };
        let is_canonical = |link: &&str| link.contains("rel=\"canonical\"") || link.contains("rel=canonical");
        let link = download.header(header::LINK).and_then(|links| links.split('<').find(is_canonical)?.split_once('>'));
        let canonical = link.and_then(|(address, _)| download.url.join(address).ok()).map(String::from);
        let (version, file) = (remote::version(&download), Raw::from(download));
        let format = Format::of(&file);
        // A viewer's host answers for a missing file with the viewer.
        if matches!(format, Format::Binary(_))
            || bounds.is_markdown_viewer && format == Format::Html && path.ends_with(".md")
        {
            return Ok(Read::Missing);
        }
        let is_asset = format != Format::Html && bounds::looks_like_asset(path) && !catalog.pages.contains_key(path);
        let mut document =
            Document::read_as(format, file, &self.remote.workers).await.map_err(|error| error.to_string())?;
        if document.refresh.as_ref().is_some_and(|next| !is_same_page(next)) {
            return Ok(moved(document.refresh));
        }
        document.canonical = document.canonical.or(canonical);
        let links = std::mem::take(&mut document.links);
        let links = match bounds.is_markdown_viewer {
            true => links.iter().flat_map(|link| bounds.viewed_paths(path, link)).collect(),
            false => links.iter().filter_map(|link| bounds.page_path(link)).collect(),
        };
        Ok(Read::Page(Box::new(Page { document, version, links, is_asset })))
    }

    /// The page, or if it needs scripts the Markdown that is published beside it.
    async fn read_rendered(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let shell = match self.read_one(path, catalog, known).await? {
            Read::Page(page) if page.document.obstacle == Some(Obstacle::Scripts) => page,
            other => return Ok(other),
        };
        let bare = path::bare(path::without_query(path));
        for twin in [format!("{bare}.md"), format!("{bare}/index.md")].iter().filter(|twin| twin.starts_with('/')) {
            if let Ok(Read::Page(mut page)) = self.read_one(twin, catalog, None).await
                && !page.document.is_html
            {
                // The shell's version says nothing about the text.
                page.version = Version::default();
                page.links.extend(shell.links);
                return Ok(Read::Page(page));
            }
        }
        Ok(Read::Page(shell))
    }
}

/// HTML has the links to follow and the ids to cite.
fn page_request(url: Url) -> Get<'static> {
    let mut get = Get::new(url);
    get.headers.insert(header::ACCEPT, HeaderValue::from_static("text/html, */*;q=0.8"));
    get
}

#[async_trait]
impl Source for Site {
    async fn catalog(&self, max_pages: usize) -> Result<Catalog, String> {
        let landing = self.landing().await?;
        let bounds = self.find_bounds(&landing).await?;
        let lists = Lists { remote: &self.remote, bounds: &bounds };
        let entrance =
            landing.url.as_ref().and_then(|url| bounds.page_path(url)).filter(|_| !bounds.is_markdown_viewer);
        let mut paths = Vec::from_iter(entrance.clone());
        paths.extend(if bounds.is_markdown_viewer {
            lists.viewer_paths().await
        } else {
            lists.sitemap_paths(max_pages).await
        });
        paths.extend(lists.llms_paths().await);
        if paths.len() == 1 && landing.page.obstacle.is_some() && !bounds.is_markdown_viewer {
            paths.extend(lists.links(bounds.url("/llms-full.txt")).await.map(|_| "/llms-full.txt".to_owned()));
        }

        let root_path = path::decode(bounds.root.path()).unwrap_or_default();
        let mut catalog = Catalog { entrance, root_path, ..Catalog::default() };
        // A page comes before its source.
        paths.sort_by_key(|path| path.ends_with(".txt"));
        let mut first_spelling: HashMap<&str, &String> = HashMap::new();
        for path in paths.iter().filter(|path| !path.contains("/_sources/")) {
            let first = *first_spelling.entry(self.identity(path.trim_end_matches(".txt"))).or_insert(path);
            let listed: &mut Listed = catalog.pages.entry(first.clone()).or_default();
            if first != path && path.ends_with(".md") {
                listed.markdown = Some(path.clone());
            }
        }
        if catalog.pages.is_empty() {
            let absent = match landing.url {
                Some(_) => "its robots.txt forbids the crawl",
                None => "there is no page, llms.txt or sitemap at its URL",
            };
            return Err(landing.fault.unwrap_or_else(|| absent.into()));
        }
        Ok(catalog)
    }

    async fn read(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let Some(twin) = catalog.pages.get(path).and_then(|listed| listed.markdown.as_ref()) else {
            return self.read_rendered(path, catalog, known).await;
        };
        // The twin is the author's own text, and is whole even where the page needs scripts.
        match self.read_one(twin, catalog, known).await? {
            Read::Page(mut page) => {
                if let Ok(Read::Page(rendered)) = self.read_one(path, catalog, None).await {
                    page.links.extend(rendered.links);
                    page.document.canonical = rendered.document.canonical;
                }
                Ok(Read::Page(page))
            }
            Read::Unchanged => Ok(Read::Unchanged),
            _ => self.read_one(path, catalog, known).await,
        }
    }

    fn spellings(&self, path: &str) -> Vec<String> {
        let bare = path::bare(path);
        let others = ["", "/", ".html", ".md"].map(|ending| format!("{bare}{ending}"));
        [path.to_owned()].into_iter().chain(others).filter(|path| path.starts_with('/')).collect()
    }

    fn has_address(&self, url: &Url, _: &Catalog) -> bool {
        is_same_site(url, &self.start) || is_same_site(url, &self.bounds().root)
    }

    fn public_url(&self, path: &str, _: &Catalog) -> String {
        self.bounds().url(path).into()
    }

    fn is_found_by_links(&self) -> bool {
        true
    }

    fn identity<'p>(&self, path: &'p str) -> &'p str {
        if path.contains('?') { path } else { path::bare(path) }
    }
}
