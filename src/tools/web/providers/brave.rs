use http::{Method, header};

use super::endpoint::Fields;
use super::{Billing, Endpoint, Found, Provider, Query};

pub const PROVIDER: Provider = Provider {
    name: "brave",
    origin: Some("https://api.search.brave.com"),
    billing: Billing::OwnKey,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const FIELDS: Fields = Fields { url: "url", snippet: "description", date: "page_age" };
/// Any other is refused.
const COUNTRIES: &str =
    "AR AU AT BE BR CA CL CN DK FI FR DE HK IN ID IT JP KR MY MX NL NZ NO PL PT PH RU SA ZA ES SE CH TW TR GB US";

async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let fields = [
        ("q", Some(query.with_operators("NOT "))),
        ("count", Some(query.count.to_string())),
        ("result_filter", Some("web".into())),
        ("text_decorations", Some("false".into())),
        ("freshness", query.freshness.map(|freshness| format!("p{}", freshness.letter()))),
        ("country", query.country.clone().filter(|country| COUNTRIES.split(' ').any(|known| known == country))),
    ];
    let request = endpoint.request(Method::GET, "res/v1/web/search")?.query(&fields);
    let request = request.header("x-subscription-token", endpoint.key).header(header::ACCEPT, "application/json");
    // With no results, `web` is absent.
    Ok(FIELDS.hits(&endpoint.send_with_retry(request).await?.json()?["web"]["results"]))
}
