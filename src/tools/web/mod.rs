//! The web tools: search, and reading a page.

mod fetch_tool;
mod filter;
mod hits;
mod pages;
mod policy;
mod providers;
mod search;
mod search_tool;

use std::sync::Arc;

pub use fetch_tool::{FetchTool, page_result};
pub use filter::DomainFilter;
pub use pages::{Pages, Reach};
pub use policy::{OnlySeenUrls, has_outside_text};
pub use providers::{Billing, Provider, Query};
pub use search::{Payer, ProviderSettings, Search, Settings};
pub use search_tool::SearchTool;

use crate::agent::Tool;
use crate::net::Net;
use crate::util::isolate::Workers;
use crate::util::metrics::Metrics;

pub const SEARCH_TOOL: &str = "web_search";
pub const FETCH_TOOL: &str = "web_fetch";

/// What a caller asked of the web tools.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub filter: DomainFilter,
    /// ISO 3166-1 alpha-2, in upper case.
    pub country: Option<String>,
    pub context_size: ContextSize,
    /// Search, but open no page.
    pub search_only: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContextSize {
    Low,
    #[default]
    Medium,
    High,
}

pub struct Web {
    pub search: Arc<Search>,
    pub pages: Arc<Pages>,
}

impl Web {
    pub fn new(settings: Settings, net: &Net, workers: Workers, metrics: Arc<Metrics>) -> Self {
        Self {
            search: Arc::new(Search::new(settings, net, metrics)),
            pages: Arc::new(Pages::new(net.clone(), workers)),
        }
    }

    /// The tools for one run.
    pub fn tools(&self, options: Options, payer: Payer) -> Vec<Arc<dyn Tool>> {
        let reach = Reach { filter: options.filter.clone(), allowed_addresses: payer.is_trusted };
        let fetch =
            (!options.search_only).then(|| Arc::new(FetchTool::new(self.pages.clone(), reach)) as Arc<dyn Tool>);
        let search = self
            .search
            .is_on()
            .then(|| Arc::new(SearchTool { search: self.search.clone(), options, payer }) as Arc<dyn Tool>);
        search.into_iter().chain(fetch).collect()
    }
}
