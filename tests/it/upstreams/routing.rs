//! Several upstreams: which serves a model, who may use it, and whose key it gets.

use super::speakers::Protocol::{Anthropic, Chat};
use super::*;
use crate::{assert_has, assert_lacks};

const KEYS: [(&str, &str); 3] =
    [("PROXY_API_KEY", KEY), ("AI_GATEWAY_API_KEY", "usual-key"), ("CLAUDE_KEY", "claudes-key")];

/// A mock for the default upstream, one for `paid` and `local`, and the config file.
async fn three_upstreams() -> (MockServer, MockServer, String) {
    let (usual, other) = (MockServer::start().await, MockServer::start().await);
    usual.script([say("usual")]);
    usual.serve("/v1/models", Page::json(json!({"data": [{"id": "scripted"}, {"id": "claude-resold"}]})));
    other.serve("/paid/v1/messages", Anthropic.say("paid"));
    other.serve("/paid/v1/models", Page::json(json!({"data": [{"id": "claude-a"}, {"id": "unclaimed"}]})));
    other.serve("/local/chat/completions", Chat.say("local"));
    let config = format!(
        r#"[upstreams.paid]
        url = "{0}/paid"
        protocol = "Anthropic"
        key_env = "CLAUDE_KEY"
        headers = {{ "x-team" = "docs" }}
        models = ["claude-*"]
        [upstreams.local]
        url = "{0}/local"
        models = ["claude-copy"]
        [models.smart]
        try = ["claude-a", "scripted"]
        "#,
        other.url
    );
    (usual, other, config)
}

async fn listed(proxy: &Proxy) -> Vec<Value> {
    pluck(as_list(&proxy.get("/v1/models").await.ok()["data"]), "/id")
}

fn keys_sent(mock: &MockServer, prefix: &str) -> String {
    let requests = mock.requests_to(prefix);
    let values = requests.iter().flat_map(|request| request.headers.values());
    values.map(|value| value.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[tokio::test]
async fn each_model_goes_to_its_upstream_with_that_ones_key_alone() {
    let (usual, other, config) = three_upstreams().await;
    let proxy = Proxy::start(&usual, &[&KEYS[..], &[("FX_CONFIG", &config)]].concat()).await;
    for (model, answer) in [("Claude-a", "paid"), ("claude-copy", "local"), ("any", "usual"), ("smart", "paid")] {
        assert_eq!(proxy.ask(json!({"model": model})).await["output_text"], answer);
    }
    assert_eq!(listed(&proxy).await, ["scripted", "smart", "claude-copy", "claude-a", "fx/extractive"]);
    assert_has!(keys_sent(&other, "/paid"), "claudes-key", "docs");
    assert_lacks!(keys_sent(&other, "/"), "usual-key", KEY);
    assert_lacks!(keys_sent(&other, "/local") + &keys_sent(&usual, "/"), "claudes-key", "docs", KEY);
}

#[tokio::test]
async fn without_a_proxy_key_nobody_spends_a_named_upstreams_key() {
    let (usual, other, config) = three_upstreams().await;
    let mut proxy = Proxy::start(&usual, &[KEYS[2], ("FX_CONFIG", &config)]).await;
    assert_has!(proxy.create(json!({"model": "claude-a"})).await.error(403)["message"], "PROXY_API_KEY");
    assert_eq!(proxy.ask(json!({"model": "smart"})).await["model"], "scripted");
    assert_eq!(proxy.ask(json!({"model": "claude-copy"})).await["output_text"], "local");
    assert_eq!(listed(&proxy).await, ["scripted", "smart", "claude-copy", "fx/extractive"]);
    proxy.headers.push(("x-forwarded-for", "203.0.113.9".into()));
    proxy.create(json!({"model": "claude-copy"})).await.error(403);
    assert!(other.requests_to("/paid").is_empty());
    assert_lacks!(keys_sent(&other, "/"), KEY);
}

#[tokio::test]
async fn a_keys_list_of_models_holds_for_the_name_that_is_asked_for() {
    let (usual, _other, config) = three_upstreams().await;
    let config = format!("{config}\n[[keys]]\nname = 'team'\nkey = '{KEY}'\nmodels = ['smart']");
    let proxy = Proxy::start(&usual, &[KEYS[2], ("FX_CONFIG", &config)]).await;
    assert_eq!(proxy.ask(json!({"model": "smart"})).await["model"], "claude-a");
    assert_eq!(proxy.create(json!({"model": "claude-a"})).await.error(403)["code"], "model_not_allowed");
    assert_eq!(listed(&proxy).await, ["smart"]);
}

#[tokio::test]
async fn a_model_can_have_its_own_strategy() {
    let (mock, proxy) = start_with([say(".")], &[("FX_CONFIG", "[models.'tiny.1']\nstrategy = 'direct'")]).await;
    for (model, strategy) in [("tiny.1", "direct"), ("other", "agent")] {
        assert_eq!(proxy.ask(json!({"model": model})).await["fx"]["strategy"], strategy);
        assert_eq!(mock.last_model_request()["model"], model);
    }
}

#[tokio::test]
async fn doctor_tries_each_and_names_the_setting_of_one_that_fails() {
    let (usual, other, config) = three_upstreams().await;
    other.serve("/paid/v1/messages", refusal(401, "invalid key claudes-key"));
    let output = run_command(&usual, &[&KEYS[..], &[("FX_CONFIG", &config)]].concat(), &["doctor"]).await;
    assert!(!output.succeeded);
    assert_has!(output.stdout, "FAIL  model smart (claude-a at upstream paid)", "key in [upstreams.paid]");
    assert_has!(output.stdout, "ok    model smart (scripted at upstream default)", "ok    upstream local");
    assert_lacks!(output.stdout, "claudes-key");
}

#[tokio::test]
async fn a_wrong_table_stops_the_start_and_names_its_fault() {
    let (mock, upstream) = (MockServer::start().await, "[upstreams.a]\nurl = 'http://a.test'\nmodels = ['m']\n");
    for (config, fault) in [
        ("[upstreams.a]\nmodels = ['m']\nprotocol = 'chat'".to_owned(), "upstreams.a.url"),
        ("[upstreams.a]\nurl = 'http://a.test'".into(), "upstreams.a.models"),
        ("[upstreams.a]\nurl = 'https://api.openai.com'\nmodels = ['m']".into(), "openai needs one"),
        (
            "[upstreams.a]\nurl = 'https://api.openai.com'\nmodels = ['m']\nkey = 'sk-ant-1'".into(),
            "it is for anthropic",
        ),
        (format!("{upstream}protocol = 'grpc'"), "chat, responses, anthropic"),
        (format!("{upstream}headers = {{ host = 'b' }}"), "'host' is not a header that can be set"),
        (format!("{upstream}{}", upstream.replace(".a]", ".b]")), "'m' is in models in [upstreams.a] too"),
        ("[models.a]\ntry = []".into(), "models.a.try"),
        ("[models.a]\ntry = ['b']\n[models.b]\ntry = ['a']".into(), "is itself a list"),
        ("[models.gpt-4.1]\nstrategy = 'direct'".into(), "needs quotes"),
    ] {
        assert_has!(run_command(&mock, &[("FX_CONFIG", &config)], &[]).await.stderr, fault);
    }
}
