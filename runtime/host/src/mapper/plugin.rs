//! A library as the kernel's plugin. It can give up its mapping, and gets a fresh one when it is next applied.

use super::Mapper;
use super::occupant::Occupant;
use parking_lot::Mutex;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use tenon_bridge::ForeignPlugin;
use tenon_kernel::{BoxFuture, Context, Failure, Fault, FaultKind, Manifest, Plugin};
use tenon_loader::LibraryFile;

pub(crate) struct LibraryPlugin {
    manifest: Arc<Manifest>,
    pub config_schema: Option<String>,
    folder: Mutex<PathBuf>,
    image: Mutex<Image>,
    mapper: Arc<Mapper>,
    this: Weak<Self>,
}

enum Image {
    Mapped(Arc<ForeignPlugin>, Arc<Occupant>),
    /// The bytes to map again.
    GivenUp(Box<LibraryFile>),
}

impl LibraryPlugin {
    pub(super) fn map(mapper: &Arc<Mapper>, file: &LibraryFile) -> Result<Arc<Self>, Failure> {
        let (plugin, occupant) = mapper.enter(file)?;
        Ok(Arc::new_cyclic(|this| {
            occupant.belong_to(this.clone());
            Self {
                manifest: plugin.manifest().clone(),
                config_schema: plugin.description().config.clone(),
                folder: Mutex::new(file.folder()),
                image: Mutex::new(Image::Mapped(Arc::new(plugin), occupant)),
                mapper: mapper.clone(),
                this: this.clone(),
            }
        }))
    }

    /// The same bytes now lie in another folder.
    pub fn move_to(&self, folder: &Path) {
        *self.folder.lock() = folder.to_owned();
    }

    fn mapped(&self) -> Result<(Arc<ForeignPlugin>, Arc<Occupant>), Failure> {
        let mut image = self.image.lock();
        match &*image {
            Image::Mapped(plugin, occupant) => Ok((plugin.clone(), occupant.clone())),
            Image::GivenUp(file) => {
                let (plugin, occupant) = self.mapper.enter(file)?;
                occupant.belong_to(self.this.clone());
                let plugin = Arc::new(plugin);
                *image = Image::Mapped(plugin.clone(), occupant.clone());
                Ok((plugin, occupant))
            }
        }
    }

    /// Lets `occupant` be unloaded, if that is its present mapping.
    pub(super) fn give_up(&self, occupant: &Occupant) {
        let mut image = self.image.lock();
        if matches!(&*image, Image::Mapped(_, own) if std::ptr::eq(&**own, occupant))
            && let Ok(file) = occupant.footprint.read_back()
        {
            *image = Image::GivenUp(Box::new(file));
        }
    }
}

impl Plugin for LibraryPlugin {
    fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    fn check<'a>(&'a self, config: &'a str, state: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move { self.mapped()?.0.check(config, state).await })
    }

    fn apply<'a>(
        &'a self,
        context: Context,
        config: &'a str,
        state: Option<&'a [u8]>,
    ) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async move {
            for occupant in self.mapper.occupants_of(&self.manifest.name) {
                occupant.make_way_for(self);
            }
            let (plugin, occupant) = self.mapped().map_err(|failure| Fault::new(FaultKind::Failed, failure.message))?;
            occupant.begin(context.fiber());
            plugin.apply(context, config, state).await.inspect_err(|_| occupant.note_failure())
        })
    }

    fn stops_first(&self) -> bool {
        match &*self.image.lock() {
            Image::Mapped(_, occupant) => occupant.footprint.stops_first().is_some(),
            Image::GivenUp(_) => true,
        }
    }

    fn folder(&self) -> Option<PathBuf> {
        Some(self.folder.lock().clone())
    }
}
