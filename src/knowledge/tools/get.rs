use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{SEARCH_TOOL, output};
use crate::agent::{Activity, Output, Tool, ToolError, ToolSpec, parse_arguments};
use crate::document::Window;
use crate::knowledge::base::LivePage;
use crate::knowledge::sources::Catalog;
use crate::knowledge::{Base, path};
use crate::tools::web::page_result;
use crate::transcript::{Part, Source};
use crate::util::text;

const MAX_SUGGESTIONS: usize = 5;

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
        Activity::reading(self.base.source.public_url(&path, &Catalog::default()), arguments)
    }

    async fn call(&self, arguments: Value) -> Result<Output, ToolError> {
        let Arguments { path: written, window } = parse_arguments(arguments)?;
        let base = self.base.in_use();
        let key = (base.id.clone(), written.clone());
        let load = Box::pin(async { base.page(&written).await.map(|page| page.map(Arc::new)) });
        let entry = base
            .shared
            .pages
            .entry_by_ref(&key)
            .or_try_insert_with(load)
            .await
            .map_err(|cause| format!("The page could not be read: {cause}."))?;
        let Some(page) = entry.value().clone() else {
            base.shared.pages.invalidate(&key).await;
            return Err(missing(&base, &written).await);
        };
        let parts = base.shared.workers.in_thread(move || result(&page, &written, window)).await?;
        Ok(Output { cached: !entry.is_fresh(), ..output(&base, parts) })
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
    parts.extend(is_unknown.then(|| Part::Note("The page has no such anchor.".into())));
    parts
}

async fn missing(base: &Base, written: &str) -> ToolError {
    let catalog = base.catalog(base.shared.settings.refresh).await.unwrap_or_default();
    let (manifest, wanted) = (base.status().manifest, path::of_link(written).unwrap_or_default());
    let nearest = base.shared.workers.in_thread(move || {
        let paths: std::collections::BTreeSet<_> =
            catalog.pages.keys().chain(manifest.pages.keys()).map(String::as_str).collect();
        nearest(&wanted, paths).join(", ")
    });
    match nearest.await.unwrap_or_default() {
        paths if paths.is_empty() => format!("There is no such page (404). Call {SEARCH_TOOL} to find it.").into(),
        paths => format!("There is no such page (404). Call again with the right one of: {paths}").into(),
    }
}

fn nearest<'p>(wanted: &str, paths: impl IntoIterator<Item = &'p str>) -> Vec<&'p str> {
    let wanted = text::clip(path::bare(wanted), 200).to_lowercase();
    let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let likeness = |path: &str| {
        let path = text::clip(path::bare(path), 200).to_lowercase();
        strsim::sorensen_dice(&wanted, &path) + strsim::sorensen_dice(&last(&wanted), &last(&path))
    };
    let mut scored: Vec<_> =
        paths.into_iter().map(|path| (likeness(path), path)).filter(|(likeness, _)| *likeness > 0.6).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MAX_SUGGESTIONS).map(|(_, path)| path).collect()
}
