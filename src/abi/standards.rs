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
pub const KNOWN: &str = include_str!("../../seeds/known/tokens.abi");

/// The text of the built-in ABI with this name, in any letter case: `erc20`, `ERC-20`, `known`.
pub fn named(text: &str) -> Option<&'static str> {
    let typed = text.trim().bytes().filter(|byte| !matches!(byte, b'-' | b'_' | b' '));
    let typed = typed.map(|byte| byte.to_ascii_lowercase());
    let mut built_in = STANDARDS.into_iter().chain([("known", KNOWN)]);
    built_in.find(|(name, _)| typed.clone().eq(name.bytes())).map(|(_, abi)| abi)
}
