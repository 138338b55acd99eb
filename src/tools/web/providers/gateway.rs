//! The AI Gateway's search tools.
//!
//! They run only when a model calls them. Chat Completions would give that model's retelling, so
//! we speak the AI SDK protocol, which gives the raw hits.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use super::endpoint::Fields;
use super::{Billing, Endpoint, Found, Provider, ProviderError, Query};
use crate::util::{json, sse, text};

const ORIGIN: Option<&str> = Some("https://ai-gateway.vercel.sh");
const INSTRUCTION: &str =
    "Make one search, with the user's message as the query, word for word. Leave every other argument unset.";
const REMEDY: &str =
    "Check the gateway key's credit and FX_SEARCH_GATEWAY_MODEL, or list a second provider in SEARCH_PROVIDER.";

pub const PERPLEXITY: Provider = Provider {
    name: "perplexity",
    origin: ORIGIN,
    billing: Billing::Gateway,
    search: |endpoint, query| Box::pin(perplexity(endpoint, query)),
};
pub const PARALLEL: Provider = Provider {
    name: "parallel",
    origin: ORIGIN,
    billing: Billing::Gateway,
    search: |endpoint, query| Box::pin(parallel(endpoint, query)),
};
pub const TAKO: Provider = Provider {
    name: "tako",
    origin: ORIGIN,
    billing: Billing::Gateway,
    search: |endpoint, query| Box::pin(tako(endpoint, query)),
};

async fn perplexity(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    // One list of at most 20, which either allows or blocks.
    let domains: Vec<_> = match query.domains.allowed.len() {
        0 => query.domains.blocked.iter().take(20).map(|domain| format!("-{domain}")).collect(),
        1..=20 => query.domains.allowed.clone(),
        _ => Vec::new(),
    };
    let arguments = json!({
        "maxResults": query.count,
        "maxTokensPerPage": 256,
        "searchDomainFilter": domains,
        "searchRecencyFilter": query.freshness.map(|freshness| freshness.word()),
        "country": query.country,
    });
    let result = call(endpoint, "perplexity_search", query, arguments).await?;
    Ok(Fields { url: "url", snippet: "snippet", date: "date" }.hits(&result["results"]))
}

async fn parallel(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let arguments = json!({
        "maxResults": query.count,
        "excerpts": {"maxCharsPerResult": 600},
        "sourcePolicy": {
            "includeDomains": query.domains.allowed,
            "excludeDomains": query.domains.blocked,
            "afterDate": query.freshness.map(|freshness| freshness.since()),
        },
        "location": query.country_in_lower_case(),
    });
    let result = call(endpoint, "parallel_search", query, arguments).await?;
    Ok(Fields { url: "url", snippet: "excerpts", date: "publish_date" }.hits(&result["results"]))
}

async fn tako(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let arguments = json!({
        "effort": "fast",
        // Otherwise one call may add 25 cents.
        "variableCost": false,
        "countryCode": query.country,
        "sources": {"web": {
            "count": query.count,
            "includeContents": false,
            "includeDomains": query.domains.allowed,
            "excludeDomains": query.domains.blocked,
            "publishedAfter": query.freshness.map(|freshness| freshness.since()),
        }},
    });
    let result = call(endpoint, "tako_search", query, arguments).await?;
    Ok(Fields { url: "url", snippet: "snippet", date: "publish_date" }.hits(&result["web_results"]))
}

/// The provider's own reply.
async fn call(endpoint: &Endpoint<'_>, tool: &str, query: &Query, arguments: Value) -> Result<Value, ProviderError> {
    let refuses_forcing = endpoint.refuses_forced_calls;
    if !refuses_forcing.load(Ordering::Relaxed) {
        // A model that thinks, as Alibaba's do, may refuse to be forced. The instruction alone then gets its call.
        match ask_model(endpoint, tool, query, &arguments, "required").await {
            Err(error)
                if ["tool_choice", "toolchoice", "tool choice"]
                    .iter()
                    .any(|name| error.cause.to_lowercase().contains(name)) => {}
            other => return other,
        }
    }
    let result = ask_model(endpoint, tool, query, &arguments, "auto").await;
    result.inspect(|_| refuses_forcing.store(true, Ordering::Relaxed))
}

async fn ask_model(
    endpoint: &Endpoint<'_>,
    tool: &str,
    query: &Query,
    arguments: &Value,
    choice: &str,
) -> Result<Value, ProviderError> {
    let body = json!({
        "prompt": [
            {"role": "system", "content": INSTRUCTION},
            {"role": "user", "content": [{"type": "text", "text": query.text}]},
        ],
        "tools": [{"type": "provider", "id": format!("gateway.{tool}"), "name": tool, "args": arguments}],
        "toolChoice": {"type": choice},
        "maxOutputTokens": 1024,
    });
    let request = endpoint
        .post("v3/ai/language-model", body)?
        .bearer_auth(endpoint.key)
        .header("ai-gateway-protocol-version", "0.0.1")
        .header("ai-gateway-auth-method", "api-key")
        .header("ai-language-model-specification-version", "3")
        .header("ai-language-model-id", endpoint.gateway_model)
        .header("ai-language-model-streaming", "true");
    let mut response = endpoint.open(request).await?;
    if !response.status.is_success() {
        return Err(endpoint.read(response).await?.refusal());
    }

    let (mut parser, mut result) = (sse::Parser::default(), None);
    while result.is_none()
        && let Some(chunk) = response.chunk().await.map_err(|error| ProviderError::unreachable(&error))?
    {
        parser
            .push(&chunk, |event| result = result.take().or_else(|| outcome(event, endpoint)))
            .map_err(|_| ProviderError::unreadable())?;
    }
    parser.finish(|event| result = result.take().or_else(|| outcome(event, endpoint)));
    result.unwrap_or_else(|| Err(ProviderError::new("ended without running the search", REMEDY)))
}

fn outcome(event: sse::Event, endpoint: &Endpoint) -> Option<Result<Value, ProviderError>> {
    let mut event: Value = json::parse(event.data).ok()?;
    let failed = |error: &Value| {
        let said = error["message"].as_str().map_or_else(|| error.to_string(), str::to_owned);
        Err(ProviderError::new(format!("failed: {}", text::one_line(&endpoint.secrets().hide(&said), 200)), REMEDY))
    };
    match event["type"].as_str()? {
        "error" | "tool-error" => Some(failed(&event["error"])),
        "tool-result" if event["preliminary"] == true => None,
        "tool-result" if event["isError"] == true || event["result"]["error"].is_string() => {
            Some(failed(&event["result"]))
        }
        "tool-result" => Some(Ok(event.get_mut("result").map(Value::take).unwrap_or_default())),
        _ => None,
    }
}
