//! `ask`, and the sessions that it leaves.

use super::*;
use crate::{assert_has, assert_lacks};

fn session_file(user: &User, id: &Value) -> PathBuf {
    user.home.join(format!(".fx-agent/sessions/{}.jsonl", id.as_str().unwrap()))
}

#[tokio::test]
async fn stdout_has_the_answer_alone() {
    let user = User::new(&[]).await;
    let looks = Step::Stream(vec![text("Looking."), tool_call("list_files", json!({})), finish("tool_calls")]);
    user.mock.script([looks, say("It is \x1b[2Jfine.")]);
    let ran = user.run(&["ask", "Go."]).await;
    assert_eq!((&*ran.stdout, &*ran.stderr), ("It is [2Jfine.\n", "• list_files\n  The folder is empty.\n"));
}

#[tokio::test]
async fn piped_input_follows_the_prompt() {
    let user = User::new(&[]).await;
    user.mock.script([say(".")]);
    Output::with_stdin(user.command(PROGRAM, &["ask", "Explain", "this"]), "\u{feff}a log\r\n").await;
    assert_eq!(user.mock.last_model_request()["messages"][1]["content"], "Explain this\n\na log");
}

#[tokio::test]
async fn a_failure_early_or_late_has_the_same_shape() {
    let user = User::new(&[]).await;
    user.mock.script([exec("pwd"), Step::Stream(vec![text("half")])]);
    let (late, early) = (user.run(&["ask", "--json", "Go."]).await, user.run(&["ask", "--json"]).await);
    assert_eq!(
        (late.code, early.code, &late.json()["tool_calls"][0]["command_result"]["exit_code"]),
        (1, 1, &json!(0))
    );
    let fields = |ran: &Output| ran.json().as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(fields(&late), fields(&early));
}

#[tokio::test]
async fn a_rejected_key_is_reported_as_an_auth_failure() {
    let user = User::new(&[("FX_API_KEY", "rejected")]).await;
    assert_eq!(user.run(&["ask", "--json", "Go."]).await.json()["auth_failure"], true);
}

/// A user who has asked "First.", and the id of that session.
async fn user_with_session() -> (User, Value) {
    let user = User::new(&[]).await;
    user.mock.script([write("a", "heron"), say("Written.")]);
    let id = user.run(&["ask", "--json", "First."]).await.json()["session_id"].take();
    (user, id)
}

#[tokio::test]
async fn a_session_goes_on_past_a_torn_line_and_is_still_listed() {
    let (user, id) = user_with_session().await;
    let file = session_file(&user, &id);
    std::fs::write(&file, [&std::fs::read(&file).unwrap()[..], b"{\"entries\":[{\"us\xc3"].concat()).unwrap();
    for prompt in ["Second.", "Third."] {
        user.run(&["ask", "--resume", "LAST", prompt]).await;
    }
    assert_has!(user.mock.last_model_request(), "heron", "Second.", "Third.");
    assert_has!(user.run(&["sessions"]).await.stdout, id.as_str().unwrap(), "First.");
}

#[tokio::test]
async fn a_session_is_not_continued_from_another_folder() {
    let (user, _) = user_with_session().await;
    let mut elsewhere = user.command(PROGRAM, &["ask", "-c", "Go."]);
    elsewhere.current_dir(&user.home);
    assert_has!(Output::with_stdin(elsewhere, "").await.refusal(), "no session");
}

#[tokio::test]
async fn a_path_is_not_taken_for_a_sessions_id() {
    let (user, _) = user_with_session().await;
    assert_has!(user.run(&["ask", "--resume", "../history", "Go."]).await.refusal(), "no session");
}

#[tokio::test]
async fn a_session_is_open_in_one_agent_at_a_time() {
    let (user, id) = user_with_session().await;
    let held = std::fs::File::open(session_file(&user, &id)).unwrap();
    held.lock().unwrap();
    assert_has!(user.run(&["ask", "-c", "Go."]).await.refusal(), "in use");
}

