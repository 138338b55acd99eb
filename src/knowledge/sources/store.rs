//! A caller's store of uploaded files. The database has their text, so nothing is crawled.

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use super::{Catalog, Read, Source, Version};
use crate::document::Document;
use crate::knowledge::index::Upload;

const ADDRESS: &str = "kb://uploads";

/// What a search needs of the database. Errors complete the sentence "… could not be read: ".
#[async_trait]
pub trait StoreReader: Send + Sync {
    /// A number that changes whenever the store's `files` do. `None` if the store is gone.
    async fn edition(&self, store: &str) -> Result<Option<i64>, String>;

    /// Those whose text has been read.
    async fn files(&self, store: &str) -> Result<Vec<StoreFile>, String>;

    /// `None` if it is not among them.
    async fn text(&self, store: &str, file: &str) -> Result<Option<Document>, String>;

    /// When a file last left each of these stores, in Unix milliseconds. A store that is gone is left out.
    async fn last_removals(&self, stores: &[String]) -> Result<Vec<(String, i64)>, String>;
}

pub struct StoreFile {
    pub upload: Upload,
    /// It changes if the file must be indexed again.
    pub version: u64,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct StoreSource {
    pub id: String,
    pub reader: Arc<dyn StoreReader>,
}

impl std::fmt::Debug for StoreSource {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.id)
    }
}

#[async_trait]
impl Source for StoreSource {
    async fn catalog(&self, _: usize) -> Result<Catalog, String> {
        Ok(Catalog::default())
    }

    async fn read(&self, path: &str, _: &Catalog, _: Option<&Version>) -> Result<Read, String> {
        let text = self.reader.text(&self.id, path.trim_start_matches('/')).await?;
        Ok(text.map_or(Read::Missing, |document| Read::page(document, Version::default())))
    }

    fn spellings(&self, path: &str) -> Vec<String> {
        vec![path.to_owned()]
    }

    fn public_url(&self, path: &str, _: &Catalog) -> String {
        format!("{ADDRESS}{path}")
    }

    fn has_address(&self, url: &Url, _: &Catalog) -> bool {
        url.as_str().starts_with(ADDRESS)
    }
}
