//! Where the layers of configuration come from, and one reading of them all.

use crate::catalog::Trust;
use std::path::PathBuf;
use tenon_compose::{Error, Layer, LayerKind, Reader};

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
}

#[derive(Clone, Default)]
pub(crate) struct Layers {
    pub bundles: Vec<Layer>,
    pub patches: Vec<Layer>,
}

impl Sources {
    pub fn reader(&self, trust: &Trust) -> Reader {
        let trust = trust.clone();
        let reader = Reader::default().with_vet(move |path| trust.check(path));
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
