//! Finds where the stored blocks part from the node's chain.

use anyhow::Result;

use super::node::Node;
use super::store::Store;

/// The first block that a reorg may have replaced, looking down from `top`.
///
/// A block's hash vouches for all blocks below it, and all stored blocks were once on one chain.
/// So the stored blocks that still hold are the lower ones, and a search finds the last of them.
pub fn first_replaced(store: Store, node: &Node, top: u64) -> Result<Option<u64>> {
    // The block after the highest stored one up to `number`, if that one still holds.
    let holds_until = |number| -> Result<Option<u64>> {
        let Some((stored, hash)) = store.block_at_or_below(number)? else { return Ok(Some(0)) };
        Ok((node.header(stored)?.hash == hash).then_some(stored + 1))
    };
    if holds_until(top)?.is_some() {
        return Ok(None);
    }
    // Most reorgs are shallow, so the steps down start small.
    let (mut unknown, mut step, mut first) = (0..top, 1u64, 0);
    while !unknown.is_empty() {
        let probe = unknown.end.saturating_sub(step).max(unknown.start.midpoint(unknown.end));
        match holds_until(probe)? {
            Some(next) => (unknown.start, first) = (probe + 1, next),
            None => (unknown.end, step) = (probe, step.saturating_mul(2)),
        }
    }
    Ok(Some(first))
}
