//! Knowledge bases: AEM sites, other sites and folders.

use std::sync::Arc;

use crate::support::*;
use crate::{assert_has, assert_lacks};

const ROOT: &str = "/main--docs--acme";

/// The sitemap names the production host, as AEM's does.
fn publish(world: &World, root: &str, pages: &[(&str, &str)]) {
    let entries: String =
        pages.iter().map(|(path, _)| format!("<url><loc>https://www.acme.test{path}</loc></url>")).collect();
    world.serve(
        &format!("{root}/sitemap.xml"),
        Page::new(
            "text/xml",
            "<sitemapindex><sitemap><loc>https://www.acme.test/en.xml</loc></sitemap></sitemapindex>",
        ),
    );
    world.serve(&format!("{root}/en.xml"), Page::new("text/xml", format!("<urlset>{entries}</urlset>")));
    for (path, markdown) in pages {
        world.serve(
            &format!("{root}{path}.md"),
            Page::markdown(markdown).header("etag", &format!("\"{}\"", markdown.len())),
        );
    }
}

async fn aem(settings: &[(&str, &str)]) -> (World, Proxy) {
    let (world, mut proxy) = start_with([], settings).await;
    publish(
        &world,
        ROOT,
        &[
            ("/docs/billing", "# Billing\n\n## 2. Refunds\n\nA refund takes nine days."),
            ("/docs-old", "# Old\n\nRefunds were slow."),
        ],
    );
    proxy.headers.extend([("x-org", "Acme".into()), ("x-repo", "docs".into())]);
    (world, proxy)
}

async fn find(world: &World, proxy: &Proxy, query: &str) -> String {
    proxy.tool_result(world, "knowledgebase_search", json!({"query": query})).await
}

#[tokio::test]
async fn an_aem_site_is_listed_read_searched_and_cited() {
    let (world, proxy) = aem(&[]).await;
    let rows = json!([{"path": "/docs/billing", "title": "Paying us"}, {"path": "/docs-old", "robots": "noindex"}]);
    world.serve(&format!("{ROOT}/query-index.json"), Page::json(json!({"total": 2, "data": rows})));
    world.serve(&format!("{ROOT}/moved.md"), Page::redirect("/docs/billing"));
    assert_has!(
        proxy.tool_result(&world, "knowledgebase_list", json!({})).await,
        "Pages (1):\n/docs/billing | Paying us"
    );
    for path in ["docs/billing.html", "https://www.acme.test/docs/Billing/?a#b", "/moved"] {
        assert_has!(proxy.tool_result(&world, "knowledgebase_get", json!({"path": path})).await, "nine days");
    }
    assert_has!(
        proxy.tool_result(&world, "knowledgebase_get", json!({"path": "/biling"})).await,
        "the right one of: /docs/billing"
    );
    assert_has!(proxy.tool_result(&world, "knowledgebase_get", json!({"path": "/%2e%2e/tides"})).await, "leads out");

    world
        .script([call("knowledgebase_search", json!({"query": "how long do refunds: take?"})), say("Nine days [S1].")]);
    assert_eq!(
        proxy.stream(json!({})).await["output_text"],
        "Nine days ([Billing](https://www.acme.test/docs/billing#refunds))."
    );
}

