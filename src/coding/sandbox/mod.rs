//! `fx-agent sandbox`: this program again, in a container that sees one project. It never runs natively instead.

mod command;
mod engine;
mod options;
mod workspaces;

use std::os::unix::process::CommandExt;

use secrecy::ExposeSecret;

use self::command::Launch;
use self::engine::Engine;
pub use self::options::Options;
use super::Settings;
use crate::net;
use crate::util::{console, files, ids};

pub fn run(options: &Options, settings: &Settings) -> Result<(), Box<dyn std::error::Error>> {
    let engine = Engine::find(options.engine.as_deref());
    if options.build_image {
        return engine.build(options);
    }
    let workspace = &settings.workspace;
    workspaces::check(workspace)?;
    let project =
        workspace.state.join("sandbox").join(&ids::digest(workspace.root.as_os_str().as_encoded_bytes())[..16]);
    let (uid, gid) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let home = project.join("home");
    let arguments = Launch { options, settings, home: &home, uid, gid, is_podman: engine.is_podman() }.arguments()?;
    if options.dry_run {
        return Ok(console::say(&engine.shown(&arguments)?)?);
    }
    if uid == 0 {
        return Err(
            "the sandbox does not start as root, since the agent would be root in it. Use an ordinary user".into()
        );
    }
    engine.check(&options.image)?;
    if !options.ephemeral {
        files::create_private_folder(&home)
            .and_then(|()| std::fs::write(project.join("origin"), workspace.root.as_os_str().as_encoded_bytes()))
            .map_err(|error| format!("{}: {error}", home.display()))?;
    }
    if net::is_loopback(&settings.upstream.base_url) {
        console::note(
            "In the sandbox, FX_GATEWAY_BASE_URL's host is the container itself. Use host.docker.internal, with --host-gateway.",
        );
    }
    let mut command = engine.command();
    if let Some((key, source)) = &settings.key {
        command.env(command::key_variable(source), key.expose_secret());
    }
    Err(format!("{} could not be started: {}", engine.name, command.args(arguments).exec()).into())
}
