//! What runs on the rows that were committed, and may want more addresses.

pub mod children;
pub mod missing_abis;
pub mod tokens;
pub mod upgrades;

use std::collections::BTreeSet;

use alloy_primitives::Address;
use anyhow::Result;

use super::datasets::{Kind, Senders};
use super::fill::Job;
use super::pass::Pass;
use super::{Notice, Subject};

impl Pass<'_, '_> {
    /// `others` are the contracts other than factories.
    pub fn add_what_logs_lack(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        self.ask_proxies(others)?;
        self.ask_tokens()?;
        if self.note_named_tokens(others)? {
            self.ask_tokens()?;
        }
        if self.start.has_senders && !self.chain.memory.has_all_senders {
            let job = Job { subject: Some(Subject::Senders), ..Job::QUIET };
            self.fill(&Senders::new(self.context())?, job)?;
            self.chain.memory.has_all_senders = true;
        }
        self.stored.owes_senders |= self.node.take_owed_senders();
        Ok(())
    }

    /// An answer may name a beacon, and that has upgrades and a first implementation of its own.
    fn ask_proxies(&mut self, others: &BTreeSet<Address>) -> Result<()> {
        let (store, contracts) = (self.chain.store, self.contracts);
        while self.stored.proxies.take_change() && !self.start.blocks.is_empty() {
            self.read_unseen_upgrades(others)?;
            let (children, last) = (&self.chain.memory.family.children, self.start.blocks.end - 1);
            let declared = contracts.proxies.iter().copied();
            let found = self.stored.proxies.ask(self.node, store, declared, children, last)?;
            store.write_upgrades(&found, self.checkpoint.version)?;
            self.stored.proxies.add(found);
            if !self.stored.proxies.has_changed() {
                for missing in missing_abis::missing_abis(store, children, &contracts.factories)? {
                    if self.chain.memory.told_of_abis.insert(missing) {
                        (self.chain.report)(Notice::MissingAbi { chain: store.chain, missing });
                    }
                }
            }
        }
        Ok(())
    }

    /// Which logs `--tokens-in` has searched is coverage, filed under this. Another ABI or filter
    /// may show other tokens in the same blocks.
    pub fn key_of_named_tokens(&self) -> Option<String> {
        let options = self.chain.options;
        let parameters = &options.selection.tokens_in;
        (!parameters.is_empty()).then(|| {
            let events = self.contracts.digest_of_events_with(parameters);
            format!("tokens in {events} {}", options.topics.key())
        })
    }

    /// Returns whether any logs were searched.
    fn note_named_tokens(&mut self, others: &BTreeSet<Address>) -> Result<bool> {
        let Some(key) = self.key_of_named_tokens() else { return Ok(false) };
        let (store, options, blocks) = (self.chain.store, self.chain.options, &self.start.blocks);
        let with_creations = options.factories_from_block.min(blocks.start)..blocks.end;
        let factories = self.contracts.factory_addresses();
        let mut unsearched = self.lacking(&key, &factories, &with_creations)?.gaps.to_vec();
        if options.selection.reads(Kind::Logs) {
            unsearched.extend_from_slice(&self.lacking(&key, others, blocks)?.gaps);
        }
        let Some(first) = unsearched.iter().map(|gap| gap.blocks.start).min() else {
            return Ok(false);
        };
        let named = store.addresses_in(&options.selection.tokens_in, &(first..blocks.end))?;
        self.chain.memory.tokens.add_named(store, named, self.checkpoint.version)?;
        self.record(&key, &unsearched)?;
        Ok(true)
    }

    fn ask_tokens(&mut self) -> Result<()> {
        let (context, contracts) = (self.context(), self.contracts);
        let memory = &mut self.chain.memory;
        let children = memory.family.children.iter().filter(|(_, child)| child.is_token);
        let occasion = tokens::Occasion {
            head: self.start.head.number,
            checkpoint_version: self.checkpoint.version,
            proxies: &self.stored.proxies,
        };
        let wanted = contracts.tokens.iter().chain(children.map(|(address, _)| address)).copied();
        if let Some(cause) = memory.tokens.fill(context, wanted, occasion)? {
            (self.chain.report)(Notice::NoTokens { cause: &cause });
        }
        Ok(())
    }
}
