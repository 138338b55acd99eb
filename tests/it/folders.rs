//! Folders as people keep and mount them.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn docs_are_read_in_the_format_that_they_are_kept_in() {
    let notebook =
        json!({"cells": [{"cell_type": "code", "source": ["count(", "'otter')"], "outputs": [{"text": "12 found"}]}]});
    let (_world, proxy) = serve_folder(&[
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
        assert_has!(proxy.hits(query).await[0], text);
    }
    assert!(proxy.find("hidden secret").await.is_empty());
}

#[tokio::test]
async fn what_was_not_read_is_listed_with_its_cause() {
    let (world, proxy) = serve_folder(&[
        ("good.md", &b"# Good"[..]),
        ("latin.txt", b"Mar\xe9e"),
        ("torn.docx", &include_bytes!("../fixtures/office/leave.docx")[..900]),
        ("draft.md", b"---\ndraft: true\n---\nSoon."),
        ("keys.json", b"{}"),
        ("logo.png", b"\x89PNG"),
    ])
    .await;
    let counts = json!({"in_progress": 0, "completed": 1, "failed": 2, "cancelled": 2, "total": 5});
    assert_eq!(proxy.base().await["file_counts"], counts);
    assert_has!(proxy.files("failed").await, "/latin.txt was not read: it is not UTF-8", "Save it as UTF-8", "damaged");
    assert_has!(proxy.files("cancelled").await, "it is a draft", "/keys.json");
    assert_lacks!(proxy.tool_result(&world, "knowledgebase_get", json!({"path": "draft.md"})).await, "Soon");

    let list = async |query: String| proxy.get(&format!("/v1/vector_stores/default/files?{query}")).await;
    let first = list("limit=3".into()).await.ok();
    let rest = list(format!("after={}", first["last_id"].as_str().unwrap())).await.ok();
    let back = list(format!("limit=1&before={}", rest["first_id"].as_str().unwrap())).await.ok();
    assert_eq!((&first["has_more"], &rest["has_more"], all(&rest["data"]).len()), (&json!(true), &json!(false), 2));
    assert_eq!(back["first_id"], first["last_id"]);
    assert_eq!(list("filter=broken".into()).await.error(400)["param"], "filter");

    let output = Proxy::command(&world, proxy.folder.path(), &[]).args(["kb", "index", "docs"]).output().await.unwrap();
    assert_has!(
        String::from_utf8_lossy(&output.stdout),
        "1 pages",
        "Failed /latin.txt: it is not UTF-8",
        "Skipped /draft.md"
    );
}

#[tokio::test]
async fn a_source_is_its_page_but_a_namesake_is_not() {
    let text = "Sessions last for a day.";
    let (_world, proxy) = serve_folder(&[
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
    let (world, proxy) = serve_folder(&[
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
    let proxy = proxy.restart(&world, &[("FX_KB", "docs/current"), ("FX_KB_REFRESH_SECONDS", "1")]).await;
    assert_eq!(proxy.indexed_paths().await, ["/guide/a.md", "/sub/c.md"]);
    for path in ["env.md", "secret.md", "shown.md", "outside/b.md", "..data/.secret.md"] {
        assert_lacks!(proxy.tool_result(&world, "knowledgebase_get", json!({"path": path})).await, "heron");
    }
    link("next", "two");
    std::fs::rename(docs.join("next"), docs.join("current")).unwrap();
    eventually(async || proxy.find("heron").await == ["/b.md"]).await;
}
