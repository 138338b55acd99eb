//! Searching a store with no model.

use super::*;
use crate::assert_has;

#[tokio::test]
async fn each_kind_of_filter_picks_its_files() {
    let (_mock, proxy) = start([]).await;
    let mut files = Vec::new();
    for (name, attributes) in [
        ("a", json!({"year": 2024, "team": "deck", "open": true})),
        ("b", json!({"year": 2025.0, "team": "galley", "open": false})),
        ("c", json!({"year": "2026"})),
    ] {
        files.push(json!({"file_id": proxy.upload((name, LEAVE.1)).await, "attributes": attributes}));
    }
    let store = proxy.new_store(json!({})).await;
    proxy.post(&format!("/v1/vector_stores/{store}/file_batches"), json!({"files": files})).await.ok();
    proxy.settled(&store).await;
    let is = |kind: &str, key: &str, value: Value| json!({"type": kind, "key": key, "value": value});
    let (recent, open) = (is("gte", "year", json!(2025)), is("eq", "open", json!(true)));
    for (filter, expected) in [
        (Value::Null, "abc"),
        (is("eq", "year", json!(2025)), "b"),
        (is("ne", "team", json!("deck")), "bc"),
        (is("gt", "year", json!(2024)), "b"),
        (is("lt", "year", json!(2025)), "a"),
        (is("lte", "team", json!("galley")), "ab"),
        (is("in", "year", json!([2024, "2026"])), "ac"),
        (is("nin", "team", json!(["deck", "galley"])), "c"),
        (json!({"type": "and", "filters": [recent, open]}), ""),
        (json!({"type": "or", "filters": [{"type": "and", "filters": [recent]}, open]}), "ab"),
    ] {
        let hits = proxy.hits_in(&store, json!({"query": "holiday", "filters": filter})).await;
        let mut names: Vec<_> = hits.iter().map(|hit| hit["filename"].as_str().unwrap()).collect();
        names.sort();
        assert_eq!(names.concat(), expected, "{filter}");
    }
    let nested = json!({"type": "or", "filters": [open, is("eq", "year", json!([1]))]});
    let refused =
        proxy.post(&format!("/v1/vector_stores/{store}/search"), json!({"query": "a", "filters": nested})).await;
    assert_eq!(refused.error(400)["param"], "filters.filters[1].value");
}

#[tokio::test]
async fn several_queries_each_find_their_own_and_a_threshold_drops_weak_hits() {
    let (_mock, proxy) = start([]).await;
    let store = proxy.store_of(&HANDBOOK).await;
    let found = async |search| pluck(&proxy.hits_in(&store, search).await, "/filename");
    assert_eq!(found(json!({"query": ["paid holiday", "holiday", "bicycles"]})).await.len(), 2);
    let query = "How many days of paid holiday does an employee have?";
    assert_eq!(found(json!({"query": query})).await, [LEAVE.0, PAY.0]);
    assert_eq!(found(json!({"query": query, "ranking_options": {"score_threshold": 0.5}})).await, [LEAVE.0]);
}

#[tokio::test]
async fn a_file_is_found_by_meaning_as_soon_as_it_is_completed() {
    let mock = MockServer::with_embedder(embed).await;
    let proxy = Proxy::start(&mock, &WITH_EMBEDDER[1..]).await;
    let store = proxy.store_of(&HANDBOOK).await;
    assert_eq!(proxy.found_in(&store, "wages").await, [PAY.0]);
    let by_words = json!({"hybrid_search": {"embedding_weight": 0, "text_weight": 1}});
    assert!(proxy.hits_in(&store, json!({"query": "wages", "ranking_options": by_words})).await.is_empty());
}

#[tokio::test]
async fn a_chunking_strategy_sets_the_size_of_passages() {
    let (_mock, proxy) = start([]).await;
    let file = proxy
        .upload(("log.txt", (0..200).map(|day| format!("On day {day} the tide was high. ")).collect::<String>()))
        .await;
    let strategy = |max, overlap| json!({"type": "static", "static": {"max_chunk_size_tokens": max, "chunk_overlap_tokens": overlap}});
    for (max, lengths) in [(100, 300..=400), (4096, 5000..=6000)] {
        let store = proxy.new_store(json!({"file_ids": [file], "chunking_strategy": strategy(max, 50)})).await;
        let hit = proxy.hits_in(&store, json!({"query": "day 100"})).await.remove(0);
        assert!(lengths.contains(&hit["content"][0]["text"].as_str().unwrap().len()), "{hit}");
        assert_eq!(
            proxy.get(&format!("/v1/vector_stores/{store}/files/{file}")).await.ok()["chunking_strategy"],
            strategy(max, 50)
        );
    }
    let refused = proxy.post("/v1/vector_stores", json!({"chunking_strategy": strategy(100, 51)})).await;
    assert_has!(refused.error(400)["message"], "chunk_overlap_tokens", "0 to 50");
}
