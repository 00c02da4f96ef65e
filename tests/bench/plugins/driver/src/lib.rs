//! Makes the calls and dispatches the events that are timed, and checks their results.

use std::hint::black_box;
use tenon_bench::{Count, Driver, DriverService, Order, Tick, Work};
use tenon_sdk::prelude::*;

struct Loops {
    ctx: Context,
    work: Work,
    mebibyte: Vec<u8>,
}

impl DriverService for Loops {
    fn add(&self, times: u64) -> Result<()> {
        ensure!((0..times).try_fold(0, |sum, _| self.work.add(sum, 1))? == times);
        Ok(())
    }

    fn length(&self, times: u64) -> Result<()> {
        for _ in 0..times {
            ensure!(self.work.length(black_box(&self.mebibyte))? == self.mebibyte.len());
        }
        Ok(())
    }

    async fn place(&self, times: u64) -> Result<()> {
        for id in 0..times {
            ensure!(self.work.place(Order::numbered(id)).await? == id);
        }
        Ok(())
    }

    fn emit(&self, times: u64) -> Result<()> {
        (0..times).try_for_each(|tick| self.ctx.emit(&Tick(tick)))
    }

    async fn waterfall(&self, times: u64, listeners: u64) -> Result<()> {
        for start in 0..times {
            ensure!(self.ctx.waterfall(&Count(start), async |count: Count| Ok(count.0)).await? == start + listeners);
        }
        Ok(())
    }
}

#[tenon_sdk::plugin(name = "driver", provides(Driver))]
fn apply(ctx: Context, work: Work) -> Result<()> {
    Driver::provide(&ctx, Loops { ctx: ctx.clone(), work, mebibyte: vec![1; 1 << 20] }).map(drop)
}
