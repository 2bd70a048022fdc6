//! The search for children: the pipeline, run on the factories' logs.

use anyhow::Result;
use minijinja::{Value, context};

use crate::sql::RawTable;

pub(super) struct Search<'a> {
    pub logs: &'a RawTable,
    /// A query of the factories' addresses, as bytes.
    pub factories: String,
    /// True for the blocks that are searched at all.
    pub from_block: Option<String>,
}

impl<'a> Search<'a> {
    pub(super) fn new(logs: &'a RawTable, from_block: u64) -> Result<Self> {
        let address = logs.macros.sql("_typed_address", &["factory_address".into()])?;
        Ok(Self {
            logs,
            factories: format!("SELECT {address} AS contract FROM contracts_factory_registry"),
            from_block: (from_block > 0).then(|| format!("_evm_block_number >= {from_block}")),
        })
    }

    pub(super) fn settings(&self) -> &str {
        &self.logs.description.settings
    }

    /// True for a raw row that a factory logged.
    pub(super) fn is_of_factory(&self) -> Result<String> {
        self.logs.sql("_is_among", &[self.factories.as_str().into()])
    }

    /// The children, each with its `block_number`. It first looks for the blocks of factories.
    pub(super) fn in_all_blocks(&self) -> Result<String> {
        self.children(context! { blocks => self.from_block, is_sparse => true })
    }

    /// The same in the blocks that a query lists.
    pub(super) fn in_blocks(&self, list: &str) -> Result<String> {
        let mut blocks = self.is_in_blocks(list);
        if let Some(from_block) = &self.from_block {
            blocks = format!("{blocks} AND {from_block}");
        }
        self.children(context! { blocks, wanted => self.is_of_factory()? })
    }

    /// Rows with no block count as block 0.
    pub(super) fn is_in_blocks(&self, list: &str) -> String {
        match self.logs.description.types["block_number"].contains("Nullable") {
            true => format!(
                "(_evm_block_number IN ({list}) OR _evm_block_number IS NULL AND 0 IN ({list}))"
            ),
            false => format!("_evm_block_number IN ({list})"),
        }
    }

    fn children(&self, rows: Value) -> Result<String> {
        let (logs, macros) = (self.logs, &self.logs.macros);
        // A child counts as soon as its block is canonical, whatever the checkpoint.
        let canonical = logs.description.canonical.as_ref().map(|canonical| &canonical.blocks);
        let more_columns = context! {
            emitter => macros.sql("_bytes", &["_evm_address".into(), 20.into()])?,
            event_chain => logs.chain_number()?,
        };
        let job = context! {
            table => context! { canonical, ..logs.value.clone() },
            abis => self.abis()?,
            more_columns,
            ..rows
        };
        let events = macros.sql("_pipeline", &[job])?;
        let more = ["toUInt64(ifNull(events.block_number, 0)) AS block_number"];
        let arguments = [
            events.into(),
            "contracts_factory_registry".into(),
            "decoded_params[parameter]".into(),
            Value::from_iter(more),
        ];
        macros.sql("_children", &arguments)
    }

    /// A factory with no ABI of its own may be another's child, so the children's ABIs are tried.
    fn abis(&self) -> Result<Value> {
        let sql = |name: &str, arguments: &[&str]| {
            self.logs.macros.sql(name, &Vec::from_iter(arguments.iter().copied().map(Value::from)))
        };
        let address = sql("_typed_address", &["address"])?;
        let is_factory =
            format!("{address} {}", self.logs.sql("_in", &[self.factories.as_str().into()])?);
        let listed = [
            sql("_listed", &["contracts_factory_registry", "factory_address", "''"])?,
            sql("_listed", &["contracts_registry", "address", "abi_source_address", &is_factory])?,
            sql("_spare_sources", &["contracts_factory_registry", "child_abi_source_address"])?,
        ];
        Ok(context! {
            listed => listed.join("\nUNION ALL\n"),
            contracts => self.factories,
            versions => "abi_versions",
            signatures => context! { event => "event_signatures" },
        })
    }
}
