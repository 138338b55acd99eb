//! Who the caller is, and what it may spend.

mod key;

use std::net::IpAddr;
use std::sync::Arc;

use http::{HeaderMap, HeaderValue, StatusCode, Version, header};
use ipnet::IpNet;
pub use key::{Key, KeySettings, OpenRun, PublicKeyLimits, key_name_of, owner_of};
use secrecy::SecretString;
use subtle::ConstantTimeEq;
use url::Url;

use crate::net;
use crate::util::failure::Failure;
use crate::util::ids;

const HOW_TO_ALLOW: &str = "The operator can set PROXY_API_KEY, or admit everyone with FX_ALLOW_OPEN=1. That needs a public \
    host name to be listed in FX_ALLOWED_HOSTS, and never admits another site's web page.";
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
    /// The reverse proxies whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<IpNet>,
}

#[derive(Clone)]
pub struct Caller {
    /// Names the caller in stored data. A token appears in it only as a digest.
    pub owner: String,
    pub upstream_key: Option<SecretString>,
    pub key: Option<Arc<Key>>,
    /// It is neither local nor the holder of a proxy key, so nobody has checked its token yet.
    pub is_external: bool,
    /// It may use what the operator provides: private bases and upstreams, paid search and MCP servers.
    is_trusted: bool,
    /// It holds a proxy key, or is the operator. Otherwise `upstream_key` is its own token.
    pub spends_operators_keys: bool,
    address: Option<IpAddr>,
}

/// What is known of a request before its body.
pub struct RequestHead<'a> {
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
        Self { keys: Vec::new(), settings: Settings::default(), listens_on_loopback }.with_settings(settings)
    }

    /// A key that keeps its name keeps its counts.
    pub fn with_settings(&self, settings: Settings) -> Self {
        let before = |new: &KeySettings| self.keys.iter().find(|old| old.settings.name == new.name).map(|old| &**old);
        let keys = settings.keys.iter().map(|key| Arc::new(Key::new(key.clone(), before(key)))).collect();
        Self { keys, settings, listens_on_loopback: self.listens_on_loopback }
    }

    /// The key that an `Authorization` header holds, whether or not it may be used.
    pub fn key_in(&self, authorization: Option<&HeaderValue>) -> Option<&Arc<Key>> {
        let digest = ids::digest(token_in(authorization)?);
        let secrets = self.keys.iter().flat_map(|key| key.settings.digests.iter().map(move |own| (key, own)));
        // Every key is compared, so that the time taken tells nothing.
        secrets.fold(None, |found, (key, own)| {
            bool::from(own.as_bytes().ct_eq(digest.as_bytes())).then_some(key).or(found)
        })
    }

    pub fn has_keys(&self) -> bool {
        !self.keys.is_empty()
    }

    pub fn identify(&self, head: &RequestHead) -> Result<Caller, Failure> {
        let authorization = head.headers.get(header::AUTHORIZATION);
        let (token, address) = (token_in(authorization), Some(self.client_address(head)));
        if !self.keys.is_empty() {
            let key = self.key_in(authorization).ok_or_else(|| {
                unauthorized("This server needs one of its proxy keys, sent as 'Authorization: Bearer KEY'.")
            })?;
            if key.settings.expires_at.is_some_and(|end| end <= jiff::Timestamp::now().as_millisecond()) {
                return Err(unauthorized("This key has expired. Ask the server's operator for a new one."));
            }
            key.permit_origin(head.header(header::ORIGIN.as_str()))?;
            let upstream_key = self.settings.upstream_key.clone();
            return Ok(Caller {
                owner: key.settings.owner(),
                upstream_key,
                key: Some(key.clone()),
                is_external: false,
                is_trusted: true,
                spends_operators_keys: true,
                address,
            });
        }
        let is_local = self.listens_on_loopback && head.peer.to_canonical().is_loopback() && head.looks_local();
        let is_trusted = is_local || self.settings.allow_open && !head.has_foreign_origin() && self.is_own_host(head);
        if token.is_none() && !is_trusted {
            return Err(unauthorized(&format!(
                "Send your key for the model's server as 'Authorization: Bearer KEY'. Only local callers need none. {HOW_TO_ALLOW}"
            )));
        }
        Ok(Caller {
            owner: token.map_or_else(|| "local".into(), |token| format!("token:{}", ids::digest(token))),
            upstream_key: token.map(SecretString::from),
            key: None,
            is_external: !is_local,
            is_trusted,
            spends_operators_keys: false,
            address,
        })
    }

    /// Anyone can point a public name at this server, and a browser then takes it for that name's own site.
    fn is_own_host(&self, head: &RequestHead) -> bool {
        let is_own = |url: Url| {
            url.domain().is_none_or(|name| {
                net::looks_private(&url) || key::allows(Some(&self.settings.allowed_hosts), name.trim_end_matches('.'))
            })
        };
        head.header("host").is_none_or(|host| Url::parse(&format!("http://{host}")).is_ok_and(is_own))
    }

    /// The last address in the chain that is not one of the operator's proxies.
    fn client_address(&self, head: &RequestHead) -> IpAddr {
        let is_own_proxy = |address: &IpAddr| self.settings.trusted_proxies.iter().any(|range| range.contains(address));
        let forwarded = head
            .headers
            .get_all("x-forwarded-for")
            .iter()
            .rev()
            .filter_map(|value| value.to_str().ok())
            .flat_map(|value| value.rsplit(','));
        let mut hops = forwarded.map_while(|hop| {
            hop.trim().parse().ok().or_else(|| Some(hop.trim().parse::<std::net::SocketAddr>().ok()?.ip()))
        });
        let mut address = head.peer.to_canonical();
        while is_own_proxy(&address)
            && let Some(next) = hops.next()
        {
            address = next.to_canonical();
        }
        address
    }
}

