//! `write_file` and `edit_file`. What is written is exactly what was shown for approval.

use std::io::ErrorKind;

use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::{Context, Definition, Job, content, done, fail_early, line_ends, nearest, utf16};
use crate::agent::ToolError;
use crate::coding::permissions::{PermissionRequest, Risk};
use crate::coding::secrets::MASK;
use crate::coding::undo::Effect;
use crate::coding::workspace::{ResolvedPath, Zone};
use crate::util::files;

const MAX_BYTES: usize = 4 << 20;

pub const WRITE_FILE: Definition = Definition {
    name: "write_file",
    description: "Create a file with its folders, or replace all of it. For a part, use edit_file.",
    properties: || json!({"path": {"type": "string"}, "content": {"type": "string"}}),
    required: &["path", "content"],
    only_reads: false,
    prepare: |context, arguments| {
        change(context, &arguments, |_, old| line_ends::restyled(text(&arguments, "content"), old.unwrap_or_default()))
    },
};

pub const EDIT_FILE: Definition = Definition {
    name: "edit_file",
    description: "Replace old_string with new_string. old_string must be in the file exactly once, unless replace_all is set.",
    properties: || {
        json!({"path": {"type": "string"}, "old_string": {"type": "string", "minLength": 1}, "new_string": {"type": "string"},
        "replace_all": {"type": "boolean"}})
    },
    required: &["path", "old_string", "new_string"],
    only_reads: false,
    prepare: |context, arguments| {
        change(context, &arguments, |place, old| {
            let old = old.ok_or("There is no such file. Create it with write_file.")?;
            let wanted = text(&arguments, "old_string");
            line_ends::replace(old, wanted, text(&arguments, "new_string"), arguments["replace_all"] == true)?
                .ok_or_else(|| {
                    // Leave to write a file is no leave to read it.
                    let may_read =
                        place.zone == Zone::Inside && !context.permissions.is_refused(format!("read {}", place.shown));
                    let nearest = may_read.then(|| nearest::describe(&String::from_utf8_lossy(old), wanted)).flatten();
                    format!(
                        "old_string is not in the file. {}",
                        nearest.unwrap_or("Read the file, and copy the text exactly.".into())
                    )
                })
        })
    },
};

fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}

fn change(
    context: &Context,
    arguments: &Value,
    rewrite: impl FnOnce(&ResolvedPath, Option<&[u8]>) -> Result<Vec<u8>, String>,
) -> Result<Job, ToolError> {
    let place = context.workspace.locate(text(arguments, "path"))?;
    if place.is_meant_as_folder {
        return Err("That path is a folder's. Use create_folder, or name a file.".into());
    }
    let plan = current(&place).and_then(|old| {
        let checked = |old: Option<&[u8]>| match rewrite(&place, old)? {
            new if new.len() > MAX_BYTES => Err("A file of more than 4 MiB cannot be written.".into()),
            new if masks_a_key(context, old.unwrap_or_default(), &new) => Err(format!(
                "That would replace a real key with \"{MASK}\", which is only how it is shown to you. \
                Use edit_file on the other lines."
            )),
            new => Ok(new),
        };
        let new = match &old {
            Some(old) => utf16::rewritten(old, |old| checked(Some(old)))?,
            None => checked(None)?,
        };
        Ok((old, new))
    });
    let plan = fail_early(plan, place.zone)?;
    let shown = |bytes: &[u8]| encoding_rs::UTF_8.decode(bytes).0.into_owned();
    let change = plan.as_ref().ok().map(|(old, new)| (shown(old.as_deref().unwrap_or_default()), shown(new)));
    let request = PermissionRequest {
        change,
        ..PermissionRequest::new(format!("write {}", place.shown), Risk::of_changing(&place, &context.workspace))
    };
    Ok(Job::changing(Effect::Change(place.path.clone()), request, move |_| {
        let (old, new) = plan?;
        place.confirm()?;
        if current(&place)? != old {
            return Err(
                format!("{} has changed in the meantime, so it was not written. Read it again.", place.shown).into()
            );
        }
        files::replace(&place.path, &mut &new[..], None).map_err(|error| place.fault(error))?;
        done(format!("{} {}: {} bytes.", if old.is_some() { "Changed" } else { "Created" }, place.shown, new.len()))
    }))
}

fn masks_a_key(context: &Context, old: &[u8], new: &[u8]) -> bool {
    let count = |bytes, text: &str| memchr::memmem::find_iter(bytes, text).count();
    let mut keys = context.secrets.iter().map(ExposeSecret::expose_secret);
    count(new, MASK) > count(old, MASK) && keys.any(|key| count(new, key) < count(old, key))
}

fn current(place: &ResolvedPath) -> Result<Option<Vec<u8>>, String> {
    match content::read(&place.path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(place.fault(error)),
        Ok((_, size)) if size > MAX_BYTES as u64 => Err(format!("{} is larger than 4 MiB.", place.shown)),
        Ok((bytes, _)) => Ok(Some(bytes)),
    }
}
