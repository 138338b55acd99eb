//! `fx-proxy widget`, and the files that a browser loads.

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn one_command_gives_a_working_public_key_and_keeps_what_the_file_had() {
    let (mock, folder) = (MockServer::start().await, folder_with(&[("fx-proxy.toml", "# Mine\nlog = 'info'")]));
    let mut printed = Vec::new();
    for _ in 0..2 {
        let mut command = Proxy::command(&mock, folder.path(), &[]);
        command.current_dir(folder.path().join("docs")).args([
            "widget",
            &mock.url_of("/tides"),
            "--host",
            "ask.example.com",
        ]);
        let output = command.output().await.unwrap();
        printed.push([output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap()));
    }
    assert_has!(printed[1][0], r#"<script src="https://ask.example.com/widget.js" data-key=""#);
    let config = std::fs::read_to_string(folder.path().join("docs/fx-proxy.toml")).unwrap();
    assert_has!(config, "# Mine\nlog = 'info'\n", "[knowledge.docs]", "[knowledge.docs-2]");

    mock.script([say("Six.")]);
    let mut proxy = Proxy::start(&mock, &[("FX_CONFIG", &config)]).await;
    proxy.use_key(printed[1][0].split('"').nth(3).unwrap());
    proxy.ask(json!({})).await;
    proxy.use_key(printed[0][1].split_whitespace().find(|word| word.starts_with("fx_")).unwrap());
    assert_eq!(proxy.get("/v1/insights/questions").await.ok()["data"][0]["key"], "docs-2");
}

#[tokio::test]
async fn a_script_is_compressed_and_is_not_sent_twice() {
    let (_mock, proxy) = start_with([], &[("PROXY_API_KEY", "other")]).await;
    let plain = proxy.get("/widget.js").await;
    let get = |name, value: &str| HttpReply::send(proxy.request(http::Method::GET, "/widget.js").header(name, value));
    for coding in ["br", "gzip", "identity"] {
        assert_eq!(get("accept-encoding", coding).await.ok(), plain.body);
    }
    assert_has!(plain.body, "fxAssistant");
    assert_eq!(get("if-none-match", plain.headers["etag"].to_str().unwrap()).await.status, 304);
}
