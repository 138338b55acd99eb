//! Folders as people keep and mount them.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn docs_are_read_in_the_format_that_they_are_kept_in() {
    let notebook =
        json!({"cells": [{"cell_type": "code", "source": ["count(", "'otter')"], "outputs": [{"text": "12 found"}]}]});
    let (_mock, proxy) = serve_folder(&[
        ("a.docx", &include_bytes!("../fixtures/office/leave.docx")[..]),
        ("b.PPTX", include_bytes!("../fixtures/office/plan.pptx")),
        ("c.xlsx", include_bytes!("../fixtures/office/fares.xlsx")),
        ("d.csv", "\u{feff}bird;price\r\nheron;\"1,5\"\r\nswan;2\r\n".as_bytes()),
        ("e.ipynb", notebook.to_string().as_bytes()),
        ("f.adoc", b"= Seals\n\nA seal sleeps."),
    ])
    .await;
    for (query, text) in [
        ("holiday", "28 days"),
        ("holiday", "10<sup>6</sup> rows.\\n"),
        ("launch", "in May"),
        ("Oban", "| Oban | 12.5 | 2026-01-02 | 25% |"),
        ("heron", "| bird | price |\\n| --- | --- |\\n| heron | 1,5 |"),
        ("otter", "12 found"),
        ("seal", "\"title\":\"Seals\""),
    ] {
        assert_has!(proxy.search_results(query).await[0], text);
    }
    assert!(proxy.search_paths("hidden secret").await.is_empty());
}

/// One file is read, two fail, two are skipped, and the image does not count.
async fn serve_mixed_folder() -> (MockServer, Proxy) {
    serve_folder(&[
        ("good.md", &b"# Good"[..]),
        ("latin.txt", b"Mar\xe9e"),
        ("torn.docx", &include_bytes!("../fixtures/office/leave.docx")[..900]),
        ("draft.md", b"---\ndraft: true\n---\nSoon."),
        ("keys.json", b"{}"),
        ("logo.png", b"\x89PNG"),
    ])
    .await
}

#[tokio::test]
async fn what_was_not_read_is_counted_and_listed_with_its_cause() {
    let (_mock, proxy) = serve_mixed_folder().await;
    let counts = json!({"in_progress": 0, "completed": 1, "failed": 2, "cancelled": 2, "total": 5});
    assert_eq!(proxy.wait_for_index().await["file_counts"], counts);
    assert_has!(
        proxy.files_with_status("failed").await,
        "/latin.txt was not read: it is not UTF-8",
        "Save it as UTF-8",
        "damaged"
    );
    assert_has!(proxy.files_with_status("cancelled").await, "it is a draft", "/keys.json");
}

#[tokio::test]
async fn a_draft_cannot_be_read_by_its_path() {
    let (mock, proxy) = serve_mixed_folder().await;
    proxy.wait_for_index().await;
    assert_lacks!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "draft.md"})).await, "Soon");
}

#[tokio::test]
async fn the_list_of_files_is_paged_in_both_directions() {
    let (_mock, proxy) = serve_mixed_folder().await;
    proxy.wait_for_index().await;
    let list = async |query: String| proxy.get(&format!("/v1/vector_stores/default/files?{query}")).await.ok();
    let first = list("limit=3".into()).await;
    let rest = list(format!("after={}", first["last_id"].as_str().unwrap())).await;
    let back = list(format!("limit=1&before={}", rest["first_id"].as_str().unwrap())).await;
    assert_eq!((&first["has_more"], &rest["has_more"], as_list(&rest["data"]).len()), (&json!(true), &json!(false), 2));
    assert_eq!(back["first_id"], first["last_id"]);
}

#[tokio::test]
async fn the_list_of_files_refuses_an_unknown_filter() {
    let (_mock, proxy) = serve_mixed_folder().await;
    assert_eq!(proxy.get("/v1/vector_stores/default/files?filter=broken").await.error(400)["param"], "filter");
}

#[tokio::test]
async fn kb_index_prints_what_was_not_read() {
    let (mock, proxy) = serve_mixed_folder().await;
    proxy.wait_for_index().await;
    let output = Proxy::command(&mock, proxy.folder.path(), &[]).args(["kb", "index", "docs"]).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert_has!(printed, "1 pages", "Failed /latin.txt: it is not UTF-8", "Skipped /draft.md");
}

