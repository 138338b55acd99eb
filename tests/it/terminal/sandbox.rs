//! `fx-agent sandbox`, against a stand-in engine that notes what it is asked.

use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};

use super::*;
use crate::{assert_has, assert_lacks};

const ENGINE: &str = r#"#!/bin/sh
[ "$1" = "$FAILS" ] && echo 'no luck' >&2 && exit 1
case $1 in
  run) echo "$* key=$FX_API_KEY" && exit 42 ;;
  build) echo "$*" * ;;
esac
"#;
const NOBODY: u32 = 65534;

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

async fn user_with(engine: &str) -> User {
    let mut user = User::new(&[("FX_API_KEY", ""), ("PROXY_API_KEY", "servers"), ("FX_DATABASE_URL", "none")]).await;
    // Written by another process, since a file that this one has open may be held by a fork, and then cannot be run.
    let install = format!("mkdir ../bin && cat > ../bin/{engine} && chmod 755 ../bin/* && cp '{PROGRAM}' ../bin");
    assert_eq!(Output::with_stdin(user.command("sh", &["-c", &install]), ENGINE).await.code, 0);
    std::fs::set_permissions(&user.home, Permissions::from_mode(0o777)).unwrap();
    user.set("PATH", user.home.join("bin").to_str().unwrap());
    user
}

/// As an ordinary user, whoever runs the tests.
async fn run(user: &User, arguments: &[&str], input: &str) -> Output {
    let mut command = user.command(user.home.join("bin/fx-agent"), arguments);
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    Output::with_stdin(command, input).await
}

