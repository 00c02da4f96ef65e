//! Takes medians and prints them as a Markdown table.

use std::collections::HashMap;
use std::process::Command;
use std::time::Instant;
use tenon_sdk::Result;

pub struct Table {
    quick: bool,
    cordis: HashMap<String, f64>,
}

/// What a figure is compared with.
pub struct Versus {
    pub name: &'static str,
    pub nanoseconds: Option<f64>,
    /// The highest ratio that meets the target, if the target is set against this.
    pub target: Option<f64>,
}

impl Versus {
    pub fn new(name: &'static str, nanoseconds: f64) -> Self {
        Self { name, nanoseconds: Some(nanoseconds), target: None }
    }

    pub fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }
}

impl Table {
    pub fn new(quick: bool, peers: bool) -> Self {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/peers/cordis.js");
        let output =
            peers.then(|| Command::new("node").args([script, if quick { "100" } else { "1" }]).output().ok()).flatten();
        let cordis = output.and_then(|output| serde_json::from_slice(&output.stdout).ok()).unwrap_or_else(|| {
            eprintln!("SKIPPED Cordis: it needs Node, and `npm install` in tests/bench/peers");
            HashMap::new()
        });
        println!("| Work | Tenon | Beside | Target |\n|---|---|---|---|");
        Self { quick, cordis }
    }

    pub fn cordis(&self, row: &str) -> Versus {
        Versus { name: "Cordis", nanoseconds: self.cordis.get(row).copied(), target: None }
    }

    /// How many of `operations` to do.
    pub fn scale(&self, operations: u64) -> u64 {
        if self.quick { operations.div_ceil(100) } else { operations }
    }

    /// The median nanoseconds of one operation. `round` does as many as it is told.
    pub fn time(&self, operations: u64, mut round: impl FnMut(u64) -> Result<()>) -> Result<f64> {
        let operations = self.scale(operations);
        self.median(15, || {
            let start = Instant::now();
            round(operations)?;
            Ok(start.elapsed().as_nanos() as f64 / operations as f64)
        })
    }

    pub fn median(&self, samples: u64, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
        let mut samples = (0..self.scale(samples)).map(|_| sample()).collect::<Result<Vec<_>>>()?;
        samples.sort_by(f64::total_cmp);
        Ok(samples[samples.len() / 2])
    }

    pub fn row(&self, work: &str, nanoseconds: f64, others: &[Versus]) {
        let measured = || others.iter().filter_map(|other| Some((other, other.nanoseconds?)));
        let beside = measured()
            .map(|(other, time)| format!("{} {} ({})", other.name, duration(time), ratio(nanoseconds / time)));
        let verdict = |(other, time): (&Versus, f64)| {
            Some(format!("{}: {}", ratio(other.target?), met(nanoseconds / time <= other.target?)))
        };
        self.text(
            work,
            &duration(nanoseconds),
            &Vec::from_iter(beside).join("; "),
            &Vec::from_iter(measured().filter_map(verdict)).join("; "),
        );
    }

    pub fn text(&self, work: &str, own: &str, beside: &str, target: &str) {
        println!("| {work} | {own} | {beside} | {target} |");
    }
}

pub fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

fn duration(nanoseconds: f64) -> String {
    let (value, unit) = [(1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(size, _)| nanoseconds >= *size)
        .map_or((nanoseconds, "ns"), |(size, unit)| (nanoseconds / size, unit));
    format!("{value:.0$} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}

fn ratio(ratio: f64) -> String {
    match ratio {
        0.5001.. => format!("{ratio:.2}×"),
        0.1.. => format!("1/{:.1}", 1.0 / ratio),
        _ => format!("1/{:.0}", 1.0 / ratio),
    }
}
