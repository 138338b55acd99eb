//! Who the caller is, and what it may spend.

mod key;

use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderMap, StatusCode, Version, header};
use ipnet::IpNet;
pub use key::{Key, KeySettings, Pinned};
use secrecy::SecretString;
use subtle::ConstantTimeEq;
use url::Url;

use crate::net;
use crate::util::failure::Failure;
use crate::util::ids;

const WAYS_IN: &str = "The operator can set PROXY_API_KEY, or FX_ALLOW_OPEN=1, which holds for no other site's page, and under a public name only if FX_ALLOWED_HOSTS lists it.";
const FORWARDING_HEADERS: &[&str] =
    &["forwarded", "via", "x-real-ip", "cf-connecting-ip", "true-client-ip", "x-client-ip"];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub keys: Vec<KeySettings>,
    /// Spent only for callers with a proxy key, and by the command line.
    pub upstream_key: Option<SecretString>,
    pub allow_open: bool,
    /// Patterns for the public names under which `allow_open` holds.
    pub allowed_hosts: Vec<String>,
    /// Their `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
}

#[derive(Clone)]
pub struct Caller {
    /// Whose stored responses it sees. It never holds a token.
    pub owner: String,
    pub upstream_key: Option<SecretString>,
    pub key: Option<Arc<Key>>,
    /// Neither local nor the holder of a proxy key.
    pub is_stranger: bool,
    may_use_operators: bool,
    pub address: Option<IpAddr>,
}

/// What is known of a request before its body.
pub struct Visitor<'a> {
    pub headers: &'a HeaderMap,
    pub version: Version,
    pub peer: IpAddr,
}

pub struct Access {
    keys: Vec<Arc<Key>>,
    settings: Settings,
    listens_on_loopback: bool,
}

impl Access {
    pub fn new(settings: Settings, listens_on_loopback: bool) -> Self {
        Self {
            keys: settings.keys.iter().cloned().map(Key::new).map(Arc::new).collect(),
            settings,
            listens_on_loopback,
        }
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn identify(&self, visitor: &Visitor) -> Result<Caller, Failure> {
        let (token, address) = (visitor.token(), Some(self.client_address(visitor)));
        if !self.keys.is_empty() {
            let digest = ids::digest(token.unwrap_or_default());
            // Every key is compared, so that the time taken tells nothing.
            let found = self.keys.iter().fold(None, |found, key| {
                bool::from(key.settings.digest.as_bytes().ct_eq(digest.as_bytes())).then_some(key).or(found)
            });
            let key = found.ok_or_else(|| {
                unauthorized("This server needs one of its proxy keys, sent as 'Authorization: Bearer KEY'.")
            })?;
            key.permit_origin(visitor.header(header::ORIGIN.as_str()))?;
            let upstream_key = self.settings.upstream_key.clone();
            return Ok(Caller {
                owner: key.settings.owner(),
                upstream_key,
                key: Some(key.clone()),
                is_stranger: false,
                may_use_operators: true,
                address,
            });
        }
        let is_local = self.listens_on_loopback && visitor.peer.to_canonical().is_loopback() && visitor.looks_local();
        let is_welcome =
            is_local || self.settings.allow_open && !visitor.has_foreign_origin() && self.is_own_host(visitor);
        if token.is_none() && !is_welcome {
            return Err(unauthorized(&format!(
                "Send your key for the model's server as 'Authorization: Bearer KEY'. Only local callers need none. {WAYS_IN}"
            )));
        }
        Ok(Caller {
            owner: token.map_or_else(|| "local".into(), |token| format!("token:{}", ids::digest(token))),
            upstream_key: token.map(SecretString::from),
            key: None,
            is_stranger: !is_local,
            may_use_operators: is_welcome,
            address,
        })
    }

    /// Anyone can point a public name at this server, and a browser then takes it for that name's own site.
    fn is_own_host(&self, visitor: &Visitor) -> bool {
        let is_own = |url: Url| {
            url.domain().is_none_or(|name| {
                net::looks_private(&url) || key::allows(Some(&self.settings.allowed_hosts), name.trim_end_matches('.'))
            })
        };
        visitor.header("host").is_none_or(|host| Url::parse(&format!("http://{host}")).is_ok_and(is_own))
    }

    /// The last address in the chain that is not one of the operator's proxies.
    fn client_address(&self, visitor: &Visitor) -> IpAddr {
        let is_trusted = |address: &IpAddr| self.settings.trusted_proxies.iter().any(|range| range.contains(address));
        let forwarded = visitor
            .headers
            .get_all("x-forwarded-for")
            .iter()
            .rev()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.rsplit(','));
        let mut hops = forwarded.map_while(|hop| {
            hop.trim().parse().ok().or_else(|| Some(hop.trim().parse::<std::net::SocketAddr>().ok()?.ip()))
        });
        let mut address = visitor.peer.to_canonical();
        while is_trusted(&address)
            && let Some(next) = hops.next()
        {
            address = next.to_canonical();
        }
        address
    }
}

