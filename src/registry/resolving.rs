//! A folder's rows as the resolver takes them. The views send it the same rows from the tables.

use anyhow::Result;

use super::Folder;
use crate::abi::Kind;
use crate::resolve::{Entries, Filing, Resolver, Signature, Source, Version};

const FILING: [&str; 3] = ["contract_address", "implementation_address", "chain_id"];

impl Folder {
    /// Factories' children are not among them.
    pub fn contracts(&self) -> Result<Resolver> {
        let mut contracts = Resolver::default();
        contracts.lists_owners = true;
        let event_names = self.cells("event_signatures", ["event_name"]);
        for (cells, names) in self.cells("event_signatures", FILING).zip(event_names) {
            contracts.add_abi(filing(cells)?, names);
        }
        for cells in self.cells("function_signatures", FILING) {
            contracts.add_abi(filing(cells)?, [""; 0]);
        }
        let columns = ["address", "abi_source_address", "chain_id"];
        for [address, source, chain] in self.cells("contracts_registry", columns) {
            contracts.list_on(chain.parse()?, Source::read(source), [address.parse()?]);
        }
        let columns = ["address", "abi_source_address", "chain_id", "from_block", "to_block"];
        for [address, source, chain, from, to] in self.cells("abi_versions", columns) {
            let (chain, from_block, to_block) = (chain.parse()?, from.parse()?, to.parse()?);
            let version = Version { from_block, chain, to_block, source: Source::read(source) };
            contracts.add_version(address.parse()?, version);
        }
        Ok(contracts)
    }

    pub fn entries(&self, kind: Kind) -> Result<Entries> {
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
        let owners = self.cells(&table, FILING);
        let mut entries = Entries::new(kind);
        for (signature, owner) in signatures.into_iter().zip(owners) {
            entries.add(signature, [filing(owner)?]);
        }
        Ok(entries)
    }
}

fn filing([contract, implementation, chain_id]: [&str; 3]) -> Result<Filing> {
    let implementation = Source::read(implementation).address();
    Ok(Filing { contract: contract.parse()?, implementation, chain_id: chain_id.parse()? })
}
