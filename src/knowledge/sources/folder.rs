//! A folder of Markdown, text, HTML and PDF files. No message and no URL shows where it is.

use std::io::Read as _;
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use url::Url;

use super::{Catalog, Listed, Page, Read, Source, Version};
use crate::document::{Document, Raw};
use crate::isolate::Workers;
use crate::knowledge::{BaseSettings, path};

const ENDINGS: &[&str] = &["md", "mdx", "markdown", "txt", "rst", "html", "htm", "pdf"];
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Folder {
    root: PathBuf,
    /// The public URL, or else `kb://NAME/`.
    address: Option<Url>,
    workers: Workers,
}

enum File {
    Changed(Box<Raw>, Version),
    Unchanged,
    Missing,
}

impl Folder {
    pub fn new(root: PathBuf, settings: &BaseSettings, workers: Workers) -> Self {
        let address = settings.public_url.clone().or_else(|| Url::parse(&format!("kb://{}/", settings.name)).ok());
        Self { root, address, workers }
    }
}

fn is_page(path: &str) -> bool {
    !path.contains("/.") && path::extension(path).is_some_and(|ending| ENDINGS.contains(&ending.as_str()))
}

/// Where a path really leads, if that is a page inside the folder.
fn resolve(root: &Path, path: &str) -> Option<PathBuf> {
    let real = root.join(path.trim_start_matches('/')).canonicalize().ok()?;
    (is_page(path) && is_page(&relative(root, &real)?) && real.is_file()).then_some(real)
}

/// The folder's own `.gitignore` files count. Those above it do not, as built docs are often ignored as a whole.
fn walk(root: &Path, is_wanted: impl Fn(&Path) -> bool + Send + Sync + 'static) -> ignore::Walk {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).hidden(true).git_ignore(true).require_git(false);
    walk.filter_entry(move |entry| entry.file_name() != "node_modules" && is_wanted(entry.path())).build()
}

/// Whether a walk would come to the file. It visits only the folders on the way.
fn is_reached(root: &Path, file: &Path) -> bool {
    let goal = file.to_owned();
    walk(root, move |path| goal.starts_with(path)).flatten().any(|entry| entry.path() == file)
}

fn relative(root: &Path, file: &Path) -> Option<String> {
    path::clean(file.strip_prefix(root).ok()?.to_str()?)
}

fn list(root: &Path, max_pages: usize) -> std::io::Result<Catalog> {
    let root = root.canonicalize()?;
    let mut catalog = Catalog::default();
    for entry in walk(&root, |_| true) {
        let Ok(entry) = entry else {
            catalog.incomplete = true;
            continue;
        };
        let is_inside = |path: &String| {
            entry.file_type().is_some_and(|kind| kind.is_file())
                || resolve(&root, path).is_some_and(|real| is_reached(&root, &real))
        };
        catalog.pages.extend(
            relative(&root, entry.path())
                .filter(|path| is_page(path) && is_inside(path))
                .map(|path| (path, Listed::default())),
        );
        if catalog.pages.len() > max_pages {
            break;
        }
    }
    Ok(catalog)
}

fn load(root: &Path, path: String, is_listed: bool, known: Option<Version>) -> std::io::Result<File> {
    let root = root.canonicalize()?;
    let Some(real) = resolve(&root, &path).filter(|real| is_listed || is_reached(&root, real)) else {
        return Ok(File::Missing);
    };
    let file = std::fs::File::open(real)?;
    let facts = file.metadata()?;
    let changed = facts.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
    let version = Version { tag: Some(format!("{:x}-{:x}", changed.as_nanos(), facts.len())), modified: None };
    if known.as_ref() == Some(&version) {
        return Ok(File::Unchanged);
    }
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(File::Changed(Box::new(Raw { bytes, name: path, cut: facts.len() > MAX_FILE_BYTES, ..Raw::default() }), version))
}

#[async_trait]
impl Source for Folder {
    async fn catalog(&self, max_pages: usize) -> Result<Catalog, String> {
        let root = self.root.clone();
        let catalog =
            self.workers.in_thread(move || list(&root, max_pages)).await.map_err(|error| error.to_string())?;
        catalog.map_err(|error| format!("its folder cannot be opened ({})", error.kind()))
    }

    async fn read(&self, path: &str, catalog: &Catalog, known: Option<&Version>) -> Result<Read, String> {
        let (root, name, known) = (self.root.clone(), path.to_owned(), known.cloned());
        let is_listed = catalog.pages.contains_key(path);
        let file = self
            .workers
            .in_thread(move || load(&root, name, is_listed, known))
            .await
            .map_err(|error| error.to_string())?;
        match file.map_err(|error| error.kind().to_string())? {
            File::Missing => Ok(Read::Missing),
            File::Unchanged => Ok(Read::Unchanged),
            File::Changed(raw, version) => {
                let document = Document::read(*raw, &self.workers).await.map_err(|error| error.to_string())?;
                Ok(Read::Page(Box::new(Page { document, version, links: Vec::new() })))
            }
        }
    }

    fn spellings(&self, path: &str) -> Vec<String> {
        let path =
            self.address.as_ref().and_then(|address| path::below(path, address.path())).into_iter().chain([path]);
        let endings = [".md", ".mdx", ".html", ".txt", ".pdf", "/index.md", "/index.html", "/README.md"];
        path.flat_map(|path| {
            [path.to_owned()].into_iter().chain(endings.map(|ending| format!("{}{ending}", path::bare(path))))
        })
        .collect()
    }

    fn public_url(&self, path: &str, _: &Catalog) -> String {
        self.address.as_ref().map_or_else(|| path.to_owned(), |address| path::url(address, path).into())
    }
}
