//! The folder's contracts as a table for people.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::Folder;

const HEADER: [&str; 6] = ["address", "chain", "name", "type", "children", "abi"];

#[derive(Default)]
struct Listed<'a> {
    name: &'a str,
    types: IndexSet<String>,
    children: IndexSet<String>,
    abis: IndexSet<String>,
}

impl Folder {
    /// A line for each address on each chain that its rows name.
    pub fn listing(&self) -> String {
        let mut contracts = BTreeMap::<_, Listed>::new();
        let columns = ["contract_address", "chain_id", "implementation_address", "contract_name"];
        for [address, chain, implementation, name] in self.cells("contracts_abi", columns) {
            let listed = contracts.entry(key(address, chain)).or_default();
            if listed.name.is_empty() || implementation.is_empty() && !name.is_empty() {
                listed.name = name;
            }
            listed.abis.insert(match implementation {
                "" => "own".into(),
                _ => format!("implementation {implementation}"),
            });
        }
        let columns = ["address", "chain_id", "contract_type", "abi_source_address"];
        for [address, chain, ty, source] in self.cells("contracts_registry", columns) {
            let listed = contracts.entry(key(address, chain)).or_default();
            listed.types.insert(ty.into());
            listed.abis.insert(source.into());
        }
        let columns = ["address", "chain_id", "abi_source_address", "from_block"];
        for [address, chain, source, from] in self.cells("abi_versions", columns) {
            let source = if source.is_empty() { "own" } else { source };
            let listed = contracts.entry(key(address, chain)).or_default();
            listed.abis.insert(format!("{source} from block {from}"));
        }
        let columns = ["factory_address", "chain_id", "child_contract_type", "creation_event_name"];
        for [address, chain, ty, event] in self.cells("contracts_factory_registry", columns) {
            let listed = contracts.entry(key(address, chain)).or_default();
            listed.children.insert(format!("{ty} by {event}").trim_start().into());
        }

        let line = |((address, chain), listed): ((&str, u64), Listed)| {
            let chain = if chain == 0 { "any".into() } else { chain.to_string() };
            let [types, children, abis] = [listed.types, listed.children, listed.abis].map(joined);
            [address.into(), chain, joined([listed.name.into()]), types, children, abis]
        };
        let lines = [HEADER.map(String::from)].into_iter().chain(contracts.into_iter().map(line));
        aligned(&Vec::from_iter(lines))
    }
}

fn key<'a>(address: &'a str, chain: &str) -> (&'a str, u64) {
    (address, chain.parse().expect("the folder has spelled it as a number"))
}

/// Text from an explorer must not move the cursor.
fn joined(texts: impl IntoIterator<Item = String>) -> String {
    let texts = Vec::from_iter(texts.into_iter().filter(|text| !text.is_empty()));
    if texts.is_empty() { "-".into() } else { texts.join(", ").replace(char::is_control, " ") }
}

fn aligned<const N: usize>(lines: &[[String; N]]) -> String {
    let widest = |at: usize| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(widest);
    let padded = |line: &[String; N]| {
        let cells = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        format!("{}\n", String::from_iter(cells).trim_end())
    };
    lines.iter().map(padded).collect()
}