#[tokio::test]
async fn a_continued_session_cites_a_page_that_it_read_earlier() {
    let user = User::new(&[]).await;
    let page = user.mock.url_of("/tides");
    user.run_calls([search("tides"), fetch(&page)]).await;
    user.mock.script([say("High water is at 06:42 [S1].")]);
    let report = user.run(&["ask", "-c", "--json", "Again."]).await.json();
    assert_eq!(report["output"], format!("High water is at 06:42 ([127.0.0.1]({page}))."));
    assert_has!(report["citations"][0]["quote"], "High water at Oban");
}

#[tokio::test]
async fn a_long_session_is_compacted_to_fit_and_its_file_keeps_everything() {
    let user = User::new(&[("FX_CONTEXT_TOKENS", "8000")]).await;
    user.mock.script([Step::Stream(vec![text(&"word ".repeat(600)), finish("stop")])]);
    let id = user.run(&["ask", "--json", "Question 0."]).await.json()["session_id"].take();
    for n in 1..9 {
        user.run(&["ask", "-c", &format!("Question {n}.")]).await;
    }
    assert!(user.mock.model_requests().iter().all(|request| request.to_string().len() < 8000 * 3));
    let messages = user.mock.last_model_request()["messages"].take();
    assert_has!(messages[2], "You asked: Question 0.");
    assert_eq!(messages[as_list(&messages).len() - 3]["content"], "Question 7.");
    assert!(std::fs::read_to_string(session_file(&user, &id)).unwrap().matches("word").count() >= 9 * 600);
}

#[tokio::test]
async fn the_files_of_version_1_still_open() {
    let user = User::new(&[("FX_API_KEY", "")]).await;
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/agent-1");
    for name in ["auth.json", "memories.json", "permissions.json", "sessions/old.jsonl"] {
        let text = std::fs::read_to_string(fixtures.join(name)).unwrap();
        user.write(&format!("../.fx-agent/{name}"), text.replace("/project", user.work.to_str().unwrap()));
    }
    user.mock.script([exec("touch allowed"), exec("pwd"), exec("cargo test"), say(".")]);
    user.run(&["ask", "--resume", "old", "Go."]).await;
    let request = user.mock.last_model_request();
    assert_has!(request, "Likes tabs", "You asked: One.", "Two.", "[S1] Tides", "policy_denied", "web content");
    assert_lacks!(request, "\"One.\"");
    assert!(user.has("allowed"));
}

#[tokio::test]
async fn a_session_of_a_later_version_is_refused_and_left_alone() {
    let user = User::new(&[]).await;
    let newer = user.write("../.fx-agent/sessions/new.jsonl", "{\"version\":2,\"workspace\":\"/\"}\n");
    assert_has!(user.run(&["ask", "--resume", "new", "Go."]).await.refusal(), "newer fx-agent");
    assert_eq!(std::fs::read_to_string(newer).unwrap().lines().count(), 1);
}

#[tokio::test]
async fn the_agent_works_through_an_fx_proxy_that_holds_the_real_key() {
    let mut user = User::new(&[("FX_API_KEY", "limited-key-1234567")]).await;
    let proxy =
        Proxy::start(&user.mock, &[("PROXY_API_KEY", "limited-key-1234567"), ("AI_GATEWAY_API_KEY", "real")]).await;
    user.set("FX_GATEWAY_BASE_URL", &proxy.url);
    user.run_calls([write("a", "heron")]).await;
    assert!(
        user.read("a") == "heron" && user.mock.requests_to("/v1/chat")[0].headers["authorization"] == "Bearer real"
    );
}

#[tokio::test]
async fn a_repeated_call_and_one_of_an_unknown_tool_are_shown_too() {
    let user = User::new(&[]).await;
    user.mock.script([
        call_on_path("list_files", "."),
        call_on_path("list_files", "."),
        call_on_path("teleport", "."),
        say("Done."),
    ]);
    let ran = user.run(&["ask", "--json", "Go."]).await;
    assert_eq!((&ran.json()["steps"], &ran.json()["tool_calls"][2]["status"]), (&json!(3), &json!("error")));
    assert_has!(ran.stderr, "made this call before", "• teleport");
}
