//! A page's main content as Markdown.

mod clutter;
mod code;
mod content;
mod markdown;
mod measure;
mod tree;

use url::Url;

use self::tree::Element;
use super::Document;
use crate::text;

const MAX_LINKS: usize = 20_000;
/// With less text than this, a page that loads scripts has not been rendered.
const LEAST_RENDERED_BYTES: usize = 200;

pub fn read(html: &str, url: Option<&Url>) -> Document {
    let (page, cut) = tree::parse(html);
    let declared_base = page.find("base").and_then(|base| Url::options().base_url(url).parse(base.attr("href")?).ok());
    let base = declared_base.as_ref().or(url);
    let mut document = Document {
        title: title(&page),
        language: page.find("html").and_then(|root| root.attr("lang")).map(str::to_owned),
        noindex: meta(&page, "robots").is_some_and(|rules| rules.to_lowercase().contains("noindex")),
        links: base.map(|base| links(&page, base)).unwrap_or_default(),
        refresh: base.and_then(|base| refresh(&page, base)),
        ..Document::default()
    };
    let has_scripts = page.find("script").is_some();
    let has_app_root = page
        .descendants()
        .any(|element| matches!(element.attr("id"), Some("root" | "app" | "__next")) && element.children.is_empty());
    (document.markdown, document.sections) = markdown::write(&content::main_content(page), base);

    let text = &document.markdown;
    let asks_for_scripts = text.len() < 3 * LEAST_RENDERED_BYTES && text.to_lowercase().contains("javascript");
    if cut {
        document.notice = Some("The page is too large or too deeply nested, so only its start was read.".into());
    } else if has_scripts && (text.len() < 30 || has_app_root && text.len() < LEAST_RENDERED_BYTES)
        || asks_for_scripts && text.to_lowercase().contains("enable")
    {
        document.notice = Some("This page needs JavaScript to show its content, and scripts are not run here.".into());
    }
    document
}

fn meta<'e>(page: &'e Element, name: &str) -> Option<&'e str> {
    let is_named = |meta: &&Element| {
        ["name", "property", "http-equiv"]
            .iter()
            .any(|key| meta.attr(key).is_some_and(|value| value.eq_ignore_ascii_case(name)))
    };
    page.descendants().filter(|element| element.is("meta")).find(is_named)?.attr("content")
}

fn title(page: &Element) -> String {
    let text_of = |name| page.find(name).map(Element::text);
    let candidates = [text_of("title"), meta(page, "og:title").map(str::to_owned), text_of("h1")];
    candidates
        .iter()
        .flatten()
        .map(|title| text::one_line(title, 200))
        .find(|title| !title.is_empty())
        .unwrap_or_default()
}

/// All of the page's links, those of its navigation too.
fn links(page: &Element, base: &Url) -> Vec<Url> {
    let targets = page.descendants().filter_map(|element| match &*element.name {
        "a" => element.attr("href"),
        "frame" | "iframe" => element.attr("src"),
        _ => None,
    });
    let mut distinct = std::collections::HashSet::new();
    let pages = targets
        .filter_map(|target| target.split('#').next())
        .filter(|target| !target.is_empty() && distinct.insert(*target));
    pages.filter_map(|target| base.join(target.trim()).ok()).take(MAX_LINKS).collect()
}

