//! From an AEM site's names to its address.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use url::Url;

use crate::document::aem::SITE_HOSTS;
use crate::util::failure::Failure;

const MAX_LABEL: usize = 63;

/// The three names, checked to make one DNS label.
#[derive(Clone, Debug, PartialEq)]
pub struct AemSite {
    org: String,
    repo: String,
    branch: String,
}

impl AemSite {
    pub fn new(org: &str, repo: &str, branch: Option<&str>) -> Result<Self, Failure> {
        let name = |param: &str, name: &str| {
            let name = name.trim().to_ascii_lowercase();
            let is_label =
                name.split('-').all(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric()));
            if is_label {
                Ok(name)
            } else {
                Err(Failure::invalid(
                    format!("x-{param}"),
                    format!("The AEM {param} must be letters and digits, with single hyphens between."),
                ))
            }
        };
        let site = Self {
            org: name("org", org)?,
            repo: name("repo", repo)?,
            branch: name("ref", &sanitise(branch.unwrap_or("main")))?,
        };
        if site.org.len() + site.repo.len() + site.branch.len() + 4 > MAX_LABEL {
            return Err(Failure::invalid(
                "x-org",
                format!("The AEM ref, repo and org are too long: joined by '--' they may have {MAX_LABEL} characters."),
            ));
        }
        Ok(site)
    }

    /// The site that an `aem.live` URL belongs to.
    pub fn of_url(url: &Url) -> Option<Self> {
        let label = SITE_HOSTS.iter().find_map(|domain| url.host_str()?.strip_suffix(domain))?;
        match label.split("--").collect::<Vec<_>>()[..] {
            [branch, repo, org] => Self::new(org, repo, Some(branch)).ok(),
            _ => None,
        }
    }
}

/// As AEM names branches and pages: lower case, no accents, one hyphen for each other run.
pub fn sanitise(name: &str) -> String {
    let plain: String = name.nfd().filter(|c| !is_combining_mark(*c)).flat_map(char::to_lowercase).collect();
    plain.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

#[derive(Clone, Debug)]
pub struct AemTemplate(String);

impl Default for AemTemplate {
    fn default() -> Self {
        Self("https://{ref}--{repo}--{org}.aem.live".into())
    }
}

impl AemTemplate {
    pub fn url(&self, site: &AemSite) -> Result<Url, String> {
        let url = self.0.replace("{ref}", &site.branch).replace("{repo}", &site.repo).replace("{org}", &site.org);
        if url.contains(['{', '}']) {
            return Err("only {ref}, {repo} and {org} can be filled in".into());
        }
        crate::net::parse_web_url(&url)
    }

    /// The address of a site with made-up names.
    pub fn example(&self) -> Result<Url, String> {
        self.url(&AemSite { org: "org".into(), repo: "repo".into(), branch: "main".into() })
    }

    pub fn is_default(&self) -> bool {
        self.0 == Self::default().0
    }
}

impl std::str::FromStr for AemTemplate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let template = Self(text.to_owned());
        template.example().map(|_| template)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_make_one_label() {
        let site = AemSite::new("Acme", "docs", Some("Feat/Néw_UI")).unwrap();
        let url = AemTemplate::default().url(&site).unwrap();
        assert_eq!(url.as_str(), "https://feat-new-ui--docs--acme.aem.live/");
        assert_eq!(AemSite::of_url(&url), Some(site));
        for org in ["", "a.b", "a--b", "-a", "a/b", &"x".repeat(60)] {
            assert_eq!(AemSite::new(org, "docs", None).unwrap_err().param.as_deref(), Some("x-org"));
        }
    }
}
