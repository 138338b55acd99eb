//! Nothing is lost: `undo`, `diff`, and a session after a crash.

use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::{assert_has, assert_lacks};

fn rename(from: &str, to: &str) -> Step {
    call("rename_file", json!({"old_path": from, "new_path": to}))
}

#[tokio::test]
async fn every_kind_of_change_is_shown_and_put_back() {
    let user = User::new(&[YOLO]).await;
    for name in ["notes", "gone", "moved", "replaced", "lib/a"] {
        user.write(name, format!("the only {name}\n"));
    }
    std::fs::set_permissions(user.work.join("gone"), std::fs::Permissions::from_mode(0o751)).unwrap();
    std::os::unix::fs::symlink("notes", user.work.join("link")).unwrap();
    let calls = [
        write("notes", "one\n"),
        write("notes", "two\n"),
        write("new/deep/file", "new\n"),
        call_on_path("delete_file", "gone"),
        call_on_path("delete_file", "link"),
        rename("moved", "replaced"),
        write("lib/a", "edited\n"),
        rename("lib", "src"),
    ];
    user.run_calls(calls).await;
    let diff = user.run(&["diff"]).await.stdout;
    assert_has!(
        diff,
        "-the only notes\n+two\n",
        "--- /dev/null\n+++ b/new/deep/file",
        "-the only gone",
        "Moved lib to src",
        "--- a/lib/a\n+++ b/src/a"
    );

    let undone = user.run(&["undo"]).await;
    assert_has!(
        undone.stdout,
        "Restored notes",
        "Restored replaced",
        "Moved replaced back to moved",
        "not what commands did"
    );
    for name in ["notes", "gone", "moved", "replaced", "lib/a"] {
        assert_eq!(user.read(name), format!("the only {name}\n"));
    }
    assert_eq!(
        (undone.code, user.has("new"), user.has("src"), user.read("link")),
        (0, false, false, user.read("notes"))
    );
    assert_eq!(user.work.join("gone").metadata().unwrap().permissions().mode() & 0o777, 0o751);
    assert_has!(user.run(&["diff"]).await.stdout, "changed no file");
    user.run(&["ask", "-c", "And?"]).await;
    assert_has!(user.mock.last_model_request(), "has undone");
}

#[tokio::test]
async fn turns_are_undone_one_by_one_and_the_users_own_change_stays() {
    let user = User::new(&[]).await;
    user.write("b", "first");
    user.run_calls([write("a", "one"), write("b", "one")]).await;
    user.mock.script([write("a", "two"), say(".")]);
    user.run(&["ask", "-c", "Again."]).await;
    user.write("b", "mine");
    assert_eq!((user.run(&["undo"]).await.code, user.read("a")), (0, "one".into()));
    let second = user.run(&["undo"]).await;
    assert_eq!((second.code, user.has("a"), user.read("b")), (1, false, "mine".into()));
    let copy = second.stdout.split_once("Its earlier text is in ").unwrap().1.lines().next().unwrap();
    assert_eq!(std::fs::read_to_string(copy).unwrap(), "first");
    assert_has!(user.run(&["undo"]).await.refusal(), "nothing to undo");
}

#[tokio::test]
async fn a_file_that_was_left_is_tried_again_before_an_earlier_turn() {
    let user = User::new(&[]).await;
    user.run_calls([write("a", "one")]).await;
    user.mock.script([write("a", "two"), write("b", "new"), say(".")]);
    user.run(&["ask", "-c", "Again."]).await;
    user.write("a", "mine");
    assert_eq!((user.run(&["undo"]).await.code, user.has("b")), (1, false));
    user.run(&["ask", "-c", "And?"]).await;
    assert_has!(user.mock.last_model_request(), "Removed b. Left a");
    user.write("a", "two");
    assert_eq!((user.run(&["undo"]).await.code, user.read("a")), (0, "one".into()));
    assert_eq!((user.run(&["undo"]).await.code, user.has("a")), (0, false));
}

