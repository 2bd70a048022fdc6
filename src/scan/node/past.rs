//! Whether a contract has a past before some block, as far as the node can tell.
//!
//! "No code" alone proves nothing. A pruned node says it of every address, an EIP-7702 account
//! drops its code, and a contract may have destroyed itself and been created again.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use alloy_primitives::{Address, address, hex};
use serde_json::json;

use super::blocks::whole_block_call;
use super::reply::{Block, Parties, Quantity};
use super::{Filter, Node, Question, Remedy};

/// The deterministic deployer, which nearly every chain has from early on.
const WIDESPREAD_CONTRACT: Address = address!("4e59b44847b379578588920ca78fbf26c0b4956c");
const MAX_WITNESSES: usize = 20;

/// How the code of an EIP-7702 account starts.
const DELEGATION: [u8; 2] = [0xef, 0x01];

impl Node<'_> {
    /// For each account and block, whether the node shows neither code nor a nonce by then. That
    /// counts only where the node has the block's state.
    pub fn look_unborn(&self, asked: &[(Address, u64)]) -> Vec<bool> {
        let mut unborn = Vec::from_iter(self.had_code(asked).iter().map(|had| *had == Some(false)));
        let places = Vec::from_iter((0..asked.len()).filter(|&at| unborn[at]));
        let call = |&at: &usize| {
            let (address, block) = asked[at];
            (
                "eth_getTransactionCount",
                json!([hex::encode_prefixed(address), format!("{block:#x}")]),
            )
        };
        let nonces = self.ask_all_unless(&Vec::from_iter(places.iter().map(call)), |_| false);
        for (at, nonce) in places.into_iter().zip(nonces.unwrap_or_default()) {
            unborn[at] = !matches!(nonce, Ok(Some(Quantity(1..))));
        }
        unborn
    }

    /// The block in which a contract that lives today was created, if that is after `first`.
    pub fn birth(&self, contract: Address, first: u64) -> Option<u64> {
        let had_none = |block| self.had_code(&[(contract, block)]) == [Some(false)];
        let head = self.highest_seen();
        if first >= head || !had_none(first) {
            return None;
        }
        let code = self.state(&[(contract, Question::Code, Some(head))]).ok()?.pop()?.ok()?;
        if code.is_empty() || code.starts_with(&DELEGATION) {
            return None;
        }
        let mut unknown = first + 1..head;
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            if had_none(middle) { unknown.start = middle + 1 } else { unknown.end = middle }
        }
        let before = unknown.start - 1;
        (self.look_unborn(&[(contract, before)]) == [true] && self.has_state(before))
            .then_some(unknown.start)
    }

    /// Whether the node shows the code of any contract as of this block.
    fn has_state(&self, block: u64) -> bool {
        let shows = |witnesses: &[Address]| {
            let asked = Vec::from_iter(witnesses.iter().map(|&witness| (witness, block)));
            self.had_code(&asked).contains(&Some(true))
        };
        let shows_a_recipient_of = |number| {
            let block = self.ask::<Block<Parties>>(whole_block_call(number)).ok().flatten();
            let transactions = block.into_iter().flat_map(|block| block.transactions);
            shows(&Vec::from_iter(transactions.filter_map(|one| one.to).take(MAX_WITNESSES)))
        };
        shows(&[WIDESPREAD_CONTRACT]) || [block, block + 1].into_iter().any(shows_a_recipient_of)
    }

    /// Those of the contracts that have a log before the last of these blocks. It takes one request
    /// if there are none. A node that limits its ranges cannot tell, and then none is returned.
    pub fn logged_earlier(&self, mut contracts: Vec<Address>, blocks: Range<u64>) -> Vec<Address> {
        let (width, refused) = (blocks.end - blocks.start, &self.dialect.refused_width);
        let mut logged = Vec::new();
        contracts.sort_unstable();
        while !contracts.is_empty() && width > 1 && !(1..=width).contains(&refused.load(Relaxed)) {
            let filter = Filter { addresses: contracts.clone(), ..Filter::open(blocks.clone()) };
            let Ok(logs) = self.logs_alone(&filter) else {
                // If the node takes the range for an address with no logs, it minded the logs.
                let silent = Filter { addresses: vec![Address::with_last_byte(1)], ..filter };
                match self.logs_alone(&silent).map_err(|refusal| refusal.remedy) {
                    Err(Remedy::AskForLess(_) | Remedy::AskAgain) => refused.store(width, Relaxed),
                    _ => logged.append(&mut contracts),
                }
                break;
            };
            let earlier = logs.iter().filter(|log| log.block_number < blocks.end - 1);
            let emitters = foldhash::HashSet::from_iter(earlier.map(|log| log.address));
            let before = logged.len();
            // The list may be cut, so the others are asked about again.
            logged.extend(contracts.extract_if(.., |contract| emitters.contains(contract)));
            if logged.len() == before {
                break;
            }
        }
        logged
    }
}
