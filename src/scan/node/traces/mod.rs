//! The calls of each transaction in a block, in whichever form the node gives them.

mod call_tracer;
mod parity;

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use alloy_primitives::{Address, B256, U256};
use foldhash::HashMap;
use serde_json::json;

use super::http::{Answer, Call};
use super::whole_blocks::Trial;
use super::{Cause, Json, Node, Refusal, Remedy, Url, WholeBlock};

const REVERTED: &str = "Reverted";

/// A transaction's calls, each after its caller. The first is the transaction's own.
pub type Tree = Vec<Trace>;
type Trees = HashMap<B256, Tree>;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// With its type, such as `delegatecall`.
    Call(&'static str),
    Create,
    SelfDestruct,
}

pub struct Trace {
    /// Its place among its caller's calls, after the same for each caller above it.
    pub path: Vec<u32>,
    pub action: Action,
    pub from: Address,
    /// Who is called, was created, or gets a destroyed contract's ether.
    pub to: Option<Address>,
    pub value: U256,
    pub input: Vec<u8>,
    pub output: Vec<u8>,
    pub gas_used: Option<u64>,
    pub error: Option<Cause>,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Parity,
    CallTracer,
    /// Parity's under another name, for Arbitrum's early blocks.
    Arbitrum,
}

#[derive(Default)]
pub(super) struct Tracing {
    /// The form that last worked.
    form: Mutex<Option<Form>>,
    /// No form of this node has the data of reverts.
    lacks_revert_data: AtomicBool,
    first_traceable: Mutex<Option<u64>>,
}

impl Form {
    fn call(self, block: &WholeBlock) -> Call {
        let number = format!("{:#x}", block.number);
        match self {
            Self::Parity => ("trace_block", json!([number])),
            Self::Arbitrum => ("arbtrace_block", json!([number])),
            Self::CallTracer => call_tracer::call(block),
        }
    }
}

impl Node<'_> {
    /// All of a block's trees come from one reply.
    pub fn add_traces(&self, blocks: &mut [WholeBlock]) -> Result<(), Refusal> {
        let tracing = &self.abilities.tracing;
        let mut busy = blocks.iter_mut().filter(|block| !block.is_idle);
        let known = *tracing.form.lock().unwrap();
        let form = match known {
            Some(form) => form,
            None => {
                let Some(first) = busy.next() else { return Ok(()) };
                self.trace_or_explain(first)?
            }
        };
        let busy = Vec::from_iter(busy);
        let answers =
            self.ask_for_traces(&Vec::from_iter(busy.iter().map(|block| form.call(block))))?;
        for (block, answer) in busy.into_iter().zip(answers) {
            if self.take_trees(form, block, answer).is_err() || self.may_do_better(block) {
                self.trace_or_explain(block)?;
            }
        }
        Ok(())
    }

    fn ask_for_traces(&self, calls: &[Call]) -> Result<Vec<Answer<Json>>, Refusal> {
        self.ask_for_json(calls, |refusal| refusal.is_answer)
    }

    fn trace_or_explain(&self, block: &mut WholeBlock) -> Result<Form, Refusal> {
        let tracing = &self.abilities.tracing;
        let refusal = match self.trace_in_any_form(block) {
            Ok(form) => return Ok(*tracing.form.lock().unwrap().insert(form)),
            Err(refusal) => refusal,
        };
        let works = |number| self.works_from(number, |one| self.trace_in_any_form(one).is_ok());
        let has_worked = tracing.form.lock().unwrap().is_some();
        let is_plain_no = match refusal.remedy {
            Remedy::NoMethod | Remedy::Nothing => true,
            Remedy::Pruned | Remedy::AwaitBlock => false,
            _ => refusal.is_answer && !has_worked && works(self.highest_seen()) == Trial::Failed,
        };
        if is_plain_no {
            let cause = Cause::new(
                "the node cannot trace with trace_block or debug_traceBlockByHash: {}. \
                Give one that can with --rpc, or leave traces out of --read",
                &[&refusal.cause],
            );
            return Err(Refusal::new(Remedy::NoMethod, cause));
        }
        Err(self.with_first_that_works(refusal, block.number, &tracing.first_traceable, works))
    }

    /// If no form works, the refusal is the one that says the most.
    fn trace_in_any_form(&self, block: &mut WholeBlock) -> Result<Form, Refusal> {
        let (mut refusals, mut without_revert_data) = (Vec::new(), None);
        for form in [Form::Parity, Form::CallTracer, Form::Arbitrum] {
            let answer = self.ask_for_traces(&[form.call(block)]).and_then(|mut all| all.remove(0));
            match self.take_trees(form, block, answer) {
                Ok(()) if self.may_do_better(block) => without_revert_data = Some(form),
                Ok(()) => return Ok(form),
                Err(refusal) => refusals.push(refusal),
            }
        }
        let is_lasting = |refusal: &Refusal| refusal.is_answer || refusal.is_final();
        if let Some(form) = without_revert_data {
            self.abilities
                .tracing
                .lacks_revert_data
                .store(refusals.iter().all(is_lasting), Relaxed);
            return Ok(form);
        }
        let rank = |refusal: &Refusal| match refusal.remedy {
            Remedy::Pruned => 0,
            Remedy::NoMethod => 4,
            Remedy::Nothing => 3,
            _ if is_lasting(refusal) => 2,
            _ => 1,
        };
        Err(refusals.into_iter().min_by_key(rank).expect("each form was refused"))
    }

    /// erigon has left a revert's result out of Parity's form, and has it in the other.
    fn may_do_better(&self, block: &WholeBlock) -> bool {
        let lacks_data = |call: &Trace| {
            call.gas_used.is_none() && call.error.as_ref().is_some_and(|e| e.as_str() == REVERTED)
        };
        !self.abilities.tracing.lacks_revert_data.load(Relaxed)
            && block.trees.values().flatten().any(lacks_data)
    }

    /// Gives the block its trees, if the reply has a whole one for each transaction.
    fn take_trees(
        &self,
        form: Form,
        block: &mut WholeBlock,
        answer: Answer<Json>,
    ) -> Result<(), Refusal> {
        let json = answer?.ok_or_else(|| block.incomplete("its traces"))?;
        let mut trees = match form {
            Form::CallTracer => call_tracer::trees(self.url, block, &json)?,
            Form::Parity | Form::Arbitrum => parity::trees(self.url, block, &json)?,
        };
        let mut traceable = block.transactions.iter().filter(|one| !one.is_state_sync());
        if !traceable.all(|one| trees.contains_key(&one.hash)) {
            return Err(block.incomplete("a transaction's trace"));
        }
        self.add_unlisted(block, Vec::from_iter(trees.keys().copied()))?;
        trees.values_mut().for_each(|tree| number_precompiles_last(tree));
        block.trees = trees;
        Ok(())
    }
}

