//! A folder of documents. No message and no URL shows where it is.

mod kinds;
mod walk;

use std::io::{self, Read as _};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use url::Url;

use self::walk::Root;
use super::{Catalog, Listed, Read, Source, SourceSettings, Version, is_same_site};
use crate::document::{Document, Raw};
use crate::knowledge::path;
use crate::util::ids;
use crate::util::isolate::Workers;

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
    /// It is the source of this page.
    Source(String),
    Missing,
}

impl Folder {
    pub fn new(root: PathBuf, base_name: &str, settings: &SourceSettings, workers: Workers) -> Self {
        let address = settings.public_url.clone().or_else(|| Url::parse(&format!("kb://{base_name}/")).ok());
        Self { root, address, workers }
    }
}

fn list(folder: &Path, max_pages: usize) -> io::Result<Catalog> {
    let mut catalog = Catalog::default();
    for file in Root::resolve(folder)?.files() {
        match file {
            None => catalog.incomplete = true,
            Some(path) if kinds::is_page(&path) => drop(catalog.pages.insert(path, Listed::default())),
            Some(path) if !kinds::is_asset(&path) && catalog.skipped.len() < max_pages => {
                catalog.skipped.insert(path, "files of its kind are not read".into());
            }
            Some(_) => {}
        }
        if catalog.pages.len() > max_pages {
            break;
        }
    }
    Ok(catalog)
}

struct Load {
    folder: PathBuf,
    path: String,
    is_listed: bool,
    /// The listed page that it may be the source of.
    rendered: Option<String>,
    known: Option<Version>,
}

impl Load {
    fn run(self) -> io::Result<File> {
        let root = Root::resolve(&self.folder)?;
        let is_page = |real: &PathBuf| kinds::is_page(&self.path) && real.to_str().is_some_and(kinds::is_page);
        let Some(real) = root.locate(&self.path, self.is_listed).filter(is_page) else { return Ok(File::Missing) };
        if let Some(page) = self.rendered
            && let Some(rendered) = root.locate(&page, true)
            && (self.path.contains("/_sources/") || kinds::is_source_of(&start_of(&real)?, &start_of(&rendered)?))
        {
            return Ok(File::Source(page));
        }
        let facts = real.metadata()?;
        let changed = facts.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        // Two releases can give a file the same time and size.
        let tag = ids::digest(format!("{} {} {}", real.display(), changed.as_nanos(), facts.len()));
        let version = Version { tag: Some(tag[..16].to_owned()), modified: None };
        if self.known.as_ref() == Some(&version) {
            return Ok(File::Unchanged);
        }
        let raw = Raw { bytes: start_of(&real)?, name: self.path, cut: facts.len() > MAX_FILE_BYTES, ..Raw::default() };
        Ok(File::Changed(Box::new(raw), version))
    }
}

fn start_of(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(file)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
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
        let load = Load {
            folder: self.root.clone(),
            path: path.to_owned(),
            is_listed: catalog.pages.contains_key(path),
            rendered: kinds::rendered_page(path, |page| catalog.pages.contains_key(page)),
            known: known.cloned(),
        };
        let file = self.workers.in_thread(move || load.run()).await.map_err(|error| error.to_string())?;
        match file.map_err(|error| error.kind().to_string())? {
            File::Missing => Ok(Read::Missing),
            File::Unchanged => Ok(Read::Unchanged),
            File::Source(page) => Ok(Read::Skipped(format!("it is the source of {page}"))),
            File::Changed(raw, version) => {
                let document = Document::read(*raw, &self.workers).await.map_err(|error| error.to_string())?;
                Ok(Read::page(document, version))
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

    fn has_address(&self, url: &Url, _: &Catalog) -> bool {
        self.address.as_ref().is_some_and(|address| is_same_site(address, url))
    }

    fn public_url(&self, path: &str, _: &Catalog) -> String {
        self.address.as_ref().map_or_else(|| path.to_owned(), |address| path::url(address, path).into())
    }
}
