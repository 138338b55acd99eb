//! What is cut, and what is refused, when the context window is full.

use crate::assert_has;
use crate::support::*;

fn with_output(rows: usize) -> (String, Value) {
    let output: String = (0..rows).map(|n| format!("the harbour, row {n}\n")).collect();
    let input = json!([{"role": "user", "content": "Sum it."},
                       {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
                       {"type": "function_call_output", "call_id": "c", "output": output}]);
    (output, json!({"input": input, "tools": [{"type": "function", "name": "f"}]}))
}

async fn start_with_small_window() -> (MockServer, Proxy) {
    start_with([say(".")], &[("FX_CONTEXT_TOKENS", "4096")]).await
}

#[tokio::test]
async fn a_callers_output_that_just_fits_is_sent_whole() {
    let (mock, proxy) = start_with_small_window().await;
    let (output, near_the_limit) = with_output(600);
    assert_eq!(proxy.ask(near_the_limit).await["fx"].get("truncation"), None);
    assert_eq!(mock.tool_results(), [output]);
}

#[tokio::test]
async fn a_callers_output_that_is_too_long_is_refused_before_the_model_is_asked() {
    let (mock, proxy) = start_with_small_window().await;
    assert_eq!(proxy.create(with_output(3000).1).await.error(400)["code"], "context_length_exceeded");
    assert!(mock.model_requests().is_empty());
}

#[tokio::test]
async fn truncation_auto_cuts_a_callers_output_and_says_so() {
    let (_mock, proxy) = start_with_small_window().await;
    let (_, mut too_long) = with_output(3000);
    too_long["truncation"] = "auto".into();
    assert_eq!(proxy.stream(too_long).await["fx"]["truncation"], json!({"dropped_turns": 0, "shortened_calls": ["c"]}));
}

#[tokio::test]
async fn truncation_auto_drops_old_turns_and_says_so() {
    let (_mock, proxy) = start_with_small_window().await;
    let turns = json!([{"role": "user", "content": "harbour ".repeat(9000)}, {"role": "assistant", "content": "Yes."},
                       {"role": "user", "content": "And now?"}]);
    assert_eq!(proxy.ask(json!({"input": turns, "truncation": "auto"})).await["fx"]["truncation"]["dropped_turns"], 1);
}

#[tokio::test]
async fn tool_results_are_fitted_to_the_window() {
    let (mock, proxy) = start([]).await;
    let long = mock.serve("/long", Page::html(article("Long", &"<p>A line about harbours and tides.".repeat(400))));
    mock.serve("/api/ps", Page::json(json!({"models": [{"name": "scripted:latest", "context_length": 2048}]})));
    let result = proxy.tool_result(&mock, "web_fetch", json!({"url": long})).await;
    assert!(
        (1000..5000).contains(&result.len()) && result.contains("was cut") && result.contains("offset="),
        "{}",
        result.len()
    );
    assert_has!(proxy.log(), "OLLAMA_CONTEXT_LENGTH");
}

fn refuses_long_prompts() -> Step {
    Step::Decide(|request| {
        if request["messages"].to_string().len() > 9000 {
            http_error(400, "Prompt is too long")
        } else {
            say("Fitted.")
        }
    })
}

#[tokio::test]
async fn a_prompt_that_the_upstream_finds_too_long_is_sent_again_with_shorter_results() {
    let (mock, proxy) = start([]).await;
    let long = mock.serve("/long", Page::markdown(&"A line about tides.\n".repeat(600)));
    mock.script([fetch(&long), refuses_long_prompts()]);
    assert_eq!(proxy.ask(json!({})).await["output_text"], "Fitted.");
}

#[tokio::test]
async fn a_prompt_that_the_upstream_finds_too_long_loses_old_turns_only_on_request() {
    let (_mock, proxy) = start([refuses_long_prompts()]).await;
    let input = json!([{"role": "user", "content": "old ".repeat(3000)}, {"role": "assistant", "content": "Yes."},
                       {"role": "user", "content": "New?"}]);
    assert_eq!(proxy.create(json!({"input": input})).await.error(400)["code"], "context_length_exceeded");
    assert_eq!(proxy.ask(json!({"input": input, "truncation": "auto"})).await["output_text"], "Fitted.");
}

/// The upstream is an Ollama whose model, once it is loaded, has a window of 4096 tokens.
async fn start_with_ollama() -> (MockServer, Proxy) {
    let (mock, proxy) = start([say(".")]).await;
    let loaded = json!({"models": [{"name": "scripted:latest", "context_length": 4096}]});
    mock.serve_in_order("/api/ps", [Page::json(json!({"models": []})), Page::json(loaded)]);
    (mock, proxy)
}

#[tokio::test]
async fn a_prompt_that_ollama_would_cut_is_refused() {
    let (mock, proxy) = start_with_ollama().await;
    let error = proxy.create(json!({"input": "harbour ".repeat(5000)})).await.error(400);
    assert_has!(error, "context_length_exceeded", "4096");
    assert_eq!((mock.requests_to("/api/generate").len(), mock.model_requests().len()), (1, 0));
}

#[tokio::test]
async fn an_answer_to_a_prompt_that_ollama_has_cut_is_refused() {
    let (mock, proxy) = start_with_ollama().await;
    let cut = json!({"choices": [{"delta": {"content": "A guess."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 4096}});
    mock.script([Step::Stream(vec![Frame::Data(cut)])]);
    assert_has!(proxy.create(json!({"input": "harbour ".repeat(3000)})).await.error(400), "was cut by Ollama");
}

#[tokio::test]
async fn a_prompt_from_which_ollama_would_drop_a_message_is_refused() {
    let (mock, proxy) = start_with_ollama().await;
    let turns = json!([{"role": "user", "content": "The code is 7."}, {"role": "assistant", "content": "123 ".repeat(1100)},
                       {"role": "user", "content": "What is the code?"}]);
    for (rendered, status) in [("<user>The code is 7.</user>…", 200), ("<user>What is the code?</user>", 400)] {
        mock.serve("/api/chat", Page::json(json!({"_debug_info": {"rendered_template": rendered}})));
        assert_eq!(proxy.create(json!({"input": turns})).await.status, status);
    }
}
