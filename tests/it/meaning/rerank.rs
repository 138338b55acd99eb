//! A reranker puts the best hits in its own order.

use super::*;
use crate::assert_has;

/// By words, its first page is the better hit.
const QUERY: &str = "last working day";

/// Rows for the texts of a request, in reverse. The page on leave is the relevant one.
fn rows(texts: &Value, field: &str, [low, high]: [f32; 2]) -> Value {
    let row = |(index, text): (usize, &Value)| json!({"index": index, field: if text.to_string().contains("holiday") { high } else { low }});
    as_list(texts).iter().enumerate().map(row).rev().collect()
}

fn cohere(request: &Value) -> Page {
    match request["documents"].is_array() && request["model"] == "sorter" {
        true => Page::json(json!({"results": rows(&request["documents"], "relevance_score", [0.1, 0.9])})),
        false => Page::json(json!({"message": "documents is required"})).status(400),
    }
}

fn tei(request: &Value) -> Page {
    match request["texts"].is_array() {
        true => Page::json(rows(&request["texts"], "score", [0.1, 0.9])),
        false => Page::new("text/plain", "missing field `texts`").status(422),
    }
}

fn llama_cpp(request: &Value) -> Page {
    Page::json(json!({"results": rows(&request["documents"], "relevance_score", [-7.0, 3.5])}))
}

async fn reranked_by(path: &str, reranker: fn(&Value) -> Page) -> (MockServer, Proxy) {
    let mock = MockServer::start().await;
    let url = mock.serve_with(path, reranker);
    let settings = [
        ("FX_KB", "docs"),
        ("FX_RERANK_URL", &*url),
        ("FX_RERANK_MODEL", "sorter"),
        ("FX_RERANK_KEY", "sorters-key"),
        ("FX_RERANK_SECONDS", "2"),
    ];
    let proxy = Proxy::start_in(folder_with(&HANDBOOK), &mock, &settings).await;
    (mock, proxy)
}

#[tokio::test]
async fn each_wire_shape_works_at_any_path() {
    for (path, reranker) in [
        ("/v2/rerank", cohere as fn(&Value) -> Page),
        ("/rerank", cohere),
        ("/rerank", tei),
        ("/tei/rerank", tei),
        ("/v1/rerank", llama_cpp),
    ] {
        let (mock, proxy) = reranked_by(path, reranker).await;
        let hits = proxy.search_results(QUERY).await;
        assert_eq!(pluck(as_list(&hits), "/filename"), ["/leave.md", "/pay.md"]);
        assert!(as_list(&hits).iter().all(|hit| (0.0..1.0).contains(&hit["score"].as_f64().unwrap())));
        let sent = mock.requests_to(path);
        assert_eq!(sent[0].headers["authorization"], "Bearer sorters-key");
        let only =
            proxy.post("/v1/vector_stores/default/search", json!({"query": QUERY, "max_num_results": 1})).await.ok();
        assert_eq!(pluck(as_list(&only["data"]), "/filename"), ["/leave.md"]);
        assert_eq!(mock.requests_to(path).len(), sent.len() + 1, "the shape that worked is kept");
    }
}

#[tokio::test]
async fn the_searchs_own_order_stands_when_the_reranker_fails() {
    let stray = |_: &Value| Page::json(json!({"results": [{"index": 7, "relevance_score": 1}]}));
    for (reranker, cause) in
        [(hang as fn(&Value) -> Page, "in time"), (overloaded, "overloaded"), (stray, "one result for each")]
    {
        let (mock, proxy) = reranked_by("/v1/rerank", reranker).await;
        assert_eq!(proxy.search_paths(QUERY).await, ["/pay.md", "/leave.md"]);
        assert_has!(last_error(&proxy).await, "The reranker", cause);
        assert_has!(proxy.log(), cause);
        if cause != "in time" {
            mock.script([search("berths")]);
            assert_has!(
                command(&mock, &[("FX_RERANK_URL", &mock.url_of("/v1/rerank"))], &["doctor"]).await.1,
                "FAIL  reranker",
                cause
            );
        }
    }
}
