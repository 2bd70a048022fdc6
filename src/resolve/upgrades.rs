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
pub struct Upgrade {
    pub proxy: Address,
    pub chain: u64,
    pub position: Position,
    pub sign: Sign,
    /// The implementation or the beacon, or else zero.
    pub target: Address,
}

/// What a proxy ran from some place on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ImplementationRange {
    pub start: Position,
    /// `None` where nobody could say.
    pub implementation: Option<Address>,
    /// The contract began with this implementation, as far as is known.
    pub is_first: bool,
    /// A log names the implementation, which is a record for the whole range.
    pub is_announced: bool,
    /// A log starts the range. It may name only a beacon.
    pub starts_at_log: bool,
    /// The block at which a node named the implementation, which is a record for that block alone.
    pub read_at: Option<u64>,
}

#[derive(Default)]
pub struct Upgrades(BTreeSet<Upgrade>);

/// A range in which `implementation` may be a beacon.
#[derive(Clone, Copy)]
struct Target {
    range: ImplementationRange,
    is_beacon: bool,
}

impl Upgrades {
    pub fn add(&mut self, upgrade: Upgrade) {
        self.0.insert(upgrade);
    }

    /// By chain, and then in order.
    pub fn of(&self, proxy: Address) -> impl Iterator<Item = &Upgrade> {
        let (sign, target) = (Sign::Upgraded, Address::ZERO);
        let lowest = Upgrade { proxy, chain: 0, position: (0, 0), sign, target };
        self.0.range(lowest..).take_while(move |upgrade| upgrade.proxy == proxy)
    }

    /// In order, from the chain's start. A proxy that asks a beacon has the beacon's.
    pub fn ranges(&self, proxy: Address, chain: u64) -> Vec<ImplementationRange> {
        let (targets, mut ranges) = (self.targets(proxy, chain), Vec::new());
        for (at, &Target { range, is_beacon }) in targets.iter().enumerate() {
            let Some(beacon) = range.implementation.filter(|_| is_beacon) else {
                ranges.push(range);
                continue;
            };
            let end = targets.get(at + 1).map(|next| next.range.start);
            let theirs = Vec::from_iter(self.targets(beacon, chain).iter().map(|one| one.range));
            let later = theirs.partition_point(|one| one.start <= range.start);
            let ImplementationRange { implementation, is_announced, read_at, .. } =
                theirs[later - 1];
            ranges.push(ImplementationRange { implementation, is_announced, read_at, ..range });
            let later = theirs[later..].iter().filter(|one| end.is_none_or(|end| one.start < end));
            ranges.extend(later.map(|one| ImplementationRange { is_first: false, ..*one }));
        }
        ranges.dedup_by(|later, earlier| {
            later.implementation == earlier.implementation
                && (earlier.is_announced || !later.is_announced)
        });
        // An upgrade may be taken back.
        let first = ranges.iter().find(|range| range.is_first && range.implementation.is_some());
        let first = first.map(|range| range.implementation);
        ranges.iter_mut().for_each(|range| range.is_first |= Some(range.implementation) == first);
        ranges
    }

    /// As `ranges`, but with each beacon in place of its implementations.
    fn targets(&self, proxy: Address, chain: u64) -> Vec<Target> {
        let unknown = ImplementationRange { is_first: true, ..ImplementationRange::default() };
        let mut targets = vec![Target { range: unknown, is_beacon: false }];
        let (mut is_earliest, mut was_undeployed) = (true, false);
        for &Upgrade { position: (block, index), sign, target, .. } in
            self.of(proxy).filter(|upgrade| upgrade.chain == chain)
        {
            if !target.is_zero() {
                let is_first = was_undeployed || is_earliest && !sign.is_log();
                // What came first reaches back, over the logs of a constructor too.
                let start = if is_first && targets.len() == 1 {
                    targets.clear();
                    (0, 0)
                } else if sign.is_log() {
                    (block, index.saturating_add(1))
                } else {
                    (block.saturating_add(1), 0)
                };
                let range = ImplementationRange {
                    start,
                    implementation: Some(target),
                    is_first,
                    is_announced: sign.is_log(),
                    starts_at_log: sign.is_log(),
                    read_at: (!sign.is_log()).then_some(block),
                };
                targets.push(Target { range, is_beacon: sign.names_beacon() });
            }
            (is_earliest, was_undeployed) = (false, sign == Sign::HadNoCode);
        }
        targets
    }
}
