//! Works through a list with several requests in flight.

use std::sync::Mutex;
use std::thread;

use anyhow::Result;

/// The results are in no order. After an error no further item is begun.
pub fn map<T: Send, R: Send>(
    items: Vec<T>,
    threads: usize,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (threads, waiting) = (threads.min(items.len()), Mutex::new(items.into_iter()));
    let work_through = || {
        let items = std::iter::from_fn(|| waiting.lock().unwrap().next());
        let results = items.map(&work).collect::<Result<Vec<_>>>();
        results.inspect_err(|_| *waiting.lock().unwrap() = Default::default())
    };
    thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work_through)));
        let results = workers.into_iter().map(|worker| worker.join().expect("it does not panic"));
        Ok(results.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    })
}
