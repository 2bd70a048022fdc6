//! `abi fetch`, `abi add`, `abi list` and `abi remove`

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use indicatif::ProgressBar;

use super::changes::{counted, say};
use super::connection::Connection;
use super::signatures;
use crate::abi::to_json_array;
use crate::registry::atomic_file::folder_of;
use crate::registry::{
    AbiFile, Address, Contract, ContractsFile, Explorers, Folder, Histories, MANUAL, Notice,
    RawLog, Services, diamond_cut_topics, parse_address, remove_contracts, upgrade_topics,
};
use crate::resolve::{ANY_CHAIN, Filing};
use crate::scan;
use crate::sql::Table;

/// A long run that is interrupted loses at most this much of its work.
const SAVE_EVERY: Duration = Duration::from_secs(2);

const KEYS: &str = "\
Keys are read from the environment:
  ETHERSCAN_API_KEY   without it, Etherscan is not asked
  BLOCKSCOUT_API_KEY  is sent to --blockscout-url, or else to api.blockscout.com";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Get ABIs from Sourcify, Blockscout or Etherscan, with those of proxies' implementations
    #[command(after_help = KEYS)]
    Fetch {
        /// The contracts
        #[arg(value_name = "ADDRESS", required = true, value_delimiter = ',', value_parser = parse_address)]
        addresses: Vec<Address>,
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        services: Box<ServiceArgs>,
        /// Also fetch the implementations that Upgraded and DiamondCut events in this table name,
        /// and write abi_versions.csv
        #[arg(long, value_name = "TABLE")]
        logs: Option<Table>,
        #[command(flatten)]
        connection: Connection,
    },
    /// Take a contract's ABI from a file
    Add {
        /// The contract
        #[arg(value_parser = parse_address)]
        address: Address,
        /// JSON, signatures, Solidity or a script; or a built-in ABI's name, such as erc20
        abi_file: PathBuf,
        /// The contract to take from a file that holds several
        #[arg(long, value_name = "NAME")]
        contract: Option<String>,
        /// The contract is a proxy, and the ABI is that of this implementation
        #[arg(long, value_name = "ADDRESS", value_parser = parse_address)]
        implementation: Option<Address>,
        /// The chain that the contract is on [default: any]
        #[arg(long, value_name = "ID")]
        chain: Option<u64>,
        /// The contract's name [default: the one it has, its name in the file, or the file's]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        target: Target,
    },
    /// Show the folder's contracts
    List {
        /// The folder that holds the CSV files
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
    /// Take contracts out of every file of the folder
    Remove {
        /// The contracts
        #[arg(value_name = "ADDRESS", required = true, value_delimiter = ',', value_parser = parse_address)]
        addresses: Vec<Address>,
        /// Remove only the rows that name this chain
        #[arg(long, value_name = "ID")]
        chain: Option<u64>,
        /// The folder that holds the CSV files
        #[arg(long, default_value = ".")]
        dir: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The file that keeps the ABIs
    #[arg(long, value_name = "FILE", default_value = "contracts_abi.csv")]
    csv: PathBuf,
    /// Replace rows that exist
    #[arg(long)]
    force: bool,
    /// Also rewrite the signature seeds, beside the file
    #[arg(long)]
    regen: bool,
}

#[derive(clap::Args)]
pub struct ServiceArgs {
    /// The chain's id, such as 1 for Ethereum or 100 for Gnosis
    #[arg(long, value_name = "ID")]
    chain: u64,
    /// Seconds to wait for one reply
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// Sourcify's server
    #[arg(
        long,
        value_name = "URL",
        env = "SOURCIFY_URL",
        hide_env_values = true,
        default_value = "https://sourcify.dev/server"
    )]
    sourcify_url: String,
    /// The chain's Blockscout instance [default: looked up by the chain's id]
    #[arg(long, value_name = "URL", env = "BLOCKSCOUT_URL", hide_env_values = true)]
    blockscout_url: Option<String>,
    /// The directory of Blockscout instances
    #[arg(
        long,
        value_name = "URL",
        env = "CHAINSCOUT_URL",
        hide_env_values = true,
        default_value = "https://chains.blockscout.com"
    )]
    chainscout_url: String,
    /// Etherscan's API
    #[arg(
        long,
        value_name = "URL",
        env = "ETHERSCAN_URL",
        hide_env_values = true,
        default_value = "https://api.etherscan.io"
    )]
    etherscan_url: String,
}

impl ServiceArgs {
    fn urls(&self) -> [&str; 3] {
        // An instance that is looked up may be anywhere.
        [&self.sourcify_url, self.blockscout_url.as_deref().unwrap_or(""), &self.etherscan_url]
    }
}

impl From<ServiceArgs> for Services {
    fn from(args: ServiceArgs) -> Self {
        let key = |name| {
            env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty())
        };
        Self {
            chain: args.chain,
            timeout: Duration::from_secs(args.timeout),
            sourcify_url: args.sourcify_url,
            blockscout_url: args.blockscout_url,
            chainscout_url: args.chainscout_url,
            etherscan_url: args.etherscan_url,
            blockscout_key: key("BLOCKSCOUT_API_KEY"),
            etherscan_key: key("ETHERSCAN_API_KEY"),
        }
    }
}

