use http::{Method, StatusCode};

use super::endpoint::Fields;
use super::{Billing, Endpoint, Found, Provider, ProviderError, Query};
use crate::util::text;

pub const PROVIDER: Provider = Provider {
    name: "searxng",
    origin: None,
    billing: Billing::Free,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const FIELDS: Fields = Fields { url: "url", snippet: "content", date: "publishedDate" };

/// It takes no count and no country.
async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let text = query.with_operators("-");
    let fields = [
        ("q", Some(text.as_str())),
        ("format", Some("json")),
        ("categories", Some("general")),
        ("time_range", query.freshness.map(|freshness| freshness.word())),
    ];
    let reply = endpoint.send(endpoint.request(Method::GET, "search")?.query(&fields)).await?;
    let body = match reply.status {
        StatusCode::FORBIDDEN => Err(ProviderError::new(
            "answered 403, as it does while JSON is off",
            "Add json to search.formats in SearXNG's settings.yml.",
        )),
        StatusCode::TOO_MANY_REQUESTS => {
            Err(ProviderError::new("answered 429", "Set server.limiter to false in SearXNG's settings.yml."))
        }
        _ => reply.json(),
    }?;
    let hits = FIELDS.required_hits(&body["results"])?;
    match body["unresponsive_engines"].as_array().filter(|failed| hits.is_empty() && !failed.is_empty()) {
        Some(_) => {
            let engines = text::one_line(&body["unresponsive_engines"].to_string(), 200);
            Err(ProviderError::new(
                format!("had no engine that answered: {engines}"),
                "Check the engines in SearXNG's settings.yml.",
            ))
        }
        None => Ok(hits),
    }
}
