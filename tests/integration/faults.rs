//! The promise of exactly once, under a disk that fails, power cuts and kills.
//!
//! CI takes a seeded sample. `FAULTS=1000` tries every step under every fault, and `KILLS=n` kills that often.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use itertools::Itertools;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::faulty_disk::{self, Fault};
use crate::harness::{Server, Sql, WITH_STORAGE, number_from_environment};
use crate::workload::{Driver, Failure, Step, check, set_up};

const STEPS: [Step; 10] = [
    Step::Copy(2),
    Step::Put(3),
    Step::Append(4),
    Step::Merge,
    Step::Copy(5),
    Step::Put(6),
    Step::Append(7),
    Step::Tick,
    Step::Merge,
    Step::Compact,
];
const ROWS: u64 = 3 * 1100 + 3 * 3;

/// Takes the steps until one fails.
fn run(server: &Server, acknowledged: &mut BTreeSet<Step>) -> Result<(), Failure> {
    let driver = Driver::of(server);
    STEPS.iter().try_for_each(|step| driver.take(*step).map(|()| acknowledged.extend([*step])))
}

/// Returns the kind of step that met the fault, unless this run had fewer steps.
fn survive(flags: &[&str], fault: Fault, at_step: u32) -> Option<&'static str> {
    let (mut server, mut acknowledged) = (faulty_disk::start(flags), BTreeSet::new());
    set_up(&server);
    faulty_disk::plan(&server, fault, at_step);
    match (run(&server, &mut acknowledged), fault) {
        (Ok(()), _) | (Err(Failure::NoAnswer), Fault::CutPower) => {}
        (Err(Failure::Refused(text)), Fault::FailOnce)
            if text.contains("I/O error") || text.contains("Input/output") => {}
        (Err(Failure::Refused(text)), Fault::FillUp) if text.contains("disk is full") || text.contains("No space") => {
            server.connect().run("SELECT COUNT(*), MAX(via) FROM landed; SELECT * FROM arrivals; SHOW TABLES");
        }
        (Err(failure), _) => panic!("{failure:?}\n{}", server.log()),
    }
    let (_, kind) = faulty_disk::progress(&server);
    faulty_disk::plan(&server, Fault::None, 0);
    // A write that reported failure may still have left something behind, for a restart to find.
    if fault == Fault::CutPower || at_step.is_multiple_of(3) {
        faulty_disk::cut_power(&mut server);
    } else if at_step % 3 == 1 {
        server.restart();
    }
    check(&server, &acknowledged);
    run(&server, &mut acknowledged).unwrap();
    faulty_disk::cut_power(&mut server);
    assert_eq!(check(&server, &acknowledged), ROWS);
    kind
}

#[test]
fn a_fault_at_any_step_loses_nothing_and_doubles_nothing() {
    sweep(&[]);
}

#[test]
fn a_fault_at_any_step_with_storage() {
    sweep(&WITH_STORAGE);
}

fn sweep(flags: &'static [&str]) {
    let server = faulty_disk::start(flags);
    set_up(&server);
    faulty_disk::plan(&server, Fault::None, 0);
    run(&server, &mut BTreeSet::new()).unwrap();
    let (steps, _) = faulty_disk::progress(&server);
    assert!(steps > 50, "only {steps} steps were seen");

    let mut cases = (1..=steps).cartesian_product([Fault::FailOnce, Fault::FillUp, Fault::CutPower]).collect_vec();
    cases.shuffle(&mut StdRng::seed_from_u64(number_from_environment("FIRST_SEED", 0)));
    let mut tally = BTreeMap::<_, usize>::new();
    for (step, fault) in cases.into_iter().take(number_from_environment("FAULTS", 5) as usize) {
        let outcome = thread::spawn(move || survive(flags, fault, step)).join();
        *tally.entry(outcome.unwrap_or_else(|_| panic!("under {fault:?} at step {step}"))).or_default() += 1;
    }
    assert!(tally.keys().any(Option::is_some), "no fault was met");
    println!("{steps} steps; faults by the kind of step: {tally:?}");
}

/// Shows that the power cuts of the test above do discard something.
#[test]
fn a_power_cut_takes_what_was_not_synced() {
    let mut server = faulty_disk::start(&[]);
    server.connect().run("CREATE TABLE t AS SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 2000))");
    server.write("data/tables/unsynced", "lost");
    faulty_disk::cut_power(&mut server);
    assert!(!server.folder().join("data/tables/unsynced").exists());
    assert_eq!(server.connect().rows("SELECT SUM(n) FROM t"), ["1999000"]);
}

#[test]
fn kills_under_load_lose_nothing_and_double_nothing() {
    kill_under_load(&[]);
}

#[test]
fn kills_under_load_with_storage() {
    kill_under_load(&WITH_STORAGE);
}

fn kill_under_load(flags: &[&str]) {
    const KILLS_PER_FOLDER: u64 = 20;
    let (first, kills) = (number_from_environment("FIRST_SEED", 0), number_from_environment("KILLS", 4));
    for seeds in &(first..first + kills).chunks(KILLS_PER_FOLDER as usize) {
        let (mut server, mut acknowledged) = (Server::start_also(flags), BTreeSet::new());
        set_up(&server);
        for (round, seed) in seeds.enumerate() {
            let makers: [fn(u32) -> Step; 4] =
                [Step::Copy, Step::Put, Step::Append, |n| [Step::Merge, Step::Tick, Step::Compact][n as usize % 3]];
            let writers = makers.iter().enumerate().map(|(writer, make)| {
                let (driver, first) = (Driver::of(&server), (round * 4 + writer) as u32 * 1000);
                let steps = (first..first + 1000).map(*make);
                let is_acknowledged = move |step: &Step| match driver.take(*step) {
                    Err(Failure::Refused(text)) if !text.contains("holds its lock") => panic!("{step:?}: {text}"),
                    outcome => outcome.is_ok(),
                };
                thread::spawn(move || steps.take_while(is_acknowledged).collect_vec())
            });
            let writers = writers.collect_vec();
            // No result is awaited here. The pause chooses the moment of the kill.
            thread::sleep(Duration::from_millis(StdRng::seed_from_u64(seed).random_range(5..150)));
            server.process.kill();
            acknowledged.extend(writers.into_iter().flat_map(|writer| writer.join().unwrap()));
            server.restart();
            check(&server, &acknowledged);
        }
    }
}
