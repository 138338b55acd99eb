//! The folders that are no project, and are never mounted.

use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use crate::coding::{Workspace, resolve};

/// Refused with all that is in them.
const SYSTEM: &str = "/bin /boot /dev /etc /lib /lib32 /lib64 /proc /root /run /sbin /sys /usr /var /private \
    /System /Library /Applications /opt/homebrew";
/// What is in them is other people's or other projects', but one of their folders may be a project.
const HOLDERS: &str = "/tmp /var/tmp /var/www /var/folders /usr/src /usr/local/src /private/tmp /private/var/folders \
    /opt /srv /mnt /media /Volumes";
const HOMES: &str = "/home /Users /var/home";
/// Refused wherever they are.
const KEY_FOLDERS: &str = ".ssh .gnupg .aws .azure .kube .docker .git";
const SETTINGS_FOLDERS: &str = ".config .local Library";
const SOCKETS: &str = "docker.sock podman.sock run/docker.sock var/run/docker.sock podman/podman.sock";

pub fn check(workspace: &Workspace) -> Result<(), String> {
    let refuse = |why| format!("{} is not mounted, as it {why}. Start in a project's folder", workspace.root.display());
    danger(workspace).map(refuse).map_or(Ok(()), Err)
}

fn danger(Workspace { root, state, user_home }: &Workspace) -> Option<&'static str> {
    let any = |list: &str, test: &dyn Fn(&Path) -> bool| list.split_whitespace().map(Path::new).any(test);
    let home = user_home.as_deref().filter(|home| home.parent().is_some());
    // One of them may be a link to a folder elsewhere.
    let overlaps = |name: &Path| {
        home.and_then(|home| resolve(&home.join(name)).ok())
            .is_some_and(|own| root.starts_with(&own) || own.starts_with(root))
    };
    let is_below = |folder: &Path| root.starts_with(folder) && root != folder;
    let has_an_owner = home.is_some_and(is_below) || any(HOLDERS, &is_below) || any(HOMES, &is_below);
    let is_socket = |name: &Path| root.join(name).metadata().is_ok_and(|facts| facts.file_type().is_socket());
    let dangers = [
        (
            home.is_some_and(|home| home.starts_with(root))
                || any(HOMES, &|homes| homes.starts_with(root) || root.parent() == Some(homes)),
            "is a home folder, or holds one",
        ),
        (
            any(HOLDERS, &|holder| holder.starts_with(root))
                || !has_an_owner && any(SYSTEM, &|system| root.starts_with(system)),
            "belongs to the system",
        ),
        (
            any(KEY_FOLDERS, &|name| overlaps(name) || root.iter().any(|part| part == name))
                || any(SETTINGS_FOLDERS, &overlaps),
            "holds keys or settings",
        ),
        (root.starts_with(state) || state.starts_with(root), "overlaps FX_HOME, which holds the key"),
        (any(SOCKETS, &is_socket), "holds a container engine's socket"),
    ];
    dangers.into_iter().find_map(|(applies, why)| applies.then_some(why))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_project_is_mounted() {
        let is_refused = |root: &str, home: &str| {
            danger(&Workspace { root: root.into(), state: "/data/fx".into(), user_home: Some(home.into()) }).is_some()
        };
        let refused = "/ /etc /etc/ssh /usr/local /var/lib/docker /proc/1 /root/app /tmp /mnt /home /home/ann /home/bob /Users/bob \
            /home/ann/.ssh/sub /home/bob/.aws /home/ann/.config/app /home/ann/app/.git /data /data/fx/sessions";
        refused.split_whitespace().for_each(|root| assert!(is_refused(root, "/home/ann"), "{root}"));
        let projects =
            "/home/ann/app /home/ann/app/.config /tmp/app /var/www/site /usr/src/app /work /etcetera /data/app";
        projects.split(' ').for_each(|root| assert!(!is_refused(root, "/home/ann"), "{root}"));
        assert!(!is_refused("/root/app", "/root") && is_refused("/etc/ssh", "/"));
    }
}
