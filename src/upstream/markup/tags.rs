//! The tags of each model family. A new one is one row.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    Thinking,
    /// In any of the syntaxes that `calls` reads.
    Calls,
    /// It only frames a message.
    Nothing,
}

#[derive(Debug, PartialEq)]
pub struct Tag {
    pub open: &'static str,
    /// Empty if the tag lasts to the end of the reply, or holds nothing.
    pub close: &'static str,
    pub holds: Holds,
}

const fn thinking(open: &'static str, close: &'static str) -> Tag {
    Tag { open, close, holds: Holds::Thinking }
}

const fn calls(open: &'static str, close: &'static str) -> Tag {
    Tag { open, close, holds: Holds::Calls }
}

const fn frame(open: &'static str) -> Tag {
    Tag { open, close: "", holds: Holds::Nothing }
}

/// Every tag starts with one of these.
pub const FIRST_CHARS: [char; 3] = ['<', '[', '◁'];

#[rustfmt::skip]
const TAGS: &[Tag] = &[
    thinking("<think>", "</think>"),                                        // DeepSeek, Qwen, GLM
    thinking("<thinking>", "</thinking>"),
    thinking("<thought>", "</thought>"),                                    // EXAONE
    thinking("[THINK]", "[/THINK]"),                                        // Mistral
    thinking("<|channel>thought", "<channel|>"),                            // Gemma
    thinking("<|channel|>analysis<|message|>", "<|end|>"),                  // gpt-oss
    thinking("◁think▷", "◁/think▷"),                                        // Kimi
    thinking("<seed:think>", "</seed:think>"),                              // Seed
    thinking("<|START_THINKING|>", "<|END_THINKING|>"),                     // Command

    calls("<tool_call>", "</tool_call>"),                                   // Hermes, Qwen, GLM, SmolLM
    calls("<tool_response>", "</tool_response>"),                           // A small model's slip for the above
    calls("<tool_calls>", "</tool_calls>"),                                 // Jamba, Hunyuan
    calls("<function=", "</function>"),                                     // Llama, and Qwen without its outer tag
    calls("<|python_tag|>", "<|eom_id|>"),                                  // Llama 3
    calls("<|python_start|>", "<|python_end|>"),                            // Llama 4
    calls("[TOOL_CALLS]", ""),                                              // Mistral
    calls("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>"),                // DeepSeek V3
    calls("<｜DSML｜function_calls>", "</｜DSML｜function_calls>"),         // DeepSeek V3.2
    calls("<｜DSML｜tool_calls>", "</｜DSML｜tool_calls>"),                 // DeepSeek V4
    calls("<|tool_call>", "<tool_call|>"),                                  // Gemma
    calls("<start_function_call>", "<end_function_call>"),                  // FunctionGemma
    calls("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"),    // Kimi
    calls("<|channel|>commentary to=", "<|call|>"),                         // gpt-oss
    calls("<|channel|>analysis to=", "<|call|>"),
    calls("<|start|>assistant to=", "<|call|>"),
    calls("<|tool_call|>", "<|/tool_call|>"),                               // Granite, Phi
    calls("<|tool_call_start|>", "<|tool_call_end|>"),                      // LFM
    calls("<function_calls>", "</function_calls>"),                         // Claude, OLMo
    calls("<minimax:tool_call>", "</minimax:tool_call>"),                   // MiniMax
    calls("<seed:tool_call>", "</seed:tool_call>"),                         // Seed
    calls("<TOOLCALL>", "</TOOLCALL>"),                                     // Nemotron
    calls("<|START_ACTION|>", "<|END_ACTION|>"),                            // Command
    calls("[TOOL_REQUEST]", "[END_TOOL_REQUEST]"),                          // LM Studio's own template

    frame("<|start|>assistant"),                                            // gpt-oss
    frame("<|channel|>commentary<|message|>"),
    frame("<|channel|>final<|message|>"),
    frame("<|return|>"),
    frame("<|START_RESPONSE|>"),                                            // Command
    frame("<|END_RESPONSE|>"),
];

#[derive(Debug, PartialEq)]
pub enum Found {
    Open(&'static Tag),
    Close(&'static Tag),
    /// More text could still make a tag, or a longer one.
    Maybe,
    No,
}

/// The tag that `text` starts with. `at_end` says that no more text will come.
pub fn find(text: &str, at_end: bool) -> Found {
    let could_grow = |tag: &str| tag.len() > text.len() && tag.starts_with(text);
    if !text.starts_with(FIRST_CHARS) {
        return Found::No;
    }
    if !at_end && TAGS.iter().any(|tag| could_grow(tag.open) || could_grow(tag.close)) {
        return Found::Maybe;
    }
    let opened = TAGS.iter().filter(|tag| text.starts_with(tag.open)).max_by_key(|tag| tag.open.len());
    let closed = || TAGS.iter().find(|tag| !tag.close.is_empty() && text.starts_with(tag.close));
    opened.map(Found::Open).or_else(|| closed().map(Found::Close)).unwrap_or(Found::No)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tag_of_the_table_is_found() {
        for tag in TAGS {
            assert_eq!(find(tag.open, true), Found::Open(tag));
            assert!(tag.close.is_empty() || matches!(find(tag.close, true), Found::Close(_)), "{tag:?}");
        }
    }
}
