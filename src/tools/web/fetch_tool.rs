use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::pages::{Page, Pages, Reach};
use crate::agent::{Activity, MAX_RESULT_CHARS, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::document::{Document, Window};
use crate::net::parse_web_url;
use crate::transcript::{Part, Source};

/// Room for a source's heading and the note after its text.
const FRAME_CHARS: usize = 450;
const PAGES_KEPT: usize = 4;

static SPEC: LazyLock<ToolSpec> = LazyLock::new(|| {
    let schema = Window::schema("url", json!({"type": "string", "minLength": 1, "maxLength": 2048}));
    ToolSpec::reading(super::FETCH_TOOL, "Read a web page or PDF as Markdown.", schema)
});

#[derive(Deserialize)]
struct Arguments {
    url: String,
    #[serde(flatten)]
    window: Window,
}

pub struct FetchTool {
    pages: Arc<Pages>,
    reach: Reach,
    /// So that offsets stay true within a run, even for a page that may not be cached.
    recent: tokio::sync::Mutex<VecDeque<(Url, Arc<Page>)>>,
}

impl FetchTool {
    pub fn new(pages: Arc<Pages>, reach: Reach) -> Self {
        Self { pages, reach, recent: Default::default() }
    }

    async fn open(&self, url: &Url) -> Result<(Arc<Page>, bool), String> {
        if let Some((_, page)) = self.recent.lock().await.iter().find(|(asked, page)| asked == url || page.url == *url)
        {
            return Ok((page.clone(), true));
        }
        let (page, cached) = self.pages.open(url, &self.reach).await?;
        let mut recent = self.recent.lock().await;
        recent.push_front((url.clone(), page.clone()));
        recent.truncate(PAGES_KEPT);
        Ok((page, cached))
    }
}

#[async_trait]
impl Tool for FetchTool {
    fn spec(&self) -> &ToolSpec {
        &SPEC
    }

    fn activity(&self, arguments: &Value) -> Activity {
        Activity::reading(arguments["url"].as_str().unwrap_or_default().to_owned(), arguments)
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let Arguments { url, window } = parse_arguments(arguments)?;
        let unreadable = |cause| format!("The page could not be read: {cause}.");
        let mut url = parse_web_url(&url).map_err(unreadable)?;
        url.set_fragment(None);
        let (page, cached) = self.open(&url).await.map_err(unreadable)?;
        let source = Source {
            url: page.url.to_string(),
            title: page.document.title.clone(),
            redirected_from: (page.url != url).then(|| url.into()),
            ..Source::default()
        };
        let parts = self.pages.workers.in_thread(move || page_result(source, &page.document, &window)).await?;
        Ok(Output { cached, ..parts.into() })
    }
}

/// The asked part of a document as `source`, sized so that its note is never cut.
pub fn page_result(source: Source, document: &Document, window: &Window) -> Vec<Part> {
    let heading = source.url.len() + source.title.len() + source.path.as_ref().map_or(0, String::len);
    let excerpt = document.excerpt(window, MAX_RESULT_CHARS.saturating_sub(FRAME_CHARS + heading));
    [Part::Source(Source { text: excerpt.text, offset: excerpt.offset, ..source })]
        .into_iter()
        .chain(excerpt.note.map(Part::Note))
        .collect()
}
