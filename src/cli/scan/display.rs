//! Shows one chain's scan: a bar on a terminal, and lines anywhere else.

use std::io::{self, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use crate::cli::changes::counted;
use crate::resolve::MissingAbi;
use crate::scan::{Kind, Loss, Mode, Notice, Options, Progress, Subject};

const LINE_EVERY: Duration = Duration::from_secs(10);

pub struct Display<'a> {
    bar: ProgressBar,
    options: &'a Options,
    state: Mutex<State>,
}

struct State {
    name: String,
    /// When the present range was begun, and how many rows had been stored by then.
    begun: (Instant, u64),
    /// When progress, and a rate limit, last got a line.
    progress_at: Option<Instant>,
    rate_limit_at: Option<Instant>,
    summary: String,
}

impl<'a> Display<'a> {
    pub fn new(host: &str, bars: &MultiProgress, options: &'a Options) -> Self {
        let style = ProgressStyle::with_template("{bar:20} {wide_msg}").expect("a valid template");
        let state = State {
            name: host.into(),
            begun: (Instant::now(), 0),
            progress_at: None,
            rate_limit_at: None,
            summary: String::new(),
        };
        Self { bar: bars.add(ProgressBar::new(1).with_style(style)), options, state: state.into() }
    }

    pub fn show(&self, notice: Notice) {
        let state = &mut *self.state.lock().unwrap();
        let line = match notice {
            Notice::Connected { chain } => {
                state.name = format!("chain {chain} ({})", state.name);
                return;
            }
            Notice::NoFinality { assumed } => {
                format!("the node knows no finalized block; {assumed} confirmations count as final")
            }
            Notice::Reading(subject, progress) => {
                state.begun = (Instant::now(), progress.rows.values().sum());
                // Once a follower has caught up, each new block would get a line.
                if !state.summary.is_empty() {
                    return;
                }
                let (first, last) = (progress.first, progress.end - 1);
                format!("reading blocks {first} to {last} {}", purpose(subject))
            }
            Notice::Committed(progress) => {
                self.bar.set_length(progress.end - progress.first);
                self.bar.set_position(progress.next - progress.first);
                let is_done = progress.next == progress.end && !state.summary.is_empty();
                let line = speed(progress, state.begun);
                self.bar.set_message(format!("{}: {line}", state.name));
                if is_done || !self.bar.is_hidden() || !is_due(&mut state.progress_at) {
                    return;
                }
                line
            }
            Notice::CaughtUp(progress) => {
                let summary = self.summary(progress);
                let (is_first, is_new) = (state.summary.is_empty(), state.summary != summary);
                self.bar.set_message(format!("{}: {summary}", state.name));
                state.summary = summary;
                let is_logged = is_new && self.bar.is_hidden() && is_due(&mut state.progress_at);
                if self.options.mode != Mode::Follow || !(is_first || is_logged) {
                    return;
                }
                state.summary.clone()
            }
            Notice::Using { host } => {
                let chain = state.name.split_once(" (").map_or("", |(chain, _)| chain);
                state.name = format!("{chain} ({host})");
                return;
            }
            Notice::Failed { error } => format!("{error:#}; going on with another node"),
            Notice::Lost(Loss { kind, first }) => {
                format!("warning: stored {kind} are gone; reading again from block {first}")
            }
            Notice::NoContracts { chains } => {
                let chains = Vec::from_iter(chains.iter().map(u64::to_string)).join(", ");
                format!(
                    "warning: the folder lists no contract on this chain, so nothing is read; \
                    its chain_id columns name only {chains}"
                )
            }
            Notice::NoTokens { cause } => format!("warning: tokens is not complete: {cause}"),
            Notice::MissingAbi { chain, missing } => {
                format!("warning: {}", explain(chain, missing))
            }
            Notice::Reorg { first, last } => {
                format!("a reorg replaced blocks {first} to {last}; reading them again")
            }
            Notice::RateLimited { pause, cause } if is_due(&mut state.rate_limit_at) => {
                format!("waiting {pause:.1?} for a rate limit: {cause}")
            }
            Notice::RateLimited { .. } => return,
            Notice::Retrying { pause, error } => format!("{error:#}; trying again in {pause:.1?}"),
        };
        self.print(&state.name, &line);
    }

