//! The nodes of one chain, and which of them to ask.
//!
//! A pass uses one node, and begins by comparing its hashes with the stored ones. So any other can
//! take over where it failed. The first is used until it fails or another is ahead of it.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use anyhow::{Error, Result};

use super::roster::Roster;
use crate::scan::node::{Node, Refusal, Remedy};
use crate::scan::{Notice, Options, Report, parallel};

const COMPARE_EVERY: Duration = Duration::from_secs(2);
const FIRST_REST: Duration = Duration::from_secs(4);
const MAX_REST: Duration = Duration::from_secs(300);

pub struct Nodes<'a> {
    roster: &'a Roster<'a>,
    chain: u64,
    options: &'a Options,
    report: Report<'a>,
    members: Vec<Member<'a>>,
    /// The index of the member that last did the work.
    current: usize,
    compared_at: Option<Instant>,
}

struct Member<'a> {
    place: usize,
    node: Node<'a>,
    head: u64,
    /// When it last failed, and for how long it is then passed over.
    rest: Option<(Instant, Duration)>,
}

impl Member<'_> {
    fn is_resting(&self) -> bool {
        self.rest.is_some_and(|(since, length)| since.elapsed() < length)
    }

    fn fail(&mut self) {
        let length = self.rest.map_or(FIRST_REST, |(_, last)| (last * 2).min(MAX_REST));
        self.rest = Some((Instant::now(), length));
    }
}

impl<'a> Nodes<'a> {
    pub fn new(roster: &'a Roster, chain: u64, options: &'a Options, report: Report<'a>) -> Self {
        Self { roster, chain, options, report, members: Vec::new(), current: 0, compared_at: None }
    }

    pub fn host(&self) -> &str {
        &self.members[self.current].node.url.host
    }

    /// Tries the work on one node after another. It is told whether the node did it last time.
    /// If all fail, an error that may pass is returned before one that stays.
    pub fn attempt(&mut self, mut work: impl FnMut(&Node, bool) -> Result<()>) -> Result<()> {
        self.admit(Duration::ZERO);
        self.compare_heads();
        let mut order = Vec::from_iter(0..self.members.len());
        let rank = |&at: &usize| {
            (self.members[at].is_resting(), Reverse(self.members[at].head), at != self.current)
        };
        order.sort_by_key(rank);
        let (mut untried, mut outcome) = (order.into_iter(), Ok(()));
        while let Some(at) = untried.next() {
            let member = &mut self.members[at];
            (self.report)(Notice::Using { host: &member.node.url.host });
            let Err(error) = work(&member.node, at == self.current) else {
                (member.rest, self.current) = (None, at);
                return Ok(());
            };
            let Some(refusal) = error.downcast_ref::<Refusal>() else { return Err(error) };
            if !matches!(refusal.remedy, Remedy::StartOver | Remedy::AwaitContent) {
                // An outage looks like a request that is too large, and teaches wrong sizes.
                member.node.sizings = Default::default();
            }
            member.fail();
            let (has_others, host) = (member.node.has_fallback, member.node.url.host.clone());
            if untried.len() == 0 && is_final(&error) {
                untried = self.admit(self.options.timeout);
            }
            if untried.len() > 0 {
                (self.report)(Notice::Failed { error: &error });
            }
            if outcome.as_ref().err().is_none_or(is_final) {
                outcome = Err(if has_others { error.context(host) } else { error });
            }
        }
        outcome
    }

    /// Whether a node that is ahead was passed over. If so, it comes first next time.
    pub fn wake_the_foremost(&mut self) -> bool {
        let reached = self.members[self.current].head;
        let ahead = self.members.iter_mut().filter(|member| member.head > reached);
        ahead.map(|member| member.rest = None).count() > 0
    }

    /// Returns the indexes of the nodes that have told their chain since the last time.
    fn admit(&mut self, wait: Duration) -> std::vec::IntoIter<usize> {
        let (before, told) = (self.members.len(), self.roster.members(self.chain, wait));
        for &(place, greeting) in &told {
            if self.members.iter().all(|member| member.place != place) {
                let node = Node::new(&self.roster.urls[place], greeting, self.options, self.report);
                self.members.push(Member { place, node, head: 0, rest: None });
            }
        }
        self.members.iter_mut().for_each(|member| member.node.has_fallback = told.len() > 1);
        Vec::from_iter(before..self.members.len()).into_iter()
    }

    fn compare_heads(&mut self) {
        if self.members.len() < 2 || self.compared_at.is_some_and(|at| at.elapsed() < COMPARE_EVERY)
        {
            return;
        }
        let awake = Vec::from_iter(self.members.iter_mut().filter(|member| !member.is_resting()));
        let ask = |member: &mut Member| {
            match member.node.head_at_once() {
                Ok(head) => member.head = head.number,
                Err(_) => member.fail(),
            }
            Ok(())
        };
        let _ = parallel::map(awake, usize::MAX, ask);
        self.compared_at = Some(Instant::now());
    }
}

fn is_final(error: &Error) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(Refusal::is_final)
}