pub fn not_public(param: &str) -> Failure {
    Failure::forbidden(format!("A public key may not use '{param}'.")).param(param).code("not_allowed_for_public_key")
}

fn unauthorized(message: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key")
}

impl Visitor<'_> {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim())
    }

    fn token(&self) -> Option<&str> {
        let (scheme, token) = self.header(header::AUTHORIZATION.as_str())?.split_once(' ')?;
        scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
    }

    fn has_foreign_origin(&self) -> bool {
        let is_own = |origin: &str| {
            origin
                .split_once("://")
                .zip(self.header("host"))
                .is_some_and(|((_, origin), host)| origin.eq_ignore_ascii_case(host))
        };
        self.header(header::ORIGIN.as_str()).is_some_and(|origin| !is_own(origin))
    }

    /// A page on another site, a rebound name and a reverse proxy each give themselves away.
    fn looks_local(&self) -> bool {
        let authority = self.header("host").and_then(|host| host.parse::<http::uri::Authority>().ok());
        let is_loopback = |host: &str| {
            host.eq_ignore_ascii_case("localhost")
                || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
        };
        let is_forwarded = self
            .headers
            .keys()
            .any(|name| FORWARDING_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("x-forwarded-"));
        authority.is_some_and(|authority| is_loopback(authority.host()))
            && self.version >= Version::HTTP_11
            && !is_forwarded
            && !self.has_foreign_origin()
    }
}

impl Caller {
    /// The person at the command line.
    pub fn operator(settings: &Settings) -> Self {
        Self {
            owner: "local".into(),
            upstream_key: settings.upstream_key.clone(),
            key: None,
            is_stranger: false,
            may_use_operators: true,
            address: None,
        }
    }

    pub fn may_use_operators(&self) -> bool {
        self.may_use_operators
    }

    /// `what` starts a sentence.
    pub fn require_operators(&self, what: &str) -> Result<(), Failure> {
        if self.may_use_operators {
            return Ok(());
        }
        Err(Failure::forbidden(format!("{what} is the operator's, and only for local callers. {WAYS_IN}")))
    }

    /// For what tells of other callers. `what` starts a sentence.
    pub fn require_admin(&self, what: &str) -> Result<(), Failure> {
        if self.rules().map_or(!self.is_stranger, |rules| rules.is_admin) {
            return Ok(());
        }
        Err(Failure::forbidden(format!(
            "{what} is for admins: local callers, PROXY_API_KEY, and keys with admin = true."
        )))
    }

    /// Refuses a feature that a public key may not have.
    pub fn require_private(&self, param: &str) -> Result<(), Failure> {
        self.pinned().map_or(Ok(()), |_| Err(not_public(param)))
    }

    /// The settings of its proxy key.
    pub fn rules(&self) -> Option<&KeySettings> {
        self.key.as_ref().map(|key| &key.settings)
    }

    /// What is fixed for a key that is in a web page.
    pub fn pinned(&self) -> Option<&Pinned> {
        self.rules()?.public.as_ref()
    }
}
