use serde_json::json;

use super::endpoint::Fields;
use super::{Billing, Endpoint, Found, Provider, Query};

pub const PROVIDER: Provider = Provider {
    name: "exa",
    origin: Some("https://api.exa.ai"),
    billing: Billing::OwnKey,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const FIELDS: Fields = Fields { url: "url", snippet: "highlights", date: "publishedDate" };

async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let body = json!({
        "query": query.text,
        "numResults": query.count,
        "contents": {"highlights": {"maxCharacters": 600}},
        "includeDomains": query.domains.allowed,
        "excludeDomains": query.domains.blocked,
        "startPublishedDate": query.freshness.map(|freshness| format!("{}T00:00:00.000Z", freshness.since())),
        "userLocation": query.country,
    });
    let reply = endpoint.send_with_retry(endpoint.post("search", body)?.header("x-api-key", endpoint.key)).await?;
    FIELDS.required_hits(&reply.json()?["results"])
}
