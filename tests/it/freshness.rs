//! A knowledge base holds what its source has now, and what its operator lets in.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::support::*;
use crate::{assert_has, assert_lacks};

async fn found(proxy: &Proxy, base: &str, query: &str) -> Value {
    proxy.post(&format!("/v1/vector_stores/{base}/search"), json!({"query": query})).await.ok()["data"].take()
}

fn fares(mock: &MockServer, page: Page) -> String {
    mock.serve("/site/fares", page);
    mock.serve("/site/", Page::html(article("Home", "<p>See <a href=fares>what it costs</a> before you book.")))
}

fn costing(euros: u32) -> Page {
    Page::html(article("Fares", &format!("<p>The fare is {euros} euros.")))
}

#[tokio::test]
async fn the_first_search_after_a_quiet_spell_is_fresh() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let proxy = Proxy::start(&mock, &[("FX_KB", &site), ("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_has!(found(&proxy, "default", "fare").await, "10 euros");
    mock.serve_in_order("/site/fares", [Page::html("").status(429).header("retry-after", "1"), costing(20)]);
    // An index is aged by the wall clock, since it outlives the process. No test can move that one.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_has!(found(&proxy, "default", "fare").await, "20 euros");
}

#[tokio::test]
async fn the_first_search_after_a_restart_is_fresh() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let proxy = Proxy::start(&mock, &[("FX_KB", &site)]).await;
    assert_has!(found(&proxy, "default", "fare").await, "10 euros");
    fares(&mock, costing(30));
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    assert_has!(found(&proxy, "default", "fare").await, "30 euros");
}

#[tokio::test]
async fn a_site_that_closes_is_still_searched_and_says_how_old_it_is() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let proxy = Proxy::start(&mock, &[("FX_KB", &site)]).await;
    assert_has!(found(&proxy, "default", "fare").await, "10 euros");
    for path in ["/site/", "/site/fares"] {
        mock.serve(path, Page::html("No").status(401));
    }
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    let result = proxy.tool_result(&mock, "knowledgebase_search", json!({"query": "fare"})).await;
    assert_has!(result, "10 euros", "seconds old");
}

#[tokio::test]
async fn a_page_that_closes_leaves_the_index() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let proxy = Proxy::start(&mock, &[("FX_KB", &site)]).await;
    assert_has!(found(&proxy, "default", "fare").await, "10 euros");
    fares(&mock, Page::html("No").status(403));
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    assert_lacks!(found(&proxy, "default", "fare").await, "euros");
}

#[tokio::test]
async fn bases_with_one_url_and_two_tokens_share_no_page() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let config = format!("[knowledge.ann]\nurl = '{site}'\ntoken = 'a'\n[knowledge.bob]\nurl = '{site}'\ntoken = 'b'");
    let mut proxy = Proxy::start(&mock, &[("FX_CONFIG", &config)]).await;
    for (name, euros) in [("ann", 20), ("bob", 30)] {
        fares(&mock, costing(euros));
        proxy.headers.push(("x-kb", name.into()));
        assert_has!(
            proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/fares"})).await,
            format!("{euros} euros")
        );
        proxy.headers.pop();
    }
}

/// Of four pages, two are excluded by rules and one by a `.gitignore`. The rule `/secrets` matches nothing.
async fn serve_folder_with_rules() -> (MockServer, Proxy) {
    let (mock, folder) = (MockServer::start().await, Arc::new(tempfile::tempdir().unwrap()));
    let pages = ["birds.md", "Drafts/a.md", "team/internal/b.md", "team/local.md"].map(|name| (name, "A heron."));
    for (name, text) in pages.into_iter().chain([("team/.gitignore", "local.md\r\n"), ("../.gitignore", "*")]) {
        let path = folder.path().join("docs").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let config = "[knowledge.default]\npath = 'docs'\nexclude = ['/drafts', '**/internal', '/secrets']";
    let proxy = Proxy::start_in(folder, &mock, &[("FX_CONFIG", config)]).await;
    (mock, proxy)
}

#[tokio::test]
async fn rules_and_a_folders_own_gitignore_keep_pages_out() {
    let (mock, proxy) = serve_folder_with_rules().await;
    assert_eq!(pluck(as_list(&found(&proxy, "default", "heron").await), "/filename"), ["/birds.md"]);
    for path in ["/Drafts/a.md", "/team/local.md"] {
        assert_lacks!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": path})).await, "heron");
    }
}

#[tokio::test]
async fn a_rule_that_matches_nothing_is_reported() {
    let (_mock, proxy) = serve_folder_with_rules().await;
    let reported = proxy.wait_for_index().await["fx"]["unmatched_rules"].take();
    assert_eq!(reported, json!(["exclude \"/secrets\""]));
    eventually(async || proxy.log().contains("/secrets")).await;
}

#[tokio::test]
async fn an_index_that_nothing_names_is_removed_after_a_week() {
    let mock = MockServer::start().await;
    let site = fares(&mock, costing(10));
    let mut proxy = Proxy::start(&mock, &[("FX_KB", &site), ("FX_DATABASE_URL", "none")]).await;
    assert_has!(found(&proxy, "default", "fare").await, "10 euros");
    for (days, is_kept) in [(6, true), (8, false)] {
        for entry in walkdir::WalkDir::new(proxy.folder.path().join("data/knowledge")).into_iter().flatten() {
            let then = SystemTime::now() - Duration::from_secs(days * 86_400);
            std::fs::File::open(entry.path()).unwrap().set_modified(then).unwrap();
        }
        proxy = proxy.restart(&mock, &[]).await;
        assert_eq!(proxy.data_folder_text().contains("/site/fares"), is_kept);
    }
}
