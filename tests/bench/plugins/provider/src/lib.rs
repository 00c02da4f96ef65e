//! Provides `work`, and exports the same as bare functions for the floor and the peer.

use std::cell::RefCell;
use tenon_bench::{Order, Work, WorkService};
use tenon_sdk::prelude::*;

thread_local! {
    /// A thread-local with a destructor is what keeps plain `dlclose` from unmapping a library.
    static STAMP: RefCell<String> = const { RefCell::new(String::new()) };
}

#[unsafe(no_mangle)]
extern "C" fn bare_add(a: u64, b: u64) -> u64 {
    a.wrapping_add(b)
}

#[unsafe(no_mangle)]
extern "C" fn bare_build() -> u64 {
    STAMP.with_borrow_mut(|stamp| {
        fixture_stamp::stamp().clone_into(stamp);
        stamp.parse().unwrap_or(0)
    })
}

struct Worker;

impl WorkService for Worker {
    fn add(&self, a: u64, b: u64) -> u64 {
        a.wrapping_add(b)
    }

    fn length(&self, data: &[u8]) -> usize {
        data.len()
    }

    async fn place(&self, order: Order) -> u64 {
        order.id
    }

    fn count_to(&self, end: u64) -> Result<Stream<u64>> {
        Ok(Stream::iter(0..end))
    }

    fn build(&self) -> u64 {
        bare_build()
    }
}

#[tenon_sdk::plugin(name = "provider-000", provides(Work))]
fn apply(ctx: Context) -> Result<()> {
    Work::provide(&ctx, Worker).map(drop)
}
