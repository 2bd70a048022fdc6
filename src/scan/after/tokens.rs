//! Asks tokens for their symbols, names and decimals, and keeps the table `tokens`.
//!
//! A token is asked when it has no row, and when it has been upgraded. Facts change in other ways
//! too, so each round also asks those that were asked longest ago. No node's failure stops a scan.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use alloy_primitives::{Address, U256};
use anyhow::Result;

use super::upgrades::Proxies;
use crate::clickhouse;
use crate::scan::datasets::Context;
use crate::scan::node::{Node, Question, Refusal};
use crate::scan::parallel;
use crate::scan::store::{Asking, Facts, Store};
use crate::scan::tables::has_tokens;

const QUESTIONS: [Question; 3] =
    [Question::Call("symbol()"), Question::Call("name()"), Question::Call("decimals()")];

const TOKENS_AT_ONCE: usize = 100;
const ROUND_EVERY: Duration = Duration::from_secs(600);
const AUDITED_IN_A_ROUND: usize = 100;
const MAX_TEXT_BYTES: usize = 1024;
const WORD: usize = 32;

#[derive(Default)]
pub struct Tokens {
    /// As stored when the round began. A token that is asked then gets the head, whatever it answers.
    askings: HashMap<Address, Asking>,
    round: Option<Round>,
}

struct Round {
    began: Instant,
    checkpoint_version: u64,
    has_audited: bool,
    has_failed: bool,
}

#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub head: u64,
    pub checkpoint_version: u64,
    pub proxies: &'a Proxies,
}

struct Answer {
    token: Address,
    /// `None` for an address that has no code yet.
    facts: Option<Facts>,
    /// Why one of the calls failed, if it did not simply revert.
    failure: Option<Refusal>,
}

impl Tokens {
    /// A token that had no code is asked again as soon as it logs.
    pub fn saw<'a>(&mut self, emitters: impl IntoIterator<Item = &'a Address>) {
        for emitter in emitters {
            if let Some(asking) = self.askings.get_mut(emitter).filter(|asking| !asking.has_row) {
                asking.block = 0;
            }
        }
    }

    /// For the addresses that `--tokens-in` found. They are wanted from now on.
    pub fn add_named(&mut self, store: Store, named: Vec<Address>, version: u64) -> Result<()> {
        let is_new = |token: &Address| !token.is_zero() && !self.askings.contains_key(token);
        let new = Vec::from_iter(named.into_iter().filter(is_new).map(|token| (token, 0)));
        store.write_askings(&new, version)?;
        let waiting = Asking { microseconds: 1, ..Asking::default() };
        self.askings.extend(new.into_iter().map(|(token, _)| (token, waiting)));
        Ok(())
    }

    /// Returns why `tokens` is not complete, if that is news.
    pub fn fill(
        &mut self,
        context: Context,
        listed: impl Iterator<Item = Address>,
        occasion: Occasion,
    ) -> Result<Option<String>> {
        match self.ask_those_due(context, listed, occasion) {
            Err(error) if !error.downcast_ref().is_some_and(|e: &clickhouse::Error| e.may_pass) => {
                self.round.iter_mut().for_each(|round| round.has_failed = true);
                Ok(Some(format!("{error:#}")))
            }
            other => other,
        }
    }

    fn ask_those_due(
        &mut self,
        Context { node, store, options, .. }: Context,
        listed: impl Iterator<Item = Address>,
        occasion: Occasion,
    ) -> Result<Option<String>> {
        let mut listed = listed.peekable();
        if listed.peek().is_none() && options.selection.tokens_in.is_empty() {
            return Ok(None);
        }
        self.begin_round_if_due(store, occasion.checkpoint_version)?;
        let due = self.due(listed, occasion);
        let ask_and_store = |tokens: &[Address]| {
            let mut answers = ask(node, tokens)?;
            answers.retain(|answer| answer.facts.is_some());
            let facts = answers.iter().filter_map(|one| Some((one.token, one.facts.clone()?)));
            store.write_facts(&Vec::from_iter(facts))?;
            let block = |one: &Answer| if one.failure.is_none() { occasion.head } else { 0 };
            let askings = Vec::from_iter(answers.iter().map(|one| (one.token, block(one))));
            store.write_askings(&askings, occasion.checkpoint_version)?;
            Ok(answers)
        };
        let shares = Vec::from_iter(due.chunks(TOKENS_AT_ONCE));
        let answers = parallel::map(shares, options.requests, ask_and_store)?;
        for &token in &due {
            self.askings.entry(token).or_default().block = occasion.head.max(1);
        }
        let mut cause = None;
        for Answer { token, failure, .. } in answers.into_iter().flatten() {
            self.askings.entry(token).or_default().has_row = true;
            cause = cause.or(failure.map(|refusal| format!("{token:#x}: {refusal}")));
        }
        Ok(cause)
    }

    /// A reorg begins one too, as it may have taken back what a token said.
    fn begin_round_if_due(&mut self, store: Store, checkpoint_version: u64) -> Result<()> {
        let goes_on = |round: &Round| {
            round.began.elapsed() < ROUND_EVERY && round.checkpoint_version == checkpoint_version
        };
        if self.round.as_ref().is_some_and(goes_on) {
            return Ok(());
        }
        let began = Instant::now();
        let has_audited = self.round.as_ref().is_some_and(|old| old.began.elapsed() < ROUND_EVERY);
        let is_ours = has_tokens(store.client)?;
        if is_ours {
            self.askings = store.askings()?;
            self.askings.values_mut().filter(|one| !one.has_row).for_each(|one| one.block = 0);
        }
        self.round = Some(Round { began, checkpoint_version, has_audited, has_failed: false });
        anyhow::ensure!(is_ours, "that name belongs to another table");
        Ok(())
    }

    fn due(&mut self, listed: impl Iterator<Item = Address>, occasion: Occasion) -> Vec<Address> {
        let Some(round) = self.round.as_mut().filter(|round| !round.has_failed) else {
            return Vec::new();
        };
        // A row that a user wrote for some other token is left alone.
        let known = self.askings.iter().filter(|(_, asking)| asking.microseconds > 0);
        let (mut due, mut by_age) = (BTreeSet::new(), BTreeSet::new());
        for token in listed.chain(known.map(|(token, _)| *token)) {
            let asking = self.askings.get(&token).copied().unwrap_or_default();
            let is_upgraded = occasion.proxies.last_upgrade(token) > Some(asking.block);
            if is_upgraded || !asking.has_row && asking.block == 0 {
                due.insert(token);
            } else if !round.has_audited && asking.block < occasion.head {
                by_age.insert((asking.microseconds, token));
            }
        }
        round.has_audited = true;
        due.extend(by_age.into_iter().take(AUDITED_IN_A_ROUND).map(|(_, token)| token));
        Vec::from_iter(due)
    }
}

