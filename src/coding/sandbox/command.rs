//! The arguments of `docker run`.

use std::io::IsTerminal;
use std::path::Path;

use super::Options;
use crate::coding::{Mode, Settings};

pub struct Launch<'a> {
    pub options: &'a Options,
    pub settings: &'a Settings,
    pub home: &'a Path,
    pub uid: u32,
    pub gid: u32,
    pub is_podman: bool,
}

/// A key from `auth.json` travels in a variable too.
pub fn key_variable(source: &'static str) -> &'static str {
    if source.ends_with("_KEY") { source } else { "FX_API_KEY" }
}

impl Launch<'_> {
    pub fn arguments(&self) -> Result<Vec<String>, String> {
        let Self { options, uid, gid, .. } = self;
        let network = if options.offline { "none" } else { options.network.as_deref().unwrap_or("bridge") };
        let always = format!(
            "run --rm --read-only --init --tmpfs /tmp:rw,exec,nosuid,nodev --workdir /workspace --user {uid}:{gid} \
            --group-add {gid} --security-opt no-new-privileges:true --cap-drop ALL --network {network}"
        );
        let mut words: Vec<_> = always.split(' ').map(str::to_owned).collect();
        let optional = [
            // Rootless Podman would otherwise map the uid to one that does not own the project.
            ("--userns", self.is_podman.then(|| "keep-id".into())),
            ("--add-host", options.host_gateway.then(|| "host.docker.internal:host-gateway".into())),
            ("--memory", options.memory.clone()),
            ("--cpus", options.cpus.map(|cpus| cpus.to_string())),
            ("--pids-limit", options.pids.map(|pids| pids.to_string())),
            ("--tmpfs", options.ephemeral.then(|| format!("/home/fx:rw,exec,nosuid,nodev,{}", self.own_tmpfs()))),
        ];
        let flags = optional.into_iter().filter_map(|(flag, value)| Some((flag, value?)));
        let mounts = self.mounts()?.into_iter().map(|mount| ("--mount", mount));
        let variables = self.variables().into_iter().map(|variable| ("-e", variable));
        words.extend(flags.chain(mounts).chain(variables).flat_map(|(flag, value)| [flag.to_owned(), value]));
        let input = self.input_flag(std::io::stdin().is_terminal(), std::io::stdout().is_terminal());
        words.extend(input.into_iter().chain([options.image.as_str(), "fx-agent"]).map(str::to_owned));
        words.extend(options.arguments.iter().cloned());
        Ok(words)
    }

    fn input_flag(&self, is_typed: bool, is_watched: bool) -> Option<&'static str> {
        let command = self.options.arguments.iter().find(|word| !word.starts_with('-'));
        match (is_typed, is_watched) {
            (true, true) => Some("-it"),
            // Without -t the keyboard arrives as a pipe, and `ask` would wait for its end.
            (true, false) if command.is_some_and(|command| command == "ask") => None,
            _ => Some("-i"),
        }
    }

    /// Podman's tmpfs takes no owner.
    fn own_tmpfs(&self) -> String {
        if self.is_podman { "mode=1777".into() } else { format!("uid={},gid={},mode=700", self.uid, self.gid) }
    }

    fn mounts(&self) -> Result<Vec<String>, String> {
        let root = &self.settings.workspace.root;
        let mut mounts = vec![bind(root, "/workspace", self.options.read_only_workspace)?];
        if !self.options.read_only_workspace {
            for (part, is_read_only) in git_parts(root)? {
                mounts.push(bind(&root.join(part), &format!("/workspace/{part}"), is_read_only)?);
            }
        }
        if !self.options.ephemeral {
            mounts.push(bind(self.home, "/home/fx", false)?);
        }
        Ok(mounts)
    }

    /// A bare name takes its value from the engine's environment, which keeps it off the command line.
    fn variables(&self) -> Vec<String> {
        let Self { options, settings, .. } = self;
        let mode = [(options.ask, Mode::Ask), (options.auto, Mode::Auto), (settings.is_mode_chosen, settings.mode)]
            .into_iter()
            .find(|(is_set, _)| *is_set);
        let mut variables = vec![
            "HOME=/home/fx".into(),
            "TERM=xterm-256color".into(),
            format!("FX_PERMISSION_MODE={}", mode.map_or(Mode::Yolo, |(_, mode)| mode).name()),
            format!("FX_MAX_STEPS={}", options.steps.unwrap_or(settings.max_steps)),
        ];
        variables.extend(options.model.as_ref().or(settings.model.as_ref()).map(|model| format!("FX_MODEL={model}")));
        variables.extend(settings.key.as_ref().map(|(_, source)| key_variable(source).to_owned()));
        variables.extend(settings.own_variables.iter().cloned());
        variables
    }
}

/// Git on the host runs what the hooks and the config say. `.git` is a mount of its own so that it
/// cannot be swapped for another.
fn git_parts(root: &Path) -> Result<Vec<(&'static str, bool)>, String> {
    let kind = |part: &str| root.join(part).symlink_metadata().ok().map(|facts| facts.file_type());
    let can_be_mounted = |part| kind(part).is_some_and(|kind| !kind.is_symlink());
    let parts = [".git/hooks", ".git/config"];
    match kind(".git") {
        None => Ok(Vec::new()),
        Some(kind) if kind.is_symlink() => Err(".git is a link, so it cannot be protected in the sandbox".into()),
        // A missing part could be created, and a link would mount what it leads to.
        Some(_) if !parts.into_iter().all(can_be_mounted) => {
            let others = parts.into_iter().filter(|part| can_be_mounted(part));
            Ok([".git"].into_iter().chain(others).map(|part| (part, true)).collect())
        }
        Some(_) => Ok([(".git", false)].into_iter().chain(parts.map(|part| (part, true))).collect()),
    }
}

fn bind(source: &Path, target: &str, is_read_only: bool) -> Result<String, String> {
    let is_safe = |text: &&str| !text.contains(|c: char| c == ',' || c == '"' || c.is_control());
    let unsafe_path = || format!("{source:?} cannot be mounted: it has a comma, a quote or a control character");
    let source = source.to_str().filter(is_safe).ok_or_else(unsafe_path)?;
    Ok(format!("type=bind,src={source},dst={target}{}", if is_read_only { ",readonly" } else { "" }))
}
