use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SEARCH_TOOL, output};
use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::document::Window;
use crate::knowledge::{Base, LivePage, Upload, path};
use crate::tools::web::page_result;
use crate::transcript::{Part, Source};
use crate::util::text;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let schema = Window::schema(
        "path",
        json!({"type": "string", "minLength": 1, "maxLength": 2048, "description": "As a result gave it"}),
    );
    ToolSpec::reading(super::GET_TOOL, "Read more of a page that a search has found.", schema)
});

#[derive(Deserialize)]
struct Arguments {
    path: String,
    #[serde(flatten)]
    window: Window,
}

pub struct GetTool {
    pub base: Arc<Base>,
}

#[async_trait]
impl Tool for GetTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        let path = arguments["path"].as_str().and_then(path::of_link).unwrap_or_else(|| "/".into());
        // An app for OpenAI's file search expects no other kind of item.
        if self.base.has_uploads() {
            return Activity::PassageSearch { query: path };
        }
        Activity::reading(self.base.likely_url(&path), arguments)
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let Arguments { path: written, window } = parse_arguments(arguments)?;
        let base = &self.base;
        let found = base.page(&written).await.map_err(|cause| format!("The page could not be read: {cause}."))?;
        let Some((page, cached)) = found else { return Err(not_found(&base.similar_paths(&written).await)) };
        let parts = base.workers.in_thread(move || result(&page, &written, window)).await?;
        Ok(Output { cached, ..output(base, parts) })
    }
}

/// A path that ends in an anchor gives that section, and is cited with it.
fn result(page: &LivePage, written: &str, asked: Window) -> Vec<Part> {
    let anchor = written.trim().rsplit_once('#').map(|(_, anchor)| percent_decode_str(anchor).decode_utf8_lossy());
    let is_unknown = anchor
        .as_ref()
        .is_some_and(|anchor| !anchor.is_empty() && page.document.window_at(anchor, &Window::default()).is_none());
    let section = anchor.and_then(|anchor| Some((page.document.window_at(&anchor, &asked)?, anchor)));
    let (window, anchor) = section.unwrap_or((asked, "".into()));
    let source = Source {
        url: path::with_anchor(&page.url, &anchor),
        title: page.document.title.clone(),
        path: Some(page.path.clone()),
        ..Source::default()
    };
    let mut parts = page_result(source, &page.document, &window);
    if let Some(upload) = &page.upload {
        parts = parts.into_iter().flat_map(|part| by_pdf_page(part, page, upload)).collect();
    }
    parts.extend(is_unknown.then(|| Part::Note("The page has no such anchor.".into())));
    parts
}

/// A stretch of an uploaded PDF is a source for each page, so that a citation can name its page.
fn by_pdf_page(part: Part, page: &LivePage, upload: &Upload) -> Vec<Part> {
    let Part::Source(whole) = part else { return vec![part] };
    let Some(mut offset) = whole.offset.filter(|_| !page.document.pages.is_empty() && !whole.text.is_empty()) else {
        return vec![Part::Source(Source { file: Some(upload.at_page(None)), ..whole })];
    };
    let markdown = &page.document.markdown;
    let (mut from, mut parts) = (text::byte_offset(markdown, offset), Vec::new());
    let end = from + whole.text.len();
    while from < end {
        let (number, page_end) = page.document.page_at(from);
        let piece = &markdown[from..page_end.min(end)];
        let (url, file) = (path::with_pdf_page(page.url.clone(), number), Some(upload.at_page(number)));
        parts.push(Part::Source(Source { url, file, text: piece.to_owned(), offset: Some(offset), ..whole.clone() }));
        (from, offset) = (from + piece.len(), offset + piece.chars().count());
    }
    parts
}

fn not_found(similar_paths: &[String]) -> ToolError {
    match similar_paths.join(", ") {
        paths if paths.is_empty() => format!("There is no such page (404). Call {SEARCH_TOOL} to find it.").into(),
        paths => format!("There is no such page (404). Call again with the right one of: {paths}").into(),
    }
}
