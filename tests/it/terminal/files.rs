//! The tools that read, search and change files.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::{assert_has, assert_lacks};

/// The project has `run.sh`, with a byte order mark, CRLF and mode 750, and `link` to it.
async fn user_with_script() -> User {
    let user = User::new(&[]).await;
    let script = user.write("run.sh", "\u{feff}list[s1]\r\ntwo\r\ntwo\r\n");
    std::fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", user.work.join("link")).unwrap();
    user
}

fn edit_through_link(old: &str) -> Step {
    call("edit_file", json!({"path": "link", "old_string": old, "new_string": "1\n2"}))
}

fn mode(user: &User, path: &str) -> u32 {
    user.work.join(path).metadata().unwrap().permissions().mode() & 0o777
}

#[tokio::test]
async fn a_file_is_shown_as_numbered_plain_lines() {
    let user = user_with_script().await;
    assert_has!(user.run_calls([call_on_path("read_file", "link")]).await[0], "1\tlist[s1]\n2\ttwo\n");
}

#[tokio::test]
async fn an_edit_that_matches_twice_is_refused() {
    let user = user_with_script().await;
    let before = user.read("run.sh");
    assert_has!(user.run_calls([edit_through_link("two")]).await[0], "2 times");
    assert_eq!(user.read("run.sh"), before);
}

#[tokio::test]
async fn an_edit_keeps_the_files_mode_line_ends_and_links() {
    let user = user_with_script().await;
    user.run_calls([edit_through_link("list[s1]\ntwo")]).await;
    assert_eq!(user.read("run.sh"), "\u{feff}1\r\n2\r\ntwo\r\n");
    assert_eq!((mode(&user, "run.sh"), user.work.join("link").is_symlink()), (0o750, true));
}

#[tokio::test]
async fn a_write_a_copy_and_a_rename_keep_the_files_mode_and_line_ends() {
    let user = user_with_script().await;
    let copy = call("copy_file", json!({"source": "run.sh", "destination": "a/b.sh"}));
    user.run_calls([write("run.sh", "new\n"), copy, call("rename_file", json!({"old_path": "a", "new_path": "c/d"}))])
        .await;
    assert_eq!(user.read("c/d/b.sh"), "\u{feff}new\r\n");
    assert_eq!((mode(&user, "run.sh"), mode(&user, "c/d/b.sh")), (0o750, 0o750));
}

#[tokio::test]
async fn a_wide_or_long_file_is_cut_and_says_where_to_go_on() {
    let user = User::new(&[]).await;
    user.write("wide.txt", format!("{}\n", "x".repeat(3000)).repeat(60));
    user.write("long.txt", "hit\n".repeat(500));
    let [wide, long] =
        user.run_calls([call_on_path("read_file", "wide.txt"), call_on_path("read_file", "long.txt")]).await;
    assert_has!(wide, "line cut: 3000 bytes", "start_line=12.");
    assert_has!(long, "Lines 1 to 400 of 500", "start_line=401");
}

#[tokio::test]
async fn a_long_list_of_files_is_cut_and_says_so() {
    let user = User::new(&[]).await;
    (0..120).for_each(|n| drop(user.write(&format!("many/{n:03}.rs"), "")));
    let [listed, globbed] =
        user.run_calls([call_on_path("list_files", "many"), call("glob_files", json!({"pattern": "*.rs"}))]).await;
    assert_has!(listed, "099.rs\n", "Cut at 100 of 120");
    assert_has!(globbed, "many/000.rs", "files: 120. Cut at 100");
}

#[tokio::test]
async fn grep_is_paged() {
    let user = User::new(&[]).await;
    user.write("long.txt", "hit\n".repeat(500));

    let arguments = json!({"pattern": "HIT", "case_insensitive": "true", "offset": 100, "head_limit": 2});
    let [page] = user.run_calls([call("grep_files", arguments)]).await;
    assert!(page.starts_with("long.txt:101:hit\nlong.txt:102:hit\n\n"), "{page}");
    assert_has!(page, "offset=102");
}

#[tokio::test]
async fn searches_pass_over_what_is_ignored_generated_binary_or_elsewhere() {
    let user = User::new(&[]).await;
    for path in ["src/a.rs", ".github/ci.yml", "ignored/a", "node_modules/a", ".git/config", "../outside/a"] {
        user.write(path, "before\r\nf(x.*)\r\nafter\r\n");
    }
    user.write(".gitignore", "ignored\n");
    user.write("binary", "\0f(x.*)");
    symlink("../outside", user.work.join("link")).unwrap();
    let [files, context, escape] = user
        .run_calls([
            call("grep_files", json!({"pattern": "f(x.*)", "mode": "files_with_matches"})),
            call("grep_files", json!({"pattern": "f(x", "include": "*.js, *.rs", "context_lines": 1})),
            call("glob_files", json!({"pattern": "../**"})),
        ])
        .await;
    assert!(files.starts_with(".github/ci.yml\nsrc/a.rs\n\n"), "{files}");
    assert!(context.starts_with("src/a.rs-1-before\nsrc/a.rs:2:f(x.*)\nsrc/a.rs-3-after\n\n"), "{context}");
    assert_has!(files, "skipped: 1 (node_modules)");
    assert_has!(escape, "cannot leave");
}

