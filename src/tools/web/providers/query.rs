use crate::tools::web::DomainFilter;
use crate::util::text;

/// What every provider accepts, operators included.
const MAX_CHARS: usize = 400;
const MAX_WORDS: usize = 50;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Query {
    pub text: String,
    pub count: usize,
    pub domains: DomainFilter,
    pub freshness: Option<Freshness>,
    /// ISO 3166-1 alpha-2, in upper case.
    pub country: Option<String>,
}

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Day,
    Week,
    Month,
    Year,
}

impl Freshness {
    pub fn word(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    pub fn letter(self) -> &'static str {
        &self.word()[..1]
    }

    /// The first day, as `YYYY-MM-DD`.
    pub fn since(self) -> String {
        let days = match self {
            Self::Day => 1,
            Self::Week => 7,
            Self::Month => 31,
            Self::Year => 365,
        };
        (jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days)).strftime("%Y-%m-%d").to_string()
    }
}

impl Query {
    pub fn new(text: &str) -> Self {
        Self {
            text: fit(text, MAX_CHARS, MAX_WORDS),
            count: 6,
            domains: DomainFilter::default(),
            freshness: None,
            country: None,
        }
    }

    /// The text with `site:` operators, for providers that have no fields for domains.
    pub(super) fn with_operators(&self, not: &str) -> String {
        // SearXNG and DuckDuckGo read words that start with these as commands.
        let words: Vec<_> = self.text.split(' ').map(|word| word.trim_start_matches(['!', ':', '<'])).collect();
        let allowed =
            self.domains.allowed.iter().map(|domain| format!("site:{domain}")).collect::<Vec<_>>().join(" OR ");
        let blocked = self.domains.blocked.iter().map(|domain| format!("{not}site:{domain}"));
        // The query keeps at least half the room. Operators that do not fit are enforced on the hits.
        let mut operators = String::new();
        for more in [allowed].into_iter().chain(blocked).filter(|more| !more.is_empty()) {
            let longer = format!("{operators} {more}");
            if longer.len() <= MAX_CHARS / 2 && longer.matches(' ').count() <= MAX_WORDS / 2 {
                operators = longer;
            }
        }
        fit(&words.join(" "), MAX_CHARS - operators.len(), MAX_WORDS - operators.matches(' ').count()) + &operators
    }

    pub(super) fn country_in_lower_case(&self) -> Option<String> {
        self.country.as_deref().map(str::to_ascii_lowercase)
    }
}

fn fit(text: &str, max_chars: usize, max_words: usize) -> String {
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .take(max_words)
        .collect();
    text::clip(&words.join(" "), max_chars).trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_fit_within_the_limits() {
        let domains = DomainFilter { allowed: vec!["a.test".into(), "b.test".into()], blocked: vec!["c.test".into()] };
        let query = |text: &str| Query { domains: domains.clone(), ..Query::new(text) }.with_operators("-");
        assert_eq!(query("!!w  zig"), "w zig site:a.test OR site:b.test -site:c.test");
        assert_eq!(query(&"ab ".repeat(99)).split(' ').count(), MAX_WORDS);
        assert_eq!(query(&"x".repeat(999)).len(), MAX_CHARS);
    }
}
