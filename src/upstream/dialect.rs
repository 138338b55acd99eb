//! The habits of each kind of upstream, as one table.

use url::Url;

use super::protocol::ProtocolName;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect {
    pub name: &'static str,
    /// One that begins with a dot stands for every name below it.
    hosts: &'static [&'static str],
    /// How the keys that its vendor issues begin.
    key_prefixes: &'static [&'static str],
    /// What is added to a bare origin.
    pub base_path: &'static str,
    /// The protocol by which its models can do most.
    pub best_protocol: ProtocolName,
    /// If not, its list of models has names that cannot be asked for.
    pub lists_own_models: bool,
    /// How many passages it can embed in one request, if that is known to be more than usual.
    pub embedding_batch: Option<usize>,
    /// Each reply says what it cost.
    pub reports_cost: bool,

    /// If not, it drops the fields that are not OpenAI's without a word.
    pub takes_extensions: bool,
    /// Its word for `tool_choice: "required"`, if it can be made to call a tool at all.
    pub required: Option<&'static str>,
    /// If not, tools are left out of a step that may not call them.
    pub obeys_choice_none: bool,
    pub takes_format_with_tools: bool,
    pub takes_json_schema: bool,
    /// By the Anthropic protocol, it can be asked to drop thinking whose signature no longer fits.
    pub drops_stale_thinking: bool,

    // The rest is about Chat Completions.
    /// `max_completion_tokens` for `max_tokens`.
    pub completion_tokens: bool,
    /// `reasoning: {effort}` for `reasoning_effort`.
    pub nested_effort: bool,
    pub seed_field: &'static str,
    pub takes_stream_options: bool,
    pub caching: Caching,
    pub call_ids: CallIds,
    pub turns: Turns,
    pub wants_back: WantsBack,
}

/// How it is asked to cache a prompt for Claude, which caches nothing unasked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caching {
    NotAsked,
    ProviderOptions,
    CacheControl,
}

/// The ids that it accepts for the calls of a history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallIds {
    Any,
    /// Each id once, of at most so many letters, digits, `_` and `-`.
    Plain(usize),
    NineAlphanumerics,
}

/// The order of roles that it accepts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Turns {
    Any,
    /// No two messages in a row are the user's, or the assistant's.
    Alternating,
    /// The user also speaks first, and never right after a tool's result.
    Strict,
}

/// What it wants with its earlier replies, beside the signed reasoning that any upstream gets back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WantsBack {
    Nothing,
    /// What it sent as `reasoning`, in that field.
    Reasoning,
    /// What it sent as `thinking` parts, as such parts.
    ThinkingParts,
    /// A `reasoning_content` on every reply, even an empty one, if the request has tools.
    ReasoningContent,
    /// A signature on each reply's first call, even a stand-in.
    ThoughtSignature,
}

pub const GENERIC: Dialect = Dialect {
    name: "generic",
    reports_cost: false,
    hosts: &[],
    key_prefixes: &[],
    base_path: "/v1",
    best_protocol: ProtocolName::Chat,
    lists_own_models: true,
    embedding_batch: None,
    takes_extensions: true,
    required: Some("required"),
    obeys_choice_none: true,
    takes_format_with_tools: false,
    takes_json_schema: true,
    drops_stale_thinking: false,
    completion_tokens: false,
    nested_effort: false,
    seed_field: "seed",
    takes_stream_options: true,
    caching: Caching::NotAsked,
    call_ids: CallIds::Any,
    turns: Turns::Any,
    wants_back: WantsBack::Nothing,
};
pub const OLLAMA: Dialect = Dialect {
    name: "ollama",
    takes_extensions: false,
    obeys_choice_none: false,
    wants_back: WantsBack::Reasoning,
    ..GENERIC
};
pub const LLAMA_CPP: Dialect =
    Dialect { name: "llamacpp", obeys_choice_none: false, turns: Turns::Alternating, ..GENERIC };
