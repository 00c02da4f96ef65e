//! The lines of `plugins.txt`.

use crate::host::Outcome;
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;

/// One plugin of the corpus.
pub struct Case {
    pub name: &'static str,
    pub kind: Kind,
    pub expected: Verdict,
}

/// What a plugin needs from the runner.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Plain,
    Store,
    Https,
    Port,
}

/// What the runtime must decide.
pub enum Verdict {
    Swapped { overlapped: bool, unmapped: bool },
    Refused { naming: &'static str },
}

impl Case {
    pub fn all() -> Result<Vec<Self>> {
        let lines = include_str!("../../plugins.txt").lines();
        let entries = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        entries.map(|line| Self::parse(line).with_context(|| format!("plugins.txt: {line}"))).collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        let found = Self::all()?.into_iter().find(|case| case.name == name);
        found.with_context(|| format!("the corpus has no plugin called {name}"))
    }

    /// Where the script `build` puts it.
    pub fn library(&self) -> Result<PathBuf> {
        Ok(std::env::current_exe()?.with_file_name("plugins").join(format!("{}.so", self.name)))
    }

    fn parse(line: &'static str) -> Result<Self> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let [name, kind, ref verdict @ ..] = words[..] else { bail!("it has no kind") };
        let kind = match kind {
            "plain" => Kind::Plain,
            "store" => Kind::Store,
            "https" => Kind::Https,
            "port" => Kind::Port,
            _ => bail!("there is no such kind"),
        };
        let expected = match *verdict {
            [swap @ ("overlapped" | "stop-first"), old @ ("unmapped" | "mapped")] => {
                Verdict::Swapped { overlapped: swap == "overlapped", unmapped: old == "unmapped" }
            }
            [refused] => Verdict::Refused { naming: refused.strip_prefix("refused:").context("`old` is missing")? },
            _ => bail!("there is no such verdict"),
        };
        Ok(Self { name, kind, expected })
    }
}

impl Verdict {
    pub fn check(&self, outcome: &Outcome) -> Result<()> {
        match (self, outcome) {
            (Self::Refused { naming }, Outcome::Refused(error)) => {
                ensure!(error.contains(naming), "the refusal does not name `{naming}`: {error}");
            }
            (Self::Refused { .. }, Outcome::Swapped(_)) => bail!("it should have been refused"),
            (Self::Swapped { .. }, Outcome::Refused(error)) => bail!("it was refused: {error}"),
            (Self::Swapped { overlapped, unmapped }, Outcome::Swapped(report)) => {
                let (stops_first, stays_mapped) = (&report.stops_first, &report.stays_mapped);
                ensure!(*overlapped == stops_first.is_none(), "an unexpected reason to stop first: {stops_first:?}");
                ensure!(*unmapped == stays_mapped.is_none(), "an unexpected reason to stay mapped: {stays_mapped:?}");
            }
        }
        Ok(())
    }
}