pub fn print_notice(notice: Notice) {
    eprintln!("{notice}");
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Fetch { addresses, target, services, logs, connection } => {
            let read = |logs| read_histories(&connection, logs, &addresses, services.chain);
            let histories = logs.as_ref().map(read).transpose()?;
            let authorities = connection.authorities(services.urls())?;
            let explorers = Explorers::new((*services).into(), authorities);
            fetch(addresses.into_iter().collect(), histories, &target, explorers)
        }
        Command::Add { address, abi_file, contract, implementation, chain, name, target } => {
            let file = AbiFile::read(&abi_file, contract.as_deref(), &mut print_notice)?;
            let chain_id = chain.unwrap_or(ANY_CHAIN);
            target.store(&[Contract {
                filing: Filing { contract: address, implementation, chain_id },
                abi_json: to_json_array(&file.text)?,
                is_name_chosen: name.is_some(),
                name: name.unwrap_or(file.name),
                source: MANUAL,
            }])?;
            target.regenerate()
        }
        Command::List { dir } => {
            let folder = Folder::read(&dir, &mut print_notice)?;
            Ok(io::stdout().write_all(folder.listing().as_bytes())?)
        }
        Command::Remove { addresses, chain, dir } => {
            for (file, rows) in remove_contracts(&dir, &addresses, chain, &mut print_notice)? {
                say(&format!("Removed {} from {}", counted(rows, "row"), file.display()));
            }
            Ok(())
        }
    }
}

fn read_histories(
    connection: &Connection,
    logs: &Table,
    proxies: &[Address],
    chain: u64,
) -> Result<Histories> {
    let client = connection.required_client()?;
    let topics = Vec::from_iter(upgrade_topics().chain(diamond_cut_topics()));
    let found = RawLog::read(&client, logs, chain, proxies, &topics)
        .context("cannot read the Upgraded and DiamondCut events")?;
    // A scan also knows first implementations and beacons.
    let scanned = match scan::is_source(&client, Some(logs))? {
        true => scan::seen_upgrades(&client, chain)?,
        false => None,
    };
    let logged = || found.iter().filter_map(|log| log.upgrade(chain)).collect();
    Ok(Histories::new(proxies, chain, scanned.unwrap_or_else(logged), &found))
}

fn fetch(
    addresses: IndexSet<Address>,
    mut histories: Option<Histories>,
    target: &Target,
    mut explorers: Explorers,
) -> Result<()> {
    let known = ContractsFile::read_or_new(&target.csv)?.keys();
    let progress = ProgressBar::new(addresses.len() as u64);
    let (mut unsaved, mut saved_at, mut failed) = (Vec::new(), Instant::now(), 0);
    for (&address, done) in addresses.iter().zip(1..) {
        let history = histories.as_ref().map_or(Vec::new(), |all| all.implementations(address));
        let mut fetched = explorers.fetch(address, &history);
        if let Some(histories) = histories.as_mut().filter(|_| fetched.is_no_proxy) {
            histories.forget(address);
        }
        let is_proxy = fetched.contracts.iter().any(|one| one.filing.implementation.is_some());
        if histories.is_some() && history.is_empty() && is_proxy {
            fetched.warnings.push(format!("the logs have no Upgraded event of {address:#x}"));
        }
        let stays = |implementation| {
            let has = |chain_id| {
                known.contains_key(&Filing { contract: address, implementation, chain_id })
            };
            !target.force && (has(ANY_CHAIN) || has(explorers.chain_id))
        };
        failed += usize::from(fetched.missing.iter().any(|(which, _)| !stays(*which)));
        progress.suspend(|| {
            fetched.warnings.iter().for_each(|warning| eprintln!("warning: {warning}"));
            for (implementation, causes) in &fetched.missing {
                let level =
                    if stays(*implementation) { "warning (its row stays)" } else { "error" };
                eprintln!("{level}: no ABI for {}\n{causes}", label(address, *implementation));
            }
        });
        unsaved.append(&mut fetched.contracts);
        if done == 1 || done == addresses.len() || saved_at.elapsed() >= SAVE_EVERY {
            progress.suspend(|| target.store(&std::mem::take(&mut unsaved)))?;
            saved_at = Instant::now();
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    if let Some(histories) = histories {
        let path = folder_of(&target.csv).join("abi_versions.csv");
        let changed = histories.store(&path, &mut print_notice)?;
        say(&format!("Wrote {changed} new or changed rows to {}", path.display()));
    }
    if target.csv.exists() {
        target.regenerate()?;
    }
    ensure!(failed == 0, "{failed} of {} addresses lack an ABI", addresses.len());
    Ok(())
}

impl Target {
    fn store(&self, contracts: &[Contract]) -> Result<()> {
        let written = ContractsFile::store(&self.csv, contracts, self.force, &mut print_notice)?;
        for (contract, written) in contracts.iter().zip(written) {
            let outcome = match written {
                true => format!("saved from {}", contract.source),
                false => "kept as it is (--force replaces it)".into(),
            };
            let Filing { contract: address, implementation, .. } = contract.filing;
            say(&format!("{}: {outcome}", label(address, implementation)));
        }
        Ok(())
    }

    fn regenerate(&self) -> Result<()> {
        if self.regen { signatures::write(&self.csv, folder_of(&self.csv)) } else { Ok(()) }
    }
}

fn label(address: Address, implementation: Option<Address>) -> String {
    match implementation {
        Some(implementation) => format!("{address:#x}, implementation {implementation:#x}"),
        None => format!("{address:#x}"),
    }
}
