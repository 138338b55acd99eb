//! What a key that is in a web page may ask for.

use super::RunRequest;
use crate::access::{Caller, Pinned, not_public};
use crate::knowledge::Binding;
use crate::transcript::{Content, Entry};
use crate::util::failure::Failure;

pub(super) fn pin(request: &mut RunRequest, pinned: &Pinned) -> Result<(), Failure> {
    let options = &request.options;
    let refused = [
        ("tools", request.declares_tools),
        ("x-kb", request.base != Binding::Default),
        ("instructions", request.instructions.is_some()),
        ("text.format", request.format.is_some()),
        ("reasoning.effort", options.effort.is_some()),
        ("providerOptions", options.provider_options.is_some()),
        ("provider", options.provider.is_some()),
        ("fx.strategy", request.strategy.is_some()),
        ("fx.debug", request.debug),
    ];
    let extensions = options.extensions.keys().map(|name| (name.as_str(), true));
    refused
        .into_iter()
        .chain(extensions)
        .find(|(_, is_used)| *is_used)
        .map_or(Ok(()), |(param, _)| Err(not_public(param)))?;
    // SDKs insist on a model, so the one that is sent gives way rather than being refused.
    request.model = pinned.model.clone();
    request.base = Binding::Named(pinned.base.clone());
    request.instructions = pinned.instructions.clone();
    request.max_output_tokens = Some(request.max_output_tokens.unwrap_or(u64::MAX).min(pinned.max_output_tokens));
    request.may_truncate = true;
    Ok(())
}

/// Checks what the caller adds to the conversation.
pub fn check_input<'e>(caller: &Caller, entries: impl Iterator<Item = &'e Entry>) -> Result<(), Failure> {
    let Some(pinned) = caller.pinned() else { return Ok(()) };
    let mut chars = 0;
    for entry in entries {
        match entry {
            Entry::User(content) => {
                for piece in content {
                    let Content::Text(text) = piece else { return Err(not_public("input_image")) };
                    chars += text.chars().count() + 1;
                }
            }
            Entry::Assistant(reply) if reply.calls.is_empty() => chars += reply.text.chars().count() + 1,
            Entry::Instruction(_) => return Err(not_public("system or developer messages").param("input")),
            Entry::Assistant(_) | Entry::ToolResult(_) => return Err(not_public("tool calls").param("input")),
        }
    }
    if chars > pinned.max_input_chars + 1 {
        return Err(Failure::invalid(
            "input",
            format!("The input is longer than this key's {} characters.", pinned.max_input_chars),
        ));
    }
    Ok(())
}