/// Static hosts cannot redirect, so their pages do it with a `<meta>` that waits no time.
fn refresh(page: &Element, base: &Url) -> Option<Url> {
    let (_, target) = meta(page, "refresh")?.split_once(';').filter(|(wait, _)| matches!(wait.trim(), "0" | "1"))?;
    let target = base.join(target.split_once('=')?.1.trim().trim_matches(['\'', '"'])).ok()?;
    // In `<noscript>`, it leads to a page that only asks for scripts.
    let in_noscript = page.descendants().any(|element| element.is("noscript") && meta(element, "refresh").is_some());
    (!in_noscript).then_some(target)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn markdown(body: &str) -> String {
        read(body, Url::parse("https://a.test/docs/").ok().as_ref()).markdown
    }

    #[test]
    fn structure_is_kept_and_nothing_is_escaped() {
        let cases = [
            (
                "<h2>Use <code>a_b</code><a href='#x'>¶</a></h2><p>1. <b> 2*3 </b><a href='b (c)'>d</a>",
                "## Use `a_b`\n\n1. **2*3** [d](https://a.test/docs/b%20%28c%29)",
            ),
            (
                "<ol start=3><li><p>a</p><ul><li>b</ul><li>c<pre>x\n\n y</pre></ol>",
                "3. a\n\n   - b\n4. c\n\n   ```\n   x\n\n    y\n   ```",
            ),
            (
                "<div class='highlight-sh'><pre><span class=linenos>1</span>a ```<br> b</pre></div>",
                "````sh\na ```\n b\n````",
            ),
            (
                "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d|<td>e<tr><td>f<td>g</table>",
                "| a |  | b |\n| --- | --- | --- |\n| c | d\\| | e |\n|  | f | g |",
            ),
            ("<h2><a class=toc-backref href=#1>Why</a></h2><p>A <span class=tooltip>term</span>", "## Why\n\nA term"),
            (
                "<p title='<script>'>a<script>'</p>'</SCRIPT>b<!--<style>-->c<svg><style/></svg>d<script><!--<script></script>--></script>e",
                "abcde",
            ),
            (
                "<h3><button aria-expanded>Why</button></h3><p>Click <button>Save</button>.<div role=region hidden>So.</div>",
                "### Why\n\nClick Save.\n\nSo.",
            ),
            ("<blockquote><p>a<p>b</blockquote>c<sup>2</sup>", "> a\n>\n> b\n\nc^2"),
        ];
        for (html, expected) in cases {
            assert_eq!(markdown(html), expected);
        }
    }

    #[test]
    fn comments_go_from_an_article_and_stay_in_a_thread() {
        let paragraph = "<p>This sentence is long enough to be taken for a paragraph of prose.</p>";
        let comments =
            format!("<div id=comments><p>A reader wrote this reply, at some length too.</p>{paragraph}</div>");
        let page = |paragraphs| {
            markdown(&format!("<nav><a href=/>Home</a></nav><h1>T</h1>{}{comments}", paragraph.repeat(paragraphs)))
        };
        assert!(!page(12).contains("A reader") && page(1).contains("A reader") && !page(1).contains("Home"));
    }

    #[test]
    fn short_lines_beside_a_long_paragraph_are_kept() {
        let rows = "<tr><td>Weight<td>3 kg".repeat(30);
        let page = markdown(&format!(
            "<div><p>{}</div><div><table>{rows}</table></div><p>Call 555.",
            "Words of a long description. ".repeat(40)
        ));
        assert!(page.contains("| Weight | 3 kg |") && page.contains("Call 555."));
    }

    #[test]
    fn sections_carry_the_pages_own_ids() {
        let page = read(
            "<section id=a><h2>A</h2><dl><dt id=b>b()<dd>x</dl><h3><a name=c></a>C</h3><h3>D</h3></section>",
            None,
        );
        let anchors: Vec<_> = page.sections.iter().map(|section| section.anchor.as_deref()).collect();
        assert_eq!(anchors, [Some("a"), Some("b"), Some("c"), None]);
        assert!(page.markdown[page.sections[1].offset..].starts_with("b()"));
    }

    #[test]
    fn each_entry_of_a_reference_stands_under_its_own_term() {
        let definitions = "<dl><dt>-a<dd>All.<h3>Note</h3>Slow.<dt>-b<dd><dl><dt>Returns<dd>Bytes.</dl></dl>";
        let table = "<table><thead><tr><th>Function<tbody><tr><td><p class=signature>f()<p>Runs.<tr><td><p>g()<p>Stops.</table>";
        let page = read(&format!("<main><h2>Options</h2><p>Two.{definitions}{table}</main>"), None);
        let place = |passage: &crate::document::passages::Passage| {
            format!("{} / {}", passage.above.join(" / "), passage.heading)
        };
        let places: Vec<_> = page.passages().iter().skip(1).map(place).collect();
        let expected = ["-a", "-a / ### Note", "-b", "f()", "g()"].map(|rest| format!("## Options / {rest}"));
        assert_eq!(places, expected);
    }

    #[test]
    fn an_id_that_is_made_from_a_heading_is_no_sign_of_furniture() {
        let section = "<div class=section id=cookie-age><a id=a></a><a id=b></a><h3>Cookie age</h3>Two weeks.</div>";
        assert!(markdown(&format!("<main><p>{}</p>{section}</main>", "Settings. ".repeat(40))).contains("Two weeks."));
    }

    #[test]
    fn an_empty_shell_and_a_hostile_page_say_what_they_are() {
        let notice = |html: &str| read(html, None).notice.unwrap_or_default();
        assert!(notice("<div id=root></div><script src=app.js></script>").contains("JavaScript"));
        assert!(notice(&"<div>".repeat(400_000)).contains("nested"));
        assert_eq!(notice("<p>Short."), "");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn no_markup_loses_text_or_misplaces_a_section(html in "(</?(p|ul|li|b|h2|table|tr|td|pre|code|blockquote|dt|br)>|<a href=x>|<i id=y>|é| |\n){0,30}") {
            let (markdown, sections) = markdown::write(&tree::parse(&html).0, None);
            prop_assert_eq!(markdown.matches('é').count(), html.matches('é').count());
            prop_assert!(sections.iter().all(|section| markdown.is_char_boundary(section.offset)));
        }
    }
}
