//! The operator's bases: several sources under one name, and refreshing them.

use super::*;
use crate::{assert_has, assert_lacks};

fn home(mock: &MockServer, euros: u32) -> String {
    mock.serve("/site/", Page::html(article("Home", "<p>See <a href=leave.md>what it costs</a> before you book.")));
    mock.serve("/site/leave.md", Page::markdown(&format!("# Fares\n\nThe fare is {euros} euros.")));
    mock.url_of("/site/")
}

#[tokio::test]
async fn a_base_searches_all_its_sources_and_tells_their_pages_apart() {
    let mock = MockServer::start().await;
    let (site, down) = (home(&mock, 10), mock.serve("/down/", Page::html("").status(404)));
    let config = format!(
        "[knowledge.default]\nsources = [{{url = '{site}'}}, {{path = 'docs/a'}}, {{path = 'docs/b'}}, {{url = '{down}'}}]"
    );
    let folder = folder_with(&[("a/leave.md", LEAVE.1), ("b/leave.md", PAY.1)]);
    let proxy = Proxy::start_in(folder, &mock, &[("FX_CONFIG", &config)]).await;
    assert_eq!(proxy.wait_for_index().await["status"], "completed");
    let names = ["/leave.md", "kb://default/leave.md", "kb://default.2/leave.md"];
    for ((query, text), name) in
        [("fare", "10 euros"), ("holiday", "28 days"), ("salaries", "working day")].into_iter().zip(names)
    {
        assert_eq!(proxy.search_paths(query).await, [name]);
        assert_has!(proxy.tool_result(&mock, "knowledgebase_get", json!({"path": name})).await, text);
    }
    assert_has!(
        proxy.tool_result(&mock, "knowledgebase_list", json!({})).await,
        names[1],
        names[2],
        "One of the sources"
    );
    assert_has!(
        proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "kb://default/no.md"})).await,
        "no such page"
    );
}

#[tokio::test]
async fn an_admin_can_refresh_a_named_base_and_nobody_can_change_it() {
    let mock = MockServer::start().await;
    let settings = [
        ("FX_KB", &*home(&mock, 10)),
        ("PROXY_API_KEY", KEY),
        ("FX_CONFIG", "[[keys]]\nname = 'app'\nkey = 'app-key-12'"),
    ];
    let mut proxy = Proxy::start(&mock, &settings).await;
    let read = async |proxy: &Proxy| proxy.tool_result(&mock, "knowledgebase_get", json!({"path": "/leave.md"})).await;
    proxy.wait_for_index().await;
    assert_has!(read(&proxy).await, "10 euros");
    home(&mock, 20);
    proxy.post("/v1/vector_stores/default/refresh", json!({})).await.ok();
    assert_has!(proxy.search_results("fare").await, "20 euros");
    assert_has!(read(&proxy).await, "20 euros");

    let file = json!({"file_id": proxy.upload(LEAVE).await, "name": "mine"});
    proxy.delete("/v1/vector_stores/default").await.error(403);
    for path in ["", "/files", "/file_batches"] {
        proxy.post(&format!("/v1/vector_stores/default{path}"), file.clone()).await.error(403);
    }
    proxy.use_key("app-key-12");
    assert_has!(proxy.post("/v1/vector_stores/default/refresh", json!({})).await.error(403)["message"], "admins");
}

#[tokio::test]
async fn the_refresh_command_reaches_a_running_server_with_or_without_a_database() {
    for (source, database) in [("url = 'SITE'", "sqlite"), ("url = 'SITE'", "none"), ("path = 'docs'", "sqlite")] {
        let mock = MockServer::start().await;
        let config = format!("[knowledge.default]\n{}", source.replace("SITE", &home(&mock, 10)));
        let settings = [("FX_CONFIG", &*config), ("FX_DATABASE_URL", database)];
        let proxy = Proxy::start_in(folder_with(&[("fares.md", "The fare is 10 euros.")]), &mock, &settings).await;
        assert_has!(proxy.search_results("fare").await, "10 euros");
        home(&mock, 20);
        std::fs::write(proxy.folder.path().join("docs/fares.md"), "The fare is 20 euros now.").unwrap();
        let output =
            Proxy::command(&mock, proxy.folder.path(), &settings).args(["kb", "refresh"]).output().await.unwrap();
        assert!(output.status.success(), "{output:?}");
        assert_has!(json!(proxy.hits_in("default", json!({"query": "fare"})).await), "20 euros");
    }
}

#[tokio::test]
async fn a_forced_refresh_accepts_what_looks_like_an_outage() {
    let files: Vec<_> =
        (0..12).map(|number| (format!("{number}.md"), format!("Berth number {number} is free."))).collect();
    let (_mock, proxy) = serve_folder(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text)))).await;
    proxy.wait_for_index().await;
    files[1..].iter().for_each(|(name, _)| std::fs::remove_file(proxy.folder.path().join("docs").join(name)).unwrap());
    proxy.post("/v1/vector_stores/default/refresh", json!({})).await.ok();
    assert_has!(proxy.wait_for_index().await["last_error"], "looks like an outage");
    proxy.post("/v1/vector_stores/default/refresh", json!({"force": true})).await.ok();
    assert_lacks!(proxy.wait_for_index().await, "outage");
    assert_eq!(proxy.search_paths("berth").await, ["/0.md"]);
}
