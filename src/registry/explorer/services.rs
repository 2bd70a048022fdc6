//! What each explorer is asked, and what its reply means.

use std::thread::sleep;
use std::time::{Duration, Instant};

use alloy_primitives::Address;
use serde_json::Value;

use super::http::Http;
use crate::http::Authorities;
use crate::registry::parse_address;

/// Etherscan's free plan allows three calls a second.
const ETHERSCAN_PAUSE: Duration = Duration::from_millis(350);

const MAX_CAUSE_CHARS: usize = 300;

/// Where the explorers are, and how they are asked.
pub struct Services {
    pub chain: u64,
    pub timeout: Duration,
    pub sourcify_url: String,
    /// Without it, the chain's instance is looked up at `chainscout_url`.
    pub blockscout_url: Option<String>,
    pub chainscout_url: String,
    pub etherscan_url: String,
    pub blockscout_key: Option<String>,
    pub etherscan_key: Option<String>,
}

pub(super) struct Reply {
    /// Absent if the contract is not verified.
    pub abi: Option<String>,
    pub name: String,
    /// Absent if the service cannot tell.
    pub implementations: Option<Vec<Address>>,
}

type Ask = fn(&mut Client, Address) -> Result<Reply, String>;

pub(super) const IN_ORDER: [(&str, Ask); 3] = [
    ("sourcify", Client::sourcify),
    ("blockscout", Client::blockscout),
    ("etherscan", Client::etherscan),
];

pub(super) struct Client {
    services: Services,
    http: Http,
    blockscout_instance: Option<Result<String, String>>,
    /// Etherscan bans a client that goes on sending a bad key.
    etherscan_refusal: Option<String>,
    etherscan_due: Instant,
}

impl Client {
    pub fn new(services: Services, authorities: Authorities) -> Self {
        Self {
            http: Http::new(services.timeout, authorities),
            blockscout_instance: services.blockscout_url.clone().map(Ok),
            etherscan_refusal: None,
            etherscan_due: Instant::now(),
            services,
        }
    }

    /// Makes a service's words fit to print. They may repeat the key that we sent.
    pub fn redact(&self, cause: &str) -> String {
        let keys = self.services.etherscan_key.iter().chain(&self.services.blockscout_key);
        let cause = keys.fold(cause.to_owned(), |cause, key| cause.replace(key, "[key]"));
        cause.chars().map(|c| if c.is_control() { ' ' } else { c }).take(MAX_CAUSE_CHARS).collect()
    }

    fn sourcify(&mut self, address: Address) -> Result<Reply, String> {
        let Services { chain, sourcify_url, .. } = &self.services;
        let url =
            format!("{}/v2/contract/{chain}/{address:#x}", sourcify_url.trim_end_matches('/'));
        let response =
            self.http.get(&url, &[("fields", "abi,proxyResolution,compilation.name")])?;
        let json = &response.json;
        if response.status != 200 && !(response.status == 404 && json.get("match").is_some()) {
            return Err(response.error());
        }
        let proxy = &json["proxyResolution"];
        let resolved = response.status == 200 && proxy["proxyResolutionError"].is_null();
        Ok(Reply {
            abi: abi_text(&json["abi"]),
            name: text(&json["compilation"]["name"]),
            implementations: resolved.then(|| addresses(&proxy["implementations"])),
        })
    }

    fn blockscout(&mut self, address: Address) -> Result<Reply, String> {
        let instance = match &self.blockscout_instance {
            Some(known) => known.clone()?,
            None => self.blockscout_instance.insert(self.find_instance()).clone()?,
        };
        let url = format!("{}/api/v2/smart-contracts/{address:#x}", instance.trim_end_matches('/'));
        let key = self.services.blockscout_key.as_deref().map(|key| ("apikey", key));
        let response = self.http.get(&url, key.as_slice())?;
        if response.status != 200 {
            return Err(response.error());
        }
        let json = &response.json;
        let implementations = Some(addresses(&json["implementations"]));
        Ok(Reply { abi: abi_text(&json["abi"]), name: text(&json["name"]), implementations })
    }

    /// Most instances are run by others, who must not be sent a key for Blockscout's own API.
    fn find_instance(&self) -> Result<String, String> {
        let Services { chain, chainscout_url, .. } = &self.services;
        if self.services.blockscout_key.is_some() {
            return Ok(format!("https://api.blockscout.com/{chain}"));
        }
        let url = format!("{}/api/chains/{chain}", chainscout_url.trim_end_matches('/'));
        let found = self.http.get(&url, &[]).and_then(|response| {
            let url = response.json["explorers"][0]["url"].as_str();
            url.map(String::from).ok_or_else(|| response.error())
        });
        found.map_err(|cause| {
            format!("found no instance for chain {chain} ({cause}); pass --blockscout-url")
        })
    }

    fn etherscan(&mut self, address: Address) -> Result<Reply, String> {
        let key = self
            .services
            .etherscan_key
            .as_deref()
            .ok_or("not asked, as ETHERSCAN_API_KEY is not set")?;
        if let Some(refusal) = &self.etherscan_refusal {
            return Err(refusal.clone());
        }
        sleep(self.etherscan_due.saturating_duration_since(Instant::now()));
        self.etherscan_due = Instant::now() + ETHERSCAN_PAUSE;
        let base = self.services.etherscan_url.trim_end_matches('/').trim_end_matches("/v2/api");
        let (chain, address) = (self.services.chain.to_string(), format!("{address:#x}"));
        let query = [
            ("chainid", &*chain),
            ("module", "contract"),
            ("action", "getsourcecode"),
            ("address", &address),
            ("apikey", key),
        ];
        let response = self.http.get(&format!("{base}/v2/api"), &query)?;
        let source = &response.json["result"][0];
        if !source.is_object() {
            let cause = response.error();
            if cause.to_lowercase().contains("invalid api key") {
                self.etherscan_refusal = Some(cause.clone());
            }
            return Err(cause);
        }
        let implementation = parse_address(&text(&source["Implementation"])).ok();
        let is_proxy = source["Proxy"] == "1";
        Ok(Reply {
            abi: abi_text(&source["ABI"]).filter(|abi| abi.trim_start().starts_with('[')),
            name: text(&source["ContractName"]),
            implementations: if is_proxy {
                implementation.map(|one| vec![one])
            } else {
                Some(Vec::new())
            },
        })
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn abi_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        json => Some(json.to_string()),
    }
}

/// Blockscout renamed `address` to `address_hash` in 2025.
fn addresses(implementations: &Value) -> Vec<Address> {
    let address = |item: &Value| {
        parse_address(item["address_hash"].as_str().or(item["address"].as_str())?).ok()
    };
    implementations.as_array().into_iter().flatten().filter_map(address).collect()
}