#[tokio::test]
async fn a_file_that_a_command_also_changed_is_left_whole_unless_that_is_forced() {
    let user = User::new(&[YOLO]).await;
    user.write("a", "first");
    user.run_calls([write("a", "one"), exec("echo formatted >> a"), write("a", "two")]).await;
    let left = user.run(&["undo"]).await;
    assert_eq!((left.code, user.read("a")), (1, "two".into()));
    assert_has!(left.stdout, "Left a: you or a command", "--force");
    user.write("a", "mine");
    let forced = user.run(&["undo", "--force"]).await;
    assert_eq!((forced.code, user.read("a")), (0, "first".into()));
    let copy = forced.stdout.split_once("What it held is in ").unwrap().1.lines().next().unwrap();
    assert_eq!(std::fs::read_to_string(copy).unwrap(), "mine");
}

#[tokio::test]
async fn an_earlier_session_is_undone_only_by_name() {
    let user = User::new(&[]).await;
    user.run_calls([write("a", "one")]).await;
    tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    user.run_calls([]).await;
    let refusal = user.run(&["undo"]).await.refusal();
    assert!(user.has("a"));
    user.run(&["undo", refusal.split_whitespace().last().unwrap()]).await;
    assert!(!user.has("a"));
}

#[tokio::test]
async fn nothing_is_changed_if_no_copy_can_be_kept() {
    let user = User::new(&[]).await;
    user.write("../.fx-agent/undo", "in the way");
    user.write("a", "the only copy");
    let [result] = user.run_calls([write("a", "")]).await;
    assert_has!(result, "Nothing was changed");
    assert_eq!(user.read("a"), "the only copy");
}

#[tokio::test]
async fn after_a_crash_the_model_learns_what_ran_what_may_have_and_what_did_not() {
    let user = User::new(&[YOLO]).await;
    let writing = |path| tool_call("write_file", json!({"path": path, "content": "."}));
    let waiting = tool_call(
        "terminal",
        json!({"action": "exec", "command": "touch began; while [ -e began ]; do sleep 0.05; done"}),
    );
    user.mock.script([Step::Stream(vec![writing("a"), waiting, writing("b"), finish("tool_calls")]), say(".")]);
    let mut agent = user.command(PROGRAM, &["ask", "Go."]).stdin(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(async || user.has("began")).await;
    agent.kill().await.unwrap();
    std::fs::remove_file(user.work.join("began")).unwrap();
    for _ in 0..2 {
        user.run(&["ask", "-c", "Go on."]).await;
        let [ran, doubtful, unrun] = user.mock.tool_results().try_into().unwrap();
        assert_has!(ran, "Created a");
        assert_has!(doubtful, "may have had");
        assert_has!(unrun, "did not run");
        assert_lacks!(doubtful, "not run");
    }
}

/// A user whose agent crashed in a turn that changed `notes` from "old" to "new".
async fn user_with_files_of_format_3() -> User {
    let user = User::new(&[]).await;
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/agent-3");
    for file in
        walkdir::WalkDir::new(&fixture).into_iter().map(|entry| entry.unwrap()).filter(|entry| entry.path().is_file())
    {
        let text = std::fs::read_to_string(file.path()).unwrap().replace("/WORK", user.work.to_str().unwrap());
        user.write(&format!("../.fx-agent/{}", file.path().strip_prefix(&fixture).unwrap().display()), text);
    }
    std::fs::set_permissions(user.write("notes", "new"), std::fs::Permissions::from_mode(0o644)).unwrap();
    user
}

#[tokio::test]
async fn a_crash_amid_a_write_leaves_no_draft_and_is_undone_only_by_force() {
    let user = user_with_files_of_format_3().await;
    let journal = "../.fx-agent/undo/crashed.jsonl";
    user.write(journal, user.read(journal).split_inclusive('\n').next().unwrap());
    user.write(".fx-draft-a1b2c3", "ne");
    assert_has!(user.run(&["undo"]).await.stdout, "Left notes: the agent died");
    assert_eq!((user.read("notes"), user.has(".fx-draft-a1b2c3")), ("new".into(), false));
    assert_eq!((user.run(&["undo", "--force"]).await.code, user.read("notes")), (0, "old".into()));
}

/// Every later version must pass this with the files unchanged.
#[tokio::test]
async fn a_journal_a_crashed_session_and_a_prefix_of_format_3_mean_what_they_meant() {
    let user = user_with_files_of_format_3().await;
    user.run(&["undo"]).await;
    assert_eq!(user.read("notes"), "old");
    user.mock.script([exec("touch a b"), say(".")]);
    user.run(&["ask", "-c", "Go on."]).await;
    assert_has!(user.mock.tool_results().concat(), "Changed notes", "may have had", "did not run");
    assert!(user.has("b"));
}
