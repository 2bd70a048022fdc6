//! Asks each token once for its symbol, name and decimals, and fills the table `tokens`.
//!
//! A row is written only for an answer of the contract. One that has no code yet, or that the node
//! failed to call, is asked again later. No failure here stops a scan.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use alloy_primitives::{Address, U256, hex};
use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::node::{Node, Question, Refusal};
use super::store::Store;
use super::tables::has_tokens;
use super::{Notice, Report, parallel};

const QUESTIONS: [Question; 3] =
    [Question::Call("symbol()"), Question::Call("name()"), Question::Call("decimals()")];

const TOKENS_AT_ONCE: usize = 500;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(600);
const MAX_TEXT_BYTES: usize = 1024;
const WORD: usize = 32;

#[derive(Default)]
pub struct Tokens {
    stored: HashSet<Address>,
    /// Those that have no row, and are not asked again before they log or the time is up.
    undeployed: HashSet<Address>,
    put_off_at: Option<Instant>,
    has_failed: bool,
}

enum Answer {
    Stored,
    Undeployed,
    Failed(Refusal),
}

impl Tokens {
    pub fn saw<'a>(&mut self, emitters: impl IntoIterator<Item = &'a Address>) {
        if !self.undeployed.is_empty() {
            emitters.into_iter().for_each(|emitter| _ = self.undeployed.remove(emitter));
        }
    }

    pub fn fill(
        &mut self,
        store: Store,
        node: &Node,
        tokens: impl Iterator<Item = Address>,
        threads: usize,
        report: Report,
    ) -> Result<()> {
        if self.put_off_at.take_if(|at| at.elapsed() >= ASK_AGAIN_AFTER).is_some() {
            (self.undeployed, self.has_failed) = Default::default();
        }
        let is_new = |one: &Address| !self.stored.contains(one) && !self.undeployed.contains(one);
        let new = Vec::from_iter(BTreeSet::from_iter(tokens.filter(is_new)));
        if new.is_empty() || self.has_failed {
            return Ok(());
        }
        self.put_off_at.get_or_insert_with(Instant::now);
        let mut cause = None;
        if !has_tokens(store.client)? {
            (self.has_failed, cause) = (true, Some("that name belongs to another table".into()));
        }
        let shares = Vec::from_iter(new.chunks(TOKENS_AT_ONCE).filter(|_| !self.has_failed));
        let answers = match parallel::map(shares, threads, |share| fill_share(store, node, share)) {
            Err(error) if error.is::<Refusal>() => {
                (self.has_failed, cause) = (true, Some(error.to_string()));
                Vec::new()
            }
            other => other?,
        };
        for (token, answer) in answers.into_iter().flatten() {
            match answer {
                Answer::Stored => _ = self.stored.insert(token),
                Answer::Undeployed => _ = self.undeployed.insert(token),
                Answer::Failed(refusal) => {
                    (self.has_failed, cause) = (true, Some(format!("{token:#x}: {refusal}")));
                }
            }
        }
        cause.inspect(|cause| report(Notice::NoTokens { cause }));
        Ok(())
    }
}

fn fill_share(store: Store, node: &Node, tokens: &[Address]) -> Result<Vec<(Address, Answer)>> {
    let stored = stored_among(store, tokens)?;
    let mut answers = Vec::from_iter(stored.iter().map(|&token| (token, Answer::Stored)));
    let asked = Vec::from_iter(tokens.iter().copied().filter(|token| !stored.contains(token)));
    let mut rows = Vec::new();
    // The first few show whether the node takes calls at all.
    let (first, rest) = asked.split_at(asked.len().min(4));
    for tokens in [first, rest] {
        let questions = tokens.iter().flat_map(|&token| QUESTIONS.map(|one| (token, one, None)));
        let replies = node.state(&Vec::from_iter(questions))?;
        if let (true, Some(Err(refusal))) = (replies.iter().all(Result::is_err), replies.first()) {
            return Err(refusal.clone().into());
        }
        for (&token, replies) in tokens.iter().zip(replies.as_chunks::<3>().0) {
            match replies {
                [Ok(symbol), Ok(name), Ok(decimals)] => {
                    let is_silent = [symbol, name, decimals].iter().all(|bytes| bytes.is_empty());
                    rows.push((token, is_silent, row(store.chain, token, symbol, name, decimals)));
                }
                [Err(refusal), ..] | [_, Err(refusal), _] | [.., Err(refusal)] => {
                    answers.push((token, Answer::Failed(refusal.clone())));
                }
            }
        }
    }
    // An address without code answers every call with nothing.
    let silent =
        Vec::from_iter(rows.iter().filter(|row| row.1).map(|row| (row.0, Question::Code, None)));
    for ((token, ..), code) in silent.iter().zip(node.state(&silent)?) {
        if !code.is_ok_and(|code| !code.is_empty()) {
            rows.retain(|row| row.0 != *token);
            answers.push((*token, Answer::Undeployed));
        }
    }
    if !rows.is_empty() {
        // Another scan may have been asking too, and a second row would double a join's.
        let stored = stored_among(store, tokens)?;
        let new = rows.iter().filter(|row| !stored.contains(&row.0));
        store.write_tokens(&String::from_iter(new.map(|row| format!("{}\n", row.2))))?;
        answers.extend(rows.iter().map(|row| (row.0, Answer::Stored)));
    }
    Ok(answers)
}

fn stored_among(store: Store, tokens: &[Address]) -> Result<HashSet<Address>> {
    #[derive(Deserialize)]
    struct Row {
        address: String,
    }
    let listed = Vec::from_iter(tokens.iter().map(|token| format!("'{token:#x}'"))).join(", ");
    let query = format!(
        "SELECT address FROM tokens WHERE chain_id = {} AND address IN ({listed})",
        store.chain
    );
    store.client.rows(&query)?.into_iter().map(|row: Row| Ok(row.address.parse()?)).collect()
}

fn row(chain: u64, token: Address, symbol: &[u8], name: &[u8], decimals: &[u8]) -> Value {
    let decimals = number_at(decimals, 0).and_then(|number| u8::try_from(number).ok());
    json!([chain, hex::encode_prefixed(token), text(symbol), text(name), decimals])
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
