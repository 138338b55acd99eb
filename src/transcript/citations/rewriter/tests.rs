use proptest::prelude::*;

use super::*;
use crate::transcript::Entry;
use crate::transcript::citations::SeenUrls;

/// The text that is sent, and the text under each citation.
fn rewrite(text: &str, size: usize) -> (String, Vec<String>) {
    let source = |number, url: &str| Source { number, url: url.into(), ..Source::default() };
    let sources = [source(1, "https://www.a.test/"), source(2, "https://b.test/x_(y)"), source(3, "https://d.test/")];
    let seen = SeenUrls::of(&[], &[Entry::user("https://seen.test/i.png")]);
    let (is_seen, mut sent) = (|url: &str| seen.contains(url), String::new());
    let citable = Citable::new(sources.iter().collect(), "Is it in Amazon S3, or [S7]?", &[]);
    let mut rewriter = Rewriter::new(&citable, Some(&is_seen));
    for piece in text.chars().collect::<Vec<_>>().chunks(size) {
        sent.push_str(rewriter.push(&String::from_iter(piece)));
    }
    sent.push_str(rewriter.finish());
    let under = |cited: &Citation| sent.chars().take(cited.span.end).skip(cited.span.start).collect();
    let spans = rewriter.citations().iter().map(under).collect();
    (sent, spans)
}

const A: &str = "([a.test](https://www.a.test/))";
const B: &str = "([b.test](https://b.test/x_%28y%29))";

#[test]
fn markers_become_links_and_unknown_ones_vanish() {
    let expected = format!("😀 {A} {B}. No. In [0, 1) too {A}");
    assert_eq!(
        rewrite("😀[S1][s2, S1]. No [S9]. In [0, 1) too [S1]", 1),
        (expected, vec![A.into(), B.into(), A.into()])
    );
}

#[test]
fn a_marker_is_found_after_a_stray_backtick_in_bold_and_in_a_nested_list() {
    assert_eq!(rewrite("it`s **[S1]**\n- a\n\n    b [S1]", 1).0, format!("it`s **{A}**\n- a\n\n    b {A}"));
}

#[test]
fn code_labels_and_ordinary_brackets_stay() {
    for text in [
        "`a[S1]` b[1] [See] \\[S1]",
        "~~~\n[S1]\n~~~ ",
        "[S1](https://c.test) [a [S1] b](https://c.test)",
        "a\n\n    b[S1]\n[S",
    ] {
        assert_eq!(rewrite(text, 1), (text.to_owned(), vec![]));
    }
}

#[test]
fn a_marker_is_found_as_models_vary_it() {
    for marker in [" [[S1]]", " (S1)", " [Source S1]", " [S1: Tides]", " [S1](#)", " [S1]()", " [s1]", "[S1]"] {
        assert_eq!(rewrite(&format!("Six{marker}."), 1).0, format!("Six {A}."), "{marker}");
    }
}

#[test]
fn what_only_looks_like_a_marker_stays() {
    for text in [
        "pip install dvc[s2], rows[i][s1], rows[S9] and f(S1).",
        "Add\n[s1]\nor [s9] or [S9: notes].",
        "The section [S7] is empty, and STATES = [S1, S2].",
        "The first heart sound (S1) is low.",
        "It is in Simple Storage Service (S3).",
    ] {
        assert_eq!(rewrite(text, 1), (text.to_owned(), vec![]));
    }
}

#[test]
fn a_written_link_is_cited_if_it_was_retrieved() {
    let link = "[the `x` page](https://b.test/x_(y)#top)";
    assert_eq!(rewrite(&format!("é {link} [no](https://c.test)"), 2).1, [link]);
}

