//! Which addresses a URL from a model, a page or a caller may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, Url};

const fn v4(a: u8, b: u8, c: u8, bits: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), bits)
}

const fn v6(a: u16, b: u16, bits: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(a, b, 0, 0, 0, 0, 0, 0), bits)
}

/// IANA's special-purpose ranges, multicast, and Azure's host address, which looks public.
const CLOSED_V4: &[Ipv4Net] = &[
    v4(0, 0, 0, 8),
    v4(10, 0, 0, 8),
    v4(100, 64, 0, 10),
    v4(127, 0, 0, 8),
    Ipv4Net::new_assert(Ipv4Addr::new(168, 63, 129, 16), 32),
    v4(169, 254, 0, 16),
    v4(172, 16, 0, 12),
    v4(192, 0, 0, 24),
    v4(192, 0, 2, 24),
    v4(192, 88, 99, 24),
    v4(192, 168, 0, 16),
    v4(198, 18, 0, 15),
    v4(198, 51, 100, 24),
    v4(203, 0, 113, 24),
    v4(224, 0, 0, 3),
];
const GLOBAL_V6: Ipv6Net = v6(0x2000, 0, 3);
/// Teredo and 6to4, which embed IPv4 addresses, and the ranges for documentation.
const CLOSED_V6: &[Ipv6Net] = &[v6(0x2001, 0, 23), v6(0x2001, 0xdb8, 32), v6(0x2002, 0, 16), v6(0x3ff0, 0, 12)];
const PRIVATE_SUFFIXES: &[&str] =
    &[".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa", ".svc", ".dns.podman"];

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !CLOSED_V4.iter().any(|range| range.contains(&address)),
        IpAddr::V6(address) => GLOBAL_V6.contains(&address) && !CLOSED_V6.iter().any(|range| range.contains(&address)),
    }
}

fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    literal(url).map_or(url.host_str() == Some("localhost"), |address| address.is_loopback())
}

/// A CIDR range, or one address.
pub fn parse_range(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

/// What can be told without asking DNS.
pub fn looks_private(url: &Url) -> bool {
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    let private_name = || !name.contains('.') || PRIVATE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
    literal(url).map_or_else(private_name, |address| !is_public(address))
}

/// Whether a URL that the operator configured is out of the public's reach.
pub async fn is_private(url: &Url) -> bool {
    if looks_private(url) {
        return true;
    }
    let Some(name) = url.domain() else { return false };
    let lookup = tokio::time::timeout(Duration::from_secs(2), tokio::net::lookup_host((name, 0))).await;
    lookup.is_ok_and(|found| found.is_ok_and(|mut found| found.any(|address| !is_public(address.ip()))))
}

/// An exception that the operator made.
#[derive(Clone, Debug, PartialEq)]
pub enum Allowance {
    Endpoint(Host, u16),
    Range(IpNet),
}

impl std::str::FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let endpoint = || {
            let (host, port) = text.rsplit_once(':')?;
            Some(Self::Endpoint(Host::parse(host).ok()?, port.parse().ok()?))
        };
        let range = parse_range(text);
        range
            .map(Self::Range)
            .or_else(endpoint)
            .ok_or_else(|| format!("'{text}' is neither host:port nor a CIDR range"))
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("the address is not public, so it is not fetched (FX_FETCH_ALLOW opens one to local callers and proxy keys)")]
pub struct Denied;

pub(super) struct Guard {
    allow: Vec<Allowance>,
}

impl Guard {
    pub fn new(allow: Vec<Allowance>) -> Self {
        Self { allow }
    }

    pub fn allows_endpoint(&self, url: &Url) -> bool {
        let endpoint = url.host().zip(url.port_or_known_default());
        endpoint.is_some_and(|(host, port)| self.allow.contains(&Allowance::Endpoint(host.to_owned(), port)))
    }

    fn admit(&self, address: IpAddr) -> Result<(), Denied> {
        let allowed = |allowance: &Allowance| matches!(allowance, Allowance::Range(range) if range.contains(&address.to_canonical()));
        if is_public(address) || self.allow.iter().any(allowed) { Ok(()) } else { Err(Denied) }
    }

    /// An address written in the URL never reaches the resolver, so it is checked here.
    pub fn admit_literal(&self, url: &Url) -> Result<(), Denied> {
        literal(url).map_or(Ok(()), |address| self.admit(address))
    }

    /// Behind a proxy we do not dial, so the name is checked first. One that only the proxy can
    /// resolve passes, unless it looks private.
    pub async fn admit_name(&self, url: &Url) -> Result<(), Denied> {
        let Some(name) = url.domain() else { return Ok(()) };
        match tokio::net::lookup_host((name, 0)).await {
            Ok(mut found) => found.try_for_each(|address| self.admit(address.ip())),
            Err(_) if looks_private(url) => Err(Denied),
            Err(_) => Ok(()),
        }
    }
}

/// Hands the client only addresses that were checked, so a second DNS answer cannot replace them.
pub(super) struct Resolver(pub Arc<Guard>);

impl reqwest::dns::Resolve for Resolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let guard = self.0.clone();
        Box::pin(async move {
            let found: Vec<SocketAddr> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            found.iter().try_for_each(|address| guard.admit(address.ip()))?;
            Ok(Box::new(found.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admitted(guard: &Guard, host: &str) -> bool {
        guard.admit_literal(&Url::parse(&format!("http://{host}/")).unwrap()).is_ok()
    }

    #[test]
    fn ranges_are_closed_to_their_edges_in_every_spelling() {
        let guard = Guard::new(vec![]);
        let closed = "0.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.1 0x7f.1 2130706433 0177.0.0.1 169.254.169.254 172.16.0.0 \
            172.31.255.255 192.168.0.1 198.19.0.1 224.0.0.1 255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] [64:ff9b::a00:1] \
            [fc00::1] [fe80::1] [2002:a00:1::] [2001::1] [ff02::1]";
        let open = "1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 [2606:4700::1]";
        assert_eq!(closed.split_whitespace().find(|host| admitted(&guard, host)), None);
        assert_eq!(open.split_whitespace().find(|host| !admitted(&guard, host)), None);
    }

    #[test]
    fn an_allowance_opens_only_what_it_names() {
        let guard = Guard::new(["10.1.0.0/16", "Wiki.lan:8080"].map(|text| text.parse().unwrap()).into());
        assert!(admitted(&guard, "10.1.2.3") && admitted(&guard, "[::ffff:10.1.2.3]") && !admitted(&guard, "10.2.0.0"));
        let allows = |url| guard.allows_endpoint(&Url::parse(url).unwrap());
        assert!(allows("http://wiki.lan:8080/a") && !allows("http://wiki.lan/a"));
    }
}
