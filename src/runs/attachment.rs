//! Files that a caller sends, read to text so that any model can use them.

use super::Runs;
use crate::access::Caller;
use crate::document::{Document, Format, Raw};
use crate::net::Get;
use crate::transcript::Content;
use crate::util::failure::Failure;
use crate::util::text;

/// About half a million tokens.
const MAX_CHARS: usize = 2_000_000;

#[derive(Debug)]
pub struct File {
    pub name: String,
    pub source: FileSource,
    /// Where the request has it.
    pub param: String,
}

#[derive(Debug)]
pub enum FileSource {
    Data { bytes: Vec<u8>, media_type: Option<String> },
    Url(url::Url),
}

impl Runs {
    pub async fn read_file(&self, caller: &Caller, model: Option<&str>, file: File) -> Result<String, Failure> {
        caller.reject_public_key("input_file")?;
        self.verify(caller, model).await?;
        let name = text::one_line(&file.name, 200);
        let unreadable =
            |cause: String| Failure::invalid(&file.param, format!("The file '{name}' could not be read: {cause}."));
        let raw = match file.source {
            FileSource::Data { bytes, media_type } => {
                Raw { bytes, content_type: media_type, name: file.name, ..Raw::default() }
            }
            FileSource::Url(url) => {
                let net = self.services.net.reaching(caller.is_trusted());
                let download = net.download(Get::new(url)).await.map_err(|error| unreadable(error.to_string()))?;
                if !download.status.is_success() {
                    return Err(unreadable(format!("the site answered {}", download.status)));
                }
                Raw::from(download)
            }
        };
        // A caller may be asking about its front matter or its comments.
        let format = Some(Format::of(&raw)).filter(|format| *format != Format::Markdown).unwrap_or(Format::Text);
        let document = Document::read_as(format, raw, &self.services.workers)
            .await
            .map_err(|error| unreadable(error.to_string()))?;
        if text::clip(&document.markdown, MAX_CHARS).len() < document.markdown.len() {
            return Err(unreadable(format!("it has more than {MAX_CHARS} characters")));
        }
        let notice = document.notice.map(|notice| format!("\n({notice})")).unwrap_or_default();
        let mut content = Content::file_text(&name, &document.markdown) + &notice;
        crate::transcript::citations::defuse_headings(&mut content);
        Ok(content)
    }
}
