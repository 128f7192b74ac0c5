//! Drives the services: by the clock, and on behalf of THAW$SETTLE and THAW$ADVANCE_CLOCK.
//!
//! Each service has a loop that wakes it after a commit and when its next work falls due. Settling visits the
//! services in the order that data flows through them, so one round carries a landed file to the last dynamic
//! table. Work can also flow backwards, as when a task unloads a file that a pipe loads, so rounds repeat until one
//! begins with nothing running and starts nothing.
//!
//! Advancing the clock settles, moves the clock to the earliest due time, and repeats. All work therefore runs in
//! time order and sees the time that it was due at, however far the clock moves.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;

use super::Service;
use crate::engine::Engine;
use crate::types::limits::{MAX_NAMES_IN_SETTLE_ERROR, MAX_SCHEDULER_SLEEP, MAX_SETTLE_ROUNDS};
use crate::types::time::NANOS_PER_MILLI;
use crate::types::{Code, Error, Result};

pub(super) struct Coordinator {
    services: Vec<Arc<Driven>>,
    activity: Arc<Activity>,
    /// One advance at a time, so that their intervals add up.
    advancing: tokio::sync::Mutex<()>,
}

struct Driven {
    service: Arc<dyn Service>,
    /// Held during `run_due`.
    turn: tokio::sync::Mutex<()>,
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Activity {
    /// Calls of `run_due` so far.
    turns: AtomicU64,
    /// The objects that ran most recently, each with its last turn.
    recent: Mutex<BTreeMap<String, u64>>,
}

impl Coordinator {
    /// `services` are in the order in which data flows through them.
    pub fn start(engine: &Arc<Engine>, services: Vec<Arc<dyn Service>>) -> Self {
        let activity = Arc::<Activity>::default();
        let driven = |service| Arc::new(Driven { service, turn: Default::default(), activity: Arc::clone(&activity) });
        let services: Vec<_> = services.into_iter().map(driven).collect();
        for driven in &services {
            engine.runtime.spawn(Arc::clone(driven).drive(Arc::downgrade(engine)));
        }
        Self { services, activity, advancing: Default::default() }
    }

    pub async fn settle(&self, engine: &Arc<Engine>) -> Result<()> {
        let turns = || self.activity.turns.load(Ordering::Acquire);
        let first_turn = turns();
        for _ in 0..MAX_SETTLE_ROUNDS {
            let turns_before = turns();
            let was_busy = self.services.iter().any(|driven| driven.is_busy());
            for driven in &self.services {
                driven.settle(engine).await?;
            }
            if !was_busy && turns() == turns_before {
                return Ok(());
            }
        }
        // Those that ran only at first are not what keeps it going.
        let names = self.activity.names_since(first_turn.midpoint(turns())).join(", ");
        let text = format!("The pipeline did not settle in {MAX_SETTLE_ROUNDS} rounds. These keep running: {names}.");
        Err(Error::new(Code::CANCELED, text).with_hint("They may be waking each other. Suspend one of them."))
    }

    pub async fn advance_clock(&self, engine: &Arc<Engine>, by_nanos: i128) -> Result<()> {
        let _advancing = self.advancing.lock().await;
        let clock = &engine.store.clock;
        let end = clock.now() + by_nanos;
        loop {
            if clock.now() >= end {
                // Any commit stores the clock.
                engine.store.commit(|_| Ok(())).await?;
                return self.settle(engine).await;
            }
            self.settle(engine).await?;
            let next = self.services.iter().filter_map(|driven| driven.next_due(engine)).fold(end, i128::min);
            let millis = ((next - clock.now() + NANOS_PER_MILLI - 1) / NANOS_PER_MILLI) as i64;
            clock.run_ahead_by(clock.offset_millis() + millis);
        }
    }
}

impl Driven {
    /// Runs until the engine is dropped.
    async fn drive(self: Arc<Self>, engine: Weak<Engine>) {
        let Some(mut commits) = engine.upgrade().map(|engine| engine.store.subscribe()) else { return };
        while let Some(engine) = engine.upgrade() {
            self.run_due(&engine).await;
            let nanos = self.service.next_due().map(|due| due - engine.store.clock.now());
            drop(engine);
            let sleep = nanos.map(|nanos| Duration::from_nanos(nanos.clamp(NANOS_PER_MILLI, u64::MAX.into()) as u64));
            tokio::select! {
                changed = commits.changed() => if changed.is_err() { return },
                () = self.service.rescheduled() => {}
                () = tokio::time::sleep(sleep.unwrap_or_default().min(MAX_SCHEDULER_SLEEP)), if sleep.is_some() => {}
            }
        }
    }

    fn next_due(&self, engine: &Arc<Engine>) -> Option<i128> {
        self.service.follow_commits(engine);
        self.service.next_due()
    }

    fn is_due(&self, engine: &Arc<Engine>) -> bool {
        self.next_due(engine).is_some_and(|due| due <= engine.store.clock.now())
    }

    fn is_busy(&self) -> bool {
        self.turn.try_lock().is_err() || self.service.is_running()
    }

    async fn run_due(self: &Arc<Self>, engine: &Arc<Engine>) {
        if !self.is_due(engine) {
            return;
        }
        let (driven, owned_engine) = (Arc::clone(self), Arc::clone(engine));
        // On a task of its own, so that neither a canceled SETTLE nor a panic stops the service.
        let turn = engine.runtime.spawn(async move {
            let (engine, _turn) = (&owned_engine, driven.turn.lock().await);
            if driven.is_due(engine) {
                let turn = driven.activity.turns.fetch_add(1, Ordering::AcqRel);
                driven.activity.note(turn, driven.service.run_due(engine, engine.store.clock.now()).await);
            }
        });
        turn.await.ok();
    }

    async fn settle(self: &Arc<Self>, engine: &Arc<Engine>) -> Result<()> {
        self.run_due(engine).await;
        drop(self.turn.lock().await);
        self.service.settle(engine).await
    }
}

impl Activity {
    fn note(&self, turn: u64, names: Vec<String>) {
        let mut recent = self.recent.lock();
        recent.extend(names.into_iter().take(MAX_NAMES_IN_SETTLE_ERROR).map(|name| (name, turn)));
        if recent.len() > MAX_NAMES_IN_SETTLE_ERROR {
            let all = std::mem::take(&mut *recent).into_iter();
            recent.extend(all.k_largest_by_key(MAX_NAMES_IN_SETTLE_ERROR, |(_, turn)| *turn));
        }
    }

    fn names_since(&self, first_turn: u64) -> Vec<String> {
        self.recent.lock().iter().filter(|(_, turn)| **turn >= first_turn).map(|(name, _)| name.clone()).collect()
    }
}
