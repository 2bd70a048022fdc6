//! The logs that the benches decode, as raw bytes, each with the JSON entry of its event.

use alloy_dyn_abi::{DynSolType, DynSolValue, Specifier};
use alloy_json_abi::Event;
use alloy_primitives::{Address, B256, I256, U256, hex};
use fastrand::Rng;

use crate::streams::Log;

const ROWS: usize = 4000;

const TRANSFER: &str = "event Transfer(address indexed from, address indexed to, uint256 value)";
const SWAP: &str = "event Swap(address indexed sender, address indexed recipient, int256 amount0, \
    int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)";
const SYNC: &str = "event Sync(uint112 reserve0, uint112 reserve1)";
const ORDER: &str = "event OrderFulfilled(bytes32 orderHash, address indexed offerer, \
    (uint8,address,uint256,uint256)[] offer, (address,string,(uint8,address,uint256,bytes)[])[] legs)";
const BATCH: &str = "event Batch(uint256[500] amounts)";

pub fn all() -> Vec<(&'static str, Vec<Log>)> {
    let many: Vec<_> =
        (0..1000).map(|n| TRANSFER.replace("Transfer", &format!("Transfer{n}"))).collect();
    let mix = [[TRANSFER; 30].as_slice(), &[SWAP; 9], &[SYNC; 10], &[ORDER]].concat();
    let mut all = vec![
        ("transfer", made_up(&[TRANSFER], ROWS)),
        ("swap", made_up(&[SWAP], ROWS)),
        ("nested_tuple", made_up(&[ORDER], ROWS / 4)),
        ("long_array", made_up(&[BATCH], ROWS / 40)),
        ("mix", made_up(&mix, ROWS)),
        ("1000_abis", made_up(&many, ROWS)),
    ];
    if let Ok(path) = std::env::var("EVM_DECODE_BENCH_LOGS") {
        all.push(("dump", dump(&path)));
    }
    all
}

/// A log as a UDF gets it: in place, in one buffer for each column.
pub struct Row<'a> {
    pub topics: &'a [&'a [u8]],
    pub data: &'a [u8],
    pub abi: &'a str,
}

pub fn in_columns(logs: &[Log], use_rows: impl FnOnce(&[Row])) {
    let topics: Vec<u8> = logs.iter().flat_map(|log| log.topics.concat()).collect();
    let data: Vec<u8> = logs.iter().flat_map(|log| log.data.clone()).collect();
    let abis: String = logs.iter().map(|log| &log.abi[..]).collect();
    let (mut topics, mut data, mut abis) = (&topics[..], &data[..], abis.as_bytes());
    let all_topics = logs.iter().flat_map(|log| &log.topics);
    let topics: Vec<_> = all_topics.map(|topic| topics.split_off(..topic.len()).unwrap()).collect();
    let mut topics = &topics[..];
    let row = |log: &Log| Row {
        topics: topics.split_off(..log.topics.len()).unwrap(),
        data: data.split_off(..log.data.len()).unwrap(),
        abi: str::from_utf8(abis.split_off(..log.abi.len()).unwrap()).unwrap(),
    };
    use_rows(&logs.iter().map(row).collect::<Vec<_>>());
}

pub fn as_hex(logs: &[Log]) -> Vec<Log> {
    let text = |bytes: &Vec<u8>| hex::encode_prefixed(bytes).into_bytes();
    let log = |log: &Log| Log {
        topics: log.topics.iter().map(text).collect(),
        data: text(&log.data),
        abi: log.abi.clone(),
    };
    logs.iter().map(log).collect()
}

/// One log a line: an ABI with its event or none, a tab, its topics in hex, a tab, its data in hex.
fn dump(path: &str) -> Vec<Log> {
    let log = |line: &str| {
        let [abi, topics, data] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let topics = hex::decode(topics).unwrap().chunks(32).map(Vec::from).collect();
        Log { topics, data: hex::decode(data).unwrap(), abi: abi.into() }
    };
    std::fs::read_to_string(path).unwrap().lines().map(log).collect()
}

fn made_up(declarations: &[impl AsRef<str>], rows: usize) -> Vec<Log> {
    let mut rng = Rng::with_seed(1);
    let log = |_| {
        let event = Event::parse(rng.choice(declarations).unwrap().as_ref()).unwrap();
        let resolved = event.resolve().unwrap();
        let indexed = resolved.indexed().iter().map(|ty| value(&mut rng, ty).abi_encode());
        Log {
            topics: [event.selector().to_vec()].into_iter().chain(indexed).collect(),
            data: value(&mut rng, &DynSolType::Tuple(resolved.body().into())).abi_encode_params(),
            abi: serde_json::to_string(&[event]).unwrap(),
        }
    };
    (0..rows).map(log).collect()
}

/// Amounts have up to 96 bits, as those of real tokens do.
fn value(rng: &mut Rng, ty: &DynSolType) -> DynSolValue {
    let word = B256::from(std::array::from_fn::<u8, 32, _>(|_| rng.u8(..)));
    let mut amount =
        |bits: usize| rng.u128(..) >> (128 - rng.usize(bits.min(96) / 2..bits.min(96)));
    match ty {
        DynSolType::Uint(bits) => DynSolValue::Uint(U256::from(amount(*bits)), *bits),
        DynSolType::Int(bits) => {
            let sign = if word[0] < 128 { 1 } else { -1 };
            DynSolValue::Int(I256::unchecked_from(sign * amount(*bits) as i128), *bits)
        }
        DynSolType::Address => DynSolValue::Address(Address::from_word(word)),
        DynSolType::FixedBytes(_) => DynSolValue::FixedBytes(word, 32),
        DynSolType::Bytes => DynSolValue::Bytes(word.repeat(2)),
        DynSolType::String => DynSolValue::String("a short memo".into()),
        DynSolType::Array(ty) => DynSolValue::Array((0..3).map(|_| value(rng, ty)).collect()),
        DynSolType::FixedArray(ty, len) => {
            DynSolValue::FixedArray((0..*len).map(|_| value(rng, ty)).collect())
        }
        DynSolType::Tuple(types) => {
            DynSolValue::Tuple(types.iter().map(|ty| value(rng, ty)).collect())
        }
        other => unreachable!("no workload has {other}"),
    }
}
