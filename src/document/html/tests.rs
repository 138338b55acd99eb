use proptest::prelude::*;

use super::*;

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

const PARAGRAPH: &str = "<p>This sentence is long enough to be taken for a paragraph of prose.</p>";

/// What is read of `part`, where it stands among a page's paragraphs.
fn among_prose(part: &str) -> String {
    let page = markdown(&format!("<nav><a href=/>Home</a></nav><main><h1>T</h1>{PARAGRAPH}{part}{PARAGRAPH}</main>"));
    page.split("prose.").nth(1).unwrap().split("This sentence").next().unwrap().trim().to_owned()
}

#[test]
fn comments_go_from_an_article_and_stay_in_a_thread() {
    let comment =
        format!("<div class=c><a href=/u>Ann</a><div>{}</div></div>", PARAGRAPH.replace("This", "A reader's"));
    let article = format!(
        "<meta property=article:published_time content=2026><div><h1>T</h1><div>{}</div></div>",
        PARAGRAPH.repeat(9)
    );
    let page = markdown(&format!("{article}<div><h2>Replies</h2>{}</div>", comment.repeat(9)));
    assert!(!page.contains("A reader") && page.matches("This").count() == 9, "{page}");
    assert_eq!(markdown(&format!("<h1>T</h1><div>{}</div>", comment.repeat(9))).matches("A reader").count(), 9);
}

#[test]
fn no_word_of_a_class_or_an_id_removes_anything() {
    for word in ["signature", "cookies", "login", "dropdown", "sidebar", "comments", "footer", "ad", "caption"] {
        let part = format!("<div class={word} id={word}>Two weeks.</div>");
        assert_eq!(among_prose(&part), "Two weeks.");
        assert!(
            markdown(&format!("<div><h1>T</h1><div>{}</div>{part}</div>", PARAGRAPH.repeat(20)))
                .ends_with("Two weeks.")
        );
    }
}

#[test]
fn with_no_landmarks_the_body_is_found_by_its_title_and_its_prose() {
    let menu = format!("<div><h1>Acme</h1>{}</div>", "<div><a href=/a>Another page</a></div>".repeat(30));
    let body = format!("<div><h2>Keys</h2><div><a href=/b>See also</a></div><div>{}</div></div>", PARAGRAPH.repeat(3));
    let page = markdown(&format!("<title>Keys - Acme</title>{menu}{body}<div>Made in 2026</div>"));
    assert!(page.starts_with("## Keys\n\n[See also]") && page.ends_with("prose."), "{page}");
}

#[test]
fn a_list_of_the_pages_own_headings_goes() {
    let list = |label| format!("<ul><li><a href=#a>{label}</a></ul><h2 id=a>Keys</h2>");
    assert_eq!([list("Keys"), list("Our keys")].map(|part| among_prose(&part)), ["## Keys", "- Our keys\n\n## Keys"]);
}

#[test]
fn a_help_page_that_calls_itself_an_article_keeps_its_warnings_and_steps() {
    let body = format!("<div>{}</div><div>This erases all.</div><ol><li>Tap Reset</ol>", PARAGRAPH.repeat(12));
    for meta in ["og:type", "article:published_time"] {
        let page = markdown(&format!("<meta property={meta} content=article><main><h1>Reset</h1>{body}</main>"));
        assert!(page.ends_with("This erases all.\n\n1. Tap Reset"), "{page}");
    }
    assert_eq!(among_prose("<div><aside>Wait.</aside></div>"), "Wait.");
}

#[test]
fn the_title_and_the_sections_beside_the_longest_one_stay() {
    let long = format!("{}<h2>Git</h2>", PARAGRAPH.repeat(12));
    let page = markdown(&format!("<title>git-gc(1)</title><div><h1>git-gc(1) Manual</h1></div><div>{long}</div>"));
    assert!(page.starts_with("# git-gc"), "{page}");
    assert!(
        markdown(&format!("<div><h1>T</h1>{long}</div><div><h2>Ports</h2><ul><li>8080</ul></div>")).ends_with("8080")
    );
}

#[test]
fn a_cell_keeps_its_column_in_any_kind_of_table() {
    let by_roles = "<div role=table><div role=row><span role=cell>a</span><span role=cell>12</span></div></div>";
    assert!(among_prose(by_roles).starts_with("| a | 12 |"));
    let with_code = "<table><tr><th>Name<th>Old<th>New<tr><td>a<td><td><pre>x</pre></table>";
    assert!(among_prose(with_code).ends_with("a\n\nNew:\n\n```\nx\n```"));
}

