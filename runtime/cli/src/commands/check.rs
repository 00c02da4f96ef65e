//! `tenon check`.

use crate::boot::{self, Launch, Tree, TreeOptions};
use crate::output;
use anyhow::Result;
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    tree: TreeOptions,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let builder = Tree::open(&args.tree)?.builder(Launch::default());
    if args.tree.dump_config {
        return boot::dump(builder);
    }
    let order = builder.check()?;
    output::note(match order.len() {
        0 => "the configuration would boot, with no plugins",
        _ => "the configuration would boot, in this order:",
    });
    order.iter().try_for_each(output::print)?;
    Ok(ExitCode::SUCCESS)
}
