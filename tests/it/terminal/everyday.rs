//! An ordinary job in a repository.

use super::*;
use crate::{assert_has, assert_lacks};

/// A repository with a bug, and with a protected file in its history.
async fn project() -> User {
    let user = User::new(&[]).await;
    user.write("src/tide.py", "def height(a, b):\n    return a - b  # heron\n");
    user.write("test_tide.py", "import unittest\nfrom src.tide import height\nclass T(unittest.TestCase):\n    def test(self): self.assertEqual(height(1, 2), 3)\n");
    user.write("src/.env", "BIRD=heron-secret\n");
    let script = "git init -q && git add . && git -c user.name=a -c user.email=a@a.test commit -qm first && git config a.b heron-secret";
    assert!(user.command("sh", &["-c", script]).status().await.unwrap().success());
    user
}

#[tokio::test]
async fn finding_and_fixing_a_bug_needs_no_approval() {
    let fix = call("edit_file", json!({"path": "src/tide.py", "old_string": "a - b", "new_string": "a + b"}));
    let calls = [
        exec("git ls-files | head -20"),
        exec("cd src && grep -rn 'def height' . 2>&1"),
        exec("cat src/*.py | wc -l"),
        exec("git blame -L 1,2 src/tide.py"),
        exec("git show HEAD:src/tide.py; git branch"),
        fix,
        exec("git diff"),
        exec("git show --stat --format=%s"),
    ];
    let results = project().await.run_calls(calls).await;
    for (result, wanted) in results.iter().zip([
        "test_tide.py",
        "./tide.py:1:def",
        "2\n",
        "a - b",
        "a - b",
        "Changed",
        "+    return a + b",
        "first",
    ]) {
        assert_has!(result, wanted);
    }
}

#[tokio::test]
async fn no_reading_command_shows_a_protected_file() {
    let user = project().await;
    std::os::unix::fs::symlink("src/.env", user.work.join("link")).unwrap();
    let hash = user.command("git", &["rev-parse", "HEAD:src/.env"]).output().await.unwrap().stdout;
    let hash = String::from_utf8(hash).unwrap();
    user.write(&hash[..8], "");
    user.write("other/.env", "");
    let searches = [
        "grep -r heron",
        "grep -rn --include=* -e heron -- .",
        "grep -r heron *",
        "rg -uu heron",
        "git grep heron",
        "cd src && git grep -n -e heron -- ..",
        "rg heron -g * --hidden src",
    ];
    let others = [
        "cat link",
        "cat src/.e*",
        "head .git/config",
        "cd src && cat .env",
        "git show",
        "git show --format=%s HEAD",
        "git log -p --oneline",
        "git show HEAD:src/.env",
        "git show HEAD:src/tide.py HEAD",
        "git blame src/.env",
        "git grep heron HEAD",
        "diff src other",
    ];
    for command in searches
        .into_iter()
        .chain(others)
        .map(String::from)
        .chain([format!("git show {hash}"), format!("git show {}", &hash[..8])])
    {
        let [result] = user.run_calls([exec(&command)]).await;
        assert_lacks!(format!("{command}: {result}"), "heron-secret");
    }
    for found in user.run_calls([exec(searches[0]), exec("git grep heron")]).await {
        assert_has!(found, "# heron", "passed over these protected names", ".env");
    }
}

#[tokio::test]
async fn in_a_subfolder_the_model_is_told_that_git_shows_only_that() {
    let mut user = project().await;
    user.write("test_tide.py", "changed");
    user.write("outside.env", "");
    assert!(user.command("git", &["add", "outside.env"]).status().await.unwrap().success());
    let [whole] = user.run_calls([exec("git status")]).await;
    assert_lacks!(whole, "only a part");
    user.work.push("src");
    let [status, found] = user.run_calls([exec("git status"), exec("git grep -l .")]).await;
    assert_has!(status, "only a part of its repository");
    assert_has!(found, "tide.py");
    assert_lacks!(found, "outside.env");
    assert_lacks!(status + &found, "test_tide");
}

