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
async fn the_playground_works_in_a_browser_and_keeps_hostile_text_as_text() {
    let (mock, proxy) = start([]).await;
    let pixel = mock.url_of("/pixel");
    let answer = "High water at **Oban** is at 06:42 on Friday [S1].\n\n- The ferry carries 450 cars [S1].\n- Book with `OBAN-1`.\n\n\
        | Tide | Time |\n| --- | --- |\n| High | 06:42 |\n\n```sh\ntides --port oban\n```";
    let hostile = format!(
        "<img src={pixel} onerror=alert(1)> ![a]({pixel}) [b](javascript:alert(1)) <script>alert(1)</script> [S2]\n\n1. ***x*** _y_ a_b_c &amp;\n\n- https://a.test/R_(l)."
    );
    let forged = mock.serve("/forged", Page::html(format!("<title>&lt;img src={pixel}></title><p>Text")));
    mock.script([
        search("high water Oban"),
        fetch(&mock.url_of("/tides")),
        say(answer),
        fetch(&forged),
        say(&hostile),
        hang(),
        http_error(404, "No such model"),
    ]);
    run("node", "playground.js", &proxy, &[]).await;
    assert!(mock.requests_to("/pixel").is_empty());
    assert!(mock.model_requests()[3].to_string().contains("450 cars"), "a follow-up sees the first answer");
    eventually(async || mock.open_streams() == 0).await;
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
