//! Searching by words and meaning together.

use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn every_door_finds_a_page_that_shares_no_word_with_the_query() {
    let (mock, proxy) = handbook(embed, &[]).await;
    assert_eq!(proxy.search_paths("vacation").await, ["/leave.md"]);
    assert_has!(proxy.tool_result(&mock, "knowledgebase_search", json!({"query": "vacation"})).await, "28 days");
    assert_has!(proxy.ask(json!({"input": "vacation?", "model": "fx/extractive"})).await["output_text"], "28 days");
    mock.script([say(".")]);
    proxy.ask(json!({"input": "vacation?", "fx": {"strategy": "direct"}})).await;
    assert_has!(mock.last_model_request(), "28 days");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "knowledgebase_search", "arguments": {"query": "vacation"}}});
    let request = proxy.request(http::Method::POST, "/mcp").header("accept", "application/json, text/event-stream");
    assert_has!(HttpReply::send(request.json(&call)).await.ok(), "28 days");
    assert_has!(command(&mock, &WITH_EMBEDDER, &["kb", "search", "vacation"]).await.1, "28 days");
}

#[tokio::test]
async fn a_score_says_how_well_a_passage_fits_whatever_the_query() {
    let (_mock, proxy) = handbook(embed, &[]).await;
    let best = async |query| proxy.search_results(query).await[0]["score"].as_f64();
    let (both, meaning) = (best("paid holiday").await.unwrap(), best("vacation").await.unwrap());
    assert!(1.0 > both && both > meaning && meaning > 0.5, "{both} {meaning}");
    assert_eq!(best("Which volcano erupted on the first day of the Roman festival?").await, None);
    let search = json!({"query": "vacation", "ranking_options": {"score_threshold": (both + meaning) / 2.0}});
    assert_eq!(proxy.post("/v1/vector_stores/default/search", search).await.ok()["data"], json!([]));
}

#[tokio::test]
async fn an_exact_name_wins_over_a_passage_that_only_means_the_same() {
    let pages = [
        ("a.md", "# Errors\n\nFor `HOLIDAY_E47`, ask your manager."),
        ("b.md", "# Codes\n\n`BIKE_E41` is a flat tyre."),
    ];
    let filler = (0..20).map(|n| (format!("{n}.md"), format!("# Note {n}\n\nNothing here but note {n}.")));
    let filler: Vec<_> = filler.collect();
    let files: Vec<_> = pages.into_iter().chain(filler.iter().map(|(name, text)| (&**name, &**text))).collect();
    // It takes the name for the other page's subject.
    let mock = MockServer::with_embedder(|request| {
        embed(&serde_json::from_str(&request.to_string().replace("\"BIKE_E41\"", "\"holiday\"")).unwrap())
    })
    .await;
    let proxy = Proxy::start_in(folder_with(&files), &mock, &WITH_EMBEDDER).await;
    assert_eq!(proxy.search_paths("BIKE_E41").await, ["/b.md", "/a.md"]);
}

#[tokio::test]
async fn a_prefix_also_holds_for_what_is_found_by_meaning() {
    let (_mock, proxy) = handbook(embed, &[]).await;
    proxy.wait_for_index().await;
    for (query, paths) in [("bike", json!(["/office/parking.md"])), ("vacation", json!([]))] {
        let found =
            proxy.post("/v1/vector_stores/default/search", json!({"query": query, "prefix": "/office"})).await.ok();
        assert_eq!(json!(pluck(as_list(&found["data"]), "/filename")), paths);
    }
}

#[tokio::test]
async fn queries_and_passages_get_their_prefixes() {
    let prefixes = [("FX_EMBEDDING_QUERY_PREFIX", "query:"), ("FX_EMBEDDING_PASSAGE_PREFIX", "passage: ")];
    let (mock, proxy) = handbook(embed, &prefixes).await;
    assert_lacks!(proxy.search_results("vacation").await, "passage:");
    assert_eq!([mock.times_embedded("query: vacation"), mock.times_embedded("passage: # Leave")], [1, 1]);
}

#[tokio::test]
async fn a_search_goes_by_words_when_its_query_gets_no_vector() {
    let nonsense = |_: &Value| Page::json(json!({"data": []}));
    for (embedder, cause) in
        [(hang as fn(&Value) -> Page, "in time"), (overloaded, "503"), (nonsense, "one result for each")]
    {
        let (mock, proxy) = handbook(embed, &[("FX_EMBEDDING_SECONDS", "1")]).await;
        proxy.wait_for_index().await;
        mock.serve_with(EMBEDDINGS, embedder);
        assert_eq!(proxy.search_paths("salaries").await, ["/pay.md"]);
        assert_has!(last_error(&proxy).await, cause);
        assert_has!(proxy.log(), cause);
        assert_eq!(proxy.search_paths("bicycles").await, ["/office/parking.md"]);
        assert_eq!(mock.times_embedded("bicycles"), 0, "an embedder that has just failed is left alone");
    }
}
