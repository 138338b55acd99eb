//! DuckDuckGo's HTML page. It needs no key, and it challenges those who ask often.

use std::time::Duration;

use http::Method;
use scraper::{ElementRef, Html, Selector};
use tokio::time::Instant;
use url::Url;

use super::{Billing, Endpoint, Found, Provider, ProviderError, Query};
use crate::tools::web::hits::Hit;

pub const PROVIDER: Provider = Provider {
    name: "ddg",
    origin: Some("https://html.duckduckgo.com"),
    billing: Billing::Free,
    search: |endpoint, query| Box::pin(search(endpoint, query)),
};

const INTERVAL: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_secs(600);
const REMEDY: &str = "ddg is for trials: set SEARCH_PROVIDER to searxng or to a provider with a key.";
const CHALLENGED: &str = "answered with a bot challenge, and is left alone for ten minutes";
const REGIONS: &str = "ar-es at-de au-en be-nl bg-bg br-pt ca-en ch-de cl-es cn-zh co-es cz-cs de-de dk-da ee-et es-es fi-fi fr-fr gr-el \
    hk-tzh hr-hr hu-hu id-en ie-en il-en in-en is-is it-it jp-jp kr-kr lt-lt lv-lv mx-es my-en nl-nl no-no nz-en pe-es ph-en pk-en \
    pl-pl pt-pt ro-ro ru-ru se-sv sg-en sk-sk th-en tr-tr tw-tzh ua-uk us-en vn-en za-en";

async fn search(endpoint: &Endpoint<'_>, query: &Query) -> Found {
    let mut pace = endpoint.pace.lock().await;
    if pace.paused_until.is_some_and(|until| Instant::now() < until) {
        return Err(ProviderError::new(CHALLENGED, REMEDY));
    }
    tokio::time::sleep_until(pace.next_turn.unwrap_or_else(Instant::now)).await;
    pace.next_turn = Some(Instant::now() + INTERVAL);

    let text = query.with_operators("-");
    let region = query.country_in_lower_case().and_then(|country| region(&country)).unwrap_or("wt-wt");
    let form = [
        ("q", text.as_str()),
        ("b", ""),
        ("kl", region),
        ("df", query.freshness.map_or("", |freshness| freshness.letter())),
    ];
    let reply = endpoint.send(endpoint.request(Method::POST, "html/")?.form(&form)).await?;
    let found = match reply.status.as_u16() {
        202 | 403 | 429 => Err(ProviderError::new(CHALLENGED, REMEDY)),
        200 => read_page(&String::from_utf8_lossy(&reply.body)),
        _ => Err(reply.refusal()),
    };
    if found.as_ref().is_err_and(|fault| fault.cause == CHALLENGED) {
        pace.paused_until = Some(Instant::now() + PAUSE);
    }
    found
}

fn region(country: &str) -> Option<&'static str> {
    match country {
        "gb" => Some("uk-en"),
        "sa" => Some("xa-ar"),
        "si" => Some("sl-sl"),
        _ => REGIONS.split(' ').find(|region| region.starts_with(country)),
    }
}

fn read_page(html: &str) -> Found {
    // A real page is a tenth of this.
    let page = Html::parse_document(crate::util::text::clip(html, 400_000));
    let has = |css| !select(page.root_element(), css).is_empty();
    if has("form#challenge-form, .anomaly-modal__modal") {
        return Err(ProviderError::new(CHALLENGED, REMEDY));
    }
    let hits: Vec<_> =
        select(page.root_element(), "#links .result.web-result:not(.result--ad)").into_iter().filter_map(hit).collect();
    if hits.is_empty() && !has(".result--no-result, .no-results") {
        return Err(ProviderError::new("gave a page in which no results can be found", REMEDY));
    }
    Ok(hits)
}

fn hit(result: ElementRef) -> Option<Hit> {
    let first = |css| select(result, css).into_iter().next();
    let link = first("a.result__a")?;
    let url = Url::parse("https://duckduckgo.com").ok()?.join(link.attr("href")?).ok()?;
    let wrapped = url
        .query_pairs()
        .find(|(name, _)| name == "uddg" && url.path() == "/l/")
        .map(|(_, target)| target.into_owned());
    Some(Hit {
        url: wrapped.unwrap_or_else(|| url.into()),
        title: link.inner_html(),
        snippet: first(".result__snippet").map(|snippet| snippet.inner_html()).unwrap_or_default(),
        date: first(".result__extras__url > span:not([class])")
            .map(|date| date.text().collect::<String>().trim().to_owned()),
    })
}

fn select<'p>(within: ElementRef<'p>, css: &str) -> Vec<ElementRef<'p>> {
    Selector::parse(css).map(|selector| within.select(&selector).collect()).unwrap_or_default()
}
