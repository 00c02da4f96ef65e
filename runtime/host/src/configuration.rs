//! Where the layers of configuration come from, and one reading of them all.

use crate::catalog::Trust;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Instant;
use tenon_compose::{Diagnostic, Error, Layer, LayerKind, Reader, limits};
use tenon_loader::{REMOVAL_DELAY, Targets};

pub(crate) enum LayerSource {
    File { kind: LayerKind, path: PathBuf, optional: bool },
    Text { kind: LayerKind, label: String, text: String },
}

#[derive(Default)]
pub(crate) struct Sources {
    /// Before the libraries' own rows.
    pub bundles: Vec<LayerSource>,
    /// After them.
    pub patches: Vec<LayerSource>,
    pub user_home: Option<PathBuf>,
    /// What to take some files to hold.
    pub assumed: Vec<(PathBuf, Vec<u8>)>,
}

#[derive(Clone, Default)]
pub(crate) struct Layers {
    pub bundles: Vec<Layer>,
    pub patches: Vec<Layer>,
}

/// The last reading of the layers' files.
#[derive(Default)]
pub(crate) struct LayerFiles {
    pub reader: Reader,
    /// The files that have had contents and not been reported as removed or emptied, and since when each is missing.
    filled: BTreeMap<PathBuf, Option<Instant>>,
}

impl LayerFiles {
    pub fn read(&mut self, sources: &Sources, trust: &Trust) -> Result<Layers, Error> {
        self.reader = sources.reader(trust);
        let layers = sources.read(&self.reader);
        let (wanted, lengths) = (BTreeSet::from_iter(self.reader.files()), self.reader.lengths());
        // The watcher says nothing of a file that came and went between its looks.
        self.filled.retain(|file, missing| {
            lengths.contains_key(file)
                || (wanted.contains(file) && missing.get_or_insert_with(Instant::now).elapsed() < REMOVAL_DELAY)
        });
        self.filled.extend(lengths.into_iter().filter(|(_, length)| *length > 0).map(|(file, _)| (file, None)));
        layers
    }

    /// The watcher has found that this file stays missing or empty.
    pub fn accept_as_blank(&mut self, file: &Path) {
        self.filled.remove(file);
    }

    /// Whether the reading may have caught a file in the middle of a save, whose end the watcher is going to report.
    pub fn were_being_saved(&self) -> bool {
        let (files, lengths) = (self.reader.files(), self.reader.lengths());
        let closed = tenon_loader::scan(&Targets { folders: Vec::new(), files: files.clone() });
        files.iter().any(|file| match (lengths.get(file), file.metadata()) {
            (Some(&length), Ok(found)) if length <= limits::LAYER_BYTES as u64 => {
                let is_truncated = length == 0 && self.filled.contains_key(file);
                is_truncated || length != found.len() || closed.binary_search(file).is_err()
            }
            (_, Err(_)) => self.filled.contains_key(file),
            (_, Ok(_)) => self.reader.missed(file),
        })
    }
}

impl Sources {
    fn reader(&self, trust: &Trust) -> Reader {
        let trust = trust.clone();
        let reader = Reader::default().with_vet(move |path| trust.check(path));
        let reader = self.assumed.iter().fold(reader, |reader, (file, bytes)| reader.with_contents(file, bytes));
        self.user_home.iter().fold(reader, Reader::with_user_home)
    }

    /// Reads every layer, even after one has failed, so that `reader` learns all the files to watch.
    fn read(&self, reader: &Reader) -> Result<Layers, Error> {
        let read = |source: &LayerSource| match source {
            LayerSource::File { kind, path, optional: true } => reader.optional_file(*kind, path),
            LayerSource::File { kind, path, optional: false } => reader.file(*kind, path),
            LayerSource::Text { kind, label, text } => reader.text(*kind, label, text, None),
        };
        let [bundles, patches] = [&self.bundles, &self.patches].map(|sources| Vec::from_iter(sources.iter().map(read)));
        self.refuse_aliases()?;
        Ok(Layers {
            bundles: bundles.into_iter().collect::<Result<_, _>>()?,
            patches: patches.into_iter().collect::<Result<_, _>>()?,
        })
    }

    /// A file that is two layers would insert its rows twice.
    fn refuse_aliases(&self) -> Result<(), Error> {
        let mut seen = BTreeMap::new();
        for source in self.bundles.iter().chain(&self.patches) {
            if let LayerSource::File { path, .. } = source
                && path.exists()
                && let Some(first) = path.canonicalize().ok().and_then(|real| seen.insert(real, path))
            {
                let headline = format!("{} is a layer already, as {}", path.display(), first.display());
                return Err(Diagnostic::error(headline).note("name each file once").into());
            }
        }
        Ok(())
    }
}
