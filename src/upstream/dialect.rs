//! How upstreams differ in what they accept.

use url::Url;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub name: &'static str,
    host: &'static str,
    /// How the keys that its vendor issues begin.
    key_prefixes: &'static [&'static str],
    /// `max_completion_tokens` for `max_tokens`.
    pub completion_tokens: bool,
    /// `reasoning: {effort}` for `reasoning_effort`.
    pub nested_effort: bool,
    pub asks_for_caching: bool,
    pub takes_stream_options: bool,
    /// If not, it drops the fields that are not OpenAI's without a word.
    pub takes_extensions: bool,
    /// Its word for `tool_choice: "required"`, if it can be made to call a tool at all.
    pub required: Option<&'static str>,
    /// If not, tools are left out of a step that may not call them.
    pub obeys_choice_none: bool,
    pub takes_format_with_tools: bool,
    pub takes_json_schema: bool,
    pub needs_reasoning_content: bool,
    pub needs_thought_signature: bool,
    /// How many passages it can embed in one request, if that is known to be more than usual.
    pub embedding_batch: Option<usize>,
}

pub const GENERIC: Dialect = Dialect {
    name: "generic",
    host: "",
    key_prefixes: &[],
    takes_extensions: true,
    completion_tokens: false,
    nested_effort: false,
    asks_for_caching: false,
    takes_stream_options: true,
    required: Some("required"),
    obeys_choice_none: true,
    takes_format_with_tools: false,
    takes_json_schema: true,
    needs_reasoning_content: false,
    needs_thought_signature: false,
    embedding_batch: None,
};
pub const OLLAMA: Dialect = Dialect { name: "ollama", takes_extensions: false, obeys_choice_none: false, ..GENERIC };
pub const LLAMA_CPP: Dialect = Dialect { name: "llamacpp", obeys_choice_none: false, ..GENERIC };

#[rustfmt::skip]
const ALL: &[Dialect] = &[
    GENERIC,
    OLLAMA,
    LLAMA_CPP,
    Dialect { name: "gateway", host: "ai-gateway.vercel.sh", key_prefixes: &["vck_"], nested_effort: true, asks_for_caching: true, ..GENERIC },
    Dialect { name: "openrouter", host: "openrouter.ai", key_prefixes: &["sk-or-"], nested_effort: true, ..GENERIC },
    Dialect { name: "openai", host: "api.openai.com", key_prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"], completion_tokens: true, takes_format_with_tools: true, embedding_batch: Some(128), ..GENERIC },
    Dialect { name: "anthropic", host: "api.anthropic.com", key_prefixes: &["sk-ant-"], ..GENERIC },
    Dialect { name: "deepseek", host: "api.deepseek.com", required: None, takes_json_schema: false, needs_reasoning_content: true, ..GENERIC },
    Dialect { name: "gemini", host: "generativelanguage.googleapis.com", key_prefixes: &["AIza"], obeys_choice_none: false, needs_thought_signature: true, ..GENERIC },
    Dialect { name: "groq", host: "api.groq.com", key_prefixes: &["gsk_"], obeys_choice_none: false, ..GENERIC },
    Dialect { name: "mistral", host: "api.mistral.ai", required: Some("any"), takes_stream_options: false, ..GENERIC },
];

impl Dialect {
    pub fn of(base_url: &Url) -> Self {
        let by_port = if base_url.port() == Some(11434) { OLLAMA } else { GENERIC };
        Self::public_service_at(base_url).unwrap_or(by_port)
    }

    /// The hosted vendor whose key this plainly is.
    pub fn of_key(key: &str) -> Option<Self> {
        ALL.iter().find(|dialect| dialect.key_prefixes.iter().any(|prefix| key.starts_with(prefix))).copied()
    }

    pub fn is_public_service(&self) -> bool {
        !self.host.is_empty()
    }

    /// The public service at that address, if it is one that we know. All of them want a key.
    pub fn public_service_at(base_url: &Url) -> Option<Self> {
        ALL.iter().find(|dialect| base_url.host_str() == Some(dialect.host)).copied()
    }
}

impl std::str::FromStr for Dialect {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = ALL.iter().find(|dialect| dialect.name.eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|dialect| dialect.name).collect();
            format!("expected one of {}", names.join(", "))
        })
    }
}
