//! How passages get their vectors, and who pays for that.

use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn words_are_searchable_while_the_vectors_are_on_their_way() {
    let (_mock, proxy) =
        handbook(|request| if request.to_string().contains("Salaries") { Page::hang() } else { embed(request) }, &[])
            .await;
    let store = async || proxy.get("/v1/vector_stores/default").await.ok();
    eventually(async || store().await["fx"]["vectors"]["total"] == 3).await;
    let found = proxy.post("/v1/vector_stores/default/search", json!({"query": "salaries"})).await.ok();
    assert_eq!(pluck(as_list(&found["data"]), "/filename"), ["/pay.md"]);
    let store = store().await;
    assert_eq!((&store["status"], &store["fx"]["vectors"]["completed"]), (&json!("in_progress"), &json!(0)));
}

#[tokio::test]
async fn a_base_is_completed_with_the_cause_when_the_embedder_fails() {
    let page = |_: &Value| Page::html("<h1>Welcome</h1>");
    let zeros = |request: &Value| {
        Page::json(json!({"data": vec![json!({"embedding": [0, 0]}); as_list(&request["input"]).len()]}))
    };
    let denied = |_: &Value| Page::json(json!({"error": {"message": "sk-our-secret is wrong"}})).status(401);
    for (embedder, cause) in
        [(overloaded as fn(&Value) -> Page, "overloaded"), (page, "not the JSON"), (zeros, "all zero"), (denied, "401")]
    {
        let (_mock, proxy) = handbook(embedder, &[("FX_EMBEDDING_KEY", "sk-our-secret")]).await;
        let store = proxy.wait_for_index().await;
        assert_eq!(store["status"], "completed");
        assert_has!(store["last_error"], "The embedder at", cause);
        assert_eq!(proxy.search_paths("salaries").await, ["/pay.md"]);
        assert_lacks!(format!("{store} {}", proxy.log()), "sk-our-secret");
    }
}

#[tokio::test]
async fn batches_shrink_to_a_servers_limit_and_a_refused_passage_costs_only_itself() {
    let mock = MockServer::with_embedder(|request| {
        let texts = as_list(&request["input"]);
        let is_refused =
            |text: &Value| text.as_str().is_some_and(|text| text.len() > 400 || text.contains("forbidden"));
        if texts.len() > 4 || texts.iter().any(is_refused) {
            Page::json(json!({"error": "too much"})).status(413)
        } else {
            embed(request)
        }
    })
    .await;
    let notes: String = (0..30).map(|n| format!("## Note {n}\n\nThis is note {n} of the book.\n\n")).collect();
    let long = format!("# Leave\n\nYour holiday. {}", "It is yours to take. ".repeat(40));
    let files = [("notes.md", &*notes), ("long.md", &*long), ("odd.md", "A forbidden word.")];
    let proxy = Proxy::start_in(folder_with(&files), &mock, &WITH_EMBEDDER).await;
    let store = proxy.wait_for_index().await;
    assert_eq!(
        [&store["fx"]["vectors"], &store["last_error"]],
        [&json!({"total": 32, "completed": 31, "failed": 1}), &Value::Null]
    );
    assert_eq!(
        [proxy.search_paths("vacation").await, proxy.search_paths("forbidden").await],
        [["/long.md"], ["/odd.md"]]
    );
}

#[tokio::test]
async fn a_refresh_embeds_only_what_has_changed() {
    let (mock, proxy) = handbook(embed, &[("FX_KB_REFRESH_SECONDS", "1")]).await;
    proxy.wait_for_index().await;
    std::fs::write(proxy.folder.path().join("docs/leave.md"), "# Leave\n\nLock your bicycles.").unwrap();
    eventually(async || proxy.search_paths("bike").await.len() == 2).await;
    assert_eq!(proxy.search_paths("vacation").await, Vec::<Value>::new());
    assert_eq!([mock.times_embedded("Salaries"), mock.times_embedded("Lock your")], [1, 1]);
}

#[tokio::test]
async fn with_no_database_the_vectors_are_kept_in_the_data_folder() {
    let settings = [WITH_EMBEDDER[0], WITH_EMBEDDER[1], ("FX_DATABASE_URL", "none")];
    let (mock, proxy) = handbook(embed, &settings).await;
    proxy.wait_for_index().await;
    assert_eq!(proxy.restart(&mock, &settings).await.search_paths("wages").await, ["/pay.md"]);
    assert_eq!(mock.times_embedded("Salaries"), 1);
}