#[tokio::test]
async fn a_source_is_its_page_but_a_namesake_is_not() {
    let text = "Sessions last for a day.";
    let (_mock, proxy) = serve_folder(&[
        ("a.html", &*article("A", text)),
        ("a.txt", text),
        ("_sources/a.rst.txt", text),
        ("b.html", &article("B", text)),
        ("b.txt", "Quite other words are here."),
    ])
    .await;
    assert_eq!(proxy.indexed_paths().await, ["/a.html", "/b.html", "/b.txt"]);
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_within_the_folder_and_to_its_next_release() {
    let (mock, proxy) = serve_folder(&[
        ("one/..2026/guide/a.md", "A heron."),
        ("one/..2026/.secret.md", "A hidden heron."),
        ("one/.env", "heron"),
        ("one/..x/b.md", "A hidden heron."),
        ("one/sub/..2027/c.md", "A mounted heron."),
        ("one/.gitignore", "ignored.md"),
        ("one/ignored.md", "An ignored heron."),
        ("two/b.md", "A new heron."),
    ])
    .await;
    let docs = proxy.folder.path().join("docs");
    let link = |name: &str, target: &str| std::os::unix::fs::symlink(target, docs.join(name)).unwrap();
    for (name, target) in [
        ("current", "one"),
        ("one/..data", "..2026"),
        ("one/guide", "..data/guide"),
        ("one/env.md", ".env"),
        ("one/b.md", "..x/b.md"),
        ("one/sub/..data", "..2027"),
        ("one/sub/c.md", "..data/c.md"),
        ("one/secret.md", "..data/.secret.md"),
        ("one/shown.md", "ignored.md"),
        ("one/outside", "../two"),
        ("one/circle", "."),
        ("one/nowhere.md", "gone.md"),
    ] {
        link(name, target);
    }
    let proxy = proxy.restart(&mock, &[("FX_KB", "docs/current"), ("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_eq!(proxy.indexed_paths().await, ["/guide/a.md", "/sub/c.md"]);
    for path in ["env.md", "secret.md", "shown.md", "outside/b.md", "..data/.secret.md"] {
        assert_lacks!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": path})).await, "heron");
    }
    link("next", "two");
    std::fs::rename(docs.join("next"), docs.join("current")).unwrap();
    eventually(async || proxy.search_paths("heron").await == ["/b.md"]).await;
}

#[tokio::test]
async fn japanese_text_and_pdfs_are_searched() {
    let files = [("ja.txt", "休暇は二十八日です。".into()), ("pay.pdf", pdf("Wages come monthly"))];
    let (mock, proxy) = serve_folder(&files).await;
    for (query, path) in [("休暇", "/ja.txt"), ("wage", "/pay.pdf")] {
        assert_has!(proxy.tool_result(&mock, "knowledgebase_search", json!({"query": query})).await, path);
    }
}

/// The base is the folder `book`. It has one page, and a link to `secret.md`, which lies outside it.
#[cfg(unix)]
async fn serve_book_beside_a_secret() -> (MockServer, Proxy) {
    let (mock, folder) = (MockServer::start().await, std::sync::Arc::new(tempfile::tempdir().unwrap()));
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    std::fs::create_dir(folder.path().join("book")).unwrap();
    write("book/leave.md", "\u{feff}# Leave\r\n\r\nEveryone has 28 days of holiday.\r\n");
    write("secret.md", "holiday salaries");
    std::os::unix::fs::symlink("../secret.md", folder.path().join("book/link.md")).unwrap();
    let proxy = Proxy::start_in(folder, &mock, &[("FX_KB", "book")]).await;
    (mock, proxy)
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_outside_the_folder_cannot_be_read() {
    let (mock, proxy) = serve_book_beside_a_secret().await;
    for path in ["link.md", "../secret.md"] {
        assert_has!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": path})).await, "Error");
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_file_search_cites_the_folders_own_pages_without_showing_where_it_is() {
    let (_mock, proxy) = serve_book_beside_a_secret().await;
    let tools = json!([{"type": "file_search", "vector_store_ids": ["default"]}]);
    let body = json!({"model": "fx/extractive", "input": "holidays?", "tools": tools, "include": ["file_search_call.results"]});
    let response = proxy.stream(body).await;
    assert_eq!(pluck(as_list(&output_items(&response, "file_search_call")[0]["results"]), "/filename"), ["/leave.md"]);
    assert_has!(response["output_text"], "28 days of holiday. ([Leave](kb://default/leave.md#leave))");
    assert_lacks!(response, "salaries", proxy.folder.path().to_str().unwrap());
}

#[tokio::test]
async fn a_search_that_fails_is_not_quoted_as_an_answer() {
    let (_mock, proxy) = serve_folder(&[("logo.png", "")]).await;
    let error = proxy.create(json!({"model": "fx/extractive", "input": "holidays?"})).await.error(502);
    assert_has!(error["message"], "The knowledge base could not be read");
}

#[tokio::test]
async fn the_log_says_when_a_base_is_indexed() {
    let (_mock, proxy) = serve_folder(&[("a.md", "One."), ("b.md", "Two.")]).await;
    eventually(async || proxy.log().contains(r#""the knowledge base is indexed""#)).await;
    assert_has!(proxy.log(), r#""pages":2"#);
}

#[tokio::test]
async fn an_empty_folder_is_listed_as_failed_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let config = format!("[knowledge.empty]\npath = '{}'", folder.path().display());
    let (_mock, proxy) = start_with([], &[("FX_CONFIG", &config)]).await;
    let listed = async || proxy.get("/v1/vector_stores").await.ok()["data"][0].take();
    eventually(async || listed().await["status"] == "failed").await;
    assert_has!(listed().await["last_error"], "has no Markdown");
}
