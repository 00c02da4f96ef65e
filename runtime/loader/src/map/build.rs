//! The private copies of one build: its plugin and its helpers.

use super::copies::{Copies, PrivateCopy, unique_name};
use super::shared_helpers::SharedHelpers;
use super::system::CppNeighbours;
use super::{observe, patch, system};
use crate::error::{ErrorKind, Fault};
use crate::file::{BuildHash, Image, LibraryFile};
use crate::helper::Helper;
use crate::trust::check_trusted;
use parking_lot::Mutex;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Whether copies can be [patched](patch), so that each build has helpers of its own.
const IS_PATCHED: bool = cfg!(all(target_os = "linux", target_pointer_width = "64"));

/// The files of a build, to be kept for as long as it is mapped.
pub(super) struct BuildCopies {
    pub plugin: PrivateCopy,
    own_helpers: Vec<PrivateCopy>,
    pub shared_helpers: SharedHelpers,
    /// Each helper's name, its original and the copy that is mapped.
    helpers: Vec<(String, PathBuf, PathBuf)>,
    _family: Arc<observe::Family>,
    original: PathBuf,
    hash: BuildHash,
}

impl BuildCopies {
    pub fn write(file: &LibraryFile, copies: &Copies, vouched: &[PathBuf]) -> Result<Self, Fault> {
        let images = file.helpers().iter().map(|helper| checked(helper, vouched)).collect::<Result<Vec<_>, _>>()?;
        let mut shared_helpers = SharedHelpers::default();
        let mut helpers = Vec::new();
        for (helper, image) in file.helpers().iter().zip(&images) {
            let path = match IS_PATCHED {
                true if file.is_resident(helper) => resident(file, helper, image, copies)?,
                true => copies.folder()?.join(unique_name(&helper.name)),
                false => shared_helpers.add(helper, image, copies)?,
            };
            helpers.push((helper.name.clone(), helper.path().to_owned(), path));
        }

        let path_of = |needed: &str| {
            let name = &file.helper_for(needed)?.name;
            helpers.iter().find(|helper| helper.0 == *name).map(|helper| helper.2.as_path())
        };
        let neighbours = CppNeighbours::open(file);
        let mut own_helpers = Vec::new();
        for ((helper, image), (.., path)) in file.helpers().iter().zip(images).zip(&helpers) {
            if IS_PATCHED && !file.is_resident(helper) {
                let patches = patches(file, image, Some(path), &path_of, &neighbours)?;
                own_helpers.push(copies.write(path.file_name().unwrap_or_default(), &image.bytes, &patches)?);
            }
        }
        let patches = if IS_PATCHED { patches(file, &file.image, None, &path_of, &neighbours)? } else { Vec::new() };
        let plugin = copies.write(unique_name(&file.manifest().name).as_ref(), file.bytes(), &patches)?;
        let members = [&plugin].into_iter().chain(&own_helpers).map(|copy| copy.path().to_owned()).collect();
        let _family = observe::Family::register(members, &helpers);
        let (original, hash) = (file.path().into(), file.hash());
        Ok(Self { plugin, own_helpers, shared_helpers, helpers, _family, original, hash })
    }

    /// The copies that are unmapped together.
    pub fn own_paths(&self) -> impl Iterator<Item = &Path> {
        [&self.plugin].into_iter().chain(&self.own_helpers).map(PrivateCopy::path)
    }

    /// `text` with the original files in place of the copies.
    pub fn in_terms_of_originals(&self, text: String) -> String {
        let helpers = self.helpers.iter().map(|(_, original, copy)| (copy.as_path(), original));
        helpers
            .chain([(self.plugin.path(), &self.original)])
            .fold(text, |text, (copy, original)| text.replace(&*copy.to_string_lossy(), &original.to_string_lossy()))
    }

