//! Takes medians and prints them as a Markdown table.

use anyhow::Result;
use std::time::Instant;

/// The name by which some rows are asked for, and what prints them.
pub type Group = (&'static str, fn(&mut Table) -> Result<()>);

/// One run of a benchmark.
pub struct Table {
    /// `--quick`: only prove that it runs.
    pub quick: bool,
    /// Not `--no-peers`.
    pub peers: bool,
}

/// What a figure is compared with.
pub struct Versus {
    /// Its name in the table.
    pub name: &'static str,
    /// Its time, unless it is not installed.
    pub nanoseconds: Option<f64>,
    /// The highest ratio that meets the target, if the target is set against this.
    pub target: Option<f64>,
}

impl Versus {
    /// One that was measured.
    pub fn new(name: &'static str, nanoseconds: f64) -> Self {
        Self { name, nanoseconds: Some(nanoseconds), target: None }
    }

    /// Sets the target.
    pub fn at_most(self, ratio: f64) -> Self {
        Self { target: Some(ratio), ..self }
    }
}

impl Table {
    /// Runs the groups that the command line names, or all.
    pub fn run(groups: &[Group]) -> Result<()> {
        let (flags, names): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|it| it.starts_with('-'));
        let has = |flag: &str| flags.iter().any(|given| given == flag);
        let mut table = Self { quick: has("--quick"), peers: !has("--no-peers") };
        println!("| Work | Tenon | Beside | Target |\n|---|---|---|---|");
        let mut wanted = groups.iter().filter(|(group, _)| names.is_empty() || names.iter().any(|name| name == group));
        wanted.try_for_each(|(_, run)| run(&mut table))
    }

    /// How many of `operations` to do.
    pub fn scale(&self, operations: u64) -> u64 {
        if self.quick { operations.div_ceil(100) } else { operations }
    }

    /// The median nanoseconds of one operation. `round` does as many as it is told.
    pub fn time(&self, operations: u64, mut round: impl FnMut(u64) -> Result<()>) -> Result<f64> {
        let operations = self.scale(operations);
        self.median(15, || time_of_each(operations, &mut round))
    }

    /// The same for several that take turns, so that a change in the machine's speed meets all alike.
    pub fn time_in_turns<const N: usize>(
        &self,
        operations: u64,
        rounds: [&dyn Fn(u64) -> Result<()>; N],
    ) -> Result<[f64; N]> {
        let (operations, mut samples) = (self.scale(operations), [const { Vec::new() }; N]);
        for _ in 0..self.scale(31) {
            for (round, samples) in rounds.iter().zip(&mut samples) {
                samples.push(time_of_each(operations, round)?);
            }
        }
        Ok(samples.map(median))
    }

    /// The median of `samples` figures.
    pub fn median(&self, samples: u64, mut sample: impl FnMut() -> Result<f64>) -> Result<f64> {
        (0..self.scale(samples)).map(|_| sample()).collect::<Result<_>>().map(median)
    }

    /// Prints a time with its ratios.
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

    /// Prints a row as it is.
    pub fn text(&self, work: &str, own: &str, beside: &str, target: &str) {
        println!("| {work} | {own} | {beside} | {target} |");
    }
}

fn time_of_each(operations: u64, round: impl FnOnce(u64) -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    round(operations).map(|()| start.elapsed().as_nanos() as f64 / operations as f64)
}

/// The middle one.
pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// A target's verdict.
pub fn met(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

/// A time to three digits.
pub fn duration(nanoseconds: f64) -> String {
    let (value, unit) = [(1e6, "ms"), (1e3, "µs")]
        .into_iter()
        .find(|(size, _)| nanoseconds >= *size)
        .map_or((nanoseconds, "ns"), |(size, unit)| (nanoseconds / size, unit));
    format!("{value:.0$} {unit}", if value < 10.0 { 2 } else { usize::from(value < 100.0) })
}

/// A ratio as a factor or a fraction.
pub fn ratio(ratio: f64) -> String {
    match ratio {
        0.5001.. => format!("{ratio:.2}×"),
        0.1.. => format!("1/{:.1}", 1.0 / ratio),
        _ => format!("1/{:.0}", 1.0 / ratio),
    }
}
