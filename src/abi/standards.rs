//! The ABIs that are built in, and can be named wherever an ABI is asked for.

/// The token standards, by name.
pub const STANDARDS: [(&str, &str); 5] = [
    ("erc20", include_str!("../../seeds/erc20.abi")),
    ("erc721", include_str!("../../seeds/erc721.abi")),
    ("erc1155", include_str!("../../seeds/erc1155.abi")),
    ("erc4626", include_str!("../../seeds/erc4626.abi")),
    ("weth", include_str!("../../seeds/weth.abi")),
];

/// The catalogue of the events, functions and errors that fill real blocks.
pub const KNOWN: &str = concat!(
    include_str!("../../seeds/known/aave.abi"),
    include_str!("../../seeds/known/accounts.abi"),
    include_str!("../../seeds/known/admin.abi"),
    include_str!("../../seeds/known/aggregators.abi"),
    include_str!("../../seeds/known/balancer.abi"),
    include_str!("../../seeds/known/bridges.abi"),
    include_str!("../../seeds/known/compound.abi"),
    include_str!("../../seeds/known/curve.abi"),
    include_str!("../../seeds/known/ens.abi"),
    include_str!("../../seeds/known/euler.abi"),
    include_str!("../../seeds/known/exchanges.abi"),
    include_str!("../../seeds/known/games.abi"),
    include_str!("../../seeds/known/maker.abi"),
    include_str!("../../seeds/known/morpho.abi"),
    include_str!("../../seeds/known/nft-markets.abi"),
    include_str!("../../seeds/known/oracles.abi"),
    include_str!("../../seeds/known/rollups.abi"),
    include_str!("../../seeds/known/safe.abi"),
    include_str!("../../seeds/known/stablecoins.abi"),
    include_str!("../../seeds/known/staking.abi"),
    include_str!("../../seeds/known/tokens.abi"),
    include_str!("../../seeds/known/uniswap.abi"),
);

/// The text of the built-in ABI with this name, in any letter case: `erc20`, `ERC-20`, `known`.
pub fn named(text: &str) -> Option<&'static str> {
    let typed = text.trim().bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' '));
    let typed = typed.map(|byte| byte.to_ascii_lowercase());
    let mut built_in = STANDARDS.into_iter().chain([("known", KNOWN)]);
    built_in.find(|(name, _)| typed.clone().eq(name.bytes())).map(|(_, abi)| abi)
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::fs;

    use super::*;
    use crate::abi::{Abi, Entry, Kind};

    /// All that a row says about which entry it needs.
    fn key(entry: &Entry) -> (Kind, Vec<u8>, usize) {
        (entry.kind, entry.selector(), entry.inputs.iter().filter(|param| param.indexed).count())
    }

    #[test]
    fn names_are_read_as_people_type_them() {
        for name in ["erc20", "ERC20", "Erc-20", " erc_20\n"] {
            assert_eq!(named(name), Some(STANDARDS[0].1));
        }
        assert_eq!(named("KNOWN"), Some(KNOWN));
        for other in ["", "erc", "erc200", "known()", "erc20\nerc721"] {
            assert_eq!(named(other), None);
        }
    }

    #[test]
    fn every_line_of_every_file_is_one_entry_of_the_catalogue() {
        let mut signatures = 0;
        for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/seeds/known")).unwrap() {
            let text = fs::read_to_string(file.unwrap().path()).unwrap();
            assert!(KNOWN.contains(&text) && text.contains("Source: "), "{text:.80}");
            signatures += text.lines().filter(|line| line.starts_with(char::is_lowercase)).count();
        }
        let abi = Abi::parse(KNOWN.as_bytes());
        assert!(abi.problems.is_empty(), "{:?}", abi.problems);
        assert_eq!(abi.entries.len(), signatures);
    }

    /// Two entries that one row fits could swap its values unseen, and an anonymous event
    /// could claim the logs of any contract.
    #[test]
    fn no_row_fits_two_entries_of_the_catalogue() {
        let mut seen = HashMap::new();
        for entry in &Abi::parse(KNOWN.as_bytes()).entries {
            assert!(!entry.anonymous, "{}", entry.name);
            assert_eq!(seen.insert(key(entry), entry.signature()), None);
        }
    }

    #[test]
    fn the_catalogue_reads_every_standard_in_its_own_layout() {
        let known = Abi::parse(KNOWN.as_bytes());
        let known: HashMap<_, _> = known.entries.iter().map(|entry| (key(entry), entry)).collect();
        let flags = |entry: &Entry| entry.inputs.iter().map(|p| p.indexed).collect::<Vec<_>>();
        for (name, text) in STANDARDS {
            for entry in &Abi::parse(text.as_bytes()).entries {
                assert_eq!(flags(known[&key(entry)]), flags(entry), "{name}: {}", entry.name);
            }
        }
    }
}