#[test]
fn what_would_load_an_unseen_url_gets_a_space() {
    // The space goes where the `§` is.
    for case in [
        "!§[a](https://seen.test/i.png?secret) `!§[b](//c.test) | `",
        "<p style=\"background:url§('//c.test')\"> <§table background=//c.test>",
        "!§[a]( <https://seen.test/i.png secret>) !§[a](https://seen.test/i.png\\)secret)",
        "!§[a](&#104;ttps://c.test) !§[a](https\\://c.test) !§[a](https:c.test)",
        "![a][ref]\n\n[ref]§: https://c.test",
        "[ref]:\n https://c.test\n\n!§[ref]",
        "![a`]`]§(https://c.test) ![a [b]]§(https://c.test)",
        "<§IMG alt='>' SRC = https://c.test> <§source srcset=\"a.png 1x,//c.test 2x\">",
        "> <§img\n> src=\n> \"https://c.test\">",
        "> ```\n\n!§[a](https://c.test)",
        "<div>\n```\n<§img src=\"https://c.test",
    ] {
        assert_eq!(rewrite(&case.replace('§', ""), 1).0, case.replace('§', " "));
    }
    assert_eq!(rewrite("![a](https://seen.test/i.png [S9]?secret)", 1).0, "![a](https://seen.test/i.png ?secret)");
    assert_eq!(rewrite("![S9][a](https://c.test)", 1).0, "! [a](https://c.test)");
}

#[test]
fn what_loads_no_unseen_url_is_unchanged() {
    for text in [
        "![a](https://seen.test/i.png) <img src='https://seen.test/i.png' alt='https://c.test'>",
        "![a](img/a.png) ![b](data:image/png;base64,AA) <img src=\"a.png\"> [c](https://c.test)",
        "vec![1], `vec![vec![0; n]; m]`, Box<impl T>, a <i and an <img tag",
        "1. Do this:\n   ```html\n   <img src=\"https://c.test/a.png\">\n   ![a](https://c.test)\n   ```",
        "[1]: https://c.test",
        "[docs]: https://c.test\n\nvec![1] ![a](Q&A.png) `<script src=\"https://c.test\">`\n\n[more]: https://c.test",
        "![a](https://seen.test/i.png) <i【S9】mg src=//c.test>",
    ] {
        assert_eq!(rewrite(text, 1).0, text);
    }
}

proptest! {
    #![proptest_config(crate::util::testing::seeded())]
    #[test]
    fn any_split_gives_the_same_message(
        text in r#"(\[S1\]|\[S9\]|【S2】|\[|\]|\(|\)|S1|s1|#|:|x|https://www\.a\.test/|`|```|!|<im|<img src=|>|"|\\| |\n|😀){0,16}"#,
        size in 1..6usize,
    ) {
        prop_assert_eq!(rewrite(&text, size), rewrite(&text, 1000));
    }

    #[test]
    fn no_message_holds_an_image_of_an_unseen_url(
        text in r"(!\[|!\[a\]|\[a\]|\]|\(|\)|: |//c\.test|\(//c\.test\)|\[S9\]|【S9】|`|```|\\|> |- | |\n){0,12}",
    ) {
        let sent = rewrite(&text, 1).0;
        for event in pulldown_cmark::Parser::new(&sent) {
            if let pulldown_cmark::Event::Start(pulldown_cmark::Tag::Image { dest_url, .. }) = event {
                prop_assert!(url::Url::parse(&format!("https:{dest_url}")).is_err() || !dest_url.starts_with("//"), "{:?}", sent);
            }
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, ..crate::util::testing::seeded() })]
    #[test]
    fn a_flood_of_markers_makes_a_bounded_number_of_links(unit in r"(\[S1\]a|\[S1-S2\]\.|\[a\]\(https://a\.test/\)){1,2}[ \[\n]{0,2}") {
        let source = |number| Source { number, url: "https://a.test/".into(), ..Source::default() };
        let (sources, flood) = ([source(1), source(2)], unit.repeat(3 * MAX_CITATIONS));
        let citable = Citable::new(sources.iter().collect(), "", &[]);
        let mut rewriter = Rewriter::new(&citable, None);
        rewriter.push(&flood);
        rewriter.finish();
        prop_assert!(rewriter.citations().len() <= MAX_CITATIONS + 1);
        prop_assert!(rewriter.message().len() < flood.len() + 30 * MAX_CITATIONS);
    }
}