#[test]
fn only_a_script_can_send_the_reader_on() {
    let refresh = |html| read(html, Url::parse("https://a.test/").ok().as_ref()).refresh.map(String::from);
    assert_eq!(refresh("<script>location.href = `/en/`</script>").as_deref(), Some("https://a.test/en/"));
    assert_eq!(
        refresh("<script></script><p>Set location = 'eu'. <button onclick=\"location='/b'\">Next</button>"),
        None
    );
}

#[test]
fn each_tab_is_read_under_its_name() {
    for tabs in [
        "<ul role=tablist><li role=tab>A<li role=tab>B</ul><div><div role=tabpanel>1</div><div role=tabpanel hidden>2</div></div>",
        "<div><div><input><label for=a>A</label><input><label for=b>B</label></div><div><div>1</div><div>2</div></div></div>",
        "<div><a role=tab href=#a>A</a><a role=tab href=#b>B</a></div><div role=tabpanel id=a>1</div><div role=tabpanel id=b>2</div>",
        "<div><button>A</button><button>B</button></div><div>1</div><div style=display:none>2</div>",
        "<div><div><button>A</button><button>B</button></div><div>1</div><div class=hidden>2</div></div>",
        "<ul><li><a data-toggle=tab href=#a>A</a><li><a data-toggle=tab href=#b>B</a></ul><div><div>1</div><div hidden>2</div></div>",
    ] {
        assert_eq!(among_prose(tabs), "**A**\n\n1\n\n**B**\n\n2", "{tabs}");
    }
    let crossed = "<div><a role=tab href=#a>A</a><a role=tab href=#b>B</a></div><div role=tabpanel id=b>2</div><div role=tabpanel id=a>1</div>";
    assert_eq!(among_prose(crossed), "**B**\n\n2\n\n**A**\n\n1");
    assert_eq!(
        among_prose("<div><div><button>Copy</button><button>Save</button></div><div>1</div><div>2</div></div>"),
        "1\n\n2"
    );
}

#[test]
fn what_is_hidden_is_read_only_if_a_reader_can_open_it() {
    for (part, expected) in [
        ("<div><button>Why?</button><div hidden>So.</div></div>", "Why?\n\nSo."),
        ("<p><a href=#more>More</a></p><div id=more style='display: none'>So.</div>", "More\n\nSo."),
        ("<div class='pane on'>1</div><div class=pane hidden>2</div>", "1\n\n2"),
        ("<div hidden><pre>x</pre></div>", "```\nx\n```"),
        (
            "<div hidden>Obey.</div><p>A<span aria-hidden=true>x</span><span class=sr-only>y</span><div><button>Copy</button></div>",
            "A",
        ),
    ] {
        assert_eq!(among_prose(part), expected);
    }
}

#[test]
fn a_part_that_is_streamed_late_takes_the_place_of_its_stand_in() {
    let shell = "<main><p>a</p><!--$?--><template id=B:0></template><p>Loading</p><!--/$--><p>d</p></main>";
    let parts = "<div hidden id=S:0><p>b</p><template id=P:1></template></div><div hidden id=S:1><p>c</p></div>";
    assert_eq!(markdown(&format!("{shell}{parts}")), "a\n\nb\n\nc\n\nd");
}

#[test]
fn marks_in_a_table_can_be_told_apart() {
    for (cells, expected) in [
        ("<td><svg><title>Yes</title></svg><td><img alt=No src=a.png>", "Yes | No"),
        ("<td><i class='fa fa-check' aria-hidden=true></i><td><svg><use href='#icon-x'/></svg>", "✓ | ✗"),
        ("<td><i class=fa-check></i> v2<td class=no>", "✓ v2 | ✗"),
        (
            "<td><svg><path d=M1 /></svg><td><svg><path d=M2 /></svg><td><svg><path d=M1 /></svg>",
            "(icon 1) | (icon 2) | (icon 1)",
        ),
    ] {
        let table = among_prose(&format!("<table><tr><th>A<th>B<tr>{cells}</table>"));
        assert!(table.ends_with(&format!("| {expected} |")), "{table}");
    }
}

