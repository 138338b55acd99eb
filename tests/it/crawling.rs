//! Sites as generators and hosts really serve them.

use crate::support::*;
use crate::{assert_has, assert_lacks};

fn page(title: &str, body: &str) -> Page {
    Page::html(article(title, body))
}

async fn crawl(mock: &MockServer, path: &str) -> Proxy {
    Proxy::start(mock, &[("FX_KB", &mock.url_of(path))]).await
}

#[tokio::test]
async fn a_front_page_that_only_sends_the_reader_on_is_followed() {
    for signpost in [
        "<META HTTP-EQUIV=Refresh CONTENT='5;URL=next/'>Moved.",
        "<script>window.location.href = 'next/'</script>",
        "<noscript><meta http-equiv=refresh content='0; next/'></noscript><script>location.replace('next/')</script>",
    ] {
        let mock = MockServer::start().await;
        mock.serve("/docs/", Page::html(signpost));
        mock.serve("/docs/next/", Page::html("<meta http-equiv=refresh content='0; url=../en/'>"));
        mock.serve("/docs/en/", page("Start", "<a href=node.js>Node</a> <a href=app.js>script</a>"));
        mock.serve("/docs/en/node.js", page("Node", "<p>It needs version 20."));
        mock.serve("/docs/en/app.js", Page::new("text/javascript", "start()"));
        assert_eq!(crawl(&mock, "/docs/").await.indexed_paths().await, ["/", "/node.js"], "{signpost}");
    }
}

#[tokio::test]
async fn a_sitemap_counts_whatever_host_and_folder_it_was_made_for() {
    for site in ["https://www.acme.test/docs", "https://acme.test", "https://acme.test/manual/v2", "/docs"] {
        let mock = MockServer::start().await;
        mock.serve("/docs/", page("Home", "<p>Welcome."));
        mock.serve("/docs/guide/keys", page("Keys", "<p>Rotate them."));
        let entries = format!("<url><loc>{site}/</loc></url><url><loc>{site}/guide/keys</loc></url>");
        mock.serve("/docs/sitemap.xml", Page::new("text/xml", format!("<urlset>{entries}</urlset>")));
        assert_eq!(crawl(&mock, "/docs/").await.indexed_paths().await, ["/", "/guide/keys"], "{site}");
    }
}

#[tokio::test]
async fn a_wikis_queries_are_pages_and_a_calendars_come_to_an_end() {
    let mock = MockServer::start().await;
    let links = "<a href='wiki?id=w0&utm_source=a'>a</a> <a href='month?n=0'>b</a> <a href='?highlight=a'>c</a>";
    mock.serve("/docs/", page("Home", links));
    for n in 0..200 {
        let next = n + 1;
        mock.serve(&format!("/docs/month?n={n}"), page("Events", &format!("None in {n}. <a href=?n={next}>Next</a>")));
        if n < 70 {
            mock.serve(&format!("/docs/wiki?id=w{n}"), page("Wiki", &format!("heron{n} <a href=?id=w{next}>Next</a>")));
        }
    }
    let proxy = crawl(&mock, "/docs/").await;
    assert_eq!(proxy.search_paths("heron69").await, ["/wiki?id=w69"]);
    assert_eq!(mock.requests_to("/docs/month").len(), 41);
    assert_has!(proxy.files_with_status("cancelled").await, "/month?…", "no new words");
    assert_eq!(proxy.search_paths("home").await, ["/"]);
    assert_has!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/wiki?id=w7"})).await, "heron7");
}

async fn site_that_needs_scripts() -> MockServer {
    let mock = MockServer::start().await;
    mock.serve("/docs/", Page::html("<div id=app>Loading…</div><script src=a.js></script>"));
    mock
}

#[tokio::test]
async fn a_site_that_needs_scripts_says_so() {
    let mock = site_that_needs_scripts().await;
    let proxy = crawl(&mock, "/docs/").await;
    assert_has!(proxy.wait_for_index().await["last_error"], "needs JavaScript");
    assert_has!(proxy.files_with_status("failed").await, "needs JavaScript");
}

#[tokio::test]
async fn a_page_that_needs_scripts_is_read_from_its_markdown() {
    let mock = site_that_needs_scripts().await;
    mock.serve("/docs/index.md", Page::markdown("# Home\n\nHerons."));
    assert_eq!(crawl(&mock, "/docs/").await.search_paths("heron").await, ["/"]);
}

#[tokio::test]
async fn a_docsify_site_is_read_from_its_readme_and_sidebar() {
    let mock = site_that_needs_scripts().await;
    mock.serve("/docs/index.md", Page::markdown("# Home\n\nHerons."));
    mock.serve("/docs/README.md", Page::markdown("# Home\n\nHerons."));
    mock.serve("/docs/_sidebar.md", Page::markdown("- [Home](/)\n- [Keys](/guide/keys)"));
    mock.serve("/docs/guide/keys.md", Page::markdown("# Keys\n\nSee [the rest](faq.md)."));
    mock.serve("/docs/faq.md", Page::markdown("# FAQ\n\nNone."));
    assert_eq!(crawl(&mock, "/docs/#/").await.indexed_paths().await, ["/README.md", "/faq.md", "/guide/keys.md"]);
}

