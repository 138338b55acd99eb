//! The `terminal` tool.

use super::*;
use crate::{assert_has, assert_lacks};

fn session(action: &str, mut fields: Value) -> Step {
    (fields["action"], fields["session_id"]) = (action.into(), "1".into());
    call("terminal", fields)
}

#[tokio::test]
async fn a_long_output_keeps_both_its_ends_and_the_exit_code() {
    let user = User::new(&[YOLO]).await;
    let [long] = user.run_calls([exec("seq 100000; echo \x1b[31mlast >&2; exit 3")]).await;
    assert!(long.starts_with("1\n2\n") && long.len() < 24_000);
    assert_has!(long, "was cut", "100000\nlast\n", "exit code 3");
}

#[tokio::test]
async fn a_command_inherits_no_variable_that_holds_one_of_our_keys() {
    let user = User::new(&[YOLO, ("FX_SEARCH_BRAVE_KEY", "braves-key"), ("COPY", SECRET), ("OWN", "kept")]).await;
    let [variables] = user.run_calls([exec("env")]).await;
    assert_has!(variables, "OWN=kept");
    assert_lacks!(variables, "FX_API_KEY", "BRAVE", "COPY");
}

#[tokio::test]
async fn our_key_is_masked_in_a_commands_output() {
    let user = User::new(&[YOLO]).await;
    user.write(".env", SECRET);
    assert_has!(user.run_calls([exec("cat .env")]).await[0], "(a key)");
}

#[tokio::test]
async fn a_field_of_another_action_is_refused() {
    let user = User::new(&[YOLO]).await;
    let [result] = user.run_calls([call("terminal", json!({"action": "exec", "command": "ls", "cursor": 1}))]).await;
    assert_has!(result, "unknown field `cursor`");
}

#[tokio::test]
async fn nothing_outlives_a_timeout_a_command_or_the_agent() {
    let user = User::new(&[YOLO]).await;
    let wait = session("wait", json!({"pattern": "up"}));
    for (first, then, said) in [
        (
            call("terminal", json!({"action": "exec", "command": LINGERS, "timeout_ms": 1500})),
            exec("true"),
            "timed out",
        ),
        (exec("sleep 600 & echo $! > pid"), exec("true"), "left running"),
        (
            call("terminal", json!({"action": "start", "command": "sleep 600 & echo $! > pid; echo up; wait"})),
            wait,
            "running",
        ),
    ] {
        let [first, then] = user.run_calls([first, then]).await;
        assert!(first.contains(said) && !then.contains("ran out"), "{first} {then}");
        assert_lingering_child_ends(&user).await;
    }
}

#[tokio::test]
async fn a_background_session_is_written_read_signalled_and_closed() {
    let user = User::new(&[YOLO]).await;
    let command = "trap 'echo bye; exit 7' INT; read name; sleep 1; echo \"hi $name\"; while :; do sleep 0.1; done";
    let [_, _, greeted, listed, signalled, ended, again, _, gone] = user
        .run_calls([
            call("terminal", json!({"action": "start", "command": command})),
            session("write", json!({"text": "Ann\n"})),
            session("wait", json!({"return_when": "match", "pattern": "hi Ann"})),
            call("terminal", json!({"action": "list"})),
            session("signal", json!({"signal": "sigint", "cursor": 0, "text": ""})),
            session("wait", json!({})),
            session("read", json!({"cursor": 0})),
            session("close", json!({})),
            session("read", json!({})),
        ])
        .await;
    assert_has!(greeted, "hi Ann", "is running");
    assert_has!(listed, "1\tis running\ttrap");
    assert_has!(signalled + &ended, "bye", "exit code 7");
    assert_has!(again, "hi Ann\nbye");
    assert_has!(gone, "no session 1");
}

#[tokio::test]
async fn a_signal_to_the_agent_ends_its_command_and_lets_it_clean_up() {
    use rustix::process::{Pid, Signal, kill_process};
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let user = User::new(&[YOLO]).await;
        user.mock.script([exec(&format!("trap 'sleep 0.1 && touch clean' TERM; {LINGERS}"))]);
        let mut agent =
            user.command(PROGRAM, &["ask", "Go."]).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually(async || user.has("pid") && user.read("pid").ends_with('\n')).await;
        kill_process(Pid::from_raw(agent.id().unwrap() as i32).unwrap(), signal).unwrap();
        assert_eq!(agent.wait().await.unwrap().code(), Some(code));
        assert!(user.has("clean"));
        assert_lingering_child_ends(&user).await;
    }
}
