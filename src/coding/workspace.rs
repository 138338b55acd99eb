//! Where a path really leads, and whether that is in the workspace.

use std::ffi::OsStr;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::secrets::is_secret_file;

pub const GUIDE: &str = "AGENTS.md";
const MAX_LINKS: usize = 40;
const MAX_PATH_BYTES: usize = 4096;
/// They hold keys, or programs that run later without anyone asking.
const PROTECTED_NAMES: &[&str] = &[
    ".git",
    ".ssh",
    ".bashrc",
    ".bash_profile",
    ".bash_login",
    ".profile",
    ".zshrc",
    ".zshenv",
    ".zprofile",
    "LaunchAgents",
];
/// The same, under `~/.config`.
const PROTECTED_SETTINGS: &[&str] = &["autostart", "fish", "systemd"];

#[derive(Clone, Debug)]
pub struct Workspace {
    pub root: PathBuf,
    /// `FX_HOME`, which holds the key and the permissions.
    pub state: PathBuf,
    pub user_home: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    Inside,
    Protected,
    Outside,
}

/// A path with no link and no `..` in it.
#[derive(Clone, Debug)]
pub struct ResolvedPath {
    pub path: PathBuf,
    /// Relative, if it is in the workspace.
    pub shown: String,
    pub zone: Zone,
    /// It was written as `docs/`, and must not become a file named `docs`.
    pub is_meant_as_folder: bool,
}

impl Workspace {
    pub fn new(root: &Path, state: &Path, user_home: Option<&Path>) -> io::Result<Self> {
        let real = |path| resolve(&std::path::absolute(path)?);
        Ok(Self { root: real(root)?, state: real(state)?, user_home: user_home.map(real).transpose()? })
    }

    pub fn locate(&self, written: &str) -> Result<ResolvedPath, String> {
        resolve(&self.absolute(written)?)
            .map(|path| self.place(path, written))
            .map_err(|error| format!("{written}: {error}"))
    }

    /// The same, but a link at the end stands for itself.
    pub fn locate_entry(&self, written: &str) -> Result<ResolvedPath, String> {
        let path = self.absolute(written)?;
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return self.locate(written) };
        resolve(folder)
            .map(|folder| self.place(folder.join(name), written))
            .map_err(|error| format!("{written}: {error}"))
    }

    pub fn absolute(&self, written: &str) -> Result<PathBuf, String> {
        if written.len() > MAX_PATH_BYTES || written.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL."));
        }
        let join = |written: &str| match (Path::new(written).strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.root.join(written),
        };
        // Stray space is meant only if there is a file of that name.
        Ok(Some(join(written)).filter(|path| path.symlink_metadata().is_ok()).unwrap_or_else(|| join(written.trim())))
    }

    fn place(&self, path: PathBuf, written: &str) -> ResolvedPath {
        let is_meant_as_folder = written.trim_end().ends_with('/');
        ResolvedPath { shown: self.shown(&path), zone: self.zone(&path), path, is_meant_as_folder }
    }

    pub fn shown(&self, path: &Path) -> String {
        let shown = path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy();
        if shown.is_empty() { ".".into() } else { shown.into_owned() }
    }

    /// The root of the repository that the workspace is in, or else the workspace's own.
    pub fn project(&self) -> &Path {
        repository_of(&self.root).unwrap_or(&self.root)
    }

    /// Where the project's instructions lead, from its root down to the workspace.
    pub fn guides(&self) -> Vec<Result<ResolvedPath, String>> {
        let guide = |folder: &Path| {
            let names = std::fs::read_dir(folder).ok()?.flatten().map(|entry| entry.file_name());
            let path = folder.join(names.filter(|name| name.eq_ignore_ascii_case(GUIDE)).min()?);
            Some(
                resolve(&path).map(|real| self.place(real, "")).map_err(|error| format!("{}: {error}", path.display())),
            )
        };
        let project = self.project();
        Vec::from_iter(self.root.ancestors().take_while(|folder| folder.starts_with(project)))
            .into_iter()
            .rev()
            .filter_map(guide)
            .collect()
    }

    pub fn zone(&self, path: &Path) -> Zone {
        match path.starts_with(&self.root) {
            false => Zone::Outside,
            true if self.is_protected(path) => Zone::Protected,
            true => Zone::Inside,
        }
    }

    /// In the workspace or not, and even if the workspace itself lies in such a folder.
    pub fn is_protected(&self, path: &Path) -> bool {
        // Some file systems ignore letter case.
        let is_in = |list: &[&str], name: &OsStr| list.iter().any(|listed| name.eq_ignore_ascii_case(listed));
        let is_dotfile = |home: &PathBuf| {
            let Ok(rest) = path.strip_prefix(home) else { return false };
            let setting = rest.strip_prefix(".config").ok().and_then(|rest| rest.iter().next());
            // A project may well live in ~/.dotfiles or ~/.config/nvim.
            let is_project = path.starts_with(&self.root) && !home.starts_with(&self.root);
            rest.as_os_str().as_encoded_bytes().starts_with(b".")
                && (!is_project || setting.is_some_and(|name| is_in(PROTECTED_SETTINGS, name)))
        };
        path.iter().any(|name| is_in(PROTECTED_NAMES, name))
            || self.user_home.as_ref().is_some_and(is_dotfile)
            || path.starts_with(&self.state)
            || is_secret_file(path)
    }

    /// Moving it would take what is protected out of its place.
    pub fn holds_protected(&self, path: &Path) -> bool {
        [&self.root, &self.state].into_iter().chain(&self.user_home).any(|kept| kept.starts_with(path))
    }
}

