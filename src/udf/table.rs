//! The one list of executable functions. The XML, the SQL wrappers and `serve` all come from it.

use super::answer::Report;
use super::registry::Question;
use crate::abi::Kind;

/// A function that ClickHouse runs as a pool of our processes.
#[derive(Debug)]
pub struct Function {
    /// The argument of `serve`. Users' own views call the executable of a public function for
    /// ever, so neither its name nor its arguments can change once it is released.
    pub name: &'static str,
    pub arguments: &'static [Argument],
    pub returns: Returns,
    pub(super) job: Job,
}

#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub name: &'static str,
    pub holds: Holds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Topics,
    /// Hex, raw bytes or a list of types.
    Text,
    /// An ABI, whose entries of this kind are picked by the function's first argument.
    Abi(Kind),
    /// A word that our own SQL passes.
    Keyword,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Returns {
    Map,
    Array,
    /// The map, with the entry's name and signature, the warnings and the error.
    Inspection,
    /// An array of named tuples, which answers a question about the registry.
    Tuples(Question),
}

/// What a worker does with each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Job {
    Log,
    /// A log whose topics are four columns. Only our own SQL has these.
    LogColumns(Report),
    Call,
    Output,
    Revert,
    Params,
    InnerCalls,
    AbiIndex,
    AbiExcerpts,
    Registry(Question),
    AddressesAt,
    TypedPlans,
    Version,
}

const fn argument(name: &'static str, holds: Holds) -> Argument {
    Argument { name, holds }
}

const fn text(name: &'static str) -> Argument {
    argument(name, Holds::Text)
}

const fn abi(kind: Kind) -> Argument {
    argument("abi_json", Holds::Abi(kind))
}

const KIND: Argument = argument("kind", Holds::Keyword);
const DATA: Argument = text("data");
const INPUT: Argument = text("input");

const LOG: &[Argument] = &[argument("topics", Holds::Topics), DATA, abi(Kind::Event)];
const LOG_COLUMNS: &[Argument] =
    &[text("topic0"), text("topic1"), text("topic2"), text("topic3"), DATA, abi(Kind::Event)];
const CALL: &[Argument] = &[INPUT, abi(Kind::Function)];
const OUTPUT: &[Argument] = &[INPUT, text("output"), abi(Kind::Function)];
const REVERT: &[Argument] = &[DATA, abi(Kind::Error)];
const PARAMS: &[Argument] = &[DATA, text("types")];
const OUTER_CALL: &[Argument] = &[text("to"), INPUT];
const WHOLE_ABI: &[Argument] = &[KIND, text("abi_json")];
const FACTS: &[Argument] = &[KIND, text("facts")];
const VALUE_AND_PATH: &[Argument] = &[text("value"), text("path")];
/// ClickHouse sends no rows to a function without arguments.
const UNUSED: &[Argument] = &[argument("unused", Holds::Keyword)];

pub static FUNCTIONS: &[Function] = &[
    Function::new("evm_decode_log", LOG, Returns::Map, Job::Log),
    Function::new("evm_decode_call", CALL, Returns::Map, Job::Call),
    Function::new("evm_decode_output", OUTPUT, Returns::Map, Job::Output),
    Function::new("evm_decode_revert", REVERT, Returns::Map, Job::Revert),
    Function::new("evm_decode_params", PARAMS, Returns::Map, Job::Params),
    Function::new("evm_inspect_log", LOG, Returns::Inspection, Job::Log),
    Function::new("evm_inspect_call", CALL, Returns::Inspection, Job::Call),
    Function::new("evm_inspect_output", OUTPUT, Returns::Inspection, Job::Output),
    Function::new("evm_inspect_revert", REVERT, Returns::Inspection, Job::Revert),
    Function::new("evm_inspect_params", PARAMS, Returns::Inspection, Job::Params),
    Function::new("evm_inner_calls", OUTER_CALL, Returns::Map, Job::InnerCalls),
    Function::new(
        "evm_inspect_columns",
        LOG_COLUMNS,
        Returns::Inspection,
        Job::LogColumns(Report::Whole),
    ),
    Function::new(
        "evm_name_columns",
        LOG_COLUMNS,
        Returns::Inspection,
        Job::LogColumns(Report::WithoutSignature),
    ),
    Function::about_registry("evm_contracts", Question::Contracts),
    Function::about_registry("evm_excerpts", Question::Excerpts),
    Function::about_registry("evm_shared_entries", Question::SharedEntries),
    Function::about_registry("evm_layout_matches", Question::LayoutMatches),
    Function::about_registry("evm_chain_conflicts", Question::ChainConflicts),
    Function::new("evm_addresses_at", VALUE_AND_PATH, Returns::Array, Job::AddressesAt),
    Function::new("evm_abi_index", WHOLE_ABI, Returns::Array, Job::AbiIndex),
    Function::new("evm_abi_excerpts", WHOLE_ABI, Returns::Map, Job::AbiExcerpts),
    Function::new(
        "evm_typed_plans",
        &[text("request"), text("abi_json")],
        Returns::Array,
        Job::TypedPlans,
    ),
    Function::new("evm_version", UNUSED, Returns::Map, Job::Version),
];

impl Function {
    const fn new(
        name: &'static str,
        arguments: &'static [Argument],
        returns: Returns,
        job: Job,
    ) -> Self {
        Self { name, arguments, returns, job }
    }

    const fn about_registry(name: &'static str, question: Question) -> Self {
        Self::new(name, FACTS, Returns::Tuples(question), Job::Registry(question))
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.name == name)
    }

    /// Its name in ClickHouse.
    #[cfg(feature = "cli")]
    pub fn executable_name(&self) -> String {
        format!("_{}", self.name)
    }

    /// Whether users call it, through a SQL function with its `name`.
    #[cfg(feature = "cli")]
    pub fn is_public(&self) -> bool {
        use Job::*;
        matches!(self.job, Log | Call | Output | Revert | Params | InnerCalls)
    }
}

#[cfg(feature = "cli")]
impl Holds {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Topics => "Array(Nullable(String))",
            Self::Text | Self::Abi(_) => "Nullable(String)",
            Self::Keyword => "String",
        }
    }
}

#[cfg(feature = "cli")]
impl Returns {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Map => "Map(String, String)",
            Self::Array => "Array(String)",
            Self::Tuples(question) => question.sql_type(),
            Self::Inspection => {
                "Tuple(name String, signature String, params Map(String, String), \
                 warnings Array(String), error String)"
            }
        }
    }
}
