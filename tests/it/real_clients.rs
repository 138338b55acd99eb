//! The official SDKs and a real browser, driven by the programs in `tests/clients`.

use crate::support::*;

async fn run(program: &str, script: &str, proxy: &Proxy, more: &[&str]) {
    run_script(program, script, &[&[proxy.url.as_str()], more].concat()).await;
}

pub async fn run_script(program: &str, script: &str, arguments: &[&str]) {
    let path = format!("{}/tests/clients/{script}", env!("CARGO_MANIFEST_DIR"));
    let output =
        tokio::process::Command::new(program).arg(path).args(arguments).env("NO_PROXY", "*").output().await.unwrap();
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

/// It searches and asks for the weather, and answers once it has seen both results.
fn two_turn_model() -> [Step; 1] {
    [Step::Decide(|request| match request["messages"].to_string() {
        seen if seen.contains("tide table") && seen.contains("drizzle") => say("Wet 🌊 [S1]."),
        _ => Step::Stream(vec![
            tool_call("web_search", json!({"query": "tides"})),
            tool_call("weather", json!({"city": "Oban"})),
            finish("stop"),
        ]),
    })]
}

#[tokio::test]
#[ignore = "needs Python's SDKs: .ci/run installs them"]
async fn the_python_sdks_do_a_two_turn_job_and_use_our_tools_over_mcp() {
    let (_mock, proxy) = start(two_turn_model()).await;
    run("python3", "openai_sdk.py", &proxy, &[]).await;
    run(
        "python3",
        "mcp_sdk.py",
        &proxy,
        &[env!("CARGO_BIN_EXE_fx-proxy"), concat!(env!("CARGO_MANIFEST_DIR"), "/docs")],
    )
    .await;
}

#[tokio::test]
#[ignore = "needs the JavaScript SDK: .ci/run installs it"]
async fn the_javascript_sdk_does_a_two_turn_job() {
    let (_mock, proxy) = start(two_turn_model()).await;
    run("node", "openai_sdk.js", &proxy, &[]).await;
}

#[tokio::test]
#[ignore = "needs Chromium: .ci/run installs it"]
async fn the_playground_works_in_a_browser() {
    run_script("node", "playground.js", &[env!("CARGO_BIN_EXE_fx-proxy")]).await;
}

#[tokio::test]
#[ignore = "needs Chromium and MkDocs: .ci/run installs them"]
async fn the_widget_and_the_owners_page_work_in_a_browser() {
    run_script("node", "widget.js", &[env!("CARGO_BIN_EXE_fx-proxy")]).await;
}

#[tokio::test]
#[ignore = "needs OpenAI's SDKs: .ci/run installs them"]
async fn an_app_for_openais_file_search_runs_on_either_sdk() {
    let (_mock, proxy) = start([Step::Decide(|request| match request["messages"].to_string().contains("28 days") {
        true => say("Every employee has 28 days [S1]."),
        false => call("knowledgebase_search", json!({"query": "holiday"})),
    })])
    .await;
    run("python3", "file_search.py", &proxy, &[]).await;
    run("node", "file_search.js", &proxy, &[]).await;
}
