use url::Url;

/// Which sites a run may use. A domain covers its subdomains.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct DomainFilter {
    /// Empty for all.
    pub allowed: Vec<String>,
    pub blocked: Vec<String>,
}

impl DomainFilter {
    /// The domain in `Example.com`, `*.example.com` or `https://example.com/docs`.
    pub fn domain(written: &str) -> Option<String> {
        let bare = written.trim().trim_start_matches("site:").trim_start_matches(['*', '.']);
        let host = crate::net::parse_web_url(bare).ok()?.host_str()?.trim_end_matches('.').to_owned();
        let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
        (is_plain && !host.is_empty()).then_some(host)
    }

    pub fn permits(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_end_matches('.');
        let covers = |domain: &String| covers(domain, host);
        (self.allowed.is_empty() || self.allowed.iter().any(covers)) && !self.blocked.iter().any(covers)
    }

    /// The part of this filter that lies in `site`, if there is one.
    pub fn within(&self, site: &str) -> Option<Self> {
        let allowed = if self.allowed.is_empty() || self.allowed.iter().any(|domain| covers(domain, site)) {
            vec![site.to_owned()]
        } else {
            self.allowed.iter().filter(|domain| covers(site, domain)).cloned().collect()
        };
        (!allowed.is_empty()).then(|| Self { allowed, blocked: self.blocked.clone() })
    }
}

fn covers(domain: &str, host: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_domain_covers_itself_and_its_subdomains_only() {
        let domain = |written| DomainFilter::domain(written).unwrap();
        let filter =
            DomainFilter { allowed: vec![domain(" HTTPS://A.test/docs")], blocked: vec![domain("*.ads.a.test")] };
        let permits = |host: &str| filter.permits(&Url::parse(&format!("https://{host}/")).unwrap());
        assert!(permits("a.test") && permits("docs.a.test."));
        assert!(!permits("nota.test") && !permits("a.test.b.test") && !permits("x.ads.a.test."));
        assert_eq!(filter.within("test").unwrap().allowed, ["a.test"]);
        assert_eq!(filter.within("b.test"), None);
    }
}
