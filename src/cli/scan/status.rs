//! `scan --status`

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use indicatif::HumanDuration;

use super::Args;
use super::display::explain;
use crate::cli::abi::print_notice;
use crate::cli::changes::{counted, say};
use crate::clickhouse::Client;
use crate::registry::Folder;
use crate::scan::{self, Contracts, Status};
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
    let factories_from = Flags::recall(client)?.views.sources.factories_from_block;
    let statuses = scan::statuses(client, contracts.as_ref(), args.from_block, factories_from)?;
    ensure!(!statuses.is_empty(), NOT_SCANNED);
    let mut unhealthy = Vec::new();
    for status in &statuses {
        let name = match status.chain {
            scan::UNKNOWN_CHAIN => "a node that never answered".into(),
            chain => format!("chain {chain}"),
        };
        let success_age = status.checkpoint_age_seconds;
        let has_failed =
            status.failure_age_seconds.is_some_and(|age| success_age.is_none_or(|s| age < s));
        let is_old =
            status.checkpoint_age_seconds.is_some_and(|age| age > args.max_age.as_secs_f64());
        print(&name, status);
        let lags = lags(client, status)?;
        let faults = [
            (lags, "its stored table lags"),
            (has_failed, "it has not worked since its last failure"),
            (is_old, "its checkpoint is older than --max-age"),
            (!status.gaps.is_empty(), "it has gaps"),
            (status.lost_from.is_some(), "stored logs are gone"),
            (!status.doubts.is_empty(), "a proxy has an implementation without an ABI"),
        ];
        let found = faults.iter().filter(|(is_so, _)| *is_so);
        unhealthy.extend(found.map(|(_, fault)| format!("{name}: {fault}")));
    }
    ensure!(unhealthy.is_empty(), "unhealthy: {}", unhealthy.join("; "));
    Ok(())
}

/// A follower is always a moment behind, so it gets that long to reach the checkpoint.
fn lags(client: &Client, status: &Status) -> Result<bool> {
    let table = Flags::recall(client)?.into;
    if table.is_empty() || status.checkpoint.is_none() {
        return Ok(false);
    }
    let deadline = Instant::now() + TO_CATCH_UP;
    let mut reached = store::has_reached(client, &table, status.chain)?;
    while reached < status.checkpoint && Instant::now() < deadline {
        sleep(TO_CATCH_UP / 20);
        reached = store::has_reached(client, &table, status.chain)?;
    }
    let block = reached.map_or("no block".into(), |block| format!("block {block}"));
    say(&format!("  stored:        {table} has reached {block}"));
    Ok(reached < status.checkpoint)
}

fn print(name: &str, status: &Status) {
    let ago = |seconds: Option<f64>| {
        let age = Duration::try_from_secs_f64(seconds.unwrap_or_default()).unwrap_or_default();
        format!("{} ago", HumanDuration(age))
    };
    say(name);
    if let Some(block) = status.checkpoint {
        say(&format!(
            "  checkpoint:    block {block}, written {}",
            ago(status.checkpoint_age_seconds)
        ));
        say(&format!("  contracts:     {}", status.contracts));
        if status.filtered > 0 {
            say(&format!(
                "  filtered:      {} have blocks read only for some topics",
                status.filtered
            ));
        }
        if status.gaps.is_empty() {
            say("  gaps:          none");
        }
    }
    for (blocks, addresses) in status.gaps.iter().take(MAX_GAPS_SHOWN) {
        let shown: Vec<_> =
            addresses.iter().take(MAX_ADDRESSES_SHOWN).map(|a| format!("{a:#x}")).collect();
        let more = if shown.len() < addresses.len() { ", …" } else { "" };
        let (first, last, contracts) =
            (blocks.start, blocks.end - 1, counted(addresses.len(), "contract"));
        say(&format!(
            "  gap:           blocks {first} to {last} of {contracts}: {}{more}",
            shown.join(", ")
        ));
    }
    if status.gaps.len() > MAX_GAPS_SHOWN {
        say(&format!("  and {}", counted(status.gaps.len() - MAX_GAPS_SHOWN, "more gap")));
    }
    if let Some(block) = status.lost_from {
        say(&format!(
            "  lost:          logs from block {block} on, which the next scan reads again"
        ));
    }
    for doubt in status.doubts.iter().take(MAX_GAPS_SHOWN) {
        say(&format!("  upgrade:       {}", explain(doubt)));
    }
    let failure = status
        .failure
        .as_ref()
        .map(|cause| format!("{}: {cause}", ago(status.failure_age_seconds)));
    say(&format!("  last failure:  {}", failure.as_deref().unwrap_or("none")));
}
