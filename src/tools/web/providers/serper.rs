use serde_json::json;

use super::endpoint::{Fields, ProviderResponse};
use super::{Billing, Endpoint, Found, Provider, ProviderError, Query};

pub const PROVIDER: Provider = Provider {
    name: "serper",
    origin: Some("https://google.serper.dev"),
    billing: Billing::OwnKey,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const FIELDS: Fields = Fields { url: "link", snippet: "snippet", date: "date" };
/// More than this costs extra.
const MAX_COUNT: usize = 10;

async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let mut reply = ask(endpoint, query, &query.with_operators("-")).await?;
    // Free accounts may not use operators.
    if !reply.status.is_success() && reply.says("Query pattern not allowed") {
        let words = query
            .text
            .split(' ')
            .filter(|word| *word != "OR" && !word.starts_with('-'))
            .map(|word| word.trim_start_matches("site:"));
        let words: Vec<_> = query.domains.allowed.iter().take(3).map(String::as_str).chain(words).collect();
        reply = ask(endpoint, query, &Query::new(&words.join(" ").replace('"', "")).text).await?;
    }
    FIELDS.required_hits(&reply.json()?["organic"])
}

async fn ask(endpoint: &Endpoint<'_>, query: &Query, text: &str) -> Result<ProviderResponse, ProviderError> {
    let body = json!({
        "q": text,
        "num": query.count.min(MAX_COUNT),
        "tbs": query.freshness.map(|freshness| format!("qdr:{}", freshness.letter())),
        "gl": query.country_in_lower_case(),
    });
    endpoint.send_with_retry(endpoint.post("search", body)?.header("x-api-key", endpoint.key)).await
}
