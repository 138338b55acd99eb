//! An AEM Edge Delivery site. Its robots.txt forbids everything on these hosts, and is not applied.

use std::collections::HashSet;
use std::sync::PoisonError;

use async_trait::async_trait;
use http::StatusCode;
use url::Url;

use super::aem_address::{AemSite, sanitise};
use super::remote::{self, FetchError, Remote};
use super::{Catalog, Listed, Read, Source, Version, is_same_site, query_index, sitemap};
use crate::document::aem::Page;
use crate::document::{Document, Format, Raw};
use crate::knowledge::path;
use crate::net::{Download, Get};

/// What a sitemap names as the host of a site that has not gone live.
const NO_PRODUCTION_HOST: &str = "undefined";
/// For one page, those within fragments too.
const MAX_FRAGMENTS: usize = 16;
const MAX_FRAGMENT_BYTES: usize = 256 << 10;
const MAX_KEPT_FRAGMENTS: usize = 64;

pub struct Aem {
    pub root: Url,
    pub remote: Remote,
}

#[async_trait]
impl Source for Aem {
    async fn catalog(&self, max_pages: usize) -> Result<Catalog, String> {
        let (mapped, rows) =
            tokio::join!(self.sitemap(max_pages), query_index::read_all(&self.remote, &self.root, max_pages));
        let mut catalog = Catalog { incomplete: mapped.fault.is_some(), ..Catalog::default() };
        for address in mapped.pages {
            // Entries name the production host, which is the one to cite.
            let public = Url::parse(&address)
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https") && AemSite::of_url(url).is_none())
                .filter(|url| url.host_str() != Some(NO_PRODUCTION_HOST));
            if let Some(path) = self.path_of(&address) {
                catalog.pages.insert(path, Listed { public_url: public.map(String::from), ..Listed::default() });
            }
        }
        let stands_in = catalog.pages.is_empty();
        let fault = mapped.fault.or(rows.as_ref().err().cloned());
        for row in rows.unwrap_or_default() {
            let listed = [row.path.clone(), format!("{}.html", row.path)]
                .into_iter()
                .find(|path| catalog.pages.contains_key(path));
            let is_furniture = ["/nav", "/footer"].iter().any(|name| row.path.ends_with(name))
                || ["/drafts/", "/fragments/"].iter().any(|folder| row.path.contains(folder));
            match listed.or((stands_in && !is_furniture).then_some(row.path)) {
                Some(path) if row.noindex => drop(catalog.pages.remove(&path)),
                Some(path) => catalog.pages.entry(path).or_default().title = row.title,
                None => {}
            }
        }
        if catalog.pages.is_empty() {
            return Err(fault.unwrap_or_else(|| {
                "the site lists no pages in /sitemap.xml or /query-index.json. Check its org and repo".into()
            }));
        }
        Ok(catalog)
    }

    async fn read(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let name = path.strip_suffix(".html").unwrap_or(path);
        let name = if name.ends_with('/') { format!("{name}index") } else { name.to_owned() };
        let is_file = matches!(path::extension(path).as_deref(), Some("pdf" | "json" | "txt"));
        let forms = [format!("{name}.md"), format!("{name}.plain.html"), path.to_owned()];
        let mut fault = None;
        for form in &forms[if is_file { 2 } else { 0 }..] {
            match self.remote.get(Get { follow: &|_| false, ..Get::new(path::url(&self.root, form)) }, known).await {
                Ok(Some(download)) if download.status == StatusCode::NOT_MODIFIED => return Ok(Read::Unchanged),
                Ok(Some(download)) if download.status.is_redirection() => return self.moved(&download, catalog),
                Ok(Some(download)) => return self.page(download, form.ends_with(".md"), catalog).await,
                Ok(None) => {}
                // A CDN may block the Markdown alone.
                Err(cause @ FetchError::Protected(StatusCode::FORBIDDEN)) => fault = Some(cause),
                Err(cause) => return cause.of_page(),
            }
        }
        fault.map_or(Ok(Read::Missing), FetchError::of_page)
    }

    /// `/a` and `/a/` are different pages here.
    fn spellings(&self, path: &str) -> Vec<String> {
        let bare = path::bare(path::below(path, self.root.path()).unwrap_or(path));
        let sanitised = bare.split('/').map(sanitise).collect::<Vec<_>>().join("/");
        let mut spellings = vec![bare.to_owned(), format!("{bare}/"), sanitised];
        if path.ends_with('/') || path.contains("/index") {
            spellings.swap(0, 1);
        }
        spellings.extend(path.ends_with(".html").then(|| path.to_owned()));
        spellings.retain(|spelling| !spelling.is_empty());
        spellings
    }

    fn lists_all_titles(&self) -> bool {
        true
    }