fn ask(node: &Node, tokens: &[Address]) -> Result<Vec<Answer>, Refusal> {
    let questions = tokens.iter().flat_map(|&token| QUESTIONS.map(|one| (token, one, None)));
    let replies = node.calls(&Vec::from_iter(questions))?;
    let (mut answers, mut silent) = (Vec::new(), Vec::new());
    for (&token, replies) in tokens.iter().zip(replies.as_chunks::<3>().0) {
        let [symbol, name, decimals] = replies.each_ref().map(|one| one.as_deref().unwrap_or(&[]));
        if [symbol, name, decimals].iter().all(|bytes| bytes.is_empty()) {
            silent.push(answers.len());
        }
        let decimals = number_at(decimals, 0).and_then(|number| u8::try_from(number).ok());
        let facts = Some(Facts { symbol: text(symbol), name: text(name), decimals });
        let failure = replies.iter().find_map(|reply| reply.as_ref().err()).cloned();
        answers.push(Answer { token, facts, failure });
    }
    // An address without code answers every call with nothing.
    let questions = Vec::from_iter(silent.iter().map(|&at| (tokens[at], Question::Code, None)));
    for (at, code) in silent.into_iter().zip(node.state(&questions)?) {
        if !code.is_ok_and(|code| !code.is_empty()) {
            answers[at].facts = None;
        }
    }
    Ok(answers)
}

fn number_at(bytes: &[u8], at: usize) -> Option<usize> {
    U256::from_be_slice(bytes.get(at..)?.get(..WORD)?).try_into().ok()
}

/// A `string`, or the `bytes32` of early tokens such as MKR.
fn text(bytes: &[u8]) -> Option<String> {
    let string = || {
        let at = number_at(bytes, 0).filter(|at| *at >= WORD)?;
        let length = number_at(bytes, at)?;
        bytes[at + WORD..].get(..length)
    };
    // Old Vyper follows what it returns with zeros.
    let is_one_word = bytes.len() >= WORD && bytes[WORD..].iter().all(|byte| *byte == 0);
    let bytes = string().or_else(|| (is_one_word && bytes[0] != 0).then(|| &bytes[..WORD]))?;
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_TEXT_BYTES)]);
    Some(text.trim_end_matches('\0').into())
}
