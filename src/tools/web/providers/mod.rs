//! The search providers: one file each, and one line in `ALL`.

mod brave;
mod ddg;
mod endpoint;
mod exa;
mod gateway;
mod query;
mod searxng;
mod serper;
mod tavily;

pub use endpoint::{Endpoint, Pace, ProviderError, Remedy};
use futures_util::future::BoxFuture;
pub use query::{Freshness, Query};

use super::hits::Hit;

const ALL: &[Provider] = &[
    ddg::PROVIDER,
    searxng::PROVIDER,
    brave::PROVIDER,
    tavily::PROVIDER,
    exa::PROVIDER,
    serper::PROVIDER,
    gateway::PERPLEXITY,
    gateway::PARALLEL,
    gateway::TAKO,
];

pub type Found = Result<Vec<Hit>, ProviderError>;

#[derive(Clone, Copy, Debug)]
pub struct Provider {
    pub name: &'static str,
    /// `None` if the operator must say where it runs.
    pub origin: Option<&'static str>,
    pub billing: Billing,
    pub(super) search: for<'a> fn(&'a Endpoint<'a>, &'a Query) -> BoxFuture<'a, Found>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Billing {
    Free,
    OwnKey,
    /// A key of its own, or else the gateway key of the request.
    Gateway,
}

impl std::str::FromStr for Provider {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let wanted = if name.eq_ignore_ascii_case("duckduckgo") { "ddg" } else { name };
        ALL.iter()
            .find(|provider| provider.name.eq_ignore_ascii_case(wanted))
            .copied()
            .ok_or_else(|| format!("'{name}' is none of {}, none", Self::names().collect::<Vec<_>>().join(", ")))
    }
}

impl Provider {
    pub fn names() -> impl Iterator<Item = &'static str> {
        ALL.iter().map(|provider| provider.name)
    }
}
