//! What a public key may ask for. Such a key stands in a web page, so anyone can use it.

use crate::access::{Caller, PublicKeyLimits, refused_to_public_key};
use crate::agent::Goal;
use crate::knowledge::BaseChoice;
use crate::transcript::{Content, Entry};
use crate::util::failure::Failure;
use crate::wire::RunRequest;

/// Refuses the fields that a public key may not send, and applies the key's own model and limits.
pub fn restrict(request: &mut RunRequest, limits: &PublicKeyLimits) -> Result<(), Failure> {
    let options = &request.options;
    let refused = [
        ("tools", request.declares_tools),
        ("x-kb", request.base != BaseChoice::Default),
        ("instructions", request.instructions.is_some()),
        ("text.format", request.format.is_some()),
        ("reasoning.effort", options.effort.is_some()),
        ("providerOptions", options.provider_options.is_some()),
        ("provider", options.provider.is_some()),
        ("fx.strategy", request.strategy.is_some()),
        ("fx.debug", request.debug),
        ("context_management", request.compact_threshold.is_some()),
        ("compaction_trigger", request.goal == Goal::Compact),
    ];
    let extensions = options.extensions.keys().map(|name| (name.as_str(), true));
    refused
        .into_iter()
        .chain(extensions)
        .find(|(_, is_used)| *is_used)
        .map_or(Ok(()), |(param, _)| Err(refused_to_public_key(param)))?;
    // SDKs insist on a model, so the one that is sent gives way rather than being refused.
    request.model = limits.model.clone();

    request.instructions = limits.instructions.clone();
    request.max_output_tokens = Some(request.max_output_tokens.unwrap_or(u64::MAX).min(limits.max_output_tokens));
    request.may_truncate = true;
    Ok(())
}

/// A public key may add only text messages to a conversation, up to its limit on characters.
pub fn check_input<'e>(caller: &Caller, entries: impl Iterator<Item = &'e Entry>) -> Result<(), Failure> {
    let Some(limits) = caller.public_limits() else { return Ok(()) };
    let mut chars = 0;
    for entry in entries {
        match entry {
            Entry::User(content) => {
                for piece in content {
                    let Content::Text(text) = piece else { return Err(refused_to_public_key("input_image")) };
                    chars += text.chars().count() + 1;
                }
            }
            Entry::Assistant(reply) if reply.calls.is_empty() => chars += reply.text.chars().count() + 1,
            Entry::Instruction(_) => return Err(refused_to_public_key("system or developer messages").param("input")),
            Entry::Compaction(_) => return Err(refused_to_public_key("compaction").param("input")),
            Entry::Assistant(_) | Entry::ToolResult(_) => {
                return Err(refused_to_public_key("tool calls").param("input"));
            }
        }
    }
    if chars > limits.max_input_chars + 1 {
        return Err(Failure::invalid(
            "input",
            format!("The input is longer than this key's {} characters.", limits.max_input_chars),
        )
        .code("input_too_long"));
    }
    Ok(())
}
