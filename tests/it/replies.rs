//! Calls and thinking as models really write them. Each form has its case beside the parser.

use crate::support::*;
use crate::{assert_has, assert_lacks};

const WRITTEN_CALL: &str = r#"<function=web_search>{"query": "tides"}</function>"#;
const UNOPENED_THINKING: &str = "They want a time.\n</think>\n\nSix.";

fn types(response: &Value) -> Vec<Value> {
    pluck(as_list(&response["output"]), "/type")
}

#[tokio::test]
async fn calls_and_thoughts_written_as_text_are_understood() {
    let (_mock, proxy) = start([say(&format!("<think>Hm.</think>{WRITTEN_CALL}")), say("Six.")]).await;
    let response = proxy.stream(json!({})).await;
    assert_eq!(types(&response), ["reasoning", "web_search_call", "message"]);
    assert_eq!(
        [&response["output"][0]["summary"][0]["text"], &response["output"][1]["action"]["query"]],
        ["Hm.", "tides"]
    );
}

#[tokio::test]
async fn a_call_that_ends_the_reasoning_field_is_run() {
    let thought = delta(json!({"reasoning_content": format!("I must look.\n{WRITTEN_CALL}")}));
    let (_mock, proxy) = start([Step::Stream(vec![thought, finish("stop")]), say("Six.")]).await;
    assert_eq!(types(&proxy.stream(json!({})).await), ["reasoning", "web_search_call", "message"]);
}

#[tokio::test]
async fn a_call_with_debris_in_its_name_is_run() {
    let (mock, proxy) = start([]).await;
    assert_has!(proxy.tool_result(&mock, "functions.web_search<|channel|>", json!({"query": "a"})).await, "tide table");
}

fn unparsed_call() -> Step {
    let error = json!({"error": {"message": "Failed.", "status_code": 400, "code": "tool_use_failed", "failed_generation": WRITTEN_CALL}});
    Step::Stream(vec![Frame::Data(error)])
}

#[tokio::test]
async fn a_call_that_the_upstream_could_not_parse_is_run() {
    let (_mock, proxy) = start([unparsed_call(), say("Six.")]).await;
    assert_eq!(types(&proxy.ask(json!({})).await), ["web_search_call", "message"]);
}

#[tokio::test]
async fn an_upstream_that_never_parses_a_call_has_its_error_passed_on() {
    let (_mock, proxy) = start([unparsed_call()]).await;
    assert_eq!(proxy.create(json!({})).await.error(400)["code"], "tool_use_failed");
}

#[tokio::test]
async fn a_call_that_cannot_be_run_is_not_the_answer() {
    for setting in [("MAX_AGENT_STEPS", "2"), ("FX_STRATEGY", "direct")] {
        let (_mock, proxy) = start_with([say(WRITTEN_CALL)], &[setting]).await;
        let response = proxy.stream(json!({})).await;
        assert_eq!(response["status"], "failed");
        assert_lacks!(response, "<function");
    }
}

#[tokio::test]
async fn thinking_with_only_its_closing_tag_is_taken_out_of_the_answer() {
    let (_mock, proxy) = start([say(UNOPENED_THINKING)]).await;
    let whole = proxy.ask(json!({})).await;
    assert_eq!([&whole["output"][0]["summary"][0]["text"], &whole["output_text"]], ["They want a time.\n", "Six."]);
}

#[tokio::test]
async fn streamed_thinking_with_only_its_closing_tag_is_commentary_and_is_not_replayed() {
    let (mock, proxy) = start([say(UNOPENED_THINKING)]).await;
    let streamed = proxy.stream(json!({})).await;
    assert_eq!(pluck(as_list(&streamed["output"]), "/phase"), ["commentary", "final_answer"]);
    assert_eq!(streamed["output_text"], "Six.");
    proxy.ask(json!({"previous_response_id": streamed["id"]})).await;
    assert_eq!(mock.last_model_request()["messages"][2]["content"], "Six.");
}

#[tokio::test]
async fn thinking_with_only_its_closing_tag_is_taken_out_of_a_chat_completion() {
    let (_mock, proxy) = start([say(UNOPENED_THINKING)]).await;
    let chat = proxy.post("/v1/chat/completions", json!({"messages": [{"role": "user", "content": "When?"}]})).await;
    assert_eq!(chat.ok()["choices"][0]["message"]["content"], "Six.");
}