#[tokio::test]
async fn a_refresh_is_conditional_and_an_outage_loses_nothing() {
    let (world, proxy) = aem(&[("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_has!(find(&world, &proxy, "refund").await, "nine days", "/docs-old");
    publish(&world, ROOT, &[("/docs/billing", "# Billing\n\nA refund takes two days.")]);
    eventually(async || {
        Some(find(&world, &proxy, "refund").await)
            .is_some_and(|found| found.contains("two days") && !found.contains("/docs-old"))
    })
    .await;
    assert!(world.hits(&format!("{ROOT}/docs/billing.md"))[1].headers.contains_key("if-none-match"));

    world.serve(&format!("{ROOT}/sitemap.xml"), Page::html("down").status(500));
    eventually(async || {
        find(&world, &proxy, "refund").await.contains("two days") && proxy.log().contains("answered 500")
    })
    .await;
    assert_has!(find(&world, &proxy, "refund").await, "two days");
}

#[tokio::test]
async fn an_index_survives_a_restart_and_a_damaged_one_is_rebuilt() {
    let (world, mut proxy) = aem(&[]).await;
    let headers = proxy.headers.clone();
    for (damage, crawls) in [(false, 1), (false, 1), (true, 2)] {
        let files = walkdir::WalkDir::new(proxy.folder.path())
            .into_iter()
            .flatten()
            .filter(|file| damage && file.path().extension().is_some_and(|ending| ending == "idx"));
        files.for_each(|file| std::fs::write(file.path(), "torn").unwrap());
        proxy = proxy.restart(&world, &[]).await;
        proxy.headers = headers.clone();
        assert_has!(find(&world, &proxy, "refund").await, "nine days");
        assert_eq!(world.hits(&format!("{ROOT}/docs/billing.md")).len(), crawls);
    }
}

#[tokio::test]
async fn the_site_used_least_recently_gives_way() {
    let (world, mut proxy) = aem(&[("FX_KB_MAX_SITES", "1")]).await;
    publish(&world, "/main--other--acme", &[("/a", "# A\n\nHerons.")]);
    assert_has!(find(&world, &proxy, "refund").await, "nine days");
    proxy.headers[2].1 = "other".into();
    assert_has!(find(&world, &proxy, "heron").await, "Herons");
    eventually(async || std::fs::read_dir(proxy.folder.path().join("data/knowledge/sites")).unwrap().count() == 1)
        .await;
    assert_has!(proxy.disk(), "acme.test/a");
}

#[tokio::test]
async fn a_sites_token_is_used_only_through_its_name() {
    let (world, mut proxy) =
        aem(&[("FX_CONFIG", "[knowledge.inner]\norg = 'acme'\nrepo = 'docs'\ntoken = 'hlx_secret'")]).await;
    eventually(async || proxy.get("/v1/vector_stores/inner").await.ok()["status"] == "completed").await;
    let crawled = world.hits(ROOT).len();
    assert!(world.hits(ROOT).iter().all(|hit| hit.headers["authorization"] == "token hlx_secret"));
    find(&world, &proxy, "refund").await;
    assert!(
        world.hits(ROOT).len() > crawled
            && world.hits(ROOT)[crawled..].iter().all(|hit| !hit.headers.contains_key("authorization"))
    );

    proxy.headers.truncate(1);
    proxy.headers.push(("x-kb", "nowhere".into()));
    assert_has!(proxy.create(json!({})).await.error(404)["message"], "nowhere");
}

#[tokio::test]
async fn a_docs_site_is_the_union_of_its_lists_and_links_within_its_bounds() {
    let world = World::start().await;
    let page = |word: &str, more: &str| {
        Page::html(article(
            word,
            &format!("<h2 id=own>Part</h2><p>The {word} walrus is described at some length here.</p><nav>{more}</nav>"),
        ))
    };
    let start = world.serve("/docs", Page::redirect("/docs/v2/index.html"));
    world.serve("/robots.txt", Page::new("text/plain", "User-agent: *\nDisallow: /docs/v2/secret"));
    world.serve("/docs/v2/index.html", page("home", "<a href=linked.html>a</a><a href=secret>b</a><a href=../v1/>c</a><a href=drafts/x>d</a><a href=a.zip>e</a>"));
    world.serve_in_turn(
        "/docs/v2/linked.html",
        [Page::html("").status(429).header("retry-after", "1"), page("linked", "")],
    );
    world.serve(
        "/sitemap.xml",
        Page::new(
            "text/xml",
            format!("<urlset><url><loc>{}</loc></url></urlset>", world.serve("/docs/v2/mapped", page("mapped", ""))),
        ),
    );
    world.serve("/docs/v2/llms.txt", Page::markdown("# Docs\n- [Listed](listed.md)"));
    world.serve("/docs/v2/listed.md", Page::markdown("# Listed\n\nThe listed walrus."));
    let proxy =
        Proxy::start(&world, &[("FX_CONFIG", &format!("[knowledge.default]\nurl = '{start}'\nexclude = ['drafts/']"))])
            .await;

    eventually(async || proxy.get("/v1/vector_stores/default").await.ok()["status"] == "completed").await;
    let found = proxy.post("/v1/vector_stores/default/search", json!({"query": "walruses"})).await.ok();
    let mut paths = pluck(all(&found["data"]), "/filename");
    paths.sort_by_key(Value::to_string);
    assert_eq!(paths, ["/index.html", "/linked.html", "/listed.md", "/mapped"]);
    assert_has!(found, world.at("/docs/v2/mapped#own"));
    assert!(
        ["/docs/v2/secret", "/docs/v1", "/docs/v2/drafts", "/docs/v2/a.zip"]
            .iter()
            .all(|path| world.hits(path).is_empty())
    );
}

#[tokio::test]
async fn an_included_section_is_reached_through_a_start_page_that_is_not() {
    let world = World::start().await;
    let start = world.serve("/docs", Page::html(article("Home", "<p>A walrus: <a href=/docs/guide/keys>keys</a>")));
    world.serve("/docs/guide/keys", Page::html(article("Keys", "<p>Another walrus.")));
    let proxy =
        Proxy::start(&world, &[("FX_CONFIG", &format!("[knowledge.default]\nurl = '{start}'\ninclude = ['guide']"))])
            .await;
    let found = proxy.post("/v1/vector_stores/default/search", json!({"query": "walrus"})).await.ok();
    assert_eq!(pluck(all(&found["data"]), "/filename"), ["/guide/keys"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_folder_is_searched_without_showing_or_leaving_its_place() {
    let (world, folder) = (World::start().await, Arc::new(tempfile::tempdir().unwrap()));
    let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
    ["book", "empty"].iter().for_each(|name| std::fs::create_dir(folder.path().join(name)).unwrap());
    write("book/leave.md", "\u{feff}# Leave\r\n\r\nEveryone has 28 days of holiday.\r\n".as_bytes());
    write("book/ja.txt", "休暇は二十八日です。".as_bytes());
    write("book/pay.pdf", &pdf("Wages come monthly"));
    write("secret.md", b"holiday salaries");
    std::os::unix::fs::symlink("../secret.md", folder.path().join("book/link.md")).unwrap();
    let proxy =
        Proxy::start_in(folder, &world, &[("FX_KB", "book"), ("FX_CONFIG", "[knowledge.empty]\npath = 'empty'")]).await;

    assert_has!(find(&world, &proxy, "休暇").await, "/ja.txt");
    assert_has!(find(&world, &proxy, "wage").await, "/pay.pdf");
    for path in ["link.md", "../secret.md"] {
        assert_has!(proxy.tool_result(&world, "knowledgebase_get", json!({"path": path})).await, "Error");
    }
    let tools = json!([{"type": "file_search", "vector_store_ids": ["default"]}]);
    let response = proxy.stream(json!({"model": "fx/extractive", "input": "holidays?", "tools": tools, "include": ["file_search_call.results"]})).await;
    assert_eq!(pluck(all(&items(&response, "file_search_call")[0]["results"]), "/filename"), ["/leave.md"]);
    assert_has!(response["output_text"], "28 days of holiday. ([Leave](kb://default/leave.md#leave))");
    assert_lacks!(response, "salaries", proxy.folder.path().to_str().unwrap());

    let empty = proxy.get("/v1/vector_stores").await.ok()["data"][0].take();
    assert_eq!(empty["status"], "failed");
    assert_has!(empty["last_error"], "has no Markdown");
}
