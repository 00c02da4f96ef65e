//! Where the layers of configuration come from, and one reading of them all.

use crate::catalog::Trust;
use std::path::{Path, PathBuf};
use std::time::Duration;
use tenon_compose::{Error, Layer, LayerKind, Reader};

/// A little less than the watcher waits before it reports an empty file.
const JUST_TRUNCATED: Duration = Duration::from_millis(40);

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

/// Whether `reader` may have caught a file in the middle of a save, whose end the watcher is then going to report.
/// A file that `is_expected` and missing may be about to be renamed into place.
pub(crate) fn was_being_saved(reader: &Reader, is_expected: impl Fn(&Path) -> bool) -> bool {
    let lengths = reader.lengths();
    let closed = tenon_loader::scan(&tenon_loader::Targets { folders: Vec::new(), files: reader.files() });
    reader.files().iter().any(|file| match (lengths.get(file), file.metadata()) {
        (Some(&length), Ok(found)) if length <= tenon_compose::limits::LAYER_BYTES as u64 => {
            let age = found.modified().ok().and_then(|at| at.elapsed().ok());
            let is_just_truncated = length == 0 && age.is_some_and(|age| age < JUST_TRUNCATED);
            length != found.len() || is_just_truncated || !closed.contains(file)
        }
        (_, Err(_)) => is_expected(file),
        (_, Ok(_)) => reader.missed(file),
    })
}

impl Sources {
    pub fn reader(&self, trust: &Trust) -> Reader {
        let trust = trust.clone();
        let reader = Reader::default().with_vet(move |path| trust.check(path));
        let reader = self.assumed.iter().fold(reader, |reader, (file, bytes)| reader.with_contents(file, bytes));
        self.user_home.iter().fold(reader, Reader::with_user_home)
    }

    /// Reads every layer, even after one has failed, so that `reader` learns all the files to watch.
    pub fn read(&self, reader: &Reader) -> Result<Layers, Error> {
        let read = |source: &LayerSource| match source {
            LayerSource::File { kind, path, optional: true } => reader.optional_file(*kind, path),
            LayerSource::File { kind, path, optional: false } => reader.file(*kind, path),
            LayerSource::Text { kind, label, text } => reader.text(*kind, label, text, None),
        };
        let [bundles, patches] = [&self.bundles, &self.patches].map(|sources| Vec::from_iter(sources.iter().map(read)));
        Ok(Layers {
            bundles: bundles.into_iter().collect::<Result<_, _>>()?,
            patches: patches.into_iter().collect::<Result<_, _>>()?,
        })
    }
}
