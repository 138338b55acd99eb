//! Replicas share their crawls.

use super::*;
use crate::assert_has;

on_each_database!(
    three_replicas_cost_a_site_one_crawl,
    a_crawl_that_was_cut_off_is_taken_over,
    a_site_that_nothing_names_is_erased_after_a_week
);

fn site(mock: &MockServer, fares: Page) -> String {
    mock.serve("/site/fares", fares);
    mock.serve("/site/", Page::html(article("Home", "<p>See <a href=fares>what it costs</a> before you book.")))
}

fn costing(euros: u32) -> Page {
    Page::html(article("Fares", &format!("<p>The fare is {euros} euros.")))
}

async fn three_replicas_cost_a_site_one_crawl(database: Database) {
    let mock = MockServer::start().await;
    let settings = [database.settings()[0], ("FX_KB", &site(&mock, costing(10)))];
    let (first, second) = tokio::join!(Proxy::start(&mock, &settings), Proxy::start(&mock, &settings));
    assert_has!(first.search_results("fare").await, "10 euros");
    let replicas = [first, second, Proxy::start(&mock, &settings).await];
    for (euros, crawls) in [("10 euros", 1), ("20 euros", 2)] {
        for replica in &replicas {
            eventually(async || replica.search_results("fare").await.to_string().contains(euros)).await;
        }
        assert_eq!(mock.requests_to("/site/fares").len(), crawls);
        site(&mock, costing(20));
        replicas[0].post("/v1/vector_stores/default/refresh", json!({})).await.ok();
        replicas[0].wait_for_index().await;
    }
    assert_eq!(database.execute("SELECT site FROM fx_site_pages").await, 2);
}

async fn a_crawl_that_was_cut_off_is_taken_over(database: Database) {
    let mock = MockServer::start().await;
    let settings = [database.settings()[0], ("FX_KB", &site(&mock, Page::hang()))];
    let mut first = Proxy::start(&mock, &settings).await;
    eventually(async || !mock.requests_to("/site/fares").is_empty()).await;
    let second = Proxy::start(&mock, &settings).await;
    first.process.kill().await.unwrap();
    site(&mock, costing(10));
    assert_has!(second.search_results("fare").await, "10 euros");
}

async fn a_site_that_nothing_names_is_erased_after_a_week(database: Database) {
    let mock = MockServer::start().await;
    for site in [site(&mock, costing(10)), mock.serve("/other/", costing(20))] {
        Proxy::start(&mock, &[database.settings()[0], ("FX_KB", &site)]).await.wait_for_index().await;
        database.execute("UPDATE fx_sites SET used_at = used_at - 4 * 86400000").await;
    }
    let _sweeper = Proxy::start(&mock, &[database.settings()[0], ("FX_RETENTION_SECONDS", "1")]).await;
    eventually(async || database.execute("SELECT site FROM fx_site_pages").await == 1).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: .ci/run starts one and sets FX_TEST_POSTGRES"]
async fn a_refresh_reaches_the_folder_of_every_replica() {
    let (mock, database, shared) = (MockServer::start().await, Database::postgres().await, folder_with(&[LEAVE]));
    let docs = shared.path().join("docs");
    let settings = [database.settings()[0], ("FX_KB", docs.to_str().unwrap())];
    let (one, other) = (Proxy::start(&mock, &settings).await, Proxy::start(&mock, &settings).await);
    assert!(other.search_paths("salaries").await.is_empty());
    std::fs::write(docs.join(PAY.0), PAY.1).unwrap();
    one.post("/v1/vector_stores/default/refresh", json!({})).await.ok();
    assert_eq!(other.search_paths("salaries").await, ["/pay.md"]);
}
