//! Bytes to Markdown, and finding passages in it. It knows no network and no tool.

pub mod aem;
mod charset;
mod excerpt;
mod format;
mod html;
mod links;
mod markdown;
mod passages;
mod pdf;
mod ranking;
mod table;

use url::Url;

pub use charset::typed_text;
pub use excerpt::Window;
pub use format::Format;
pub use links::{visible_text, without_links};
pub use pdf::{PDF_JOB, read_pdf_job};
pub use ranking::scores;
pub use table::table_rows;

use crate::isolate::Workers;

#[derive(Clone, Debug, Default)]
pub struct Document {
    /// Empty if the document has none.
    pub title: String,
    pub markdown: String,
    pub sections: Vec<Section>,
    /// What a reader should know: that it was cut, or needs scripts, or is a scan.
    pub notice: Option<String>,
    /// The language tag that it declares.
    pub language: Option<String>,
    /// It asks not to be indexed.
    pub noindex: bool,
    pub links: Vec<Url>,
    /// It only sends the reader on to this URL.
    pub refresh: Option<Url>,
}

/// A heading, or an entry of a reference page.
#[derive(Clone, Debug, PartialEq)]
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

impl From<crate::isolate::Error> for Unreadable {
    fn from(error: crate::isolate::Error) -> Self {
        Self(format!("it could not be parsed: {error}"))
    }
}

impl Document {
    pub async fn read(raw: Raw, workers: &Workers) -> Result<Self, Unreadable> {
        match Format::of(&raw) {
            Format::Pdf => pdf::read(&raw, workers).await,
            Format::Binary(kind) => {
                let size = format!("{}{} bytes", if raw.cut { "over " } else { "" }, raw.bytes.len());
                Err(Unreadable(format!("it is a binary file ({kind}, {size}) with no text to read")))
            }
            format => Ok(workers.in_thread(move || Self::from_text(&raw, &format)).await?),
        }
    }

    /// Parses on the calling thread. The format is neither PDF nor binary.
    pub fn from_text(raw: &Raw, format: &Format) -> Self {
        let text = charset::decode(raw, *format == Format::Html);
        let mut document = match format {
            Format::Html => html::read(&text, raw.url.as_ref()),
            Format::Markdown => markdown::read(&text, raw.url.as_ref()),
            _ => Self { markdown: markdown::clean(&text), ..Self::default() },
        };
        if raw.cut {
            document.notice = Some("The file is too large, so only its start was read.".into());
        }
        document
    }

    /// About how much memory it takes.
    pub fn weight(&self) -> usize {
        self.markdown.len() + 64 * self.sections.len() + 200 * self.links.len() + 500
    }
}

impl Raw {
    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        charset::decode(self, false)
    }
}