    /// Returns whether the scan succeeded.
    pub fn finish(&self, outcome: Result<()>) -> bool {
        let state = self.state.lock().unwrap();
        self.bar.finish_and_clear();
        match &outcome {
            // The sync's own error says why.
            _ if self.options.first_sync.has_failed() => {}
            // Another node's scan has done the chain's work.
            Ok(()) if state.summary.is_empty() => {}
            Ok(()) => self.print(&state.name, &state.summary),
            Err(error) => self.print(&state.name, &format!("error: {error:#}")),
        }
        outcome.is_ok()
    }

    fn summary(&self, progress: &Progress) -> String {
        let (head, options) = (progress.head, self.options);
        let stored = |kind: &Kind| {
            let count = progress.rows.get(kind).copied().unwrap_or(0);
            counted(count, kind.name().trim_end_matches('s'))
        };
        let rows = Vec::from_iter(options.selection.datasets.iter().map(stored)).join(", ");
        let place = progress
            .checkpoint
            .map_or("no checkpoint yet".into(), |block| format!("the checkpoint is block {block}"));
        let waits_for_finality = options.mode == Mode::Once
            && options.confirmations.or(options.to_block).is_none()
            && progress.checkpoint < Some(head);
        let hint = if waits_for_finality {
            "; --follow or --confirmations reads unfinalized blocks"
        } else {
            ""
        };
        format!("stored {rows}; {place}, and the head is {head}{hint}")
    }

    fn print(&self, name: &str, line: &str) {
        let now = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S");
        // A scan goes on even if its log cannot be written.
        let _ = self
            .bar
            .suspend(|| io::stderr().write_all(format!("{now} {name}: {line}\n").as_bytes()));
    }
}

fn purpose(subject: Subject) -> String {
    match subject {
        Subject::Factories(count) => format!("for {}", counted(count, "factory contract")),
        Subject::Upgrades(count) => format!("for the upgrades of {}", counted(count, "contract")),
        Subject::Logs(count) => format!("for {}", counted(count, "contract")),
        Subject::Senders => "for the senders of stored logs".into(),
        Subject::WholeBlocks { requests } => {
            format!("whole, which takes about {}", counted(requests, "request"))
        }
    }
}

pub fn explain(chain: u64, missing: MissingAbi) -> String {
    let MissingAbi { proxy, implementation, from_block: block } = missing;
    let since = if block > 0 { format!("from block {block}") } else { "at first".into() };
    format!(
        "{proxy:#x} runs the implementation {implementation:#x} {since}, whose ABI the folder \
        lacks, so those logs carry the warning ambiguous_abi. Run `evm-decode abi fetch \
        {proxy:#x} --chain {chain} --logs logs`, or `evm-decode abi add {proxy:#x} FILE \
        --implementation {implementation:#x}`"
    )
}

fn is_due(last: &mut Option<Instant>) -> bool {
    let is_due = last.is_none_or(|at| at.elapsed() >= LINE_EVERY);
    if is_due {
        *last = Some(Instant::now());
    }
    is_due
}

fn speed(progress: &Progress, (begun_at, rows_before): (Instant, u64)) -> String {
    let seconds = begun_at.elapsed().as_secs_f64();
    let rows = progress.rows.values().sum::<u64>() - rows_before;
    let (done, left) = (progress.next - progress.first, progress.end - progress.next);
    let time_left = Duration::try_from_secs_f64(seconds * left as f64 / done as f64);
    format!(
        "{done} of {}, {}, {:.0} rows/s{}",
        counted(done + left, "block"),
        counted(rows, "row"),
        rows as f64 / seconds,
        time_left.map_or(String::new(), |time| format!(", {} left", HumanDuration(time)))
    )
}
