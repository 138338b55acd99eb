//! What happens to a caller's text when the context window is full.

use crate::assert_has;
use crate::support::*;

fn with_output(rows: usize) -> (String, Value) {
    let output: String = (0..rows).map(|n| format!("the harbour, row {n}\n")).collect();
    let input = json!([{"role": "user", "content": "Sum it."},
                       {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
                       {"type": "function_call_output", "call_id": "c", "output": output}]);
    (output, json!({"input": input, "tools": [{"type": "function", "name": "f"}]}))
}

#[tokio::test]
async fn a_callers_output_is_cut_only_under_auto_and_fx_says_so() {
    let (world, proxy) = start_with([say(".")], &[("FX_CONTEXT_TOKENS", "4096")]).await;
    let (output, near_the_limit) = with_output(600);
    assert_eq!(proxy.ask(near_the_limit).await["fx"].get("truncation"), None);
    assert_eq!(world.results(), [output]);

    let (_, mut too_long) = with_output(3000);
    assert_eq!(proxy.create(too_long.clone()).await.error(400)["code"], "context_length_exceeded");
    assert_eq!(world.model_requests().len(), 1);

    too_long["truncation"] = "auto".into();
    assert_eq!(proxy.stream(too_long).await["fx"]["truncation"], json!({"dropped_turns": 0, "shortened_calls": ["c"]}));

    let turns = json!([{"role": "user", "content": "harbour ".repeat(9000)}, {"role": "assistant", "content": "Yes."},
                       {"role": "user", "content": "And now?"}]);
    assert_eq!(proxy.ask(json!({"input": turns, "truncation": "auto"})).await["fx"]["truncation"]["dropped_turns"], 1);
}

#[tokio::test]
async fn a_prompt_that_ollama_would_cut_or_has_cut_is_refused() {
    let running = |window: u64| Page::json(json!({"models": [{"name": "scripted:latest", "context_length": window}]}));
    let (world, proxy) = start([say(".")]).await;
    world.serve_in_turn("/api/ps", [Page::json(json!({"models": []})), running(4096)]);
    let error = proxy.create(json!({"input": "harbour ".repeat(5000)})).await.error(400);
    assert_has!(error, "context_length_exceeded", "4096");
    assert_eq!((world.hits("/api/generate").len(), world.model_requests().len()), (1, 0));

    let cut = json!({"choices": [{"delta": {"content": "A guess."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 4096}});
    world.script([Step::Stream(vec![Frame::Data(cut)])]);
    assert_has!(proxy.create(json!({"input": "harbour ".repeat(3000)})).await.error(400), "was cut by Ollama");

    world.script([say(".")]);
    let turns = json!([{"role": "user", "content": "The code is 7."}, {"role": "assistant", "content": "123 ".repeat(1100)},
                       {"role": "user", "content": "What is the code?"}]);
    for (rendered, status) in [("<user>The code is 7.</user>…", 200), ("<user>What is the code?</user>", 400)] {
        world.serve("/api/chat", Page::json(json!({"_debug_info": {"rendered_template": rendered}})));
        assert_eq!(proxy.create(json!({"input": turns})).await.status, status);
    }
}
