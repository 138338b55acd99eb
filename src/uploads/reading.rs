//! One file of a store, from its bytes to its text.

use super::Uploads;
use crate::document::{Chunking, Document, Format, Raw};
use crate::knowledge::contents_of_upload;
use crate::store::uploads::{Account, Pending, Reading, Remark};
use crate::store::{Error, Result};
use crate::util::json;

/// A parser needs the whole file in memory. All the files that are being read share this much too.
pub const MAX_READ_BYTES: u64 = 64 << 20;

impl Uploads {
    /// A file that cannot be read is saved as failed. Only a fault of the database is an error.
    pub(super) async fn read(&self, account: &Account, store: &str, file: Pending) -> Result<()> {
        if file.bytes > MAX_READ_BYTES {
            let remark = Remark::Invalid(format!("it is larger than {} MiB", MAX_READ_BYTES >> 20));
            return account.save_reading(store, &file, None, &remark).await;
        }
        let _memory = self.memory.acquire_many(file.bytes as u32).await;
        let bytes = match account.store.file_content(&file.file, file.bytes).await {
            // It was deleted just now.
            Err(Error::Refused(_)) => Vec::new(),
            bytes => bytes?,
        };
        match self.parse(Raw { bytes, name: file.name.clone(), ..Raw::default() }, file.chunking).await {
            Ok((reading, remark)) => account.save_reading(store, &file, Some(reading), &remark).await,
            Err(remark) => account.save_reading(store, &file, None, &remark).await,
        }
    }

    async fn parse(&self, raw: Raw, chunking: Option<Chunking>) -> std::result::Result<(Reading, Remark), Remark> {
        let (format, name) = (Format::of(&raw), raw.name.clone());
        let failure = if matches!(format, Format::Binary(_)) { Remark::Unsupported } else { Remark::Invalid };
        let document = Document::read_as(format, raw, &self.workers).await.map_err(|cause| failure(cause.0))?;
        if document.markdown.trim().is_empty() {
            return Err(failure(document.obstacle.map_or("it has no text".into(), |obstacle| obstacle.to_string())));
        }
        let remark = document.notice.clone().map_or(Remark::None, Remark::Notice);
        let read = move || Reading {
            document: json::to_vec(&document),
            contents: contents_of_upload(&name, &document, chunking),
        };
        Ok((self.workers.in_thread(read).await.map_err(|error| failure(error.to_string()))?, remark))
    }
}
