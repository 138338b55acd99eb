//! `/playground`: a page for trying the server, with no build step and no outside assets.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use http::header;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";
const SCRIPT: &str = "text/javascript; charset=utf-8";
const FILES: &[(&str, &str, &str)] = &[
    ("/playground", "text/html; charset=utf-8", include_str!("index.html")),
    ("/playground/style.css", "text/css; charset=utf-8", include_str!("style.css")),
    ("/playground/app.js", SCRIPT, include_str!("app.js")),
    ("/playground/api.js", SCRIPT, include_str!("api.js")),
    ("/playground/dom.js", SCRIPT, include_str!("dom.js")),
    ("/playground/markdown.js", SCRIPT, include_str!("markdown.js")),
    ("/playground/snippets.js", SCRIPT, include_str!("snippets.js")),
    ("/playground/turn.js", SCRIPT, include_str!("turn.js")),
];

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let router = Router::new().route("/playground/", get(async || Redirect::to("../playground")));
    FILES.iter().fold(router, |router, &(path, content_type, content)| {
        let headers = [
            (header::CONTENT_TYPE, content_type),
            (header::CONTENT_SECURITY_POLICY, POLICY),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
            (header::CACHE_CONTROL, "no-cache"),
        ];
        router.route(path, get(async move || (headers, content)))
    })
}