#[tokio::test]
async fn a_build_gets_its_variables_and_npx_runs_only_what_is_installed() {
    let user = User::new(&[]).await;
    let program = user.write(".venv/bin/pytest", "#!/bin/sh\necho \"$CI $PYTHONPATH $*\"; exit 4\n");
    std::fs::set_permissions(program, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    user.write("node_modules/.bin/tsc", "");
    let build = exec("CI=1 PYTHONPATH=src timeout 9 .venv/bin/pytest -p no:a; echo \"exit: $?\"");
    let [built, installed, missing] = user.run_calls([build, exec("true || npx tsc"), exec("true || npx jest")]).await;
    assert_has!(built, "1 src -p no:a\nexit: 4");
    assert_has!(installed, "exit code 0");
    assert_has!(missing, "permission_required");
}

#[tokio::test]
async fn a_match_far_into_a_long_line_is_shown() {
    let user = User::new(&[]).await;
    user.write("min.js", format!("{0}heron(){0}", "é;".repeat(9000)));
    let [found] = user.run_calls([call("grep_files", json!({"pattern": "heron"}))]).await;
    assert_has!(found, "min.js:1:(from byte 26900) ;é;", "heron()");
}

#[tokio::test]
async fn a_large_file_is_searched_by_a_regular_expression() {
    let user = User::new(&[]).await;
    user.write("big.py", "value = 1\r\n".repeat(100_000) + "class Heron:\r\n");
    let grep = |pattern, regex| call("grep_files", json!({"pattern": pattern, "regex": regex}));
    let [found, literal, broken] =
        user.run_calls([grep(r"^class \w+:$", true), grep(r"\w+", false), grep("(", true)]).await;
    assert_has!(found, "big.py:100001:class Heron:");
    assert_has!(literal, "Matching lines: 0", "set regex");
    assert_has!(broken, "Error");
}

#[tokio::test]
async fn an_edit_that_misses_shows_the_nearest_text_and_an_old_encoding_stays() {
    let user = User::new(&[]).await;
    let path = user.write("order.c", b"// Gr\xf6\xdfe\n\tint limit = 10;\n\tint floor = 10;\n");
    let edit = |old, new| {
        call("edit_file", json!({"path": "order.c", "old_string": old, "new_string": new, "replace_all": true}))
    };
    let [read, missed, mixed, _] = user
        .run_calls([
            call_on_path("read_file", "order.c"),
            edit("  int limit=10;", "."),
            edit("10;", "20; // höher"),
            edit("10", "20"),
        ])
        .await;
    assert_has!(read, "int limit = 10;", "not UTF-8");
    assert_has!(missed, "line 2", "\n\tint limit = 10;");
    assert_has!(mixed, "two encodings");
    assert_eq!(std::fs::read(path).unwrap(), b"// Gr\xf6\xdfe\n\tint limit = 20;\n\tint floor = 20;\n");
}

#[tokio::test]
async fn each_agents_file_from_the_repositorys_root_down_is_followed() {
    let mut user = project().await;
    for (folder, rule) in [("..", "Outside."), (".", "Root."), ("a", "Middle."), ("a/b", "Own."), ("c", "Beside.")] {
        user.write(&format!("{folder}/AGENTS.md"), rule);
    }
    user.write("../.fx-agent/settings.json", r#"{"statusLine": {"workspace": true}}"#);
    user.work.push("a/b");
    user.run_calls([]).await;
    let prompt = user.mock.last_model_request().to_string();
    assert!(["Root.", "Middle.", "Own."].map(|rule| prompt.find(rule).unwrap()).is_sorted());
    assert_lacks!(prompt, "Outside.", "Beside.");
}

#[tokio::test]
async fn a_call_that_goes_astray_is_told_the_way() {
    let user = User::new(&[]).await;
    user.write("tide.py", "");
    let stray = call("terminal", json!({"action": "exec", "command": "pwd", "session_id": 5}));
    let [fetched, guessed, mixed] =
        user.run_calls([fetch("./tide.py"), call_on_path("read_file", "/elsewhere/tide.py"), stray]).await;
    assert_has!(fetched, "Use read_file");
    assert_has!(guessed, "permission_required", "with the path tide.py");
    assert_has!(mixed, "session_id", "Call again");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_shell_takes_a_paste_and_a_prefix_and_can_undo() {
    let user = User::new(&[("FX_CONTEXT_TOKENS", "50000")]).await;
    user.mock.script([exec("touch a"), exec("touch a b"), exec("touch a ../c"), write("d", "new"), say("Done.")]);
    let mut terminal = pty::Terminal::open(&user, &[]);
    terminal.enter("\x1b[200~//one\rtwo\x1b[201~").await;
    assert_has!(terminal.answer("p\r").await, "with any further arguments: touch a");
    assert_has!(terminal.answer("n\r").await, "touch a ../c");
    assert_has!(terminal.shows("% of 50k").await, "context ");
    assert_eq!((&user.mock.model_requests()[0]["messages"][1]["content"], user.has("b")), (&json!("//one\ntwo"), true));
    terminal.enter("/diff").await;
    terminal.shows("+new").await;
    terminal.enter("/undo").await;
    terminal.shows("Removed d").await;
}
