//! Tells one log from another.

use alloy_primitives::B256;

use super::Log;

/// A hash of a whole log. It is stored, and a log that a later release reads again must get the
/// same one, which no library's fast hash promises.
pub fn fingerprint(log: &Log) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut hash = GOLDEN_RATIO;
    let mut mix = |word: u64| {
        let product = u128::from(hash ^ word) * u128::from(GOLDEN_RATIO);
        hash = product as u64 ^ (product >> 64) as u64;
    };
    let parts = [&log.block_hash[..], &log.transaction_hash[..], &log.address[..], &log.data];
    for part in parts.into_iter().chain(log.topics.iter().map(B256::as_slice)) {
        let (words, rest) = part.as_chunks();
        words.iter().for_each(|word| mix(u64::from_le_bytes(*word)));
        mix(rest.iter().fold(part.len() as u64, |word, &byte| word << 8 | u64::from(byte)));
    }
    [log.transaction_index, log.log_index, log.data.len() as u64].into_iter().for_each(mix);
    hash
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_fingerprint_never_changes() {
        let word = format!("0x{}", "12".repeat(32));
        let log = json!({
            "blockNumber": "0x1", "blockHash": word, "transactionHash": word, "logIndex": "0x2",
            "address": word[..42], "topics": [word], "data": "0x0102030405060708090a",
        });
        let log = serde_json::from_str(&log.to_string()).unwrap();
        assert_eq!(super::fingerprint(&log), 1_389_714_854_949_021_058);
    }
}
