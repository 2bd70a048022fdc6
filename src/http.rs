//! What every HTTP request shares, whether it goes to ClickHouse, a node or an explorer.
//!
//! All trust the same certificate authorities. All use the proxy that the environment names, but
//! never for this machine, whose `localhost` is not the proxy's. A caller adds its own timeouts.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;
use url::{Host, Url};

/// The public certificate authorities, and those of the user's PEM file.
#[derive(Clone, Default)]
pub struct Authorities(Option<RootCerts>);

impl Authorities {
    pub fn with_file(path: &Path) -> Result<Self> {
        let pem = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let certificate = |item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        };
        let own: Vec<_> = parse_pem(&pem).filter_map(certificate).collect();
        ensure!(!own.is_empty(), "{} holds no certificate in PEM form", path.display());
        let public = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter();
        Ok(Self(Some(public.map(|der| Certificate::from_der(der)).chain(own).into())))
    }
}

/// The settings of an agent for the host of `url`. An HTTP status is a reply, not an error.
pub fn config(url: &Url, authorities: &Authorities) -> ConfigBuilder<AgentScope> {
    let roots = authorities.0.clone().unwrap_or(RootCerts::WebPki);
    let config = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(roots).build())
        .http_status_as_error(false)
        .user_agent(concat!("evm-decode/", env!("CARGO_PKG_VERSION")));
    if is_this_machine(url) { config.proxy(None) } else { config }
}

fn is_this_machine(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
        Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.is_unspecified(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_skips_the_proxy() {
        let skips = |host: &str| is_this_machine(&format!("http://{host}:1").parse().unwrap());
        for host in ["LOCALHOST", "db.localhost.", "127.0.0.2", "[::1]", "[::ffff:127.0.0.1]"] {
            assert!(skips(host), "{host}");
        }
        for host in ["localhost.example", "mylocalhost", "192.0.2.1", "127.0.0.1@a.example"] {
            assert!(!skips(host), "{host}");
        }
    }
}
