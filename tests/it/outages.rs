//! A source, a disk or a connection that fails costs only what it has to, and mends itself.

use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::assert_has;
use crate::support::*;

/// Gives the site's URL. `stand_in` is shown at every address.
fn serve_site(mock: &MockServer, stand_in: Option<&Page>) -> String {
    let page = |title: &str, body: &str| stand_in.cloned().unwrap_or_else(|| Page::html(article(title, body)));
    for name in ["heron", "puffin"] {
        mock.serve(&format!("/site/{name}"), page(name, &format!("<p>The {name} nests in May.")));
    }
    mock.serve(
        "/site/",
        page("Birds", "<p>Read of the <a href=heron>first</a> and the <a href=puffin>second</a> bird."),
    )
}

fn manifest_path(proxy: &Proxy) -> std::path::PathBuf {
    let mut files = walkdir::WalkDir::new(proxy.folder.path()).into_iter().flatten();
    files.find(|file| file.file_name() == "pages.json").unwrap().into_path()
}

/// The server, after a restart has checked a good index against a site under maintenance.
async fn serve_through_maintenance() -> (MockServer, Proxy, String) {
    let mock = MockServer::start().await;
    let site = serve_site(&mock, None);
    let proxy = Proxy::start(&mock, &[("FX_KB", &site)]).await;
    proxy.wait_for_index().await;
    serve_site(&mock, Some(&Page::html(article("Maintenance", "<p>We will be back soon."))));
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    eventually(async || proxy.wait_for_index().await["last_error"].to_string().contains("looks like an outage")).await;
    (mock, proxy, site)
}

#[tokio::test]
async fn a_maintenance_page_does_not_replace_a_good_index() {
    let (mock, proxy, site) = serve_through_maintenance().await;
    assert_eq!(proxy.search_paths("puffin").await, ["/puffin"]);
    assert!(proxy.search_paths("maintenance").await.is_empty());
    serve_site(&mock, None);
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    assert_eq!(proxy.search_paths("puffin").await, ["/puffin"]);
    assert_eq!(proxy.wait_for_index().await["last_error"], Value::Null);
}

#[tokio::test]
async fn a_loss_that_has_lasted_an_hour_is_accepted() {
    let (mock, proxy, site) = serve_through_maintenance().await;
    let path = manifest_path(&proxy);
    let mut manifest: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    manifest["loss_seen_at"] = (manifest["loss_seen_at"].as_i64().unwrap() - 3_600_000).into();
    std::fs::write(path, manifest.to_string()).unwrap();
    let proxy = proxy.restart(&mock, &[("FX_KB", &site)]).await;
    eventually(async || proxy.search_paths("puffin").await.is_empty()).await;
}

#[tokio::test]
async fn a_folder_that_is_empty_for_a_while_keeps_its_index() {
    let (mock, proxy) = serve_folder(&[("birds.md", "Puffins nest in May.")]).await;
    proxy.wait_for_index().await;
    std::fs::remove_file(proxy.folder.path().join("docs/birds.md")).unwrap();
    let proxy = proxy.restart(&mock, &[("FX_KB", "docs")]).await;
    eventually(async || proxy.wait_for_index().await["last_error"].to_string().contains("pages are gone")).await;
    assert_eq!(proxy.search_paths("puffins").await, ["/birds.md"]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_deleted_data_folder_costs_one_save_and_is_made_again() {
    let (mock, proxy) = serve_folder(&[("birds.md", "Puffins nest in May.")]).await;
    mock.script([say(".")]);
    proxy.wait_for_index().await;
    std::fs::remove_dir_all(proxy.folder.path().join("data")).unwrap();
    let response = proxy.stream(json!({})).await;
    assert_eq!((&response["status"], &response["store"]), (&json!("failed"), &json!(false)));
    let path = format!("/v1/responses/{}", proxy.ask(json!({})).await["id"].as_str().unwrap());
    assert_eq!(proxy.search_paths("puffins").await, ["/birds.md"]);
    assert_has!(proxy.data_folder_text(), "/birds.md");
    proxy.restart(&mock, &[]).await.get(&path).await.ok();
}

#[tokio::test]
async fn an_index_that_cannot_be_read_just_now_is_not_erased() {
    let (mock, proxy) = serve_folder(&[("birds.md", "Puffins nest in May.")]).await;
    proxy.wait_for_index().await;
    let folder = manifest_path(&proxy).parent().unwrap().to_owned();
    let files = || Vec::from_iter(std::fs::read_dir(folder.join("index")).unwrap().map(|file| file.unwrap().path()));
    // The system refuses to read a folder as a file, even for root.
    std::fs::remove_file(folder.join("pages.json")).unwrap();
    std::fs::create_dir(folder.join("pages.json")).unwrap();
    let (before, proxy) = (files(), proxy.restart(&mock, &[("FX_KB", "docs")]).await);
    assert_eq!(proxy.search_paths("puffins").await, ["/birds.md"]);
    assert_eq!(files(), before);
}

/// The server's command, to be run by a shell after `ulimit` with these options.
#[cfg(unix)]
fn under_ulimit(options: &str, mock: &MockServer, folder: &std::path::Path) -> tokio::process::Command {
    let server = Proxy::command(mock, folder, &[]);
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", &format!("ulimit {options} && exec \"$0\"")]).arg(server.as_std().get_program());
    shell.env_clear().envs(server.as_std().get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.current_dir(folder).kill_on_drop(true);
    shell
}

