//! Writes a made-up stretch of chain, and its ABIs, into the folder given as the argument.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::PathBuf;

use alloy_primitives::aliases::{I24, U24, U160};
use alloy_primitives::{Address, I256, LogData, U256, hex, keccak256};
use alloy_sol_types::{SolCall, SolEvent, sol};
use serde_json::json;

sol! {
    event Transfer(address indexed from, address indexed to, uint256 value);
    event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick);
    event PoolCreated(address indexed token0, address indexed token1, uint24 fee, address pool);
    struct Item { address token; uint256 amount; }
    struct Order { string memo; Item[] items; }
    event OrderFilled(address indexed maker, Order order);
    function transfer(address to, uint256 value);
    function fill(Order order);
}

const ORDER: &str = "(string memo, (address token, uint256 amount)[] items) order";
const BLOCKS: u64 = 200;

/// 2025-01-01. Blocks are six hours apart, so that the sample spans two months.
const FIRST_TIME: u64 = 1_735_689_600;

const TOKEN: Address = Address::repeat_byte(0x11);
const FACTORY: Address = Address::repeat_byte(0x22);
const POOL: Address = Address::repeat_byte(0x33);
/// A proxy.
const MARKET: Address = Address::repeat_byte(0x44);

fn main() -> anyhow::Result<()> {
    let folder = PathBuf::from(std::env::args().nth(1).expect("usage: sample FOLDER"));
    fs::create_dir_all(&folder)?;
    for (name, abi) in abis() {
        fs::write(folder.join(format!("{name}.abi")), abi + "\n")?;
    }
    let mut logs = BufWriter::new(File::create(folder.join("logs.jsonl"))?);
    let mut calls = BufWriter::new(File::create(folder.join("transactions.jsonl"))?);
    let mut rng = fastrand::Rng::with_seed(1);
    for block in 1..=BLOCKS {
        let row = |index: usize| {
            json!({
                "block_number": block,
                "block_timestamp": FIRST_TIME + (block - 1) * 6 * 3600,
                "transaction_index": index,
                "transaction_hash": hex::encode(keccak256(format!("{block}/{index}"))),
            })
        };
        for (index, (address, log, input)) in activity(block, &mut rng).into_iter().enumerate() {
            let mut log_row = row(index);
            log_row["log_index"] = index.into();
            log_row["address"] = hex::encode(address).into();
            for position in 0..4 {
                log_row[format!("topic{position}")] =
                    log.topics().get(position).map(hex::encode).into();
            }
            log_row["data"] = hex::encode(&log.data).into();
            writeln!(logs, "{log_row}")?;
            if let Some(input) = input {
                let mut call_row = row(index);
                call_row["to_address"] = hex::encode(address).into();
                call_row["input"] = hex::encode(input).into();
                writeln!(calls, "{call_row}")?;
            }
        }
    }
    logs.flush()?;
    Ok(calls.flush()?)
}

fn abis() -> [(&'static str, String); 4] {
    [
        ("token", include_str!("../seeds/erc20.abi").into()),
        ("factory", "event PoolCreated(address indexed token0, address indexed token1, uint24 fee, address pool)".into()),
        ("pool", "event Swap(address indexed sender, address indexed recipient, int256 amount0, int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)".into()),
        ("market", format!("event OrderFilled(address indexed maker, {ORDER})\nfunction fill({ORDER})")),
    ]
}

/// Each transaction's contract, its one log, and its calldata if it is of interest.
fn activity(block: u64, rng: &mut fastrand::Rng) -> Vec<(Address, LogData, Option<Vec<u8>>)> {
    let mut all = Vec::new();
    if block == 1 {
        let created =
            PoolCreated { token0: TOKEN, token1: MARKET, fee: U24::from(3000), pool: POOL };
        all.push((FACTORY, created.encode_log_data(), None));
    }
    for turn in 0..20 {
        let [from, to] = [(); 2].map(|()| Address::from_word(keccak256(rng.u16(..).to_be_bytes())));
        let value = U256::from(rng.u128(..10u128.pow(22)));
        all.push(match turn % 10 {
            1 | 5 => {
                let swap = Swap {
                    sender: from,
                    recipient: to,
                    amount0: -I256::from_raw(value),
                    amount1: I256::unchecked_from(rng.u32(..)),
                    sqrtPriceX96: U160::from(rng.u128(..) >> 28),
                    liquidity: rng.u64(..).into(),
                    tick: I24::unchecked_from(rng.i32(-200_000..0)),
                };
                (POOL, swap.encode_log_data(), None)
            }
            2 => {
                let items = vec![Item { token: TOKEN, amount: value }];
                let order = Order { memo: format!("order \"{block}\""), items };
                let input = fillCall { order: order.clone() }.abi_encode();
                (MARKET, OrderFilled { maker: from, order }.encode_log_data(), Some(input))
            }
            _ => {
                let mut log = Transfer { from, to, value }.encode_log_data();
                if (block, turn) == (1, 3) {
                    // The failure that the demo shows.
                    log.data.truncate(20);
                }
                (TOKEN, log, Some(transferCall { to, value }.abi_encode()))
            }
        });
    }
    all
}
