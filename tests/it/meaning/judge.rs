//! A judge has its say on each citation.

use super::*;
use crate::{assert_has, assert_lacks};

/// By their words, the first is supported and the second is not. The page says the opposite of the first.
const ANSWER: &str = "Low water at Oban is at 06:42 on Friday [S1]. Vehicles can travel aboard [S1].";

fn classifier(request: &Value) -> Page {
    let labels = |pair: &Value| {
        let is_false = pair[1].as_str().unwrap().starts_with("Low") || pair[1].to_string().contains("every day");
        let [entailment, contradiction] = if is_false { [0.001, 0.99] } else { [0.99, 0.001] };
        json!([{"label": "NEUTRAL", "score": 0.009}, {"label": "ENTAILMENT", "score": entailment}, {"label": "CONTRADICTION", "score": contradiction}])
    };
    Page::json(as_list(&request["inputs"]).iter().map(labels).collect())
}

async fn judged_by(judge: fn(&Value) -> Page, answer: &str) -> (MockServer, Proxy) {
    let mock = MockServer::start().await;
    mock.script([fetch(&mock.url_of("/tides")), say(answer)]);
    let proxy =
        Proxy::start(&mock, &[("FX_JUDGE_URL", &mock.serve_with("/predict", judge)), ("FX_JUDGE_SECONDS", "2")]).await;
    (mock, proxy)
}

fn verdicts(response: &Value) -> Vec<String> {
    let verdict =
        |found: &Value| format!("{} by {}", found["support"].as_str().unwrap(), found["checked_by"].as_str().unwrap());
    as_list(&response["fx"]["citations"]).iter().map(verdict).collect()
}

#[tokio::test]
async fn a_classifier_overrules_the_words_both_ways() {
    let (mock, proxy) = judged_by(classifier, ANSWER).await;
    let response = proxy.stream(json!({})).await;
    assert_eq!(verdicts(&response), ["unsupported by judge", "supported by judge"]);
    assert_has!(response["fx"]["citations"][1]["quote"], "The ferry carries 120 cars.");
    assert_has!(mock.bodies_to("/predict")[0]["inputs"][0][0], "High water at Oban");
    assert_eq!(
        proxy.get(&format!("/v1/responses/{}", response["id"].as_str().unwrap())).await.ok()["fx"],
        response["fx"]
    );

    mock.script([fetch(&mock.url_of("/tides")), say(ANSWER)]);
    let chat =
        proxy.post("/v1/chat/completions", json!({"messages": [{"role": "user", "content": "When?"}]})).await.ok();
    assert_eq!(verdicts(&chat), verdicts(&response));
}

#[tokio::test]
async fn no_judge_can_pass_a_number_that_the_source_does_not_have() {
    let (_mock, proxy) = judged_by(classifier, "The ferry carries 450 cars [S1].").await;
    let response = proxy.ask(json!({})).await;
    assert_eq!(verdicts(&response), ["unsupported by judge"]);
    assert_eq!(response["fx"]["citations"][0]["unmatched_numbers"], json!(["450"]));
}

#[tokio::test]
async fn only_the_final_event_waits_for_the_judge() {
    let mock = MockServer::start().await;
    let settings = [("FX_JUDGE_URL", &*mock.serve_with("/predict", hang)), ("FX_JUDGE_SECONDS", "100")];
    let (_model, proxy) =
        start_in_process([search("tides"), say("There is a tide table for Oban [S1].")], &settings).await;
    let mut events = proxy.open_stream(json!({})).await;
    events.until("response.output_text.done").await;
    events.until("response.output_item.done").await;
    eventually(async || mock.requests_to("/predict").len() == 1).await;
    skip_seconds(101).await;
    assert_eq!(verdicts(&events.final_response().await), ["supported by words"]);
}

#[tokio::test]
async fn a_judge_that_fails_leaves_the_verdicts_to_the_words() {
    let sentiment = |request: &Value| {
        Page::json(json!(vec![json!([{"label": "POSITIVE", "score": 1}]); as_list(&request["inputs"]).len()]))
    };
    for (judge, cause) in [(overloaded as fn(&Value) -> Page, "overloaded"), (sentiment, "the label entailment")] {
        let (mock, proxy) = judged_by(judge, ANSWER).await;
        assert_eq!(verdicts(&proxy.ask(json!({})).await), ["supported by words", "unsupported by words"]);
        assert_has!(proxy.log(), "The judge at", cause);
        assert_has!(
            command(&mock, &[("FX_JUDGE_URL", &mock.url_of("/predict"))], &["doctor"]).await.1,
            "FAIL  judge",
            cause
        );
    }
}

#[tokio::test]
async fn the_commands_use_the_judge_too() {
    let (mock, _proxy) = judged_by(classifier, ANSWER).await;
    let settings = [("FX_JUDGE_URL", &*mock.url_of("/predict"))];
    assert_has!(
        command(&mock, &settings, &["ask", "When?"]).await.1,
        "\nunsupported: Low water",
        "\nsupported: Vehicles"
    );
    assert_has!(command(&mock, &settings, &["doctor"]).await.1, "ok    judge");
}

#[tokio::test]
async fn a_chat_model_judges_at_the_callers_cost() {
    let (mock, proxy) = start_with([], &[("FX_JUDGE_MODEL", "umpire")]).await;
    let judge = Step::Decide(|request| match request["messages"][1]["content"].as_str().unwrap() {
        case if case.contains("Low water") => say("**Contradicted**."),
        case if case.contains("Vehicles") => say("supported"),
        _ => say("What a fine day!"),
    });
    mock.script([fetch(&mock.url_of("/tides")), say(&format!("{ANSWER} The ferry carries 120 cars [S1].")), judge]);
    let response = proxy.stream(json!({"instructions": "Talk like a sailor."})).await;
    assert_eq!(verdicts(&response), ["unsupported by judge", "supported by judge", "supported by words"]);
    assert_eq!([&response["usage"]["input_tokens"], &response["usage"]["output_tokens"]], [500, 50]);
    assert_eq!(mock.last_model_request()["model"], "umpire");
    assert_lacks!(format!("{} {}", mock.last_model_request(), response["output_text"]), "sailor", "fine day");
    assert_eq!(mock.requests_to("/v1/chat").pop().unwrap().headers["authorization"], format!("Bearer {KEY}"));
}
