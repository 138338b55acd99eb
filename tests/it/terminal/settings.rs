//! `settings.json`, the key, `status` and `doctor`.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn each_layer_wins_over_the_one_before() {
    let mut user = User::new(&[("FX_MODEL", " ")]).await;
    let file = "\u{feff}{\r\n\"Model\": \"profile\", \"max_steps\": \"7\", \"permissionMode\": \"ASK\",\r\n\
        \"workspaces\": {\"~/work/\": {\"model\": \" here \"}, \"/\": {\"max_steps\": 1}}}";
    user.write("../.fx-agent/settings.json", file);
    assert_has!(user.run(&["status"]).await.stdout, " here\n", " 7\n", " ask\n");
    [("FX_MODEL", "variable"), ("FX_MAX_AGENT_STEPS", "0")].iter().for_each(|(name, value)| user.set(name, value));
    assert_has!(user.run(&["status"]).await.stdout, " variable\n", " unlimited\n");
}

#[tokio::test]
async fn a_variable_with_a_bad_value_is_named() {
    let user = User::new(&[("FX_MAX_AGENT_STEPS", "0"), ("FX_MAX_STEPS", "many")]).await;
    assert_has!(user.run(&["status"]).await.refusal(), "FX_MAX_STEPS");
}

#[tokio::test]
async fn a_broken_file_is_named_with_its_line_and_left_as_it_is() {
    for (name, text) in [
        ("settings.json", "{\n\"permission_mode\": \"sure\", \"model\": \"m\"\n}"),
        ("settings.json", "{\n\"modle\": \"m\"}"),
        ("permissions.json", "{\n\"rules\": [,]}"),
        ("auth.json", "{\n\"version\": \"the-key\"}"),
    ] {
        let (user, path) = (User::new(&[("FX_API_KEY", "")]).await, format!("../.fx-agent/{name}"));
        user.write(&path, text);
        let error = user.run(&["ask", "Go."]).await.refusal();
        assert_has!(error, name, "line 2");
        assert_lacks!(error, "the-key");
        Output::with_stdin(user.command(PROGRAM, &["setup"]), "new-key").await;
        assert_eq!(user.read(&path), text);
    }
}

#[tokio::test]
async fn setup_refuses_an_empty_key() {
    let user = User::new(&[("FX_API_KEY", "")]).await;
    assert_has!(user.run(&["setup"]).await.refusal(), "no key");
}

#[tokio::test]
async fn only_its_user_can_read_the_saved_key() {
    let user = User::new(&[("FX_API_KEY", "")]).await;
    Output::with_stdin(user.command(PROGRAM, &["setup"]), " saved-key \r\n").await;
    assert_eq!(user.home.join(".fx-agent/auth.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn the_saved_key_is_used_unless_a_variable_gives_one() {
    let mut user = User::new(&[("FX_API_KEY", "")]).await;
    Output::with_stdin(user.command(PROGRAM, &["setup"]), " saved-key \r\n").await;
    for (variable, key) in [("FX_API_KEY", ""), ("AI_GATEWAY_API_KEY", "second"), ("FX_API_KEY", "first")] {
        user.set(variable, key);
        let doctor = user.run(&["doctor"]).await;
        assert_eq!((doctor.code, doctor.stdout.matches("ok  ").count()), (0, 4), "{}", doctor.stdout);
        let expected = format!("Bearer {}", if key.is_empty() { "saved-key" } else { key });
        assert_eq!(user.mock.requests_to("/v1/chat").pop().unwrap().headers["authorization"], expected);
    }
}

#[tokio::test]
async fn the_doctor_reports_a_rejected_key() {
    let user = User::new(&[("FX_API_KEY", "rejected")]).await;
    assert_has!(user.run(&["doctor"]).await.stdout, "FAIL  model");
}

/// Every later version must pass this with the files unchanged.
#[tokio::test]
async fn a_saved_key_of_each_format_goes_only_to_its_own_service() {
    for (file, origin) in [
        (include_str!("../../fixtures/agent-1/auth.json"), "https://ai-gateway.vercel.sh"),
        (include_str!("../../fixtures/agent-2/auth.json"), "https://openrouter.ai"),
    ] {
        let mut user = User::new(&[("FX_API_KEY", "")]).await;
        std::fs::set_permissions(user.write("../.fx-agent/auth.json", file), PermissionsExt::from_mode(0o600)).unwrap();
        user.run_calls([]).await;
        assert!(user.mock.requests_to("/").iter().all(|hit| !hit.headers.contains_key("authorization")));
        assert_has!(user.run(&["status"]).await.stdout, format!("the saved one is for {origin}"));
        user.set("FX_GATEWAY_BASE_URL", origin);
        assert_has!(user.run(&["status"]).await.stdout, "from auth.json");
    }
}
