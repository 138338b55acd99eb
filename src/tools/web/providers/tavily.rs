use serde_json::json;

use super::endpoint::Fields;
use super::{Billing, Endpoint, Found, Provider, Query};

pub const PROVIDER: Provider = Provider {
    name: "tavily",
    origin: Some("https://api.tavily.com"),
    billing: Billing::OwnKey,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const FIELDS: Fields = Fields { url: "url", snippet: "content", date: "published_date" };
/// It takes English names, and refuses one that it does not know.
const COUNTRIES: &str = "AE united arab emirates,AR argentina,AT austria,AU australia,BD bangladesh,BE belgium,BG bulgaria,BR brazil,\
    CA canada,CH switzerland,CL chile,CN china,CO colombia,CZ czech republic,DE germany,DK denmark,EE estonia,EG egypt,ES spain,\
    FI finland,FR france,GB united kingdom,GR greece,HR croatia,HU hungary,ID indonesia,IE ireland,IL israel,IN india,IS iceland,\
    IT italy,JP japan,KE kenya,KR south korea,LT lithuania,LU luxembourg,LV latvia,MA morocco,MX mexico,MY malaysia,NG nigeria,\
    NL netherlands,NO norway,NZ new zealand,PE peru,PH philippines,PK pakistan,PL poland,PT portugal,RO romania,RS serbia,RU russia,\
    SA saudi arabia,SE sweden,SG singapore,SI slovenia,SK slovakia,TH thailand,TR turkey,TW taiwan,UA ukraine,US united states,\
    VN vietnam,ZA south africa";

async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let country = query
        .country
        .as_ref()
        .and_then(|code| COUNTRIES.split(',').find_map(|entry| entry.strip_prefix(code)?.strip_prefix(' ')));
    let body = json!({
        "query": query.text,
        "search_depth": "basic",
        "max_results": query.count,
        "include_domains": query.domains.allowed,
        "exclude_domains": query.domains.blocked,
        "time_range": query.freshness.map(|freshness| freshness.word()),
        "country": country,
    });
    let reply = endpoint.send_with_retry(endpoint.post("search", body)?.bearer_auth(endpoint.key)).await?;
    FIELDS.required_hits(&reply.json()?["results"])
}
