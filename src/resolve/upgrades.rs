//! Which implementation a proxy ran at each place in the chain, from what a scan has seen.

use std::collections::BTreeSet;

use alloy_primitives::Address;

/// A block, and a log's index in it.
pub type Position = (u64, u64);

/// The first two are logs. The others are a node's word on how things stood as a block ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    Upgraded,
    BeaconUpgraded,
    HadImplementation,
    HadBeacon,
    HadNoCode,
    WasNoProxy,
}

const NAMES: [(Sign, &str); 6] = [
    (Sign::Upgraded, "upgraded"),
    (Sign::BeaconUpgraded, "beacon_upgraded"),
    (Sign::HadImplementation, "had_implementation"),
    (Sign::HadBeacon, "had_beacon"),
    (Sign::HadNoCode, "had_no_code"),
    (Sign::WasNoProxy, "was_no_proxy"),
];

impl Sign {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|known| known.1 == name).map(|known| known.0)
    }

    #[cfg(feature = "cli")]
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1
    }

    pub fn is_log(self) -> bool {
        matches!(self, Self::Upgraded | Self::BeaconUpgraded)
    }

    pub fn names_beacon(self) -> bool {
        matches!(self, Self::BeaconUpgraded | Self::HadBeacon)
    }
}

/// A row of `proxy_upgrades`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub proxy: Address,
    pub chain: u64,
    pub position: Position,
    pub sign: Sign,
    /// The implementation or the beacon, or else zero.
    pub target: Address,
}

/// What a proxy ran from some place on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reign {
    pub start: Position,
    /// `None` where nobody could say.
    pub implementation: Option<Address>,
    /// The contract began with this implementation, as far as is known.
    pub is_first: bool,
}

#[derive(Default)]
pub struct Upgrades(BTreeSet<Sighting>);

impl Upgrades {
    pub fn add(&mut self, sighting: Sighting) {
        self.0.insert(sighting);
    }

    /// By chain, and then in order.
    pub fn of(&self, proxy: Address) -> impl Iterator<Item = &Sighting> {
        let (sign, target) = (Sign::Upgraded, Address::ZERO);
        let lowest = Sighting { proxy, chain: 0, position: (0, 0), sign, target };
        self.0.range(lowest..).take_while(move |sighting| sighting.proxy == proxy)
    }

    /// In order, from the chain's start. A proxy that asks a beacon has the beacon's.
    pub fn reigns(&self, proxy: Address, chain: u64) -> Vec<Reign> {
        let (own, mut reigns) = (self.targets(proxy, chain), Vec::new());
        for (at, &(reign, is_beacon)) in own.iter().enumerate() {
            let Some(beacon) = reign.implementation.filter(|_| is_beacon) else {
                reigns.push(reign);
                continue;
            };
            let end = own.get(at + 1).map(|(next, _)| next.start);
            let theirs = Vec::from_iter(self.targets(beacon, chain).into_iter().map(|own| own.0));
            let later = theirs.partition_point(|one| one.start <= reign.start);
            reigns.push(Reign { implementation: theirs[later - 1].implementation, ..reign });
            let later = theirs[later..].iter().filter(|one| end.is_none_or(|end| one.start < end));
            reigns.extend(later.map(|one| Reign { is_first: false, ..*one }));
        }
        reigns.dedup_by_key(|reign| reign.implementation);
        // An upgrade may be taken back.
        let first = reigns.iter().find(|reign| reign.is_first && reign.implementation.is_some());
        let first = first.map(|reign| reign.implementation);
        reigns.iter_mut().for_each(|reign| reign.is_first |= Some(reign.implementation) == first);
        reigns
    }

    /// As `reigns`, but with each beacon in place of its implementations, and marked so.
    fn targets(&self, proxy: Address, chain: u64) -> Vec<(Reign, bool)> {
        let mut targets = vec![(Reign { is_first: true, ..Reign::default() }, false)];
        let (mut is_earliest, mut was_undeployed) = (true, false);
        for &Sighting { position: (block, index), sign, target, .. } in
            self.of(proxy).filter(|sighting| sighting.chain == chain)
        {
            if !target.is_zero() {
                // What came first reaches back, over the logs of a constructor too.
                let is_first = was_undeployed || is_earliest && !sign.is_log();
                let start = match (is_first && targets.len() == 1, sign.is_log()) {
                    (true, _) => targets.remove(0).0.start,
                    (_, true) => (block, index.saturating_add(1)),
                    (_, false) => (block.saturating_add(1), 0),
                };
                let reign = Reign { start, implementation: Some(target), is_first };
                targets.push((reign, sign.names_beacon()));
            }
            (is_earliest, was_undeployed) = (false, sign == Sign::HadNoCode);
        }
        targets
    }
}
