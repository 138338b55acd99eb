//! What a public key may ask for. Such a key stands in a web page, so anyone can use it.

use crate::access::{Caller, refused_to_public_key};
use crate::agent::Goal;
use crate::knowledge::BaseChoice;
use crate::transcript::{Content, Entry};
use crate::util::failure::{CONTEXT_FULL, Failure, NO_TOOLS};
use crate::wire::RunRequest;

/// Refuses the fields that a public key may not send.
pub fn restrict(request: &mut RunRequest) -> Result<(), Failure> {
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
    request.model = None;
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

/// The upstream's errors are about the operator's account, which the holder of a public key must not see.
pub fn hide_from_visitor(failure: Failure) -> Failure {
    if failure.has_code(CONTEXT_FULL) {
        return Failure::invalid("input", "The conversation is too long for the model.").code(CONTEXT_FULL);
    }
    tracing::warn!(
        status = failure.status.as_u16(),
        code = failure.code,
        cause = failure.cause_for_log(),
        "the upstream failed a public key's run. Run fx-proxy doctor"
    );
    let hidden = Failure::bad_gateway("The model is not available. Try again later.").do_not_retry();
    // The loop can still turn to another model, or answer without tools.
    let hidden = Failure { outage: failure.outage, ..hidden };
    if failure.has_code(NO_TOOLS) { hidden.code(NO_TOOLS) } else { hidden }
}
