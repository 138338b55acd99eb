//! A run's limits on steps, tokens and time.

use crate::assert_has;
use crate::support::*;

#[tokio::test]
async fn every_limit_still_ends_in_an_answer() {
    let insatiable = Step::Decide(|request| {
        if allows_tool_calls(request) { search(&rand::random::<u32>().to_string()) } else { say("Best effort.") }
    });
    let stuck = Step::Decide(|request| if allows_tool_calls(request) { search("same") } else { say("Best effort.") });
    let cases = [
        (("MAX_AGENT_STEPS", "3"), &insatiable, "max_model_turns"),
        (("FX_MAX_RUN_TOKENS", "900"), &insatiable, "max_run_tokens"),
        (("FX_MAX_RUN_SECONDS", "1"), &insatiable, "max_run_seconds"),
        (("FX_LOG", "info"), &stuck, "repeated_calls"),
    ];
    for (setting, step, reason) in cases {
        let (mock, proxy) =
            start_with([step.clone()], &[("MAX_AGENT_STEPS", "1000"), ("FX_MAX_RUN_TOKENS", "99999999"), setting])
                .await;
        let response = proxy.ask(json!({})).await;
        assert_eq!(
            [&response["status"], &response["fx"]["stop_reason"], &response["output_text"]],
            ["completed", reason, "Best effort."]
        );
        assert_has!(mock.tool_results().last().unwrap(), "Answer now");
    }
}

#[tokio::test]
async fn a_model_that_ignores_the_last_steps_choice_loses_its_tools() {
    let (_mock, proxy) = start_with(
        [Step::Decide(|request| if request["tools"].is_array() { search("a") } else { say("Six.") })],
        &[("MAX_AGENT_STEPS", "2")],
    )
    .await;
    assert_eq!(proxy.ask(json!({})).await["output_text"], "Six.");
}

#[tokio::test]
async fn the_output_limit_spans_the_run() {
    let (mock, proxy) = start([search("a"), Step::Stream(vec![text("cut"), finish("length")])]).await;
    let response = proxy.stream(json!({"max_output_tokens": 50})).await;
    assert_eq!(pluck(&mock.model_requests(), "/max_tokens"), [50, 40]);
    assert_eq!([&response["status"], &response["incomplete_details"]["reason"]], ["incomplete", "max_output_tokens"]);
}

#[tokio::test]
async fn calls_leave_output_tokens_for_the_answer() {
    let insatiable =
        Step::Decide(
            |request| if allows_tool_calls(request) { search(&request["max_tokens"].to_string()) } else { say("Six.") },
        );
    let (mock, proxy) = start([insatiable]).await;
    let response = proxy.ask(json!({"max_output_tokens": 45})).await;
    assert_eq!([&response["status"], &response["fx"]["stop_reason"]], ["completed", "low_output_tokens"]);
    assert_eq!(pluck(&mock.model_requests(), "/max_tokens"), [45, 35, 25, 15]);
}

const ONE_MINUTE: [(&str, &str); 2] = [("FX_MAX_RUN_SECONDS", "60"), ("FX_UPSTREAM_IDLE_SECONDS", "3600")];

#[tokio::test]
async fn past_its_time_a_stream_goes_on_while_it_is_producing() {
    let go_on = std::sync::Arc::new(tokio::sync::Notify::new());
    let slow = (0..16).flat_map(|_| [text("a"), Frame::Wait(go_on.clone())]).chain([finish("stop")]);
    let (_mock, client) = start_in_process([Step::Stream(slow.collect())], &ONE_MINUTE).await;
    let mut events = client.open_stream(json!({})).await;
    for _ in 0..16 {
        events.until("response.output_text.delta").await;
        skip_seconds(20).await;
        go_on.notify_one();
    }
    assert_eq!(events.final_response().await["status"], "completed");
}

#[tokio::test]
async fn past_its_time_a_silent_stream_fails() {
    let (_mock, client) = start_in_process([hang()], &ONE_MINUTE).await;
    let mut events = client.open_stream(json!({})).await;
    events.until("response.output_text.delta").await;
    // The time runs out. The heartbeat shows that the server has noticed, and so that its grace has begun.
    skip_seconds(61).await;
    events.until("response.in_progress").await;
    skip_seconds(61).await;
    let response = events.final_response().await;
    assert_eq!(response["status"], "failed");
    assert_has!(response["error"]["message"], "FX_MAX_RUN_SECONDS");
}