    /// The build as it was read, whatever has become of its files.
    pub fn read_back(&self) -> io::Result<LibraryFile> {
        let mut helpers = Vec::new();
        for (name, original, path) in &self.helpers {
            let own = self.own_helpers.iter().find(|copy| copy.path() == path);
            let bytes = own.map_or_else(|| read_resident(path), PrivateCopy::read_original)?;
            helpers.push(Helper::from_bytes(name.clone(), original.clone(), bytes));
        }
        let file = LibraryFile::from_bytes(self.original.clone(), self.plugin.read_original()?, helpers);
        file.ok()
            .filter(|file| file.hash() == self.hash)
            .ok_or_else(|| io::Error::other("its private copy has changed"))
    }
}

pub(super) fn refuse(helper: &Helper, cause: &str, fix: String) -> Fault {
    Fault::new(ErrorKind::BadHelper, format!("it needs {}, but {cause}", helper.path().display()), fix)
}

fn checked<'a>(helper: &'a Helper, vouched: &[PathBuf]) -> Result<&'a Image, Fault> {
    check_trusted(helper.path(), vouched).map_err(|error| refuse(helper, &error.cause(), error.fix()))?;
    let image = helper.image.as_ref().map_err(|error| refuse(helper, &error.cause, error.fix.clone()))?;
    image.check_platform().map_err(|fault| fault.of(helper.path())).map_err(|it| refuse(helper, &it.cause, it.fix))?;
    Ok(image)
}

fn patches<'a>(
    file: &LibraryFile,
    image: &Image,
    own_path: Option<&'a Path>,
    path_of: &impl Fn(&str) -> Option<&'a Path>,
    neighbours: &CppNeighbours,
) -> Result<Vec<patch::Patch>, Fault> {
    let mut patches = renamed(image, own_path, path_of)?;
    patches.extend(patch::weaken_unique_symbols(image, |symbol| neighbours.define(symbol)));
    for import in &image.facts.linking.imports {
        if let Some(hook) = observe::hook_for(&import.name).filter(|_| !file.exports(&import.name)) {
            patches.push(patch::redirect_import(import.at, hook));
        }
    }
    Ok(patches)
}

fn renamed<'a>(
    image: &Image,
    own_path: Option<&'a Path>,
    path_of: &impl Fn(&str) -> Option<&'a Path>,
) -> Result<Vec<patch::Patch>, Fault> {
    let bytes = |path: &'a Path| path.as_os_str().as_encoded_bytes();
    patch::rename_libraries(image, own_path.map(bytes), |name| path_of(name).map(bytes))
        .ok_or_else(|| Fault::incomplete(ErrorKind::Foreign, "it or a helper is a damaged library: see its segments"))
}

/// The [resident](LibraryFile::is_resident) helpers of this process. They are never unmapped.
static RESIDENTS: Mutex<Vec<(BuildHash, PrivateCopy)>> = Mutex::new(Vec::new());

fn resident(file: &LibraryFile, helper: &Helper, image: &Image, copies: &Copies) -> Result<PathBuf, Fault> {
    let mut residents = RESIDENTS.lock();
    if let Some((_, copy)) = residents.iter().find(|(hash, _)| *hash == image.hash()) {
        return Ok(copy.path().to_owned());
    }
    let name = unique_name(&helper.name);
    let path = copies.folder()?.join(&name);
    let copy = copies.write(name.as_ref(), &image.bytes, &renamed(image, Some(&path), &|_| None)?)?;
    system::open_for_good(copy.path()).map_err(|cause| {
        let cause = cause.replace(&*path.to_string_lossy(), &helper.name);
        refuse(helper, &cause, format!("restart the host, which frees its old versions; or {}", file.static_tls_fix()))
    })?;
    residents.push((image.hash(), copy));
    Ok(path)
}

/// A helper that is not the build's own is resident, or else was not patched.
fn read_resident(path: &Path) -> io::Result<Vec<u8>> {
    let residents = RESIDENTS.lock();
    let copy = residents.iter().map(|(_, copy)| copy).find(|copy| copy.path() == path);
    copy.map_or_else(|| std::fs::read(path), PrivateCopy::read_original)
}