impl ResolvedPath {
    /// Time passes while the user decides, and a link may have appeared.
    pub fn confirm(&self) -> Result<(), String> {
        match self.path.parent() {
            Some(folder) if resolve(folder).ok().as_deref() != Some(folder) => {
                Err(format!("{} leads elsewhere than when the call was checked. Call again.", self.shown))
            }
            _ => Ok(()),
        }
    }

    pub fn fault(&self, error: io::Error) -> String {
        format!("{}: {error}", self.shown)
    }
}

/// The root of the git repository that a folder is in.
pub fn repository_of(folder: &Path) -> Option<&Path> {
    folder.ancestors().find(|folder| folder.join(".git").exists())
}

/// As `canonicalize`, but the path need not exist, and a link that leads nowhere is still followed.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(PathBuf::from("/"), path, &mut 0)
}

fn follow(mut real: PathBuf, path: &Path, links: &mut usize) -> io::Result<PathBuf> {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            other => real.push(other),
        }
        if let Ok(target) = real.read_link() {
            *links += 1;
            if *links > MAX_LINKS {
                return Err(io::Error::other("its links form a loop"));
            }
            real.pop();
            real = follow(real, &target, links)?;
        }
    }
    Ok(real)
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_is_judged_by_where_it_leads() {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().join("work");
        std::fs::create_dir_all(root.join("src")).unwrap();
        for (name, target) in [("out", ".."), ("dangling", "../new"), ("hooks", ".git/hooks"), ("loop", "loop")] {
            symlink(target, root.join(name)).unwrap();
        }
        let workspace = Workspace::new(&root, &root.join("state"), Some(home.path())).unwrap();
        let zones = [
            (Zone::Inside, &["", " src/new.rs ", "out/work/src", "~/work/a", "missing/../src", ".gitignore"][..]),
            (Zone::Protected, &[".git", "a/.GIT/config", "hooks/pre-commit", "state/auth.json"]),
            (Zone::Outside, &["..", "../work2", "out/x", "dangling", "missing/../out/x", "out/../work", "~", "/"]),
        ];
        for (zone, paths) in zones {
            paths.iter().for_each(|path| assert_eq!(workspace.locate(path).unwrap().zone, zone, "{path}"));
        }
        assert_eq!(workspace.locate_entry("out").unwrap().zone, Zone::Inside);
        assert!(workspace.locate("loop").unwrap_err().contains("loop"));

        for (start, path, zone) in [
            ("", ".config/nvim/init.lua", Zone::Protected),
            (".config", "nvim/init.lua", Zone::Inside),
            (".config", "autostart/x", Zone::Protected),
            (".ssh", "config", Zone::Protected),
            ("other/.git", "hooks/pre-commit", Zone::Protected),
        ] {
            let workspace = Workspace::new(&home.path().join(start), &root, Some(home.path())).unwrap();
            assert_eq!(workspace.locate(path).unwrap().zone, zone, "{start} {path}");
        }
    }
}
