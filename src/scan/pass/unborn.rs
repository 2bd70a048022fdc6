//! Counts the blocks from before a contract existed as read, where the node can tell which they are.
//! A repair skips nothing, and so is the cure where a node told wrongly.

use std::collections::BTreeSet;
use std::ops::Range;

use alloy_primitives::Address;
use anyhow::Result;

use super::{Pass, UPGRADES};
use crate::scan::after::children::Child;
use crate::scan::contracts::Factory;
use crate::scan::datasets::Kind;
use crate::scan::fill::coverage::Gap;
use crate::scan::node::Node;
use crate::scan::{Mode, parallel};

/// So many children are asked about by one thread, and recorded together.
const CHILDREN_AT_ONCE: usize = 500;

impl Pass<'_, '_> {
    /// A "factory" may also list contracts that are older than its event, so the node is asked.
    pub(super) fn skip_blocks_before_children(&mut self) -> Result<()> {
        let (options, node, first) = (self.chain.options, self.node, self.start.blocks.start);
        let key = |kind: &Kind| options.coverage_key(*kind);
        let mut keys = Vec::from_iter(options.selection.datasets.iter().map(key));
        if !options.selection.reads(Kind::Logs) {
            keys.push(UPGRADES.into());
        }
        keys.extend(self.key_of_named_tokens());
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        let all = self.chain.memory.family.children.iter().map(|(one, child)| (*one, *child));
        let mut children = Vec::new();
        for (address, child) in Vec::from_iter(all) {
            if self.lacks_any(&keys, address, first..child.named_at)? {
                children.push((address, child));
            }
        }
        children.sort_by_key(|(_, child)| child.named_at);
        // A node that cannot say for one block cannot for those before it.
        for round in children.rchunks(CHILDREN_AT_ONCE * options.requests) {
            let shares = Vec::from_iter(round.chunks(CHILDREN_AT_ONCE));
            let factories = &self.contracts.factories;
            let ask = |share| Ok(unborn_children(node, factories, share, first));
            let answers = parallel::map(shares, options.requests, ask)?;
            let can_tell = answers.iter().any(Option::is_some);
            self.skip(&keys, &Vec::from_iter(answers.into_iter().flatten().flatten()))?;
            if !can_tell {
                break;
            }
        }
        Ok(())
    }

    /// For the contracts that lack the first of these blocks.
    pub(super) fn skip_blocks_before_births(
        &mut self,
        keys: &[&str],
        contracts: &BTreeSet<Address>,
        blocks: &Range<u64>,
    ) -> Result<()> {
        let (node, store, first) = (self.node, self.chain.store, blocks.start);
        let mut lacking = Vec::new();
        for &contract in contracts {
            if self.lacks_any(keys, contract, first..blocks.end.min(first + 1))? {
                lacking.push(contract);
            }
        }
        let unborn = |address| {
            let Some(birth) = node.birth(address, first) else { return Ok(None) };
            let had_a_life = !node.logged_earlier(vec![address], first..birth + 1).is_empty()
                || store.has_logs(address, &(first..birth))?;
            Ok((!had_a_life).then_some(Gap { address, blocks: first..birth.min(blocks.end) }))
        };
        let unborn = parallel::map(lacking, self.chain.options.requests, unborn)?;
        self.skip(keys, &Vec::from_iter(unborn.into_iter().flatten()))
    }

    fn lacks_any(&mut self, keys: &[&str], contract: Address, blocks: Range<u64>) -> Result<bool> {
        for key in keys.iter().filter(|_| self.chain.options.mode != Mode::Repair) {
            let coverage = self.stored.coverage(self.chain.store, key)?;
            if !coverage.gaps(contract, blocks.clone()).is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn skip(&mut self, keys: &[&str], unborn: &[Gap]) -> Result<()> {
        keys.iter().try_for_each(|key| self.record(key, unborn))
    }
}

/// The blocks from `first` on that these children need not be read for, or `None` if the node
/// cannot say for any of them. The children are in the order of their blocks.
fn unborn_children(
    node: &Node,
    factories: &[Factory],
    children: &[(Address, Child)],
    first: u64,
) -> Option<Vec<Gap>> {
    // A node may answer "no code" for a state that it lacks. The factory was there, as it logged.
    let has_state = |(_, child): &(Address, Child)| {
        node.had_code(&[(factories[child.factory].address, child.named_at)]) == [Some(true)]
    };
    let known = match has_state(children.first()?) {
        true => children,
        false => &children[children.partition_point(|child| !has_state(child))..],
    };
    known.first()?;
    let before = Vec::from_iter(known.iter().map(|(one, child)| (*one, child.named_at - 1)));
    let newborn = known.iter().zip(node.look_unborn(&before)).filter(|(_, is_unborn)| *is_unborn);
    let newborn = Vec::from_iter(newborn.map(|(child, _)| *child));
    // They share their requests, so all are read from the first one's block.
    let Some(&(_, Child { named_at, .. })) = newborn.first() else { return Some(Vec::new()) };
    let mut addresses = Vec::from_iter(newborn.iter().map(|(address, _)| *address));
    let reborn = node.logged_earlier(addresses.clone(), first..named_at + 1);
    addresses.retain(|address| !reborn.contains(address));
    Some(addresses.into_iter().map(|address| Gap { address, blocks: first..named_at }).collect())
}
