//! `scan --status`

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Args;
use super::display::explain;
use crate::cli::abi::print_notice;
use crate::cli::changes::{counted, say};
use crate::cli::status;
use crate::clickhouse::Client;
use crate::registry::Folder;
use crate::scan::{self, Contracts, Kind, Lack, Status};
use crate::status::Row;
use crate::store;
use crate::sync::Flags;

const TO_CATCH_UP: Duration = Duration::from_secs(4);
const MAX_GAPS_SHOWN: usize = 10;
const MAX_ADDRESSES_SHOWN: usize = 3;

pub fn run(client: &Client, args: &Args) -> Result<()> {
    const NOT_SCANNED: &str = "nothing has been scanned into this database";
    ensure!(scan::has_tables(client)?, NOT_SCANNED);
    let read = || Contracts::of(&Folder::read(&args.dir, &mut print_notice)?);
    let contracts = (Folder::is_at(&args.dir) || !args.dir.is_dir()).then(read).transpose()?;
    let flags = Flags::recall(client)?;
    let factories_from = flags.views.sources.factories_from_block;
    let statuses = scan::statuses(client, contracts.as_ref(), args.from_block, factories_from)?;
    ensure!(!statuses.is_empty(), NOT_SCANNED);
    let stored = Vec::from_iter(flags.stored().map(|(name, _)| name));
    let mut unhealthy = Vec::new();
    for status in &statuses {
        let mut faults = faults(status, args.max_age);
        for table in &stored {
            if lags(client, table, status)? {
                faults.push(format!("its stored table lags: {table}"));
            }
        }
        unhealthy.extend(faults.iter().map(|fault| format!("{}: {fault}", name(status))));
    }

    let mut rows = Vec::from_iter(statuses.iter().flat_map(|one| dataset_rows(one, args.max_age)));
    rows.extend(crate::status::read(client, &crate::status::query(None, &stored, args.max_age))?);
    status::print(&rows, args.json)?;
    if !args.json {
        statuses.iter().filter(|status| status.checkpoint.is_some()).for_each(print_details);
    }
    ensure!(unhealthy.is_empty(), "unhealthy: {}", unhealthy.join("; "));
    status::verdict(&rows)
}

fn name(status: &Status) -> String {
    match status.chain_id {
        scan::UNKNOWN_CHAIN => "a node that never answered".into(),
        chain => format!("chain {chain}"),
    }
}

/// As `decode_status` has them, but with the gaps of this moment.
fn dataset_rows(status: &Status, max_age: Duration) -> impl Iterator<Item = Row> {
    let is_recent = status.age.is_some_and(|age| age <= max_age.as_secs_f64());
    status.datasets.iter().map(move |(kind, lack)| {
        let gaps = lack.gaps.len() as u64 + u64::from(lack.lost_from.is_some());
        Row {
            kind: "dataset".into(),
            name: kind.name().into(),
            chain_id: status.chain_id,
            block_number: status.checkpoint,
            age_seconds: status.age.map(|age| age as u64),
            gaps,
            last_failure: status.failure.clone(),
            last_failure_at: status.failure_time.clone(),
            last_audit_at: None,
            is_healthy: is_recent && gaps == 0 && !status.is_failing,
        }
    })
}

/// A follower is always a moment behind, so it gets that long to reach the checkpoint.
fn lags(client: &Client, table: &str, status: &Status) -> Result<bool> {
    let deadline = Instant::now() + TO_CATCH_UP;
    while store::has_reached(client, table, status.chain_id)? < status.checkpoint {
        if Instant::now() >= deadline {
            return Ok(true);
        }
        sleep(TO_CATCH_UP / 20);
    }
    Ok(false)
}

fn faults(status: &Status, max_age: Duration) -> Vec<String> {
    let is_old = status.age.is_some_and(|age| age > max_age.as_secs_f64());
    let has_gaps = status.datasets.values().any(|lack| !lack.gaps.is_empty());
    let of_chain = [
        (status.is_failing, "it has not worked since its last failure"),
        (is_old, "its checkpoint is older than --max-age"),
        (has_gaps, "it has gaps"),
        (!status.missing_abis.is_empty(), "a proxy has an implementation without an ABI"),
    ];
    let of_chain = of_chain.into_iter().filter(|(is_so, _)| *is_so).map(|(_, fault)| fault.into());
    let emptied = status.datasets.iter().filter(|(_, lack)| lack.lost_from.is_some());
    of_chain.chain(emptied.map(|(kind, _)| format!("stored {kind} are gone"))).collect()
}

fn print_details(status: &Status) {
    say(&name(status));
    say(&format!("  checkpoint:    block {}", status.checkpoint.unwrap_or_default()));
    say(&format!("  contracts:     {}", status.contracts));
    if status.filtered > 0 {
        say(&format!("  filtered:      {} have blocks read only for some topics", status.filtered));
    }
    status.datasets.iter().for_each(|(kind, lack)| print_lack(*kind, lack));
    for missing in status.missing_abis.iter().take(MAX_GAPS_SHOWN) {
        say(&format!("  upgrade:       {}", explain(status.chain_id, *missing)));
    }
}

fn print_lack(kind: Kind, lack: &Lack) {
    for (blocks, addresses) in lack.gaps.iter().take(MAX_GAPS_SHOWN) {
        let shown = addresses.iter().take(MAX_ADDRESSES_SHOWN).map(|one| format!("{one:#x}"));
        let shown = Vec::from_iter(shown).join(", ");
        let more = if addresses.len() > MAX_ADDRESSES_SHOWN { ", …" } else { "" };
        let (first, last) = (blocks.start, blocks.end - 1);
        let contracts = counted(addresses.len(), "contract");
        say(&format!(
            "  gap:           {kind} in blocks {first} to {last} of {contracts}: {shown}{more}"
        ));
    }
    if lack.gaps.len() > MAX_GAPS_SHOWN {
        say(&format!("  and {}", counted(lack.gaps.len() - MAX_GAPS_SHOWN, "more gap")));
    }
    if let Some(block) = lack.lost_from {
        say(&format!(
            "  lost:          {kind} from block {block} on, which the next scan reads again"
        ));
    }
}
