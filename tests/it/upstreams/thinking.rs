//! What only the Responses and Anthropic protocols have: reasoning in its place, caching, and ways to think.

use super::speakers::Piece::{Call, Text, Thought};
use super::speakers::Protocol::{Anthropic, Responses};
use super::speakers::{Piece, Setup};
use super::*;
use crate::assert_has;

fn interleaved() -> [Piece; 5] {
    let search = |id, query| Call(id, "web_search", json!({"query": query}));
    [Thought("sig-1"), Text("Looking."), search("call_1", "tides"), Thought("sig-2"), search("call_2", "ferries")]
}

#[tokio::test]
async fn responses_gets_a_reply_back_in_its_order_now_and_from_the_store() {
    let it = Setup::start(Responses, &[]).await;
    it.serve([Responses.reply(&interleaved()), Responses.say("Six.")]);
    let first = it.proxy.ask(json!({})).await;
    it.proxy.ask(json!({"previous_response_id": first["id"]})).await;
    let [_, second, third] = it.requests().try_into().unwrap();
    let items = &as_list(&second["input"])[1..6];
    assert_eq!(pluck(items, "/type"), ["reasoning", "message", "function_call", "reasoning", "function_call"]);
    assert_eq!(
        [&items[0]["encrypted_content"], &items[1]["phase"], &items[3]["encrypted_content"]],
        ["sig-1", "commentary", "sig-2"]
    );
    assert!(as_list(&third["input"]).starts_with(as_list(&second["input"])), "{third}");
    assert_eq!([&third["store"], &third["include"]], [&json!(false), &json!(["reasoning.encrypted_content"])]);
}

#[tokio::test]
async fn anthropic_gets_a_history_that_only_grows_and_is_cached() {
    let it = Setup::start(Anthropic, &[]).await;
    it.serve([Anthropic.reply(&interleaved()), Anthropic.say("Six.")]);
    let first = it.proxy.ask(json!({})).await;
    it.proxy.ask(json!({"previous_response_id": first["id"]})).await;
    let [_, second, third] = it.requests().try_into().unwrap();
    let [_, reply, results] = as_list(&second["messages"]) else { panic!("{second}") };
    assert_eq!(pluck(as_list(&reply["content"]), "/type"), ["thinking", "text", "tool_use", "thinking", "tool_use"]);
    assert_eq!(reply["content"][3], json!({"type": "thinking", "thinking": "Hm.", "signature": "sig-2"}));
    assert_eq!(pluck(as_list(&results["content"]), "/tool_use_id"), ["call_1", "call_2"]);
    assert!(as_list(&third["messages"]).starts_with(as_list(&second["messages"])), "{third}");
    assert_eq!([&third["cache_control"]["type"], &third["system"][0]["cache_control"]["type"]], ["ephemeral"; 2]);
}

#[tokio::test]
async fn anthropics_list_of_models_says_how_each_thinks_and_how_much_it_writes() {
    let it = Setup::start(Anthropic, &[("FX_UPSTREAM_DIALECT", "anthropic")]).await;
    let model = |id: &str, adaptive: bool, disabled: bool| {
        let types = json!({"adaptive": {"supported": adaptive}, "disabled": {"supported": disabled}});
        json!({"id": id, "max_input_tokens": 200_000, "max_tokens": 32_000, "capabilities": {"thinking": {"types": types}}})
    };
    let listed = [model("old-20250101", false, true), model("new", true, true), model("newest", true, false)];
    it.mock.serve("/p/v1/models?limit=1000", Page::json(json!({"data": listed})));
    it.serve([Anthropic.say(".")]);
    for (model, effort) in
        [("old", Some("medium")), ("new", Some("medium")), ("new", None), ("newest", None), ("new", Some("none"))]
    {
        it.proxy.ask(json!({"model": model, "reasoning": {"effort": effort}})).await;
    }
    let requests = it.requests();
    assert_eq!(json!(pluck(&requests, "/thinking/type")), json!(["enabled", "adaptive", null, "adaptive", "disabled"]));
    assert_eq!([&requests[0]["thinking"]["budget_tokens"], &requests[0]["max_tokens"]], [8192, 32_000]);
    assert_eq!(requests[3]["thinking"]["block_binding"]["prefix_mismatch_behavior"], "drop_block");
    assert_has!(
        it.mock.requests_to("/p/v1/messages")[3].headers["anthropic-beta"].to_str().unwrap(),
        "thinking-binding"
    );
}

#[tokio::test]
async fn an_unlisted_model_that_refuses_adaptive_thinking_gets_a_budget() {
    let it = Setup::start(Anthropic, &[]).await;
    it.serve([refusal(400, "adaptive thinking is not supported on this model"), Anthropic.say(".")]);
    let high = json!({"effort": "high"});
    it.proxy.ask(json!({"reasoning": high})).await;
    it.proxy.ask(json!({"reasoning": high, "input": after_call("other.model:0", json!("drizzle"))})).await;
    assert_eq!(json!(pluck(&it.requests(), "/thinking/type")), json!(["adaptive", "enabled", null]));
    assert!(it.last_request()["messages"][1]["content"][0]["id"].as_str().unwrap().chars().all(char::is_alphanumeric));
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let said = json!({"type": "message", "content": [{"type": "output_text", "text": "Six."}]});
    let response = json!({"object": "response", "status": "completed", "error": null, "output": [said]});
    let message = json!({"type": "message", "content": [{"type": "text", "text": "Six."}], "stop_reason": "end_turn"});
    for (protocol, whole) in [(Responses, response), (Anthropic, message)] {
        let it = Setup::start(protocol, &[]).await;
        it.serve([Page::json(whole)]);
        assert_eq!(it.proxy.stream(json!({})).await["output_text"], "Six.");
    }
}

#[tokio::test]
async fn a_response_that_used_up_its_tokens_is_incomplete_whatever_it_calls_itself() {
    let it = Setup::start(Responses, &[]).await;
    let said = json!({"type": "message", "content": [{"type": "output_text", "text": "Once upon a"}]});
    for (used, status) in [(19, "completed"), (20, "incomplete")] {
        let whole =
            json!({"status": "completed", "output": [said], "max_output_tokens": 20, "usage": {"output_tokens": used}});
        it.serve([Page::json(whole)]);
        assert_eq!(it.proxy.ask(json!({"max_output_tokens": 20})).await["status"], status);
    }
}