#[test]
fn what_stands_in_a_sentence_keeps_its_meaning() {
    for (part, expected) in [
        (
            "10<sup>−3</sup>, 2<sup>n+1</sup>, 1<sup>st</sup>, x<sub>i</sub>, H<sub>2</sub>O",
            "10^−3, 2^(n+1), 1st, x_i, H2O",
        ),
        ("80<a href=#f><sup>1</sup></a>, 101<sub>2</sub>", "80[1], 101_2"),
        ("So <x-a><x-b><math><mi>n</mi></math></x-b></x-a> it is", "So n it is"),
        ("Port 80<sup><a href=#fn>1</a></sup>", "Port 80[1]"),
        ("<code>2<sup>31</sup></code> <script type=math/tex>a^b</script>", "`2^31` a^b"),
        (
            "<math><mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msqrt><mi>b</mi></msqrt></mfrac></math>",
            "((a + 1)/(√(b)))",
        ),
        ("<ruby>京<rp>(</rp><rt>きょう</rt>都<rt>と</rt></ruby>の店", "京都(きょうと)の店"),
        ("Use the <my-term>SQL</my-term> <img src=a.png alt=gear> menu.", "Use the SQL gear menu."),
    ] {
        assert_eq!(among_prose(&format!("<p>{part}</p>")), expected);
    }
    let figure = "<figure><img src=a.png alt=Map><figcaption>The harbour</figcaption></figure>";
    assert_eq!(among_prose(figure), "![The harbour (Map)](https://a.test/docs/a.png)");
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
    let page =
        read("<section id=a><h2>A</h2><dl><dt id=b>b()<dd>x</dl><h3><a name=c></a>C</h3><h3>D</h3></section>", None);
    let anchors: Vec<_> = page.sections.iter().map(|section| section.anchor.as_deref()).collect();
    assert_eq!(anchors, [Some("a"), Some("b"), Some("c"), None]);
    assert!(page.markdown[page.sections[1].offset..].starts_with("b()"));
}

#[test]
fn each_entry_of_a_reference_stands_under_its_own_term() {
    let definitions = "<dl><dt>-a<dd>All.<h3>Note</h3>Slow.<dt>-b<dd><dl><dt>Returns<dd>Bytes.</dl></dl>";
    let table =
        "<table><thead><tr><th>Function<tbody><tr><td><p class=signature>f()<p>Runs.<tr><td><p>g()<p>Stops.</table>";
    let page = read(&format!("<main><h2>Options</h2><p>Two.{definitions}{table}</main>"), None);
    let place =
        |passage: &crate::document::passages::Passage| format!("{} / {}", passage.above.join(" / "), passage.heading);
    let places: Vec<_> = page.passages().iter().skip(1).map(place).collect();
    let expected = ["-a", "-a / ### Note", "-b", "f()", "g()"].map(|rest| format!("## Options / {rest}"));
    assert_eq!(places, expected);
}

#[test]
fn an_empty_shell_and_a_hostile_page_say_what_they_are() {
    let notice = |html: &str| read(html, None).notice.unwrap_or_default();
    assert!(notice("<div id=root></div><script src=app.js></script>").contains("JavaScript"));
    assert!(notice(&"<div>".repeat(400_000)).contains("nested"));
    assert_eq!(notice("<p>Short."), "");
}

proptest! {
    #![proptest_config(crate::util::testing::seeded())]
    #[test]
    fn no_text_of_a_declared_body_is_lost(
        html in "(</?(div|section|p|ul|li|h2|table|td|pre|details|figure|figcaption|x-y)( class=(menu|ad))?>|<label>|<a href=x>|é| ){0,30}",
    ) {
        prop_assert_eq!(markdown(&format!("<main>{html}</main>")).matches('é').count(), html.matches('é').count());
    }

    #[test]
    fn no_markup_loses_text_or_misplaces_a_section(
        html in "(</?(p|ul|li|b|h2|table|tr|td|pre|code|blockquote|dt|br)>|<a href=x>|<i id=y>|é| |\n){0,30}",
    ) {
        let Document { markdown, sections, .. } = markdown::write(&Element::root_of(&parser::parse(&html).0).0, None);
        prop_assert_eq!(markdown.matches('é').count(), html.matches('é').count());
        prop_assert!(sections.iter().all(|section| markdown.is_char_boundary(section.offset)));
    }
}