pub fn refused_to_public_key(param: &str) -> Failure {
    Failure::forbidden(format!("A public key may not use '{param}'.")).param(param).code("not_allowed_for_public_key")
}

fn unauthorized(message: &str) -> Failure {
    Failure::new(StatusCode::UNAUTHORIZED, message).code("invalid_api_key")
}

fn token_in(authorization: Option<&HeaderValue>) -> Option<&str> {
    let (scheme, token) = authorization?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

impl RequestHead<'_> {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap_or_default().trim())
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

    /// A loopback peer is not enough: another site's page, DNS rebinding and a reverse proxy all arrive from there.
    /// Each of them shows in the headers.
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
            is_external: false,
            is_trusted: true,
            spends_operators_keys: true,
            address: None,
        }
    }

    /// The person at the command line, asking as one of the keys would.
    pub fn with_key(settings: &Settings, name: &str) -> Option<Self> {
        let key = settings.keys.iter().find(|key| key.owner() == owner_of(name))?;
        Some(Self { owner: key.owner(), key: Some(Arc::new(Key::new(key.clone(), None))), ..Self::operator(settings) })
    }

    /// Counts one request against its key's rate limits. A transport calls this for each request that does work.
    pub fn count_request(&self) -> Result<(), Failure> {
        self.key.as_ref().map_or(Ok(()), |key| key.count_request(self.address))
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted
    }

    /// Refuses a caller that may not use what the operator provides. `what` is the subject of the error message.
    pub fn require_trusted(&self, what: &str) -> Result<(), Failure> {
        if self.is_trusted {
            return Ok(());
        }
        Err(Failure::forbidden(format!("{what} is the operator's, and only for local callers. {HOW_TO_ALLOW}")))
    }

    /// Guards data about other callers, such as the metrics. `what` is the subject of the error message.
    pub fn require_admin(&self, what: &str) -> Result<(), Failure> {
        if self.key_settings().map_or(!self.is_external, |key| key.is_admin) {
            return Ok(());
        }
        let admins = if self.key.is_some() { "PROXY_API_KEY, and keys with admin = true" } else { "local callers" };
        Err(Failure::forbidden(format!("{what} is for admins: {admins}.")))
    }

    /// Refuses the feature named by `param` if the caller has a public key.
    pub fn reject_public_key(&self, param: &str) -> Result<(), Failure> {
        self.public_limits().map_or(Ok(()), |_| Err(refused_to_public_key(param)))
    }

    /// The settings of its proxy key.
    pub fn key_settings(&self) -> Option<&KeySettings> {
        self.key.as_ref().map(|key| &key.settings)
    }

    /// The limits of its key, if that is a public one, such as a key in a web page.
    pub fn public_limits(&self) -> Option<&PublicKeyLimits> {
        self.key_settings()?.public.as_ref()
    }
}