pub const VLLM: Dialect =
    Dialect { name: "vllm", turns: Turns::Alternating, wants_back: WantsBack::Reasoning, ..GENERIC };
const OPENAI: Dialect = Dialect {
    name: "openai",
    hosts: &["api.openai.com"],
    key_prefixes: &["sk-proj-", "sk-svcacct-", "sk-admin-"],
    best_protocol: ProtocolName::Responses,
    embedding_batch: Some(128),
    takes_format_with_tools: true,
    completion_tokens: true,
    call_ids: CallIds::Plain(40),
    ..GENERIC
};

const ALL: &[Dialect] = &[
    GENERIC,
    OLLAMA,
    LLAMA_CPP,
    VLLM,
    Dialect {
        name: "gateway",
        hosts: &["ai-gateway.vercel.sh"],
        key_prefixes: &["vck_"],
        reports_cost: true,
        nested_effort: true,
        caching: Caching::ProviderOptions,
        ..GENERIC
    },
    Dialect {
        name: "openrouter",
        hosts: &["openrouter.ai"],
        key_prefixes: &["sk-or-"],
        reports_cost: true,
        base_path: "/api/v1",
        nested_effort: true,
        caching: Caching::CacheControl,
        ..GENERIC
    },
    OPENAI,
    Dialect {
        name: "azure",
        hosts: &[".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"],
        key_prefixes: &[],
        base_path: "/openai/v1",
        lists_own_models: false,
        ..OPENAI
    },
    Dialect {
        name: "anthropic",
        hosts: &["api.anthropic.com"],
        key_prefixes: &["sk-ant-"],
        best_protocol: ProtocolName::Anthropic,
        drops_stale_thinking: true,
        ..GENERIC
    },
    Dialect {
        name: "deepseek",
        hosts: &["api.deepseek.com"],
        required: None,
        takes_json_schema: false,
        wants_back: WantsBack::ReasoningContent,
        ..GENERIC
    },
    Dialect {
        name: "gemini",
        hosts: &["generativelanguage.googleapis.com"],
        key_prefixes: &["AIza"],
        base_path: "/v1beta/openai",
        obeys_choice_none: false,
        wants_back: WantsBack::ThoughtSignature,
        ..GENERIC
    },
    Dialect {
        name: "groq",
        hosts: &["api.groq.com"],
        key_prefixes: &["gsk_"],
        base_path: "/openai/v1",
        obeys_choice_none: false,
        ..GENERIC
    },
    Dialect {
        name: "mistral",
        hosts: &["api.mistral.ai"],
        required: Some("any"),
        seed_field: "random_seed",
        takes_stream_options: false,
        call_ids: CallIds::NineAlphanumerics,
        turns: Turns::Strict,
        wants_back: WantsBack::ThinkingParts,
        ..GENERIC
    },
];

impl Dialect {
    pub fn of(base_url: &Url) -> &'static Self {
        let by_port = if base_url.port() == Some(11434) { &OLLAMA } else { &GENERIC };
        Self::public_service_at(base_url).unwrap_or(by_port)
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        ALL.iter().find(|dialect| dialect.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|dialect| dialect.name).collect();
            format!("expected one of {}", names.join(", "))
        })
    }

    /// The hosted vendor whose key this plainly is.
    pub fn of_key(key: &str) -> Option<&'static Self> {
        ALL.iter().find(|dialect| dialect.key_prefixes.iter().any(|prefix| key.starts_with(prefix)))
    }

    pub fn is_public_service(&self) -> bool {
        !self.hosts.is_empty()
    }

    pub fn has_host_per_customer(&self) -> bool {
        self.hosts.iter().any(|host| host.starts_with('.'))
    }

    /// The public service at that address, if it is one that we know. All of them want a key.
    pub fn public_service_at(base_url: &Url) -> Option<&'static Self> {
        let host = base_url.host_str()?;
        let is_host = |known: &&str| host == *known || known.starts_with('.') && host.ends_with(known);
        ALL.iter().find(|dialect| dialect.hosts.iter().any(is_host))
    }
}
