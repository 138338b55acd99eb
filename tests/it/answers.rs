//! The loop, from a question to its answer.

use crate::support::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn a_question_is_researched_the_same_way_as_json_and_as_a_stream() {
    let (world, proxy) = start([]).await;
    for streams in [false, true] {
        world.script([search("tides"), fetch(&world.at("/tides")), say("At 06:42.")]);
        let response = if streams { proxy.stream(json!({})).await } else { proxy.ask(json!({})).await };
        assert_eq!(pluck(all(&response["output"]), "/action/type"), [json!("search"), json!("open_page"), Value::Null]);
        assert_eq!((&response["output_text"], &response["usage"]["total_tokens"]), (&json!("At 06:42."), &json!(330)));
        assert_eq!(pluck([&response["fx"]], "/stop_reason"), ["end_turn"]);
        assert_has!(world.results()[1], "Untrusted", "[S1] Tides", "06:42");
        assert_lacks!(world.results()[1], "Navigation", "Small print");
    }
}

#[tokio::test]
async fn each_request_extends_the_one_before() {
    let (world, proxy) = start([search("a"), search("b"), say(".")]).await;
    proxy.ask(json!({"instructions": "Be brief."})).await;
    let requests = world.model_requests();
    assert_eq!(requests.len(), 3);
    for pair in requests.windows(2) {
        assert!(
            all(&pair[1]["messages"]).starts_with(all(&pair[0]["messages"])) && pair[0]["tools"] == pair[1]["tools"]
        );
    }
}

#[tokio::test]
async fn commentary_is_streamed_but_is_never_the_answer() {
    let script = [
        Step::Stream(vec![text("Looking."), tool_call("web_search", json!({"query": "a"})), finish("stop")]),
        say("Six."),
    ];
    let (world, proxy) = start(script.clone()).await;
    assert_eq!(pluck(items(&proxy.ask(json!({})).await, "message"), "/content/0/text"), ["Six."]);
    world.script(script);
    let streamed = proxy.stream(json!({})).await;
    assert_eq!(pluck(items(&streamed, "message"), "/content/0/text"), ["Looking.\n\n", "Six."]);
    assert_eq!((&streamed["output"][0]["phase"], &streamed["output_text"]), (&json!("commentary"), &json!("Six.")));
}

#[tokio::test]
async fn every_limit_still_ends_in_an_answer() {
    let insatiable =
        Step::Decide(
            |request| if may_call(request) { search(&rand::random::<u32>().to_string()) } else { say("Best effort.") },
        );
    let stuck = Step::Decide(|request| if may_call(request) { search("same") } else { say("Best effort.") });
    let cases = [
        (("MAX_AGENT_STEPS", "3"), &insatiable, "max_model_turns"),
        (("FX_MAX_RUN_TOKENS", "900"), &insatiable, "max_run_tokens"),
        (("FX_MAX_RUN_SECONDS", "1"), &insatiable, "max_run_seconds"),
        (("FX_LOG", "info"), &stuck, "repeated_calls"),
    ];
    for (setting, step, reason) in cases {
        let (world, proxy) =
            start_with([step.clone()], &[("MAX_AGENT_STEPS", "1000"), ("FX_MAX_RUN_TOKENS", "99999999"), setting])
                .await;
        let response = proxy.ask(json!({})).await;
        assert_eq!(
            [&response["status"], &response["fx"]["stop_reason"], &response["output_text"]],
            ["completed", reason, "Best effort."]
        );
        assert_has!(world.results().last().unwrap(), "Answer now");
    }
}

#[tokio::test]
async fn a_model_that_ignores_the_last_steps_choice_loses_its_tools() {
    let (_world, proxy) = start_with(
        [Step::Decide(|request| if request["tools"].is_array() { search("a") } else { say("Six.") })],
        &[("MAX_AGENT_STEPS", "2")],
    )
    .await;
    assert_eq!(proxy.ask(json!({})).await["output_text"], "Six.");
}