#[tokio::test]
async fn another_model_under_the_same_name_gets_vectors_of_its_own() {
    let (mock, proxy) = handbook(embed, &[]).await;
    proxy.wait_for_index().await;
    mock.serve_with(EMBEDDINGS, |request| embed_as("another model", request));
    assert_eq!(proxy.search_paths("salaries").await, ["/pay.md"]);
    assert_has!(last_error(&proxy).await, "another model");
    proxy.search_paths("salaries").await;
    eventually(async || mock.times_embedded("Salaries") == 2).await;
    proxy.wait_for_index().await;

    let proxy = proxy.restart(&mock, &WITH_EMBEDDER).await;
    assert_eq!((proxy.search_paths("wages").await, mock.times_embedded("Salaries")), (vec![json!("/pay.md")], 2));
}

#[tokio::test]
async fn the_embedder_gets_the_operators_key_and_never_a_callers_or_another_servers() {
    let keys = |mock: &MockServer| {
        let key = |headers: http::HeaderMap| headers.get("authorization").map(|key| key.to_str().unwrap().to_owned());
        std::collections::BTreeSet::from_iter(
            mock.requests_to(EMBEDDINGS).into_iter().map(|request| key(request.headers)),
        )
    };
    let (upstream, proxy) = handbook(embed, &[("AI_GATEWAY_API_KEY", "operators-key")]).await;
    proxy.search_paths("vacation").await;
    assert_eq!(keys(&upstream), [Some("Bearer operators-key".into())].into());

    let other = MockServer::with_embedder(embed).await;
    let (_upstream, proxy) =
        handbook(embed, &[("AI_GATEWAY_API_KEY", "operators-key"), ("FX_EMBEDDING_URL", &other.url)]).await;
    assert_eq!(proxy.search_paths("vacation").await, ["/leave.md"]);
    assert_eq!(keys(&other), [None].into());
}

#[tokio::test]
async fn the_sites_that_callers_name_are_embedded_within_an_allowance() {
    let (mock, mut proxy) = handbook(embed, &[("FX_EMBEDDING_SITE_PASSAGES", "1")]).await;
    for (site, is_embedded) in [("acorn", true), ("birch", false)] {
        let root = format!("/main--{site}--acme");
        mock.serve(
            &format!("{root}/sitemap.xml"),
            Page::new("text/xml", "<urlset><url><loc>https://acme.test/a</loc></url></urlset>"),
        );
        mock.serve(&format!("{root}/a.md"), Page::markdown(&format!("# Leave\n\nThe {site} holiday is in May.")));
        proxy.headers.splice(1.., [("x-org", "acme".into()), ("x-repo", site.into())]);
        let find = async |query| proxy.tool_result(&mock, "knowledgebase_search", json!({"query": query})).await;
        assert_has!(find("holiday").await, "in May");
        eventually(async || {
            if is_embedded {
                find("vacation").await.contains("in May")
            } else {
                proxy.log().contains("FX_EMBEDDING_SITE_PASSAGES")
            }
        })
        .await;
        assert_eq!(mock.times_embedded(site), usize::from(is_embedded));
    }
}

#[tokio::test]
async fn the_commands_say_how_far_embedding_came_and_why() {
    let mock = MockServer::with_embedder(embed).await;
    assert_has!(command(&mock, &WITH_EMBEDDER, &["kb", "index"]).await.1, "3 of 3 passages have a vector");
    mock.script([search("berths")]);
    assert_has!(
        command(&mock, &WITH_EMBEDDER, &["doctor"]).await.1,
        "ok    embedder: synonyms gives vectors of 768 dimensions"
    );
    mock.serve_with(EMBEDDINGS, |_| Page::json(json!({"error": "no such model"})).status(404));
    let (succeeded, printed) = command(&mock, &WITH_EMBEDDER, &["kb", "index"]).await;
    assert!(!succeeded);
    assert_has!(printed, "0 of 3 passages", "no such model");
    assert_has!(
        command(&mock, &WITH_EMBEDDER, &["doctor"]).await.1,
        "FAIL  embedder",
        "no such model",
        "FX_EMBEDDING_"
    );
}

#[tokio::test]
async fn a_setting_that_cannot_work_stops_the_start() {
    let mock = MockServer::start().await;
    for (settings, cause) in [
        (&[("FX_EMBEDDING_URL", "http://127.0.0.1:1")][..], "without FX_EMBEDDING_MODEL"),
        (&[("FX_EMBEDDING_MODEL", "m"), ("FX_EMBEDDING_URL", "https://api.openai.com/v1")], "no caller's token"),
        (&[("FX_RERANK_MODEL", "m")], "without FX_RERANK_URL"),
        (&[("FX_JUDGE_MODEL", "m"), ("FX_JUDGE_URL", "http://127.0.0.1:1")], "together with FX_JUDGE_URL"),
    ] {
        let (succeeded, printed) = command(&mock, settings, &[]).await;
        assert!(!succeeded);
        assert_has!(printed, cause);
    }
}
