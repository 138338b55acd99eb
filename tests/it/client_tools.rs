//! Clients' own tools, beside ours.

use crate::support::*;
use crate::{assert_has, assert_lacks};

fn tools() -> Value {
    json!([{"type": "function", "name": "weather", "parameters": {"type": "object"}}, {"type": "web_search"}])
}

fn signed_step() -> Step {
    let signature = delta(json!({"reasoning_details": [{"type": "reasoning.encrypted", "data": "signature"}]}));
    Step::Stream(vec![
        signature,
        text("Checking."),
        tool_call("web_search", json!({"query": "tides"})),
        tool_call("weather", json!({"city": "Oban"})),
        finish("tool_calls"),
    ])
}

#[tokio::test]
async fn the_next_turn_sees_both_results_however_it_is_sent() {
    let (mock, proxy) = start([]).await;
    for way in ["chained", "replayed", "stateless", "referenced", "stripped"] {
        mock.script([signed_step(), say("Wet [S1].")]);
        let store = way != "stateless";
        let first = proxy.stream(json!({"tools": tools(), "store": store})).await;
        assert_eq!(first["output_text"], "Checking.");
        let result = json!({"type": "function_call_output", "call_id": output_items(&first, "function_call")[0]["call_id"], "output": "rain"});
        let resend = |item: &Value| {
            if way == "referenced" { json!({"type": "item_reference", "id": item["id"]}) } else { item.clone() }
        };
        let history: Vec<_> = [json!({"role": "user", "content": "?"})]
            .into_iter()
            .chain(as_list(&first["output"]).iter().map(resend))
            .chain([result.clone()])
            .collect();
        let second = match way {
            "stripped" => {
                let mut call = output_items(&first, "function_call")[0].clone();
                call["id"].take();
                json!({"tools": tools(), "input": [{"role": "user", "content": "When is high water?"}, first["output"][0], call, result]})
            }
            "chained" => json!({"tools": tools(), "previous_response_id": first["id"], "input": [result]}),
            _ => json!({"tools": tools(), "store": store, "input": history}),
        };
        assert_eq!(as_list(&proxy.ask(second).await["fx"]["citations"]).len(), 1, "{way}");
        let messages = mock.last_model_request()["messages"].take();
        assert_eq!(pluck(as_list(&messages), "/role"), ["system", "user", "assistant", "tool", "tool"], "{way}");
        assert_has!(messages, "Checking.", "signature", "tide table", "rain");
    }
}

#[tokio::test]
async fn state_that_is_another_callers_is_dropped_and_not_refused() {
    let (mock, mut proxy) = start([signed_step(), say(".")]).await;
    let first = proxy.ask(json!({"tools": tools(), "store": false})).await;
    proxy.use_key("someone-else");
    proxy.ask(json!({"tools": tools(), "input": first["output"]})).await;
    assert_has!(mock.last_model_request(), "tides", "no longer kept", "was not run");
    assert_lacks!(mock.last_model_request(), "signature", "tide table");
}

#[tokio::test]
async fn custom_and_namespaced_tools_come_back_as_they_were_declared() {
    let step = Step::Stream(vec![
        tool_call("files__patch", json!({"input": "+a\n"})),
        tool_call("web_search", json!({})),
        finish("tool_calls"),
    ]);
    let (mock, proxy) = start([step]).await;
    let extra = json!({"type": "additional_tools", "tools": [{"type": "namespace", "name": "files", "tools": [{"type": "custom", "name": "patch"}]}]});
    let own_search =
        json!([{"type": "function", "name": "web_search"}, {"type": "web_search"}, {"type": "tool_search"}]);
    let response = proxy.stream(json!({"input": [extra, {"role": "user", "content": "?"}], "tools": own_search})).await;
    assert_eq!(mock.offered_tools(), ["web_fetch", "web_search", "files__patch"]);
    assert_eq!(pluck(as_list(&response["output"]), "/type"), ["custom_tool_call", "function_call"]);
    assert_eq!(
        [&response["output"][0]["namespace"], &response["output"][0]["name"], &response["output"][0]["input"]],
        ["files", "patch", "+a\n"]
    );
}

#[tokio::test]
async fn a_choice_holds_for_as_long_as_it_should() {
    let named = |name| json!({"type": "function", "function": {"name": name}});
    let cases = [
        (json!({"type": "web_search_preview"}), [named("web_search"), Value::Null]),
        (json!("required"), [json!("required"), json!("required")]),
        (json!({"type": "function", "name": "weather"}), [named("weather"), named("weather")]),
    ];
    for (choice, sent) in cases {
        let (mock, proxy) = start_with([search("a"), call("weather", json!({}))], &[("MAX_AGENT_STEPS", "2")]).await;
        let response = proxy.ask(json!({"tools": tools(), "tool_choice": choice})).await;
        assert_eq!(pluck(&mock.model_requests(), "/tool_choice"), sent);
        assert_eq!((mock.offered_tools(), output_items(&response, "function_call").len()), (vec![json!("weather")], 1));
    }
}

#[tokio::test]
async fn our_tools_come_as_the_operator_set_them() {
    let weather = json!([{"type": "function", "name": "weather"}]);
    for (setting, tools, count) in
        [("auto", json!([]), 2), ("auto", weather.clone(), 1), ("always", weather, 3), ("requested", json!([]), 0)]
    {
        let (mock, proxy) = start_with([say(".")], &[("FX_HOSTED_TOOLS", setting)]).await;
        proxy.ask(json!({"tools": tools})).await;
        assert_eq!(mock.offered_tools().len(), count, "{setting}");
    }
}

#[tokio::test]
async fn a_required_call_is_asked_for_again_and_text_is_no_answer() {
    let (mock, proxy) = start([say("No."), call("f", json!({}))]).await;
    let forced = json!({"tools": [{"type": "function", "name": "f"}], "tool_choice": "required"});
    assert_eq!(output_items(&proxy.ask(forced.clone()).await, "function_call").len(), 1);
    mock.script([say("No.")]);
    assert_eq!(proxy.create(forced.clone()).await.error(502)["code"], "tool_call_required");
    assert_eq!(proxy.stream(forced).await["status"], "failed");
}

#[tokio::test]
async fn a_required_search_is_made_for_a_model_that_makes_none() {
    let (_mock, proxy) = start([say("No idea."), say("Six.")]).await;
    let response = proxy.ask(json!({"tools": [{"type": "web_search"}], "tool_choice": "required"})).await;
    assert_eq!((output_items(&response, "web_search_call").len(), &response["output_text"]), (1, &json!("Six.")));
}

#[tokio::test]
async fn a_call_of_another_function_does_not_meet_a_named_choice() {
    let (_mock, proxy) = start([call("g", json!({})), call("f", json!({}))]).await;
    let tools = ["f", "g"].map(|name| json!({"type": "function", "name": name}));
    let response = proxy.ask(json!({"tools": tools, "tool_choice": tools[0]})).await;
    assert_eq!(pluck(output_items(&response, "function_call"), "/name"), ["f"]);
}
