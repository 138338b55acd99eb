//! Files that a caller sends, read to text so that any model can use them.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use tokio::sync::Semaphore;

use super::memory::MemoryBudget;
use super::models::Models;
use crate::access::Caller;
use crate::document::{Document, Format, Raw};
use crate::net::{Get, Net};
use crate::transcript::Content;
use crate::transcript::citations::defuse_headings;
use crate::uploads::Uploads;
use crate::util::failure::Failure;
use crate::util::isolate::Workers;
use crate::util::text;
use crate::wire::{File, FileSource, UploadedImage};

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
    uploads: Arc<Uploads>,
}

impl Attachments {
    pub fn new(net: Net, workers: Workers, models: Arc<Models>, uploads: Arc<Uploads>, max_time: Duration) -> Self {
        Self { net, workers, downloads: Semaphore::new(MAX_DOWNLOADS), max_time, models, uploads }
    }

    /// One of the caller's uploads. Its bytes are charged to the budget.
    async fn load(&self, caller: &Caller, budget: &MemoryBudget, id: &str, param: &str) -> Result<Raw, Failure> {
        let account = self.uploads.account(caller)?;
        let file = account.file(id).await.map_err(|error| Failure::from(error).param(param))?;
        budget.charge(file.bytes as usize).await?;
        Ok(Raw { bytes: account.store.file_content(id, file.bytes).await?, name: file.name, ..Raw::default() })
    }

    pub(super) async fn image(
        &self,
        caller: &Caller,
        budget: &MemoryBudget,
        image: UploadedImage,
    ) -> Result<Content, Failure> {
        let raw = self.load(caller, budget, &image.id, &image.param).await?;
        let not_image = || format!("The file '{}' is no PNG, JPEG, GIF or WebP image.", text::one_line(&raw.name, 200));
        let media_type = raw.image_type().ok_or_else(|| Failure::invalid(&image.param, not_image()))?;
        // Base64 takes a third more.
        budget.charge(raw.bytes.len() / 3).await?;
        let url = format!("data:{media_type};base64,{}", base64::engine::general_purpose::STANDARD.encode(&raw.bytes));
        Ok(Content::Image { url, detail: image.detail })
    }

    pub(super) async fn read(
        &self,
        caller: &Caller,
        model: Option<&str>,
        budget: &MemoryBudget,
        file: File,
    ) -> Result<String, Failure> {
        caller.reject_public_key("input_file")?;
        self.models.verify_token(caller, model).await?;
        let _slot = if let FileSource::Url(_) = file.source { self.downloads.acquire().await.ok() } else { None };
        let unreadable = |name: &str, cause: &dyn Display| {
            Failure::invalid(
                &file.param,
                format!("The file '{}' could not be read: {cause}.", text::one_line(name, 200)),
            )
        };
        let mut name = file.name.clone();
        let raw = match file.source {
            FileSource::Upload(id) => {
                self.load(caller, budget, &id, &file.param).await.inspect(|raw| name.clone_from(&raw.name))?
            }
            FileSource::Data { bytes, media_type } => {
                Raw { bytes, content_type: media_type, name: file.name, ..Raw::default() }
            }
            FileSource::Url(url) => {
                let net = self.net.reaching(caller.is_trusted());
                let download = net.download(Get::new(url)).await.map_err(|error| unreadable(&name, &error))?;
                if !download.status.is_success() {
                    return Err(unreadable(&name, &format!("the site answered {}", download.status)));
                }
                Raw::from(download)
            }
        };
        // Markdown is passed on as it is, since the question may be about its front matter or its comments.
        let format = Some(Format::of(&raw)).filter(|format| *format != Format::Markdown).unwrap_or(Format::Text);
        let document =
            Document::read_as(format, raw, &self.workers).await.map_err(|error| unreadable(&name, &error))?;
        if text::clip(&document.markdown, MAX_CHARS).len() < document.markdown.len() {
            return Err(unreadable(&name, &format!("it has more than {MAX_CHARS} characters")));
        }
        let notice = document.notice.map(|notice| format!("\n({notice})")).unwrap_or_default();
        let mut content = Content::file_text(&text::one_line(&name, 200), &document.markdown) + &notice;
        defuse_headings(&mut content);
        Ok(content)
    }
}