#[tokio::test]
async fn a_site_that_shows_only_its_login_is_reported() {
    for (target, form) in
        [("/login", "<input type=password>"), ("/login", "<input type=email>"), ("/door?next=%2Fdocs%2F", "")]
    {
        let mock = MockServer::start().await;
        mock.serve("/docs/", Page::redirect(target));
        mock.serve(target, page("Sign in", &format!("<p>Use your account.<form>{form}</form>")));
        let base = crawl(&mock, "/docs/").await.wait_for_index().await;
        assert_eq!(base["status"], "failed");
        assert_has!(base["last_error"], "login form");
    }
}

#[tokio::test]
async fn what_every_page_repeats_around_its_text_is_indexed_once() {
    let mock = MockServer::start().await;
    let banner = "<p>Join our conference this spring, and learn how to rotate keys with the best.";
    let warning = "<p>Back up your data before you begin with any of these steps.";
    let links: String = (0..8).map(|n| format!("<a href=p{n}>Page {n}</a> ")).collect();
    mock.serve("/docs/", Page::html(format!("<title>Home</title><h1>Home</h1>{banner}<p>{links}")));
    for n in 0..8 {
        let own = format!("<p>This is the text of page {n}, which no other page of the site has.");
        mock.serve(
            &format!("/docs/p{n}"),
            Page::html(format!("<title>P{n}</title>{banner}<h1>P{n}</h1>{own}{warning}{own}<h2>Legal</h2><p>Acme Ltd")),
        );
    }
    let proxy = crawl(&mock, "/docs/").await;
    assert_eq!(proxy.search_paths("conference").await, ["/"]);
    assert_eq!((proxy.search_paths("acme legal").await.len(), proxy.search_paths("back up data").await.len()), (1, 8));
    let read = proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/p7"})).await;
    assert_has!(read, "# P7", "Back up");
    assert_lacks!(read, "conference");
}

#[tokio::test]
async fn a_docs_site_is_the_union_of_its_lists_and_links_within_its_bounds() {
    let mock = MockServer::start().await;
    let page = |word: &str, more: &str| {
        Page::html(article(
            word,
            &format!("<h2 id=own>Part</h2><p>The {word} walrus is described at some length here.</p><nav>{more}</nav>"),
        ))
    };
    let start = mock.serve("/docs", Page::redirect("/docs/v2/index.html"));
    mock.serve("/robots.txt", Page::new("text/plain", "User-agent: *\nDisallow: /docs/v2/secret"));
    mock.serve("/docs/v2/index.html", page("home", "<a href=linked.html>a</a><a href=secret>b</a><a href=../v1/>c</a><a href=drafts/x>d</a><a href=a.zip>e</a>"));
    mock.serve_in_order(
        "/docs/v2/linked.html",
        [Page::html("").status(429).header("retry-after", "1"), page("linked", "")],
    );
    mock.serve(
        "/sitemap.xml",
        Page::new(
            "text/xml",
            format!("<urlset><url><loc>{}</loc></url></urlset>", mock.serve("/docs/v2/mapped", page("mapped", ""))),
        ),
    );
    mock.serve("/docs/v2/llms.txt", Page::markdown("# Docs\n- [Listed](listed.md)"));
    mock.serve("/docs/v2/listed.md", Page::markdown("# Listed\n\nThe listed walrus."));
    let proxy =
        Proxy::start(&mock, &[("FX_CONFIG", &format!("[knowledge.default]\nurl = '{start}'\nexclude = ['drafts/']"))])
            .await;

    eventually(async || proxy.get("/v1/vector_stores/default").await.ok()["status"] == "completed").await;
    let found = proxy.post("/v1/vector_stores/default/search", json!({"query": "walruses"})).await.ok();
    let mut paths = pluck(as_list(&found["data"]), "/filename");
    paths.sort_by_key(Value::to_string);
    assert_eq!(paths, ["/index.html", "/linked.html", "/listed.md", "/mapped"]);
    assert_has!(found, mock.url_of("/docs/v2/mapped#own"));
    assert!(
        ["/docs/v2/secret", "/docs/v1", "/docs/v2/drafts", "/docs/v2/a.zip"]
            .iter()
            .all(|path| mock.requests_to(path).is_empty())
    );
}

#[tokio::test]
async fn an_included_section_is_reached_through_a_start_page_that_is_not() {
    let mock = MockServer::start().await;
    let start = mock.serve("/docs", Page::html(article("Home", "<p>A walrus: <a href=/docs/guide/keys>keys</a>")));
    mock.serve("/docs/guide/keys", Page::html(article("Keys", "<p>Another walrus.")));
    let proxy =
        Proxy::start(&mock, &[("FX_CONFIG", &format!("[knowledge.default]\nurl = '{start}'\ninclude = ['guide']"))])
            .await;
    let found = proxy.post("/v1/vector_stores/default/search", json!({"query": "walrus"})).await.ok();
    assert_eq!(pluck(as_list(&found["data"]), "/filename"), ["/guide/keys"]);
}

#[tokio::test]
async fn a_robots_file_that_is_refused_with_any_4xx_has_no_rules() {
    for status in [400, 403, 406, 451] {
        let mock = MockServer::start().await;
        mock.serve("/robots.txt", Page::html("").status(status));
        let url = mock.serve("/docs/", Page::html(article("Berths", "<p>A berth costs nine pounds a night.")));
        assert_has!(run_command(&mock, &[("FX_KB", &url)], &["kb", "search", "berth"]).await.stdout, "nine pounds");
    }
}
