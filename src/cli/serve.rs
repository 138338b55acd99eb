//! `fx-proxy serve`.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};

use super::Overrides;
use crate::app::command::CommandResult;
use crate::config::Config;
use crate::net;
use crate::server::Server;
use crate::upstream::{self, Dialect};
use crate::util::console::note;

pub async fn run(config: Config, overrides: &Overrides) -> CommandResult {
    raise_open_file_limit();
    // A limit on a file's size then fails the write, as a full disk does, rather than end the process.
    #[cfg(unix)]
    let _ = tokio::signal::unix::signal(rustix::process::Signal::XFSZ.as_raw().into());
    let stop = stop_signal()?;
    #[cfg(unix)]
    let hangups = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    let server = Server::bind(&config).await?;
    #[cfg(unix)]
    tokio::spawn(reload_on(hangups, server.reloader.clone(), overrides.clone()));
    note(&greeting(&config, server.address()));
    server.run(stop).await;
    Ok(())
}

#[cfg(unix)]
async fn reload_on(
    mut hangups: tokio::signal::unix::Signal,
    reloader: std::sync::Arc<crate::server::Reloader>,
    overrides: Overrides,
) {
    while hangups.recv().await.is_some() {
        let reload = async { reloader.reload(tokio::task::block_in_place(|| overrides.load())?).await };
        match reload.await {
            Err(error) => {
                tracing::error!("the config file was not reloaded, and the old settings stay in force: {error}")
            }
            Ok(waiting) if waiting.is_empty() => tracing::info!("the settings were reloaded"),
            Ok(waiting) => {
                tracing::warn!("the settings were reloaded, but these need a restart: {}", waiting.join(", "))
            }
        }
    }
}

/// Each stream takes two sockets, and the usual soft limit is 1,024.
fn raise_open_file_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    }
}

/// A second interrupt ends the process at once.
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = tokio::signal::ctrl_c() => {}
        }
        tracing::info!("shutting down once the open runs have finished");
        tokio::spawn(async { tokio::signal::ctrl_c().await.map(|()| std::process::exit(130)) });
    })
}

/// The address at which this machine reaches a server that listens on `address`.
pub fn reachable(address: SocketAddr) -> SocketAddr {
    if address.ip().is_unspecified() { SocketAddr::from((Ipv4Addr::LOCALHOST, address.port())) } else { address }
}

fn greeting(config: &Config, address: SocketAddr) -> String {
    let reachable = reachable(address);
    let (access, is_loopback) = (&config.access, address.ip().is_loopback());
    let needs_key = Dialect::public_service_at(&config.upstream.base_url).is_some();
    let token = match access.keys.first() {
        Some(key) if key.name == "default" => Some("$PROXY_API_KEY"),
        Some(_) => Some("YOUR_PROXY_KEY"),
        None => (needs_key || access.upstream_key.is_some() || !is_loopback && !access.allow_open)
            .then_some("$AI_GATEWAY_API_KEY"),
    };
    let authorization = token.map(|token| format!(" -H \"Authorization: Bearer {token}\"")).unwrap_or_default();

    let mut text = format!("fx-proxy {} is listening on http://{address}\n", env!("CARGO_PKG_VERSION"));
    let _ = writeln!(text, "Try it at http://{reachable}/playground");
    let _ = writeln!(text, "Models come from {}", net::without_secrets(&config.upstream.base_url));
    for upstream in &config.routing.upstreams {
        let _ =
            writeln!(text, "  and {} from {}", upstream.models.join(", "), net::without_secrets(&upstream.base_url));
    }
    text += "\n";
    let _ = writeln!(
        text,
        "  curl http://{reachable}/v1/responses{authorization} -d '{{\"input\": \"What is new in Rust?\"}}'\n"
    );
    if needs_key && access.upstream_key.is_none() {
        text += "AI_GATEWAY_API_KEY is not set. For a local Ollama, which needs no key, start with:\n\n";
        text += "  FX_GATEWAY_BASE_URL=http://127.0.0.1:11434/v1 DEFAULT_MODEL=qwen3\n\n";
    }
    if access.keys.is_empty() {
        text += "There is no PROXY_API_KEY, so each caller's own token goes to the upstream.\n";
        if access.upstream_key.is_some() {
            text += "The server does not spend AI_GATEWAY_API_KEY without one.\n";
        }
        if config.routing.upstreams.iter().any(upstream::Settings::has_key) {
            text += "The server does not spend the keys of its [upstreams] without one.\n";
        }
        text += match (access.allow_open, is_loopback) {
            (true, _) => "FX_ALLOW_OPEN is set: anyone who can reach this address can use all of it.\n",
            (false, true) => "Set PROXY_API_KEY before you put a tunnel in front: its callers can look local.\n",
            (false, false) => "",
        };
    }
    text
}