    fn has_address(&self, url: &Url, catalog: &Catalog) -> bool {
        AemSite::of_url(url).is_some_and(|site| Some(site) == AemSite::of_url(&self.root))
            || [Some(self.root.clone()), production(catalog)].iter().flatten().any(|own| is_same_site(own, url))
    }

    fn public_url(&self, path: &str, catalog: &Catalog) -> String {
        let own = [path.to_owned(), format!("{path}.html")]
            .iter()
            .find_map(|path| catalog.pages.get(path)?.public_url.clone());
        own.unwrap_or_else(|| path::url(production(catalog).as_ref().unwrap_or(&self.root), path).into())
    }
}

fn production(catalog: &Catalog) -> Option<Url> {
    Url::parse(catalog.pages.values().next()?.public_url.as_ref()?).ok()?.join("/").ok()
}

impl Aem {
    async fn sitemap(&self, max_pages: usize) -> sitemap::Found {
        let on_origin = |address: &str| Some(path::url(&self.root, &self.path_of(address)?));
        let roots = ["/sitemap.xml", "/sitemap-index.xml"].map(|name| path::url(&self.root, name));
        sitemap::read_all(&self.remote, roots.into(), on_origin, |_| true, max_pages).await
    }

    fn path_of(&self, address: &str) -> Option<String> {
        let path = path::of_link(address)?;
        Some(path::below(&path, self.root.path()).unwrap_or(&path).to_owned())
    }

    /// The target of a redirect is a page's address, and must be mapped to its Markdown again.
    fn moved(&self, download: &Download, catalog: &Catalog) -> Result<Read, String> {
        let target = download.redirect().ok_or("the site gave a redirect with no target")?;
        match self.path_of(target.as_str()).filter(|_| self.has_address(&target, catalog)) {
            Some(path) => Ok(Read::Moved(self.spellings(&path).into_iter().next().unwrap_or(path))),
            None => Err(format!(
                "it redirects away from the site, to {}. A protected site needs its token",
                target.origin().ascii_serialization()
            )),
        }
    }

    async fn page(&self, download: Download, is_markdown: bool, catalog: &Catalog) -> Result<Read, String> {
        let (mut version, workers) = (remote::version(&download), &self.remote.workers);
        // Links stay paths, as the origin is not where readers go.
        let raw = Raw { url: None, ..Raw::from(download) };
        if !(is_markdown && matches!(Format::of(&raw), Format::Markdown | Format::Text)) {
            return Ok(Read::page(Document::read(raw, workers).await.map_err(|error| error.to_string())?, version));
        }
        let source = raw.text().map_err(|error| error.to_string())?.into_owned();
        let parse = move || Page::parse(&source);
        let mut page = workers.in_thread(parse).await.map_err(|error| error.to_string())?;
        let mut included = HashSet::new();
        while included.len() < MAX_FRAGMENTS
            && let Some((link, path)) = self.next_fragment(&page, &included, catalog)
        {
            if let Some(source) = self.fragment(&path, catalog).await? {
                let include = move || {
                    page.include(&link, Page::parse(&source));
                    page
                };
                page = workers.in_thread(include).await.map_err(|error| error.to_string())?;
            }
            included.insert(path);
            // A fragment can change while its page does not.
            version = Version::default();
        }
        Ok(Read::page(workers.in_thread(|| page.into_document()).await.map_err(|error| error.to_string())?, version))
    }

    /// Its link and its path.
    fn next_fragment(&self, page: &Page, included: &HashSet<String>, catalog: &Catalog) -> Option<(String, String)> {
        let is_own =
            |link: &String| Url::parse(link).map_or(link.starts_with('/'), |url| self.has_address(&url, catalog));
        let with_path = |link: String| Some((path::bare(&self.path_of(&link)?).to_owned(), link));
        let mut fragments = page.fragments().into_iter().filter(is_own).filter_map(with_path);
        fragments.find(|(path, _)| !included.contains(path)).map(|(path, link)| (link, path))
    }

    /// `None` if a visitor would not get it either.
    async fn fragment(&self, path: &str, catalog: &Catalog) -> Result<Option<String>, String> {
        let kept = || catalog.fragments.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = kept().get(path) {
            return Ok(source.clone());
        }
        let url = path::url(&self.root, &format!("{path}.md"));
        let download = match self
            .remote
            .get(Get { max_bytes: MAX_FRAGMENT_BYTES, follow: &|_| false, ..Get::new(url) }, None)
            .await
        {
            Err(FetchError::Protected(_)) => None,
            download => download.map_err(|cause| format!("its fragment {path} could not be read: {cause}"))?,
        };
        let raw = download.filter(|download| download.status.is_success()).map(Raw::from);
        let source =
            raw.filter(|raw| Format::of(raw) != Format::Html).and_then(|raw| Some(raw.text().ok()?.into_owned()));
        let mut kept = kept();
        if kept.len() < MAX_KEPT_FRAGMENTS {
            kept.insert(path.to_owned(), source.clone());
        }
        Ok(source)
    }
}
