//! Bytes to Markdown, and finding passages in it. It makes no request and knows no tool.

pub mod aem;
mod charset;
#[cfg(test)]
mod cost_tests;
mod excerpt;
mod format;
mod front_matter;
mod html;
mod links;
mod markdown;
mod notebook;
mod office;
mod pages;
mod passages;
mod pdf;
mod plain;
mod ranking;
mod table;

use std::ops::Range;

pub use charset::typed_text;
pub use excerpt::Window;
pub use format::Format;
pub use html::parse_refresh;
pub use links::{visible_text, without_links};
pub use office::{CSV_JOB, OFFICE_JOB, read_csv_job, read_office_job};
pub use pages::PageStart;
pub use passages::{Chunking, Passage, list_entries};
pub use pdf::{PDF_JOB, read_pdf_job};
pub use ranking::scores;
use serde::{Deserialize, Serialize};
pub use table::table_rows;
use url::Url;

use self::front_matter::FrontMatter;
use crate::net::Download;
use crate::util::isolate::Workers;

/// Every passage of a section repeats its anchor.
const MAX_ANCHOR_BYTES: usize = 300;
/// Later headings are plain text, and later anchors are not kept.
const MAX_SECTIONS: usize = 100_000;

/// The database keeps it as JSON, less the fields that only a crawl needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Document {
    /// Empty if the document has none.
    pub title: String,
    pub markdown: String,
    pub sections: Vec<Section>,
    /// Every place that can be linked to, with its offset. Those of `sections` need not be among them.
    pub anchors: Vec<(String, usize)>,
    /// Only a PDF has them.
    pub pages: Vec<PageStart>,
    /// It was a web page, and so may hold some of its site's furniture.
    #[serde(skip)]
    pub is_html: bool,
    /// It says which part of it is its own, so that all of its text is meant to be read.
    #[serde(skip)]
    pub declares_body: bool,
    /// What keeps a reader from its text.
    #[serde(skip)]
    pub obstacle: Option<Obstacle>,
    /// Its author has not published it yet.
    #[serde(skip)]
    pub is_draft: bool,
    /// The address that it names as that of its main version.
    #[serde(skip)]
    pub canonical: Option<String>,
    /// What a reader should know: that it was cut, or needs scripts, or is a scan.
    pub notice: Option<String>,
    /// The language tag that it declares.
    pub language: Option<String>,
    /// It asks not to be indexed.
    #[serde(skip)]
    pub noindex: bool,
    #[serde(skip)]
    pub links: Vec<Url>,
    /// It only sends the reader on to this URL.
    #[serde(skip)]
    pub refresh: Option<Url>,
}

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Obstacle {
    #[error("it needs JavaScript to show its text, and scripts are not run here")]
    Scripts,
    #[error("it shows only a login form")]
    Login,
}

/// A heading, or an entry of a reference page.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    /// In bytes of the Markdown.
    pub offset: usize,
    pub anchor: Option<String>,
    /// From 1 to 6 for a heading, and more for an entry.
    pub level: usize,
}

/// A file as it was received.
#[derive(Debug, Default)]
pub struct Raw {
    pub bytes: Vec<u8>,
    pub content_type: Option<String>,
    /// Where it came from: the base of its links.
    pub url: Option<Url>,
    /// Its name or path, for the ending.
    pub name: String,
    /// It went on past the size limit.
    pub cut: bool,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);

impl From<crate::util::isolate::Error> for Unreadable {
    fn from(error: crate::util::isolate::Error) -> Self {
        Self(format!("it could not be parsed: {error}"))
    }
}

impl Document {
    pub async fn read(raw: Raw, workers: &Workers) -> Result<Self, Unreadable> {
        Self::read_as(Format::of(&raw), raw, workers).await
    }

    pub async fn read_as(format: Format, raw: Raw, workers: &Workers) -> Result<Self, Unreadable> {
        let was_cut = raw.cut;
        let mut document = match format {
            Format::Pdf => pdf::read(&raw, workers).await,
            Format::Office => office::read(&raw, workers).await,
            Format::Csv => office::read_csv(&raw, workers).await,
            Format::Binary(kind) => {
                let size = format!("{}{} bytes", if raw.cut { "over " } else { "" }, raw.bytes.len());
                let cure = if kind.starts_with("image/") { "" } else { ". If it is text, save it as UTF-8" };
                Err(Unreadable(format!("it is a binary file ({kind}, {size}) with no text to read{cure}")))
            }
            format => workers.in_thread(move || Self::from_text(&raw, &format)).await?,
        }?;
        if was_cut {
            document.notice = Some("The file is too large, so only its start was read.".into());
        }
        Ok(document)
    }

    /// Parses on the calling thread. The format is one that needs no child process.
    pub fn from_text(raw: &Raw, format: &Format) -> Result<Self, Unreadable> {
        let text = charset::decode(raw, *format == Format::Html)?;
        // In other text files, such as YAML's own, the same lines are content.
        let is_source = [".html", ".adoc", ".asciidoc", ".rst"].iter().any(|ending| raw.name.ends_with(ending));
        let (front, text) = FrontMatter::split(&text).filter(|_| is_source).unwrap_or((FrontMatter::default(), &text));
        let document = match format {
            Format::Html => html::read(text, raw.url.as_ref()),
            Format::Markdown => markdown::read(text, raw.url.as_ref()),
            Format::Notebook => markdown::read(&notebook::to_markdown(text)?, raw.url.as_ref()),
            _ => plain::read(text, &raw.name),
        };
        Ok(front.apply(document))
    }

    /// The same, less these stretches of its Markdown, which are in order.
    pub fn remove(&mut self, stretches: &[Range<usize>]) {
        let (mut kept, mut copied) = (String::with_capacity(self.markdown.len()), 0);
        let mut removed_before = vec![0];
        for stretch in stretches {
            kept.push_str(&self.markdown[copied..stretch.start]);
            copied = stretch.end;
            removed_before.push(copied - kept.len());
        }
        kept.push_str(&self.markdown[copied..]);
        let stays = |offset: &mut usize| {
            let next = stretches.partition_point(|stretch| stretch.end <= *offset);
            let is_removed = stretches.get(next).is_some_and(|stretch| stretch.start <= *offset);
            *offset -= if is_removed { 0 } else { removed_before[next] };
            !is_removed
        };
        self.sections.retain_mut(|section| stays(&mut section.offset));
        self.anchors.retain_mut(|(_, offset)| stays(offset));
        self.markdown = kept;
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        self.markdown.len() + 64 * (self.sections.len() + self.anchors.len()) + 200 * self.links.len() + 500
    }
}

impl Raw {
    /// Its media type, if it is a picture that models take.
    pub fn image_type(&self) -> Option<&'static str> {
        format::image_type(&self.bytes)
    }

    pub fn text(&self) -> Result<std::borrow::Cow<'_, str>, Unreadable> {
        charset::decode(self, false)
    }
}

impl From<Download> for Raw {
    fn from(download: Download) -> Self {
        let content_type = download.header(http::header::CONTENT_TYPE).map(str::to_owned);
        let name = download.url.path().to_owned();
        Self { bytes: download.bytes, content_type, name, url: Some(download.url), cut: download.cut }
    }
}
