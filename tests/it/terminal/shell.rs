//! The interactive shell.

use std::sync::Arc;

use super::pty::Terminal;
use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn text_streams_and_a_line_can_be_edited_and_recalled_in_a_later_shell() {
    let (user, go_on) = (User::new(&[]).await, Arc::new(tokio::sync::Notify::new()));
    user.mock.script([
        Step::Stream(vec![text("First"), Frame::Wait(go_on.clone()), text(" second"), finish("stop")]),
        say("Yes."),
    ]);
    let mut terminal = Terminal::open(&user, &[]);
    terminal.enter("worlx\x7fd\x01Hello ").await;
    terminal.shows("First").await;
    go_on.notify_one();
    assert_has!(
        terminal.shows(" s]").await,
        " second",
        "[scripted · auto · context 2% of 96k, assumed · 100 tokens in, 10 out"
    );
    terminal.shows("> ").await;
    terminal.press("\x04");
    assert!(terminal.agent.wait().await.unwrap().success());

    let mut terminal = Terminal::open(&user, &["-c"]);
    terminal.enter("\x1b[A").await;
    terminal.shows("Yes.").await;
    assert_eq!(
        pluck(&as_list(&user.mock.last_model_request()["messages"])[1..], "/content"),
        ["Hello world", "First second", "Hello world"]
    );
}

#[tokio::test]
async fn an_edit_is_shown_as_a_diff_and_written_only_as_it_was_approved() {
    let user = User::new(&[]).await;
    user.write("a", "one\ntwo\n");
    let edit = |new: &str| call("edit_file", json!({"path": "a", "old_string": "two", "new_string": new}));
    user.mock.script([edit("2\x1b[8m"), edit("zwei"), edit("deux"), say("Done.")]);
    let mut terminal = Terminal::open(&user, &[]);
    terminal.enter("/MODE ask").await;
    terminal.enter("Go.").await;
    assert_has!(terminal.answer("No, in German\r").await, "• edit_file a", "-two", "+2\\u{1b}[8m", "write a");
    terminal.shows("+zwei").await;
    user.write("a", "by hand\ntwo\n");
    terminal.answer("y\r").await;
    terminal.answer("y\r").await;
    terminal.shows("Done.").await;
    assert_has!(user.mock.tool_results().concat(), "said no: in German", "changed in the meantime");
    assert_eq!(user.read("a"), "by hand\ndeux\n");
}

#[tokio::test]
async fn an_answer_for_good_holds_in_later_runs_until_it_is_revoked() {
    let user = User::new(&[]).await;
    user.mock.script([exec("echo x >> a"), exec("touch b"), say("Done.")]);
    let mut terminal = Terminal::open(&user, &[]);
    terminal.enter("Go.").await;
    terminal.answer("a\r").await;
    terminal.answer("never\r").await;
    terminal.shows("Done.").await;
    let [_, refused, other] = user.run_calls([exec("echo x >> a"), exec("touch b"), exec("echo y >> a")]).await;
    assert_has!(refused + &other, "policy_denied", "permission_required");
    assert_eq!(user.read("a"), "x\nx\n");

    terminal.enter("/permissions").await;
    let listed = terminal.shows("  always").await;
    terminal.enter(&format!("/permissions revoke {}", &listed[listed.len() - 18..][..10])).await;
    terminal.shows("Revoked").await;
    assert_has!(user.run_calls([exec("echo x >> a")]).await[0], "permission_required");
}

#[tokio::test]
async fn ctrl_c_stops_the_turn_and_its_processes_and_keeps_the_session() {
    let user = User::new(&[]).await;
    let start = call("terminal", json!({"action": "start", "command": "sleep 600"}));
    user.mock.script([start, exec(LINGERS), hang(), exec("touch b"), say("Still here.")]);
    let mut terminal = Terminal::open(&user, &[]);
    terminal.enter("During a command.").await;
    terminal.answer("y\r").await;
    terminal.answer("y\r").await;
    eventually(async || user.has("pid") && user.read("pid").ends_with('\n')).await;
    terminal.press("\x03");
    terminal.shows("1 in the background").await;
    assert_lingering_child_ends(&user).await;

    terminal.enter("During a reply.").await;
    terminal.shows("half").await;
    terminal.press("\x03");
    terminal.enter("At a question.").await;
    terminal.answer("\x03").await;
    terminal.enter("And now?").await;
    terminal.shows("Still here.").await;
    assert_has!(user.mock.last_model_request(), "During a command.", "part of its effect", "half", "At a question.");
    assert!(!user.has("b"));
    // If the agent were only killed, its background command would outlive the test.
    terminal.enter("/exit").await;
    assert!(terminal.agent.wait().await.unwrap().success());
}

#[tokio::test]
async fn the_commands_show_and_change_the_shell() {
    let user = User::new(&[]).await;
    user.mock.serve("/v1/models", Page::json(json!({"data": [{"id": "small"}, {"id": "large"}]})));
    user.mock.script([say("Yes.")]);
    let mut terminal = Terminal::open(&user, &[]);
    for (line, shown) in [
        ("/help", "/permissions revoke ID"),
        ("/models LAR", "large"),
        ("/mode sure", "expected ask, auto or yolo"),
        ("/nonsense", "no command"),
        ("/etc/hosts is odd", "Yes."),
        ("/sessions", "/etc/hosts is odd"),
        ("/model large", "[large · auto]"),
        ("/status", "from FX_API_KEY"),
        ("/clear", "new session"),
        ("Hello.", "Yes."),
        ("/exit", "session resume"),
    ] {
        terminal.enter(line).await;
        terminal.shows(shown).await;
    }
    assert!(terminal.agent.wait().await.unwrap().success() && user.mock.last_model_request()["model"] == "large");
    assert_lacks!(user.mock.last_model_request(), "is odd");
}

#[tokio::test]
async fn a_command_cannot_reach_the_terminal_and_lines_typed_ahead_are_kept() {
    let user = User::new(&[YOLO]).await;
    user.mock.script([exec("read password < /dev/tty"), say("Yes.")]);
    let mut terminal = Terminal::open(&user, &[]);
    terminal.enter("One.\rTwo.\r/exit").await;
    assert_has!(terminal.shows("session resume").await, "│ ", "/dev/tty", "exit code 1");
    assert_has!(user.mock.last_model_request(), "One.", "Two.");
}

#[tokio::test]
async fn a_typed_key_is_not_shown() {
    let user = User::new(&[]).await;
    let mut terminal = Terminal::open(&user, &["setup"]);
    terminal.shows("API key").await;
    terminal.press("typed-key\r");
    assert_lacks!(terminal.shows("is saved").await, "typed-key");
    assert_has!(user.read("../.fx-agent/auth.json"), "typed-key");
}

#[tokio::test]
async fn the_sandbox_gives_ask_no_keyboard_that_would_look_like_piped_input() {
    let user = User::new(&[]).await;
    for pipe in ["", "| cat"] {
        let line = format!("'{PROGRAM}' sandbox --dry-run --image box -- ask Go {pipe}");
        let shown = Terminal::running(&user, &["sh", "-c", &line]).shows("ask Go").await;
        assert_eq!(shown.split(' ').any(|word| word.starts_with("-i")), pipe.is_empty(), "{shown}");
    }
}
