//! The subcommands of `fx-proxy`.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn ask_prints_the_answer_alone_and_no_control_codes() {
    let mock = MockServer::start().await;
    mock.script([
        Step::Stream(vec![text("Looking."), tool_call("web_search", json!({"query": "tides"})), finish("stop")]),
        say("Six\u{1b}[2J."),
    ]);
    let output = run_command(&mock, &[], &["ask", "When", "is it?"]).await;
    assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("Six[2J.\n", "Searching: tides\n"));
}

#[tokio::test]
async fn ask_spends_the_operators_key() {
    let mock = MockServer::start().await;
    mock.script([say(".")]);
    run_command(&mock, &[("AI_GATEWAY_API_KEY", "operators")], &["ask", "?"]).await;
    assert_eq!(mock.requests_to("/v1/chat")[0].headers["authorization"], "Bearer operators");
}

#[tokio::test]
async fn ask_with_json_prints_the_response() {
    let mock = MockServer::start().await;
    mock.script([say("Six\u{1b}[2J.")]);
    let printed = run_command(&mock, &[], &["ask", "--json", "?"]).await.stdout;
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["status"], "completed");
}

const DOCS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs");
const NO_UPSTREAM: [(&str, &str); 2] = [("FX_GATEWAY_BASE_URL", ""), ("DEFAULT_MODEL", "")];

#[tokio::test]
async fn with_no_key_ask_names_the_model_that_needs_none() {
    let refused = run_command(&MockServer::start().await, &NO_UPSTREAM, &["ask", "?"]).await;
    assert!(!refused.succeeded);
    assert_has!(refused.stderr, "fx/extractive");
}

#[tokio::test]
async fn with_no_key_the_docs_still_answer() {
    let arguments = ["ask", "--model", "fx/extractive", "--kb", DOCS, "How do I use Ollama?"];
    assert_has!(
        run_command(&MockServer::start().await, &NO_UPSTREAM, &arguments).await.stdout,
        "11434",
        "kb://default/models.md#"
    );
}

#[tokio::test]
async fn kb_index_counts_the_pages() {
    assert_has!(run_command(&MockServer::start().await, &[], &["kb", "index", DOCS]).await.stdout, "pages are indexed");
}

#[tokio::test]
async fn kb_search_prints_where_a_passage_is() {
    let arguments = ["kb", "search", "--kb", DOCS, "--limit", "1", "Ollama"];
    assert_has!(run_command(&MockServer::start().await, &[], &arguments).await.stdout, "kb://default/");
}

#[tokio::test]
async fn read_prints_a_page_as_the_model_sees_it() {
    let mock = MockServer::start().await;
    assert_eq!(
        run_command(&mock, &[], &["read", &mock.url_of("/tides")]).await.stdout,
        "# Tides\n\nHigh water at Oban is at 06:42 on Friday.\n\nThe ferry carries 120 cars.\n"
    );
}

#[tokio::test]
async fn search_prints_the_hits() {
    let mock = MockServer::start().await;
    assert_has!(run_command(&mock, &[], &["search", "tides"]).await.stdout, mock.url_of("/tides"), "tide table");
}

#[tokio::test]
async fn read_fails_on_a_missing_file() {
    let mock = MockServer::start().await;
    assert!(!run_command(&mock, &[], &["read", "absent.html"]).await.succeeded);
}

#[tokio::test]
async fn a_new_key_works_from_its_hashed_entry() {
    let mock = MockServer::start().await;
    let entry = run_command(&mock, &[], &["key", "new", "team"]).await.stdout;
    let mut proxy = Proxy::start(&mock, &[("FX_CONFIG", &entry)]).await;
    proxy.get("/v1/models").await.error(401);
    proxy.use_key(entry.lines().next().unwrap().rsplit(' ').next().unwrap());
    proxy.get("/v1/models").await.ok();
}

#[tokio::test]
async fn the_doctor_passes_a_setup_that_works() {
    let mock = MockServer::start().await;
    mock.script([search("berths")]);
    assert!(run_command(&mock, &[], &["doctor"]).await.succeeded);
}

#[tokio::test]
async fn the_doctor_says_how_to_mend_what_fails() {
    let mock = MockServer::start().await;
    mock.serve("/search", Page::html("").status(403));
    let output = run_command(&mock, &[("AI_GATEWAY_API_KEY", "rejected")], &["doctor"]).await;
    assert!(!output.succeeded);
    assert_has!(output.stdout, "FAIL  upstream", "AI_GATEWAY_API_KEY", "search.formats", "ok    store");
    assert_lacks!(output.stdout, "rejected");
}

#[tokio::test]
async fn the_doctor_says_which_strategy_suits_the_model() {
    let mock = MockServer::start().await;
    for (reply, verdict) in [
        (search("berths"), "agent suits"),
        (say("It is 30."), "direct suits"),
        (call("web_fetch", json!({"find": "berths"})), "direct suits"),
        (http_error(400, "small does not support tools"), "direct suits"),
    ] {
        mock.script([reply]);
        assert_has!(run_command(&mock, &[], &["doctor"]).await.stdout, format!("ok    strategy: {verdict}"));
    }
}

#[tokio::test]
async fn ask_gives_the_verdict_on_each_citation() {
    let mock = MockServer::start().await;
    mock.script([fetch(&mock.url_of("/tides")), say("High water is at 06:42.\n\nThe ferry carries 450 cars [S1].")]);
    let verdicts = run_command(&mock, &[], &["ask", "?"]).await.stderr;
    assert_has!(verdicts, format!("\nsupported: High water is at 06:42.\n  {}", mock.url_of("/tides")));
    assert_has!(
        verdicts,
        "\nunsupported: The ferry carries 450 cars.",
        "\"The ferry carries 120 cars.\"",
        "passage: 450"
    );
}

#[tokio::test]
async fn quotes_are_supported_by_what_they_quote() {
    let mock = MockServer::start().await;
    for question in ["How do I use Ollama?", "What are the limits?", "Who pays?", "Run it in Docker", "LangChain"] {
        let output =
            run_command(&mock, &[], &["ask", "--json", "--model", "fx/extractive", "--kb", DOCS, question]).await;
        let citations = serde_json::from_str::<Value>(&output.stdout).unwrap()["fx"]["citations"].take();
        assert!(!as_list(&citations).is_empty(), "{question}");
        assert!(as_list(&citations).iter().all(|cited| cited["support"] == "supported"), "{citations:#}");
    }
}
