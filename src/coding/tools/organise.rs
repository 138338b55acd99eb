//! `create_folder`, `rename_file`, `copy_file` and `delete_file`.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::{fs, io};

use serde_json::json;

use super::{Context, Definition, Job, content, done, fail_early};
use crate::agent::ToolError;
use crate::coding::permissions::{PermissionRequest, Risk};
use crate::coding::undo::Effect;
use crate::coding::workspace::{ResolvedPath, Zone};
use crate::util::files;

pub const CREATE_FOLDER: Definition = Definition {
    name: "create_folder",
    description: "Create a folder, with its parents.",
    properties: || json!({"path": {"type": "string"}}),
    required: &["path"],
    only_reads: false,
    prepare: |context, arguments| {
        let place = context.workspace.locate(arguments["path"].as_str().unwrap_or_default())?;
        Ok(Job::changing(
            Effect::Change(place.path.clone()),
            PermissionRequest::new(format!("create {}", place.shown), Risk::Low.in_zone(place.zone)),
            move |_| {
                place.confirm()?;
                fs::create_dir_all(&place.path).map_err(|error| place.fault(error))?;
                done(format!("The folder {} is there.", place.shown))
            },
        ))
    },
};

pub const RENAME_FILE: Definition = Definition {
    name: "rename_file",
    description: "Move or rename a file or a folder.",
    properties: || json!({"old_path": {"type": "string"}, "new_path": {"type": "string"}}),
    required: &["old_path", "new_path"],
    only_reads: false,
    prepare: |context, arguments| {
        let locate = |name: &str| {
            let place = context.workspace.locate_entry(arguments[name].as_str().unwrap_or_default())?;
            let least = if context.workspace.holds_protected(&place.path) { Zone::Protected } else { Zone::Inside };
            Ok::<_, String>(ResolvedPath { zone: place.zone.max(least), ..place })
        };
        let (from, to) = (locate("old_path")?, locate("new_path")?);
        transfer(context, "move", &["read", "write", "delete"], from, to, |from, to| {
            to.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::rename(&from.path, &to.path)
        })
    },
};

pub const COPY_FILE: Definition = Definition {
    name: "copy_file",
    description: "Copy one file. The destination is the new file's own path.",
    properties: || json!({"source": {"type": "string"}, "destination": {"type": "string"}}),
    required: &["source", "destination"],
    only_reads: false,
    prepare: |context, arguments| {
        let locate = |name: &str| context.workspace.locate(arguments[name].as_str().unwrap_or_default());
        transfer(context, "copy", &["read"], locate("source")?, locate("destination")?, |from, to| {
            let mut source = content::open(&from.path)?;
            let mode = source.metadata()?.permissions().mode() & 0o777;
            files::replace(&to.path, &mut source, (!to.path.exists()).then_some(mode))
        })
    },
};

pub const DELETE_FILE: Definition = Definition {
    name: "delete_file",
    description: "Delete a file, a link or an empty folder.",
    properties: || json!({"path": {"type": "string"}}),
    required: &["path"],
    only_reads: false,
    prepare: |context, arguments| {
        let place = context.workspace.locate_entry(arguments["path"].as_str().unwrap_or_default())?;
        let found = fail_early(facts(&place), place.zone)?;
        let risk = Risk::High("it deletes").in_zone(place.zone);
        Ok(Job::changing(
            Effect::Change(place.path.clone()),
            PermissionRequest::new(format!("delete {}", place.shown), risk),
            move |_| {
                place.confirm()?;
                let removed = if found?.is_dir() { fs::remove_dir(&place.path) } else { fs::remove_file(&place.path) };
                removed.map_err(|error| place.fault(error))?;
                done(format!("Deleted {}.", place.shown))
            },
        ))
    },
};

fn facts(place: &ResolvedPath) -> Result<fs::Metadata, String> {
    fs::symlink_metadata(&place.path).map_err(|error| place.fault(error))
}

/// `at_source` is what it amounts to for `from`.
fn transfer(
    context: &Context,
    verb: &str,
    at_source: &[&str],
    from: ResolvedPath,
    to: ResolvedPath,
    act: fn(&ResolvedPath, &ResolvedPath) -> io::Result<()>,
) -> Result<Job, ToolError> {
    let identity =
        |place: &ResolvedPath| facts(place).ok().map(|facts| (facts.ino(), facts.mtime(), facts.mtime_nsec()));
    let (zone, replaced) = (from.zone.max(to.zone), identity(&to));
    let plan = facts(&from).and_then(|source| match facts(&to) {
        Ok(found) if found.is_dir() => Err(format!("{} is a folder. Give the whole new path.", to.shown)),
        _ if to.is_meant_as_folder && !source.is_dir() => {
            Err("That path is a folder's. Give the file's whole new path.".into())
        }
        _ => Ok(()),
    });
    let plan = fail_early(plan, zone)?;
    let (word, risk) = if replaced.is_some() { ("over", Risk::High("it replaces a file")) } else { ("to", Risk::Low) };
    let action = format!("{verb} {:?} {word} {:?}", from.shown, to.shown);
    let implies = at_source.iter().map(|verb| format!("{verb} {}", from.shown)).chain([format!("write {}", to.shown)]);
    let risk = risk.max(Risk::of_changing(&to, &context.workspace)).in_zone(zone);
    let effect = match verb {
        "move" => Effect::Move { from: from.path.clone(), to: to.path.clone() },
        _ => Effect::Change(to.path.clone()),
    };
    Ok(Job::changing(
        effect,
        PermissionRequest { implies: implies.collect(), ..PermissionRequest::new(action.clone(), risk) },
        move |_| {
            plan.and(from.confirm()).and(to.confirm())?;
            if identity(&to) != replaced {
                return Err(format!("{} has changed in the meantime, so it was not replaced.", to.shown).into());
            }
            act(&from, &to).map_err(|error| format!("Could not {action}: {error}."))?;
            done(format!("Done: {action}."))
        },
    ))
}
