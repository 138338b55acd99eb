//! AEM sites as knowledge bases.

use crate::assert_has;
use crate::support::*;

const ROOT: &str = "/main--docs--acme";

/// The sitemap names the production host, as AEM's does.
fn publish(mock: &MockServer, root: &str, pages: &[(&str, &str)]) {
    let entries: String =
        pages.iter().map(|(path, _)| format!("<url><loc>https://www.acme.test{path}</loc></url>")).collect();
    mock.serve(
        &format!("{root}/sitemap.xml"),
        Page::new(
            "text/xml",
            "<sitemapindex><sitemap><loc>https://www.acme.test/en.xml</loc></sitemap></sitemapindex>",
        ),
    );
    mock.serve(&format!("{root}/en.xml"), Page::new("text/xml", format!("<urlset>{entries}</urlset>")));
    for (path, markdown) in pages {
        mock.serve(
            &format!("{root}{path}.md"),
            Page::markdown(markdown).header("etag", &format!("\"{}\"", markdown.len())),
        );
    }
}

/// A site of two pages, and a client whose headers name it.
async fn aem(settings: &[(&str, &str)]) -> (MockServer, Proxy) {
    let (mock, mut proxy) = start_with([], settings).await;
    publish(
        &mock,
        ROOT,
        &[
            ("/docs/billing", "# Billing\n\n## 2. Refunds\n\nA refund takes nine days."),
            ("/docs-old", "# Old\n\nRefunds were slow."),
        ],
    );
    proxy.headers.extend([("x-org", "Acme".into()), ("x-repo", "docs".into())]);
    (mock, proxy)
}

async fn find(mock: &MockServer, proxy: &Proxy, query: &str) -> String {
    proxy.tool_result(mock, "knowledgebase_search", json!({"query": query})).await
}

/// The site also has a query index, which gives one page a title and hides the other, and a page that has moved.
async fn aem_with_query_index() -> (MockServer, Proxy) {
    let (mock, proxy) = aem(&[]).await;
    let rows = json!([{"path": "/docs/billing", "title": "Paying us"}, {"path": "/docs-old", "robots": "noindex"}]);
    mock.serve(&format!("{ROOT}/query-index.json"), Page::json(json!({"total": 2, "data": rows})));
    mock.serve(&format!("{ROOT}/moved.md"), Page::redirect("/docs/billing"));
    (mock, proxy)
}

#[tokio::test]
async fn a_listing_has_the_query_indexs_titles_and_no_noindex_page() {
    let (mock, proxy) = aem_with_query_index().await;
    let listing = proxy.tool_result(&mock, "knowledgebase_list", json!({})).await;
    assert_has!(listing, "Pages (1):\n/docs/billing | Paying us");
}

#[tokio::test]
async fn a_page_is_read_however_its_path_is_written() {
    let (mock, proxy) = aem_with_query_index().await;
    for path in ["docs/billing.html", "https://www.acme.test/docs/Billing/?a#b", "/moved"] {
        assert_has!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": path})).await, "nine days");
    }
}

#[tokio::test]
async fn a_mistyped_path_gets_a_suggestion() {
    let (mock, proxy) = aem_with_query_index().await;
    let result = proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/biling"})).await;
    assert_has!(result, "the right one of: /docs/billing");
}

#[tokio::test]
async fn a_path_cannot_lead_out_of_the_site() {
    let (mock, proxy) = aem(&[]).await;
    assert_has!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/%2e%2e/tides"})).await, "leads out");
}

#[tokio::test]
async fn a_passage_is_cited_by_its_production_url_and_anchor() {
    let (mock, proxy) = aem_with_query_index().await;
    mock.script([call("knowledgebase_search", json!({"query": "how long do refunds: take?"})), say("Nine days [S1].")]);
    assert_eq!(
        proxy.stream(json!({})).await["output_text"],
        "Nine days ([Billing](https://www.acme.test/docs/billing#refunds))."
    );
}

