//! Spaces out the requests of all threads while a provider limits their rate.

use std::sync::Mutex;
use std::thread::sleep;
use std::time::{Duration, Instant};

const FIRST_SPACING: Duration = Duration::from_millis(10);
const MAX_SPACING: Duration = Duration::from_secs(1);
const MORE_PATIENCE: u32 = 4;

pub(super) struct Pace(Mutex<State>);

struct State {
    next_turn: Instant,
    paused_until: Instant,
    spacing: Duration,
    /// When the node last sent logs.
    served_at: Option<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        let now = Instant::now();
        let (spacing, served_at) = Default::default();
        Self(Mutex::new(State { next_turn: now, paused_until: now, spacing, served_at }))
    }

    pub fn await_turn(&self) {
        loop {
            let mut state = self.0.lock().unwrap();
            let (now, turn) = (Instant::now(), state.next_turn.max(state.paused_until));
            if turn <= now {
                state.next_turn = now + state.spacing;
                return;
            }
            drop(state);
            sleep(turn - now);
        }
    }

    pub fn answered(&self) {
        let mut state = self.0.lock().unwrap();
        state.spacing = state.spacing.mul_f32(0.8);
    }

    pub fn served(&self) {
        self.0.lock().unwrap().served_at = Some(Instant::now());
    }

    /// Some nodes refuse every request for logs as a rate limit. One that has sent some gets longer.
    pub fn is_hopeless(&self, limited_since: Instant, patience: Duration) -> bool {
        match self.0.lock().unwrap().served_at {
            Some(at) => at.max(limited_since).elapsed() >= patience * MORE_PATIENCE,
            None => limited_since.elapsed() >= patience,
        }
    }

    /// Requests that were under way together are refused together, and count once.
    /// Returns whether this one counted.
    pub fn limited(&self, pause: Duration) -> bool {
        let (mut state, now) = (self.0.lock().unwrap(), Instant::now());
        let is_new = state.paused_until <= now;
        if is_new {
            state.spacing = state.spacing.mul_f32(1.5).clamp(FIRST_SPACING, MAX_SPACING);
        }
        state.paused_until = state.paused_until.max(now + pause);
        is_new
    }
}