#[cfg(unix)]
#[tokio::test]
async fn callers_past_the_limit_on_open_files_wait_their_turn() {
    let (mock, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    mock.script([say("Six.")]);
    let mut server = under_ulimit("-n 64", &mock, folder.path()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    let (mut log, mut greeting) = (tokio::io::BufReader::new(server.stderr.take().unwrap()), String::new());
    tokio::io::AsyncBufReadExt::read_line(&mut log, &mut greeting).await.unwrap();
    tokio::spawn(async move { tokio::io::copy(&mut log, &mut tokio::io::sink()).await });
    let mut client = Client::new(greeting.split_once("listening on ").unwrap().1.trim().into());
    client.headers.push(("connection", "close".into()));
    let responses = futures_util::future::join_all((0..80).map(|_| client.ask(json!({})))).await;
    assert_eq!(pluck(&responses, "/output_text"), ["Six."; 80]);
}

#[cfg(unix)]
#[tokio::test]
async fn a_start_on_a_full_disk_names_the_disk() {
    let (mock, mut first) = start([]).await;
    first.terminate();
    first.process.wait().await.unwrap();
    let second = under_ulimit("-f 1", &mock, first.folder.path()).output().await.unwrap();
    assert_has!(String::from_utf8_lossy(&second.stderr), "fx.sqlite cannot be used", "disk");
}

/// Lets no file of the server's be written past `bytes`.
#[cfg(target_os = "linux")]
fn limit_file_size(proxy: &Proxy, bytes: Option<u64>) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let pid = Pid::from_raw(proxy.process.id().unwrap() as i32);
    prlimit(pid, Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_full_disk_lifts_no_quota_and_shows_in_ready() {
    let config = format!("[[keys]]\nname = 'web'\nkey = '{KEY}'\ntokens_per_day = 200");
    let (mock, proxy) = start_with([say(".")], &[("FX_CONFIG", &config)]).await;
    limit_file_size(&proxy, Some(0));
    for status in [200, 200, 429] {
        assert_eq!(proxy.create(json!({"store": false})).await.status, status);
    }
    proxy.get("/ready").await.error(503);
    limit_file_size(&proxy, None);
    proxy.get("/ready").await.ok();
    assert_eq!(mock.model_requests().len(), 2);
}

#[tokio::test]
async fn a_connection_that_was_closed_costs_a_retry_and_not_a_search() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, closed) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::new(tokio::sync::Semaphore::new(0)));
    let counter = closed.clone();
    // It answers one request on each connection, and closes that when the second comes.
    tokio::spawn(async move {
        loop {
            let (mut connection, counter) = (listener.accept().await.unwrap().0, counter.clone());
            tokio::spawn(async move {
                let body = json!({"results": [{"url": "https://a.test/", "content": "Tide table"}]}).to_string();
                assert!(connection.read(&mut [0; 4096]).await.unwrap() > 0);
                let reply = format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                connection.write_all(reply.as_bytes()).await.unwrap();
                counter.add_permits(connection.read(&mut [0; 4096]).await.unwrap_or(0).min(1));
            });
        }
    });
    let (mock, proxy) = start_with([], &[("SEARCH_BASE_URL", &url)]).await;
    for query in ["a", "b", "c"] {
        assert_has!(proxy.tool_result(&mock, "web_search", json!({"query": query})).await, "Tide table");
    }
    assert!(closed.available_permits() > 0);
}