impl Trace {
    /// Both forms spell the usual errors in their own way.
    fn error(url: &Url, text: Option<&str>) -> Option<Cause> {
        let text = text.filter(|text| !text.is_empty())?;
        Some(match text.to_lowercase() {
            words if words.contains("revert") => REVERTED.into(),
            words if words.contains("out of gas") => "Out of gas".into(),
            _ => Cause::quoting(url, text),
        })
    }

    /// These are the calls that Parity's form usually leaves out.
    fn is_free_precompile_call(&self) -> bool {
        let is_precompile = |to: Address| {
            let number = U256::from_be_slice(to.as_slice());
            matches!(u16::try_from(number), Ok(0x01..=0x11 | 0x100))
        };
        let is_free = self.value.is_zero() || self.action == Action::Call("delegatecall");
        matches!(self.action, Action::Call(_)) && self.to.is_some_and(is_precompile) && is_free
    }
}

impl Action {
    fn call(spelled: &str) -> Self {
        let mut types = ["call", "staticcall", "delegatecall", "callcode"].into_iter();
        Self::Call(types.find(|name| name.eq_ignore_ascii_case(spelled)).unwrap_or("other"))
    }
}

/// All other calls then have the same path, whether or not the node lists calls to precompiles.
fn number_precompiles_last(tree: &mut [Trace]) {
    if !tree.iter().any(Trace::is_free_precompile_call) {
        return;
    }
    tree.sort_by_key(|call| (call.path.len(), call.is_free_precompile_call()));
    // By a call's old path: its new path, and how many of its calls have been numbered.
    let mut numbered = HashMap::<Vec<u32>, (Vec<u32>, u32)>::default();
    for call in tree {
        let mut path = Vec::new();
        if let Some((_, caller)) = call.path.split_last() {
            let (callers_path, count) = numbered.get_mut(caller).expect("the tree is whole");
            path.extend(callers_path.iter().copied().chain([*count]));
            *count += 1;
        }
        numbered.insert(std::mem::replace(&mut call.path, path.clone()), (path, 0));
    }
}
