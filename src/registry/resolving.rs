//! A folder's rows as the resolver takes them. The views send it the same rows from the tables.

use anyhow::Result;

use super::Folder;
use crate::abi::Kind;
use crate::resolve::{Contracts, Entries, Signature, Source, Version};

impl Folder {
    /// Factories' children are not among them.
    pub fn contracts(&self) -> Result<Contracts> {
        let mut contracts = Contracts::default();
        for [address] in self.cells("contracts_abi", ["contract_address"]) {
            contracts.list(Source::read(""), [address.parse()?]);
        }
        let columns = ["address", "abi_source_address"];
        for [address, source] in self.cells("contracts_registry", columns) {
            contracts.list(Source::read(source), [address.parse()?]);
        }
        let columns = ["address", "abi_source_address", "chain_id", "from_block", "to_block"];
        for [address, source, chain, from, to] in self.cells("abi_versions", columns) {
            let (chain, from_block, to_block) = (chain.parse()?, from.parse()?, to.parse()?);
            let version = Version { from_block, chain, to_block, source: Source::read(source) };
            contracts.list(Source::read(""), [address.parse()?]);
            contracts.histories.add_version(address.parse()?, version);
        }
        Ok(contracts)
    }

    pub fn entries(&self, kind: Kind) -> Entries {
        let table = format!("{}_signatures", kind.keyword());
        let signatures: Vec<_> = match kind {
            Kind::Event => (self.cells(&table, ["event_name", "anonymous", "params"]))
                .map(|[name, anonymous, inputs]| Signature { name, anonymous, inputs, outputs: "" })
                .collect(),
            Kind::Function => (self
                .cells(&table, ["function_name", "input_params", "output_params"]))
            .map(|[name, inputs, outputs]| Signature { name, anonymous: "", inputs, outputs })
            .collect(),
            _ => (self.cells(&table, ["error_name", "params"]))
                .map(|[name, inputs]| Signature { name, anonymous: "", inputs, outputs: "" })
                .collect(),
        };
        let owners = self.cells(&table, ["contract_address", "implementation_address"]);
        let mut entries = Entries::new(kind);
        for (signature, owner) in signatures.into_iter().zip(owners) {
            entries.add(signature, [owner.map(Source::read)]);
        }
        entries
    }
}