#[tokio::test]
async fn a_question_finds_the_line_by_its_words() {
    let user = User::new(&[]).await;
    user.write("http.js", format!("{}function retryFailedRequest() {{}}\n", "let a;\n".repeat(40)));
    user.write("notes.md", "A request is a request.");
    user.write("other.md", "Nothing.");
    let [found] = user.run_calls([call("semantic_search", json!({"query": "where are requests retried?"}))]).await;
    assert!(found.starts_with("http.js:41:function retryFailedRequest() {}\nnotes.md:1:"), "{found}");
    assert_lacks!(found, "other.md");
}

#[tokio::test]
async fn a_fifo_is_not_read() {
    let user = User::new(&[YOLO]).await;
    assert_has!(
        user.run_calls([exec("mkfifo fifo"), call_on_path("read_file", "fifo")]).await[1],
        "not a regular file"
    );
}

#[tokio::test]
async fn a_file_that_is_not_text_is_described_by_its_size() {
    let user = User::new(&[YOLO]).await;
    user.write("binary", b"caf\0");
    assert_has!(user.run_calls([call_on_path("read_file", "binary")]).await[0], "4 bytes");
}

#[tokio::test]
async fn a_read_only_file_is_described_and_not_overwritten() {
    let user = User::new(&[YOLO]).await;
    std::fs::set_permissions(user.write("locked", "kept"), Permissions::from_mode(0o444)).unwrap();
    let [info, written] = user.run_calls([call_on_path("file_info", "locked"), write("locked", "lost")]).await;
    assert_has!(info, "file, 4 bytes, mode 444");
    assert_has!(written, "read-only");
    assert_eq!(user.read("locked"), "kept");
}

#[tokio::test]
async fn a_folder_that_is_not_empty_is_not_deleted() {
    let user = User::new(&[YOLO]).await;
    user.write("full/a", "");
    assert_has!(user.run_calls([call_on_path("delete_file", "full")]).await[0], "not empty");
}

#[tokio::test]
async fn deleting_a_link_leaves_its_target() {
    let user = User::new(&[YOLO]).await;
    std::fs::set_permissions(user.write("locked", "kept"), Permissions::from_mode(0o444)).unwrap();
    symlink("locked", user.work.join("link")).unwrap();
    user.run_calls([call_on_path("delete_file", "link")]).await;
    assert_eq!((user.read("locked"), user.has("link")), ("kept".into(), false));
}

#[tokio::test]
async fn a_memory_is_saved_once_and_reaches_a_later_run() {
    let user = User::new(&[YOLO]).await;
    let save = || call("memory", json!({"action": "save", "fact": "Likes tabs"}));
    let [.., listed] = user.run_calls([save(), save(), call("memory", json!({"action": "list"}))]).await;
    assert_has!(listed, "Facts: 1.");
    user.run_calls([]).await;
    assert_has!(user.mock.last_model_request()["messages"][0], "Likes tabs");
}

#[tokio::test]
async fn the_projects_guide_reaches_the_model() {
    let user = User::new(&[YOLO]).await;
    user.write("AGENTS.md", "\u{feff}Run make.\r\n");
    user.run_calls([]).await;
    assert_has!(user.mock.last_model_request()["messages"][0], "follow:\\n\\nRun make.");
}

#[tokio::test]
async fn a_guide_that_links_to_a_file_outside_the_project_is_not_read() {
    let user = User::new(&[YOLO]).await;
    user.write("../diary", "Run make.");
    symlink("../diary", user.work.join("AGENTS.md")).unwrap();
    user.run_calls([]).await;
    assert_lacks!(user.mock.last_model_request(), "Run make");
}

#[tokio::test]
async fn a_key_is_not_overwritten_by_its_mask() {
    let user = User::new(&[YOLO]).await;
    user.write(".env", format!("KEY={SECRET}\n"));
    let edit = call("edit_file", json!({"path": ".env", "old_string": "KEY=", "new_string": "DEBUG=1\nKEY="}));
    let [masked, _] = user.run_calls([write(".env", "KEY=(a key)\nDEBUG=1\n"), edit]).await;
    assert_has!(masked, "real key");
    assert_eq!(user.read(".env"), format!("DEBUG=1\nKEY={SECRET}\n"));
}

#[tokio::test]
async fn a_destination_that_ends_in_a_slash_makes_no_file() {
    let user = User::new(&[YOLO]).await;
    user.write("a", "");
    let rename = call("rename_file", json!({"old_path": "a", "new_path": "docs/"}));
    for result in user.run_calls([rename, call("copy_file", json!({"source": "a", "destination": "docs/"}))]).await {
        assert_has!(result, "whole new path");
    }
    assert!(user.has("a") && !user.has("docs"));
}
