//! The tools that read, search and change files.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::{assert_has, assert_lacks};

#[tokio::test]
async fn an_edit_keeps_the_files_mode_line_ends_and_links() {
    let user = User::new(&[]).await;
    let script = user.write("run.sh", "\u{feff}list[s1]\r\ntwo\r\ntwo\r\n");
    std::fs::set_permissions(&script, Permissions::from_mode(0o750)).unwrap();
    symlink("run.sh", user.work.join("link")).unwrap();
    let edit = |old: &str| call("edit_file", json!({"path": "link", "old_string": old, "new_string": "1\n2"}));
    let [shown, ambiguous, _] = user.does([at("read_file", "link"), edit("two"), edit("list[s1]\ntwo")]).await;
    assert_has!(shown, "1\tlist[s1]\n2\ttwo\n");
    assert_has!(ambiguous, "2 times");
    assert_eq!(user.read("run.sh"), "\u{feff}1\r\n2\r\ntwo\r\n");

    let copy = call("copy_file", json!({"source": "run.sh", "destination": "a/b.sh"}));
    user.does([write("run.sh", "new\n"), copy, call("rename_file", json!({"old_path": "a", "new_path": "c/d"}))]).await;
    assert_eq!(user.read("c/d/b.sh"), "\u{feff}new\r\n");
    let mode = |path| user.work.join(path).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("run.sh"), mode("c/d/b.sh"), user.work.join("link").is_symlink()), (0o750, 0o750, true));
}

#[tokio::test]
async fn every_result_is_bounded_and_says_how_to_go_on() {
    let user = User::new(&[]).await;
    user.write("wide.txt", format!("{}\n", "x".repeat(3000)).repeat(60));
    user.write("long.txt", "hit\n".repeat(500));
    user.write("huge.txt", "hit\n".repeat(60_000));
    (0..120).for_each(|n| drop(user.write(&format!("many/{n:03}.rs"), "")));
    let [wide, long, listed, globbed, page] = user
        .does([
            at("read_file", "wide.txt"),
            at("read_file", "long.txt"),
            at("list_files", "many"),
            call("glob_files", json!({"pattern": "*.rs"})),
            call("grep_files", json!({"pattern": "HIT", "case_insensitive": "true", "offset": 100, "head_limit": 2})),
        ])
        .await;
    assert_has!(wide, "line cut: 3000 bytes", "start_line=12.");
    assert_has!(long, "Lines 1 to 400 of 500", "start_line=401");
    assert_has!(listed, "099.rs\n", "Cut at 100 of 120");
    assert_has!(globbed, "many/000.rs", "files: 120. Cut at 100");
    assert!(page.starts_with("long.txt:101:hit\nlong.txt:102:hit\n\n"), "{page}");
    assert_has!(page, "offset=102", "(huge.txt)");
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
        .does([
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
    let [found] = user.does([call("semantic_search", json!({"query": "where are requests retried?"}))]).await;
    assert!(found.starts_with("http.js:41:function retryFailedRequest() {}\nnotes.md:1:"), "{found}");
    assert_lacks!(found, "other.md");
}

#[tokio::test]
async fn odd_files_are_refused_or_described() {
    let user = User::new(&[YOLO]).await;
    user.write("full/latin1", b"caf\xe9");
    std::fs::set_permissions(user.write("locked", "kept"), Permissions::from_mode(0o444)).unwrap();
    symlink("locked", user.work.join("link")).unwrap();
    let [_, fifo, binary, info, locked, full, _] = user
        .does([
            exec("mkfifo fifo"),
            at("read_file", "fifo"),
            at("read_file", "full/latin1"),
            at("file_info", "locked"),
            write("locked", "lost"),
            at("delete_file", "full"),
            at("delete_file", "link"),
        ])
        .await;
    assert_has!(fifo, "not a regular file");
    assert_has!(binary, "4 bytes");
    assert_has!(info, "file, 4 bytes, mode 444");
    assert_has!(locked, "read-only");
    assert_has!(full, "not empty");
    assert_eq!((user.read("locked"), user.has("link")), ("kept".into(), false));
}

#[tokio::test]
async fn the_guide_and_memories_reach_the_model_but_a_linked_private_file_does_not() {
    let user = User::new(&[YOLO]).await;
    let save = || call("memory", json!({"action": "save", "fact": "Likes tabs"}));
    let [.., listed] = user.does([save(), save(), call("memory", json!({"action": "list"}))]).await;
    assert_has!(listed, "Facts: 1.");
    let guide = user.write("AGENTS.md", "\u{feff}Run make.\r\n");
    user.does([]).await;
    assert_has!(user.world.last_request()["messages"][0], "follow:\\n\\nRun make.", "Likes tabs");

    std::fs::rename(&guide, user.home.join("diary")).unwrap();
    symlink("../diary", guide).unwrap();
    user.does([]).await;
    assert_lacks!(user.world.last_request(), "Run make");
}

#[tokio::test]
async fn a_key_is_not_overwritten_by_its_mask_and_a_folders_path_makes_no_file() {
    let user = User::new(&[YOLO]).await;
    user.write(".env", format!("KEY={SECRET}\n"));
    let [masked, _, moved, copied] = user
        .does([
            write(".env", "KEY=(a key)\nDEBUG=1\n"),
            call("edit_file", json!({"path": ".env", "old_string": "KEY=", "new_string": "DEBUG=1\nKEY="})),
            call("rename_file", json!({"old_path": ".env", "new_path": "docs/"})),
            call("copy_file", json!({"source": ".env", "destination": "docs/"})),
        ])
        .await;
    assert_has!(masked, "real key");
    assert_eq!(user.read(".env"), format!("DEBUG=1\nKEY={SECRET}\n"));
    assert!(moved.contains("whole new path") && copied.contains("whole new path") && !user.has("docs"));
}
