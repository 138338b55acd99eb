//! Files that a caller sends, read to text so that any model can use them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::models::Models;
use crate::access::Caller;
use crate::document::{Document, Format, Raw};
use crate::net::{Get, Net};
use crate::transcript::Content;
use crate::transcript::citations::defuse_headings;
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::text;
use crate::wire::{File, FileSource};

/// About half a million tokens.
const MAX_CHARS: usize = 2_000_000;

/// Each download can hold 20 MiB.
const MAX_DOWNLOADS: usize = 64;

pub struct Attachments {
    net: Net,
    workers: Workers,
    downloads: Semaphore,
    /// How long all the files of a request that has no run may take.
    pub(super) max_time: Duration,
    /// For checking the caller's token before any work is done for it.
    pub models: Arc<Models>,
}

impl Attachments {
    pub fn new(net: Net, workers: Workers, models: Arc<Models>, max_time: Duration) -> Self {
        Self { net, workers, downloads: Semaphore::new(MAX_DOWNLOADS), max_time, models }
    }

    pub(super) async fn read(&self, caller: &Caller, model: Option<&str>, file: File) -> Result<String, Failure> {
        caller.reject_public_key("input_file")?;
        self.models.verify_token(caller, model).await?;
        let _slot = if let FileSource::Url(_) = file.source { self.downloads.acquire().await.ok() } else { None };
        let name = text::one_line(&file.name, 200);
        let unreadable =
            |cause: String| Failure::invalid(&file.param, format!("The file '{name}' could not be read: {cause}."));
        let raw = match file.source {
            FileSource::Data { bytes, media_type } => {
                Raw { bytes, content_type: media_type, name: file.name, ..Raw::default() }
            }
            FileSource::Url(url) => {
                let net = self.net.reaching(caller.is_trusted());
                let download = net.download(Get::new(url)).await.map_err(|error| unreadable(error.to_string()))?;
                if !download.status.is_success() {
                    return Err(unreadable(format!("the site answered {}", download.status)));
                }
                Raw::from(download)
            }
        };
        // Markdown is passed on as it is, since the question may be about its front matter or its comments.
        let format = Some(Format::of(&raw)).filter(|format| *format != Format::Markdown).unwrap_or(Format::Text);
        let document =
            Document::read_as(format, raw, &self.workers).await.map_err(|error| unreadable(error.to_string()))?;
        if text::clip(&document.markdown, MAX_CHARS).len() < document.markdown.len() {
            return Err(unreadable(format!("it has more than {MAX_CHARS} characters")));
        }
        let notice = document.notice.map(|notice| format!("\n({notice})")).unwrap_or_default();
        let mut content = Content::file_text(&name, &document.markdown) + &notice;
        defuse_headings(&mut content);
        Ok(content)
    }
}
