//! What a hostile page can make of each of its bytes.

use proptest::prelude::*;
use url::Url;

use super::{Document, Format, Raw};

fn read(text: &str, format: &Format) -> Document {
    let raw = Raw { bytes: text.into(), url: Url::parse("https://a.test/").ok(), ..Raw::default() };
    Document::from_text(&raw, format).unwrap()
}

/// The bytes of its text and links, and of all that its passages repeat.
fn bytes_made(page: &Document) -> usize {
    let repeated = page.passages().into_iter().map(|passage| {
        passage.anchor.map_or(0, str::len) + passage.heading.len() + passage.lead.len() + passage.above.concat().len()
    });
    page.markdown.len() + page.links.iter().map(|link| link.as_str().len()).sum::<usize>() + repeated.sum::<usize>()
}

#[test]
fn links_repeat_their_base_only_up_to_a_limit() {
    let links: String = (0..15_000).map(|n| format!("<a href={n}>link</a> ")).collect();
    for base in [2000, 20_000] {
        let page = read(&format!("<base href=/{}/><p>{links}", "a".repeat(base)), &Format::Html);
        assert!(bytes_made(&page) < 17 << 20);
        assert_eq!(page.markdown.matches("link").count(), 15_000);
    }
}

#[test]
fn a_tag_that_is_reopened_is_charged_for_each_time() {
    let page = read(&format!("<p><b title={}>x{}", "a".repeat(1 << 20), "<p>x".repeat(1000)), &Format::Html);
    assert_eq!(page.markdown.matches('x').count(), 32);
    assert!(page.notice.unwrap().contains("only its start"));
}

#[test]
fn deep_text_is_charged_for_its_depth() {
    let paragraphs = format!("<p>{}", "a".repeat(100_000)).repeat(40);
    let page = read(&format!("{}{paragraphs}", "<div>".repeat(140)), &Format::Html);
    assert!((2_000_000..3_000_000).contains(&page.markdown.len()) && page.notice.is_some());
    assert_eq!(read(&paragraphs, &Format::Html).notice, None);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, ..crate::util::testing::seeded() })]

    /// Something long comes first, and then many short things that could each repeat it.
    #[test]
    fn html_grows_no_faster_than_its_page(
        opener in "<base href=/|<h1><a href=#|<h1 id=|<h2>|<table><tr><th>|<p><a href=/|<pre class=language-|<link rel=canonical href=",
        unit in "(<a href=b>c</a>|<p>d|<tr><td colspan=99 rowspan=99>e|<h3>f</h3>|<li>g|<blockquote>h</blockquote>){1,3}",
    ) {
        let html = format!("{opener}{}/>¶</a></h1>{}", "a".repeat(20_000), unit.repeat(1000));
        prop_assert!(bytes_made(&read(&html, &Format::Html)) < 12 * html.len());
    }

    #[test]
    fn markdown_grows_no_faster_than_its_text(
        (opener, closer) in prop::sample::select(&[("# ", ""), ("# a {#", "}"), ("[r]: /", ""), ("```", ""), ("|", "|\n|---|")]),
        unit in r"(word |\n|\n\n|\[r\] |> |- |\|a\|\n|\n## b\nc){1,3}",
    ) {
        let text = format!("{opener}{}{closer}\n{}", "a".repeat(20_000), unit.repeat(2000));
        prop_assert!(bytes_made(&read(&text, &Format::Markdown)) < 24 * text.len());
    }
}