#[tokio::test]
async fn a_refresh_is_conditional_and_finds_changed_and_removed_pages() {
    let (mock, proxy) = aem(&[("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_has!(find(&mock, &proxy, "refund").await, "nine days", "/docs-old");
    publish(&mock, ROOT, &[("/docs/billing", "# Billing\n\nA refund takes two days.")]);
    eventually(async || {
        Some(find(&mock, &proxy, "refund").await)
            .is_some_and(|found| found.contains("two days") && !found.contains("/docs-old"))
    })
    .await;
    assert!(mock.requests_to(&format!("{ROOT}/docs/billing.md"))[1].headers.contains_key("if-none-match"));
}

#[tokio::test]
async fn an_outage_loses_no_page() {
    let (mock, proxy) = aem(&[("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_has!(find(&mock, &proxy, "refund").await, "nine days");
    mock.serve(&format!("{ROOT}/sitemap.xml"), Page::html("down").status(500));
    eventually(async || {
        find(&mock, &proxy, "refund").await.contains("nine days") && proxy.log().contains("answered 500")
    })
    .await;
    assert_has!(find(&mock, &proxy, "refund").await, "nine days");
}

#[tokio::test]
async fn an_index_survives_a_restart_and_a_damaged_one_is_rebuilt() {
    let (mock, mut proxy) = aem(&[]).await;
    let headers = proxy.headers.clone();
    for (damage, crawls) in [(false, 1), (false, 1), (true, 2)] {
        let files = walkdir::WalkDir::new(proxy.folder.path())
            .into_iter()
            .flatten()
            .filter(|file| damage && file.path().extension().is_some_and(|ending| ending == "idx"));
        files.for_each(|file| std::fs::write(file.path(), "torn").unwrap());
        proxy = proxy.restart(&mock, &[]).await;
        proxy.headers = headers.clone();
        assert_has!(find(&mock, &proxy, "refund").await, "nine days");
        assert_eq!(mock.requests_to(&format!("{ROOT}/docs/billing.md")).len(), crawls);
    }
}

#[tokio::test]
async fn the_site_used_least_recently_gives_way() {
    let (mock, mut proxy) = aem(&[("FX_KB_MAX_SITES", "1")]).await;
    publish(&mock, "/main--other--acme", &[("/a", "# A\n\nHerons.")]);
    assert_has!(find(&mock, &proxy, "refund").await, "nine days");
    proxy.headers[2].1 = "other".into();
    assert_has!(find(&mock, &proxy, "heron").await, "Herons");
    eventually(async || std::fs::read_dir(proxy.folder.path().join("data/knowledge/sites")).unwrap().count() == 1)
        .await;
    assert_has!(proxy.data_folder_text(), "acme.test/a");
}

#[tokio::test]
async fn a_sites_token_is_used_only_through_its_name() {
    let (mock, proxy) =
        aem(&[("FX_CONFIG", "[knowledge.inner]\norg = 'acme'\nrepo = 'docs'\ntoken = 'hlx_secret'")]).await;
    eventually(async || proxy.get("/v1/vector_stores/inner").await.ok()["status"] == "completed").await;
    let crawled = mock.requests_to(ROOT).len();
    assert!(mock.requests_to(ROOT).iter().all(|hit| hit.headers["authorization"] == "token hlx_secret"));
    find(&mock, &proxy, "refund").await;
    assert!(
        mock.requests_to(ROOT).len() > crawled
            && mock.requests_to(ROOT)[crawled..].iter().all(|hit| !hit.headers.contains_key("authorization"))
    );
}

#[tokio::test]
async fn an_unknown_base_is_refused_by_its_name() {
    let (_mock, mut proxy) = start([]).await;
    proxy.headers.push(("x-kb", "nowhere".into()));
    assert_has!(proxy.create(json!({})).await.error(404)["message"], "nowhere");
}

const AS_DEFAULT_BASE: [(&str, &str); 1] = [("FX_CONFIG", "[knowledge.default]\norg = 'acme'\nrepo = 'docs'")];

fn serve_tagged(mock: &MockServer, path: &str, text: &str) {
    mock.serve(&format!("{ROOT}{path}"), Page::markdown(text).header("etag", &format!("\"{}\"", text.len())));
}

/// Page `/a` includes a fragment, which includes one that includes itself. Only a second sitemap lists `/b`.
async fn aem_with_fragments() -> (MockServer, Proxy) {
    let mock = MockServer::start().await;
    for (path, text) in [
        ("/sitemap.xml", "<urlset><url><loc>https://undefined/a</loc></url></urlset>"),
        ("/sitemap-index.xml", "<sitemapindex><sitemap><loc>https://undefined/fr.xml</loc></sitemap></sitemapindex>"),
        ("/fr.xml", "<urlset><url><loc>https://undefined/b</loc></url></urlset>"),
        (
            "/a.md",
            "# A\n\n+----------+\n| Fragment |\n+----------+\n| /parts/x |\n+----------+\n\n<https://other.test/fragments/y>",
        ),
        ("/b.md", "# B\n\n**Price:**&#x31;5 &amp; more"),
        ("/parts/x.md", "Refunds take nine days.\n\n[again](/fragments/y)"),
        ("/fragments/y.md", "Ask Anna.\n\n[again](/fragments/y)"),
    ] {
        serve_tagged(&mock, path, text);
    }
    let proxy = Proxy::start(&mock, &AS_DEFAULT_BASE).await;
    (mock, proxy)
}

#[tokio::test]
async fn a_page_holds_its_fragments_and_follows_their_changes() {
    let (mock, proxy) = aem_with_fragments().await;
    assert_has!(
        proxy.search_results("refund").await,
        "nine days.\\n\\nAsk Anna.",
        mock.url_of("/main--docs--acme/a#a")
    );
    serve_tagged(&mock, "/fragments/y.md", "Ask Bob.");
    assert_has!(proxy.restart(&mock, &AS_DEFAULT_BASE).await.search_results("refund").await, "Ask Bob.");
}

#[tokio::test]
async fn a_page_of_a_second_sitemap_is_indexed_with_its_entities_decoded() {
    let (_mock, proxy) = aem_with_fragments().await;
    assert_has!(proxy.search_results("price").await, "**15 & more");
}

#[tokio::test]
async fn another_sites_url_is_not_read_as_a_path_of_this_one() {
    let (mock, proxy) = aem_with_fragments().await;
    proxy.wait_for_index().await;
    let result = proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "https://other.test/a"})).await;
    assert_has!(result, "another site's");
}
