//! What a browser loads: the widget, the playground and the owner's page. There is no build step, and nothing comes from
//! another site. All three use the components in `chat`.

use std::io::Write;
use std::sync::{LazyLock, OnceLock};

use axum::Router;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use bytes::Bytes;
use http::{HeaderMap, StatusCode, header};

use crate::util::ids;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! assets {
    ($($file:literal),*) => { [$((concat!("/assets/", $file), include_str!($file))),*] };
}

#[rustfmt::skip]
const ASSETS: &[(&str, &str)] = &assets![
    "chat/api.js", "chat/chat.css", "chat/chat.js", "chat/dom.js", "chat/feedback.js", "chat/markdown.js",
    "chat/turn.js", "chat/view.js", "chat/words.js",
    "insights/chart.js", "insights/insights.css", "insights/insights.js",
    "playground/playground.css", "playground/playground.js", "playground/settings.js", "playground/snippets.js",
    "vendor/marked.esm.js", "widget/panel.css", "widget/panel.js"
];
const ENTRIES: &[(&str, &str)] = &[
    ("/widget.js", include_str!("widget/widget.js")),
    ("/playground", include_str!("playground/playground.html")),
    ("/insights", include_str!("insights/insights.html")),
    // As a module of ours, it leaves the page's own `DOMPurify` and `define` alone.
    (
        "/assets/vendor/purify.min.js",
        concat!(
            "const exports = {}, module = {};",
            include_str!("vendor/purify.min.js"),
            "\nexport default module.exports;"
        ),
    ),
];

/// Every router shares them, so that a reload compresses nothing again.
static FILES: LazyLock<Vec<File>> = LazyLock::new(|| {
    let file =
        |&(path, text)| File { path, text, tag: OnceLock::new(), brotli: OnceLock::new(), gzip: OnceLock::new() };
    ASSETS.iter().chain(ENTRIES).map(file).collect()
});

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new();
    for page in ["playground", "insights"] {
        router = router.route(&format!("/{page}/"), get(async move || Redirect::to(&format!("../{page}"))));
    }
    FILES.iter().fold(router, |router, file| {
        // The first request compresses the file, which takes a while.
        let serve = async move |headers: HeaderMap| {
            tokio::task::spawn_blocking(move || file.reply(&headers))
                .await
                .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
        };
        router.route(file.path, get(serve))
    })
}

struct File {
    path: &'static str,
    text: &'static str,
    tag: OnceLock<String>,
    brotli: OnceLock<Bytes>,
    gzip: OnceLock<Bytes>,
}

impl File {
    fn reply(&self, request: &HeaderMap) -> Response {
        let listed = |name| {
            request.get_all(name).iter().filter_map(|value| value.to_str().ok()).flat_map(|value| value.split(','))
        };
        let accepts = |coding| listed(header::ACCEPT_ENCODING).any(|item| item.trim() == coding);
        let tag = self.tag.get_or_init(|| format!("W/\"{:x}\"", ids::fingerprint(self.text)));
        let content_type = match self.path.rsplit_once('.') {
            Some((_, "js")) => "text/javascript; charset=utf-8",
            Some(_) => "text/css; charset=utf-8",
            None => "text/html; charset=utf-8",
        };
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            // After an upgrade, no browser mixes the modules of two releases.
            (header::CACHE_CONTROL, "no-cache"),
            (header::ETAG, tag),
            (header::VARY, "accept-encoding"),
        ];
        if listed(header::IF_NONE_MATCH).any(|known| known.trim() == tag) {
            (StatusCode::NOT_MODIFIED, headers).into_response()
        } else if accepts("br") {
            (headers, [(header::CONTENT_ENCODING, "br")], self.brotli.get_or_init(|| brotli(self.text)).clone())
                .into_response()
        } else if accepts("gzip") {
            (headers, [(header::CONTENT_ENCODING, "gzip")], self.gzip.get_or_init(|| gzip(self.text)).clone())
                .into_response()
        } else {
            (headers, self.text).into_response()
        }
    }
}

// Writing to memory cannot fail.
fn brotli(text: &str) -> Bytes {
    let mut writer = brotli::CompressorWriter::new(Vec::new(), 4096, 11, 18);
    let _ = writer.write_all(text.as_bytes());
    writer.into_inner().into()
}

fn gzip(text: &str) -> Bytes {
    let mut writer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let _ = writer.write_all(text.as_bytes());
    writer.finish().unwrap_or_default().into()
}
