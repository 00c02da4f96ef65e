//! Swaps each plugin of the corpus under load, and prints the manual's table: `corpus-runner [NAME…]`.
//!
//! Each host is this program again, in a process of its own, so that a crash is that plugin's alone.

mod case;
mod host;
mod https;
mod load;
mod table;
mod trial;
mod usage;

use anyhow::{Result, ensure};
use case::Case;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [flag, name, job] if flag == "--host" => host::run(&Case::named(name)?, serde_json::from_str(job)?),
        [] => try_all(Case::all()?),
        names => try_all(names.iter().map(|name| Case::named(name)).collect::<Result<_>>()?),
    }
}

fn try_all(cases: Vec<Case>) -> Result<()> {
    let mut failed = Vec::new();
    let mut reasons = Vec::new();
    println!("{}", table::HEAD);
    for case in cases {
        // Only a clone that lacks the released commit cannot build this one.
        if case.name == "sqlite-released" && !case.library()?.exists() {
            tenon_tests::skip("sqlite-released was not built");
            continue;
        }
        let judged = trial::run(&case).and_then(|outcome| {
            println!("{}", table::row(&case, &outcome));
            reasons.extend(table::reasons(&case, &outcome));
            case.expected.check(&outcome)
        });
        if let Err(error) = judged {
            eprintln!("FAILED {}: {error:#}", case.name);
            failed.push(case.name);
        }
    }
    println!("\n{}", reasons.join("\n"));
    ensure!(failed.is_empty(), "these failed: {}", failed.join(" "));
    Ok(())
}
