//! A page's main content as Markdown.

mod body;
mod code;
mod core;
mod furniture;
mod head;
mod icons;
mod markdown;
mod math;
mod measure;
mod parser;
mod streamed;
mod tabs;
#[cfg(test)]
mod tests;
mod title;
mod tree;
mod visibility;

use url::Url;

pub use self::head::parse_refresh;
use self::tree::Element;
use super::links::Resolver;
use super::{Document, Obstacle};

/// With less text than this, a page may be only a shell, a signpost or a form.
const LEAST_CONTENT_BYTES: usize = 600;

pub fn read(html: &str, url: Option<&Url>) -> Document {
    let (parsed, cut) = parser::parse(html);
    let (mut page, is_whole) = Element::root_of(&parsed);
    drop(parsed);
    let (mut document, base) = head::read(&page, url);
    let (redirect, is_article) = (head::Redirect::of(&page, html), head::says_article(&page, html));
    let has_scripts = page.find("script").is_some();

    streamed::put_in_place(&mut page);
    tabs::name_panels(&mut page);
    visibility::remove_unseen(&mut page);
    let mut body = body::find(page, &body::Claims { title: &document.title, is_article });
    furniture::remove_contents(&mut body);
    document.declares_body = body::is_main(&body);
    let written = markdown::write(&body, base.as_ref());
    (document.markdown, document.sections, document.anchors) = (written.markdown, written.sections, written.anchors);

    let is_slight = document.markdown.len() < LEAST_CONTENT_BYTES && !document.markdown.contains('`');
    let target = redirect.filter(|redirect| is_slight || redirect.is_at_once).map(|redirect| redirect.target);
    document.refresh = base.zip(target).and_then(|(base, target)| Resolver::new(Some(&base)).resolve(&target));
    if cut || !is_whole || document.markdown.len() > markdown::MAX_MARKDOWN_BYTES {
        document.notice = Some("The page is too large or too deeply nested, so only its start was read.".into());
    } else if is_slight && document.refresh.is_none() {
        document.obstacle = obstacle(&document, &body, has_scripts);
        document.notice = document.obstacle.map(|obstacle| format!("Little was read, since {obstacle}."));
    }
    document
}

/// Why a page with little text has no more.
fn obstacle(page: &Document, body: &Element, has_scripts: bool) -> Option<Obstacle> {
    let text = page.markdown.to_lowercase();
    let is_password = |field: &Element| field.attr("type").is_some_and(|kind| kind.eq_ignore_ascii_case("password"));
    let is_empty_root = |element: &Element| {
        matches!(element.attr("id"), Some("root" | "app" | "__next")) && element.children.is_empty()
    };
    let is_waiting = text.len() < 50 && (text.ends_with('…') || text.ends_with("..."));
    let is_shell = page.sections.is_empty() && text.len() < 30
        || is_waiting
        || text.len() < 200 && body.descendants().any(is_empty_root);
    // A short page about enabling scripts has a heading, and a shell's plea has none.
    let asks_for_scripts = page.sections.is_empty() && text.contains("javascript") && text.contains("enable");
    if body.descendants().any(|form| form.is("form") && form.descendants().any(is_password)) {
        Some(Obstacle::Login)
    } else {
        (has_scripts && is_shell || asks_for_scripts).then_some(Obstacle::Scripts)
    }
}
