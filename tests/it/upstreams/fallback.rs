//! `[models.NAME]` with `try`.

use super::*;
use crate::{assert_has, assert_lacks};

const CONFIG: (&str, &str) = ("FX_CONFIG", "[models.smart]\ntry = ['big', 'small']");

fn smart() -> Value {
    json!({"model": "smart"})
}

fn asked(mock: &MockServer) -> Vec<Value> {
    pluck(&mock.model_requests(), "/model")
}

#[tokio::test]
async fn the_next_model_answers_at_once_and_says_why() {
    for (failure, reason) in [
        (http_error(503, "busy"), "down"),
        (Step::Stream(vec![delta(json!({"reasoning": "Hm."}))]), "down"),
        (http_error(429, "slow down"), "over_limit"),
        (http_error(400, "Your credit balance is too low"), "over_limit"),
        (http_error(400, "prompt is too long"), "context_window"),
    ] {
        let (mock, proxy) = start_with([failure, say("Six.")], &[CONFIG]).await;
        let response = proxy.stream(smart()).await;
        assert_eq!([&response["model"], &response["output_text"]], ["small", "Six."]);
        assert_eq!(response["fx"]["fallbacks"], json!([{"from": "big", "to": "small", "reason": reason}]));
        assert_eq!(asked(&mock), ["big", "small"]);
        assert_has!(
            proxy.get("/metrics").await.ok().as_str().unwrap(),
            format!(r#"fx_fallbacks_total{{from="big",to="small",reason="{reason}"}} 1"#)
        );
    }
}

#[tokio::test]
async fn every_chunk_of_a_chat_stream_names_the_model_that_answered() {
    let (_mock, proxy) = start_with([http_error(503, "busy"), say("Six.")], &[CONFIG]).await;
    let chunks = proxy
        .post("/v1/chat/completions", json!({"model": "smart", "stream": true, "messages": [user("Hi")]}))
        .await
        .ok();
    assert_has!(chunks.as_str().unwrap(), r#""model":"small""#);
    assert_lacks!(chunks.as_str().unwrap(), r#""model":"big""#, "smart");
}

#[tokio::test]
async fn a_run_goes_on_from_its_tool_results_and_stays_with_the_new_model() {
    let (mock, proxy) =
        start_with([search("tides"), http_error(503, "busy"), search("ferries"), say("Six [S1].")], &[CONFIG]).await;
    assert_eq!(proxy.ask(smart()).await["fx"]["citations"][0]["url"], mock.url_of("/tides"));
    assert_eq!(asked(&mock), ["big", "big", "small", "small"]);
}

#[tokio::test]
async fn no_model_takes_over_once_text_has_been_sent() {
    let (mock, proxy) = start_with([Step::Stream(vec![text("half")]), say("Never asked for.")], &[CONFIG]).await;
    assert_eq!(proxy.stream(smart()).await["status"], "failed");
    let commentary =
        Step::Stream(vec![text("Looking."), tool_call("web_search", json!({"query": "tides"})), finish("stop")]);
    mock.script([commentary, http_error(503, "busy"), say("Six.")]);
    assert_eq!(proxy.stream(smart()).await["output_text"], "Six.");
    assert_eq!(asked(&mock), ["big"; 4]);
}

#[tokio::test]
async fn a_bad_request_or_key_is_the_callers_to_see() {
    let (mock, proxy) = start_with([], &[CONFIG]).await;
    for status in [400, 401] {
        mock.script([http_error(status, "no"), say("Never asked for.")]);
        proxy.create(smart()).await.error(status);
    }
    assert_eq!(asked(&mock), ["big"; 2]);
}

#[tokio::test]
async fn a_prompt_that_is_known_not_to_fit_goes_straight_to_a_larger_window() {
    let config = format!("{}\n[models.big]\ncontext_tokens = 1000\n[models.small]\ncontext_tokens = 100_000", CONFIG.1);
    let (mock, proxy) = start_with([say(".")], &[("FX_CONFIG", &config)]).await;
    for input in ["tide ".repeat(3000), "tide".into()] {
        proxy.ask(json!({"model": "smart", "input": input})).await;
    }
    assert_eq!(asked(&mock), ["small", "big"]);
}

fn only_small_answers(request: &Value) -> Step {
    if request["model"] == "small" { say(".") } else { http_error(503, "busy") }
}

#[tokio::test]
async fn a_model_that_keeps_failing_is_passed_over_for_a_while() {
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("fx.toml");
    std::fs::write(&config, CONFIG.1).unwrap();
    let (mock, client) =
        start_in_process([Step::Decide(only_small_answers)], &[("FX_CONFIG", config.to_str().unwrap())]).await;
    for reason in ["down", "down", "down", "keeps_failing"] {
        assert_eq!(client.ask(smart()).await["fx"]["fallbacks"][0]["reason"], reason);
    }
    assert_eq!(asked(&mock).iter().filter(|model| *model == "big").count(), 3);
    skip_seconds(31).await;
    mock.script([say(".")]);
    // The old connection has timed out meanwhile.
    assert_eq!(Client::new(client.url).ask(smart()).await["model"], "big");
}

#[tokio::test]
async fn one_that_is_passed_over_is_still_the_last_resort() {
    let (mock, proxy) = start_with([Step::Decide(only_small_answers)], &[CONFIG]).await;
    for _ in 0..3 {
        proxy.ask(smart()).await;
    }
    mock.script([http_error(503, "busy"), say(".")]);
    assert_eq!(proxy.ask(smart()).await["model"], "big");
}

#[tokio::test]
async fn one_callers_rate_limit_passes_no_model_over_for_others() {
    let limited =
        Step::Decide(|request| if request["model"] == "small" { say(".") } else { http_error(429, "slow down") });
    let (_mock, proxy) = start_with([limited], &[CONFIG]).await;
    for _ in 0..4 {
        assert_eq!(proxy.ask(smart()).await["fx"]["fallbacks"][0]["reason"], "over_limit");
    }
}
