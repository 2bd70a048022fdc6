//! Which of the given URLs belong to which chain, as their nodes answer.
//!
//! Each URL has a thread that asks for its chain. The first of a chain then scans it, with all.

use std::collections::HashMap;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::scan::node::{Greeting, Url};

/// A node that is slower joins its chain's scan later.
const WAIT_FOR_OTHERS: Duration = Duration::from_secs(2);

pub struct Roster<'a> {
    pub(super) urls: &'a [Url],
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By the URL's place. A node that has been asked and has not told its chain has `None`.
    greetings: HashMap<usize, Option<Greeting>>,
    /// The chains that have a scan, and whether it has ended.
    scans: HashMap<u64, bool>,
}

impl<'a> Roster<'a> {
    pub fn new(urls: &'a [Url]) -> Self {
        Self { urls, state: Default::default(), changed: Condvar::new() }
    }

    pub(super) fn note(&self, place: usize, greeting: Option<Greeting>) {
        self.state.lock().unwrap().greetings.insert(place, greeting);
        self.changed.notify_all();
    }

    /// Whether the thread of this URL is to scan the chain.
    pub(super) fn claim(&self, place: usize, chain: u64) -> bool {
        let mut state = self.once_all_are_asked(WAIT_FOR_OTHERS);
        let is_first = state.members(chain).first().is_some_and(|first| first.0 == place);
        is_first && !state.scans.contains_key(&chain) && state.scans.insert(chain, false).is_none()
    }

    pub(super) fn end(&self, chain: u64) {
        self.state.lock().unwrap().scans.insert(chain, true);
    }

    pub(super) fn has_ended(&self, chain: u64) -> bool {
        self.state.lock().unwrap().scans.get(&chain) == Some(&true)
    }

    /// The places of a chain's nodes, in order, after at most this wait for those that are slow.
    pub(super) fn members(&self, chain: u64, wait: Duration) -> Vec<(usize, Greeting)> {
        self.once_all_are_asked(wait).members(chain)
    }

    fn once_all_are_asked(&self, wait: Duration) -> MutexGuard<'_, State> {
        let is_early = |state: &mut State| state.greetings.len() < self.urls.len();
        self.changed.wait_timeout_while(self.state.lock().unwrap(), wait, is_early).unwrap().0
    }
}

impl State {
    fn members(&self, chain: u64) -> Vec<(usize, Greeting)> {
        let told = self.greetings.iter().filter_map(|(place, told)| Some((*place, (*told)?)));
        let mut members = Vec::from_iter(told.filter(|(_, told)| told.chain == chain));
        members.sort_by_key(|(place, _)| *place);
        members
    }
}
