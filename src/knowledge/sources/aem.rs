//! An AEM Edge Delivery site. Its robots.txt forbids everything on these hosts, and is not applied.

use async_trait::async_trait;
use http::StatusCode;
use url::Url;

use super::aem_address::{AemSite, sanitise};
use super::remote::{self, Fault, Remote};
use super::{Catalog, Listed, Page, Read, Source, Version, query_index, sitemap};
use crate::document::{self, Document, Format};
use crate::knowledge::path;
use crate::net::{Download, Get};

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
                .filter(|url| matches!(url.scheme(), "http" | "https") && AemSite::of_url(url).is_none());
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
                Ok(Some(download)) => return self.page(download, form.ends_with(".md")).await,
                Ok(None) => {}
                // A CDN may block the Markdown alone.
                Err(cause @ Fault::Protected(StatusCode::FORBIDDEN)) => fault = Some(cause),
                Err(cause) => return cause.of_page(),
            }
        }
        fault.map_or(Ok(Read::Missing), Fault::of_page)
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
        let read =
            |name| sitemap::read_all(&self.remote, vec![path::url(&self.root, name)], on_origin, |_| true, max_pages);
        let found = read("/sitemap.xml").await;
        if found.pages.is_empty() && found.fault.is_none() { read("/sitemap-index.xml").await } else { found }
    }

    fn path_of(&self, address: &str) -> Option<String> {
        let path = path::of_link(address)?;
        Some(path::below(&path, self.root.path()).unwrap_or(&path).to_owned())
    }

    /// The target of a redirect is a page's address, and must be mapped to its Markdown again.
    fn moved(&self, download: &Download, catalog: &Catalog) -> Result<Read, String> {
        let target = download.redirect().ok_or("the site gave a redirect with no target")?;
        let is_same_site = AemSite::of_url(&target).is_some_and(|site| Some(site) == AemSite::of_url(&self.root));
        let is_own = is_same_site
            || [Some(self.root.clone()), production(catalog)]
                .iter()
                .flatten()
                .any(|own| own.origin() == target.origin());
        match self.path_of(target.as_str()).filter(|_| is_own) {
            Some(path) => Ok(Read::Moved(self.spellings(&path).into_iter().next().unwrap_or(path))),
            None => Err(format!(
                "it redirects away from the site, to {}. A protected site needs its token",
                target.origin().ascii_serialization()
            )),
        }
    }

    async fn page(&self, download: Download, is_markdown: bool) -> Result<Read, String> {
        let (version, workers) = (remote::version(&download), &self.remote.workers);
        // Links stay paths, as the origin is not where readers go.
        let raw = document::Raw { url: None, ..crate::web::raw(download) };
        let document = match is_markdown && matches!(Format::of(&raw), Format::Markdown | Format::Text) {
            true => workers
                .in_thread(move || document::aem::read(&raw.text(), None))
                .await
                .map_err(|error| error.to_string())?,
            false => Document::read(raw, workers).await.map_err(|error| error.to_string())?,
        };
        Ok(Read::Page(Box::new(Page { document, version, links: Vec::new() })))
    }
}