#[tokio::test]
async fn the_engine_gets_exactly_this_command_and_the_key_in_its_environment() {
    let user = user_with("docker").await;
    [".git/config", ".git/hooks/a"].iter().for_each(|path| drop(user.write(path, "")));
    run(&user, &["setup"], "saved-key").await;
    let ran = run(
        &user,
        &["sandbox", "--memory", "8G", "--cpus", "1.5", "--pids", "99", "--host-gateway", "ask", "--json", "a"],
        "",
    )
    .await;

    let project = std::fs::read_dir(user.home.join(".fx-agent/sandbox")).unwrap().next().unwrap().unwrap().path();
    let (uid, gid) = if is_root() {
        (NOBODY, NOBODY)
    } else {
        (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw())
    };
    let (work, home, version) = (user.work.display(), project.join("home"), env!("CARGO_PKG_VERSION"));
    let expected = format!(
        "run --rm --read-only --init --tmpfs /tmp:rw,exec,nosuid,nodev --workdir /workspace --user {uid}:{gid} --group-add {gid} \
        --security-opt no-new-privileges:true --cap-drop ALL --network bridge \
        --add-host host.docker.internal:host-gateway --memory 8g --cpus 1.5 --pids-limit 99 \
        --mount type=bind,src={work},dst=/workspace --mount type=bind,src={work}/.git,dst=/workspace/.git \
        --mount type=bind,src={work}/.git/hooks,dst=/workspace/.git/hooks,readonly \
        --mount type=bind,src={work}/.git/config,dst=/workspace/.git/config,readonly \
        --mount type=bind,src={},dst=/home/fx -e HOME=/home/fx -e TERM=xterm-256color -e FX_PERMISSION_MODE=yolo \
        -e FX_MAX_STEPS=100 -e FX_MODEL=scripted -e FX_API_KEY -e FX_GATEWAY_BASE_URL -e SEARCH_PROVIDER -e SEARCH_BASE_URL \
        -e FX_FETCH_ALLOW -i fx-agent:{version} fx-agent ask --json a key=saved-key\n",
        home.display()
    );
    assert_eq!((ran.code, ran.stdout), (42, expected));
    assert_eq!(home.metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[tokio::test]
async fn the_stricter_options_reach_podman() {
    let user = user_with("podman").await;
    let options = "sandbox --offline --read-only-workspace --ephemeral --ask --model m --steps 0 --image a/b:1 -- -c";
    let shown = run(&user, &options.split(' ').collect::<Vec<_>>(), "").await.stdout;
    assert_has!(shown, "--network none --userns keep-id --tmpfs /home/fx:", "dst=/workspace,readonly -e");
    assert_has!(shown, "MODE=ask -e FX_MAX_STEPS=0 -e FX_MODEL=m ", "a/b:1 fx-agent -c key=\n");
    assert!(!user.has("../.fx-agent"));
}

#[tokio::test]
async fn build_image_gives_the_engine_a_dockerfile_and_the_program() {
    let user = user_with("podman").await;
    assert_has!(
        run(&user, &["sandbox", "--build-image"], "").await.stdout,
        "build --tag fx-agent:",
        "Dockerfile fx-agent"
    );
}

/// Why the sandbox does not start with these options. It must have created nothing and asked no model.
async fn refusal(user: &User, options: &[&str]) -> String {
    let ran = run(user, &[&["sandbox"], options, &["ask", "a"]].concat(), "").await;
    assert!(ran.stdout.is_empty() && !user.has(&user.home.join(".fx-agent").to_string_lossy()));
    assert!(user.mock.model_requests().is_empty());
    ran.refusal()
}

#[tokio::test]
async fn an_unsafe_or_malformed_invocation_is_refused_with_its_cause() {
    let user = user_with("docker").await;
    for options in [
        ["--network", "host"],
        ["--network", "container:a"],
        ["--memory", "much"],
        ["--ask", "--auto"],
        ["--pids", "0"],
    ] {
        assert_has!(refusal(&user, &options).await, options[0]);
    }
    assert_has!(refusal(&user, &["--image=--privileged"]).await, "image's name");
    if is_root() {
        assert_has!(user.run(&["sandbox"]).await.refusal(), "as root");
    }
}

#[tokio::test]
async fn an_engine_that_is_missing_stopped_or_without_the_image_is_reported() {
    let mut user = user_with("docker").await;
    assert_has!(refusal(&user, &["--engine", "podman"]).await, "podman was not found");
    for (fails, cause) in [("info", "not running"), ("image", "--build-image")] {
        user.set("FAILS", fails);
        assert_has!(refusal(&user, &[]).await, cause);
    }
}

#[tokio::test]
async fn a_workspace_that_is_unsafe_to_mount_is_refused_with_its_cause() {
    let mut user = user_with("docker").await;
    let _socket = std::os::unix::net::UnixListener::bind(user.work.join("docker.sock")).unwrap();
    assert_has!(refusal(&user, &[]).await, "socket");
    symlink("/etc", user.home.join("linked")).unwrap();
    for (folder, cause) in [("a,b", "comma"), (".ssh/sub", "keys"), ("linked", "system"), (".", "home folder")] {
        user.work = user.home.join(folder);
        std::fs::create_dir_all(&user.work).unwrap();
        assert_has!(refusal(&user, &[]).await, cause);
    }
}

#[tokio::test]
async fn a_dry_run_needs_no_engine_and_mounts_no_link() {
    let user = User::new(&[("PATH", "/nowhere")]).await;
    user.write(".git/config", "");
    symlink(&user.home, user.work.join(".git/hooks")).unwrap();
    let shown = user.run(&["sandbox", "--dry-run", "ask", "it's $a"]).await.stdout;
    assert_eq!(shlex::split(&shown).unwrap().last().unwrap(), "it's $a");
    assert_has!(shown, "docker run ", "dst=/workspace/.git,readonly");
    assert_lacks!(shown, "hooks", SECRET);
}

#[tokio::test]
async fn a_mode_that_the_user_has_set_holds_inside() {
    let user = user_with("docker").await;
    user.write("../.fx-agent/settings.json", r#"{"permission_mode": "auto"}"#);
    assert_has!(user.run(&["sandbox", "--dry-run"]).await.stdout, "FX_PERMISSION_MODE=auto");
}