#[tokio::test]
async fn the_output_limit_spans_the_run() {
    let (world, proxy) = start([search("a"), Step::Stream(vec![text("cut"), finish("length")])]).await;
    let response = proxy.stream(json!({"max_output_tokens": 50})).await;
    assert_eq!(pluck(&world.model_requests(), "/max_tokens"), [50, 40]);
    assert_eq!([&response["status"], &response["incomplete_details"]["reason"]], ["incomplete", "max_output_tokens"]);
}

#[tokio::test]
async fn calls_leave_output_tokens_for_the_answer() {
    let insatiable =
        Step::Decide(
            |request| if may_call(request) { search(&request["max_tokens"].to_string()) } else { say("Six.") },
        );
    let (world, proxy) = start([insatiable]).await;
    let response = proxy.ask(json!({"max_output_tokens": 45})).await;
    assert_eq!([&response["status"], &response["fx"]["stop_reason"]], ["completed", "low_output_tokens"]);
    assert_eq!(pluck(&world.model_requests(), "/max_tokens"), [45, 35, 25, 15]);
}

#[tokio::test]
async fn a_bad_call_is_explained_and_a_slip_is_mended() {
    let (world, proxy) = start([]).await;
    assert_has!(proxy.tool_result(&world, "web_search", json!({"count": 2})).await, "Invalid", "query");
    assert_has!(proxy.tool_result(&world, "rm", json!({})).await, "no tool named 'rm'", "web_search");
    assert!(world.hits("/search").is_empty());
    assert_has!(
        proxy.tool_result(&world, "web_search", json!({"query": "a", "count": "99", "site": null})).await,
        "tide table"
    );
}

#[tokio::test]
async fn an_empty_reply_is_asked_for_once_more_and_never_invented() {
    let (world, proxy) = start([say(" \n"), say("Here.")]).await;
    assert_eq!(proxy.stream(json!({})).await["output_text"], "Here.");
    world.script([say("")]);
    assert_eq!(proxy.create(json!({})).await.error(502)["code"], "empty_reply");
}

#[tokio::test]
async fn tool_results_are_fitted_to_the_window() {
    let (world, proxy) = start([]).await;
    let long = world.serve("/long", Page::html(article("Long", &"<p>A line about harbours and tides.".repeat(400))));
    world.serve("/api/ps", Page::json(json!({"models": [{"name": "scripted:latest", "context_length": 2048}]})));
    let result = proxy.tool_result(&world, "web_fetch", json!({"url": long})).await;
    assert!(
        (1000..5000).contains(&result.len()) && result.contains("was cut") && result.contains("offset="),
        "{}",
        result.len()
    );
    assert_has!(proxy.log(), "OLLAMA_CONTEXT_LENGTH");
}

#[tokio::test]
async fn a_full_context_costs_old_results_and_only_on_request_old_turns() {
    let small = Step::Decide(|request| {
        if request["messages"].to_string().len() > 9000 { refuse(400, "Prompt is too long") } else { say("Fitted.") }
    });
    let (world, proxy) = start([]).await;
    world.script([fetch(&world.serve("/long", Page::markdown(&"A line about tides.\n".repeat(600)))), small]);
    assert_eq!(proxy.ask(json!({})).await["output_text"], "Fitted.");

    let input = json!([{"role": "user", "content": "old ".repeat(3000)}, {"role": "assistant", "content": "Yes."}, {"role": "user", "content": "New?"}]);
    assert_eq!(proxy.create(json!({"input": input})).await.error(400)["code"], "context_length_exceeded");
    assert_eq!(proxy.ask(json!({"input": input, "truncation": "auto"})).await["output_text"], "Fitted.");
}

#[tokio::test]
async fn a_client_that_leaves_stops_the_model() {
    let (world, proxy) = start([hang()]).await;
    let mut events = proxy.open(json!({})).await;
    events.until("response.output_text.delta").await;
    assert_eq!(world.open_streams(), 1);
    drop(events);
    eventually(async || world.open_streams() == 0).await;

    tokio::select! {
        _ = proxy.create(json!({})) => panic!("the model never ends"),
        () = eventually(async || world.open_streams() == 1) => {}
    }
    eventually(async || world.open_streams() == 0 && proxy.log().matches("cancelled").count() == 2).await;
}
