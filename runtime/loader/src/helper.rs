//! Libraries that a plugin needs and that were shipped beside it.

use crate::error::LoadError;
use crate::file::Image;
use crate::format::{Facts, Format};
use std::fs;
use std::path::{Path, PathBuf};

/// How libraries spell "the folder that I am in".
const ORIGINS: [&str; 4] = ["$ORIGIN", "${ORIGIN}", "@loader_path", "@rpath"];

/// A library that a plugin needs, read together with it.
pub struct Helper {
    /// The file name by which it is needed.
    pub(crate) name: String,
    path: PathBuf,
    pub(crate) image: Result<Image, LoadError>,
}

impl Helper {
    /// The helper that another process has read at `path`.
    pub fn from_bytes(name: String, path: PathBuf, bytes: Vec<u8>) -> Self {
        Self { name, image: Image::of(&path, bytes), path }
    }

    /// The file name by which it is needed.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it was found.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The very bytes that get mapped, or why the plugin cannot be.
    pub fn bytes(&self) -> Result<&[u8], &LoadError> {
        self.image.as_ref().map(|image| image.bytes.as_slice())
    }
}

/// The helpers of the library at `path`, each after those that it needs.
pub(crate) fn find_all(path: &Path, facts: &Facts) -> Vec<Helper> {
    let mut helpers = Vec::new();
    collect(path, facts, &mut Vec::new(), &mut helpers);
    helpers
}

fn collect(path: &Path, facts: &Facts, seen: &mut Vec<String>, helpers: &mut Vec<Helper>) {
    let folders = search_folders(path, facts);
    for needed in &facts.needed {
        // An ELF library without a soname is needed by whatever path the linker was given.
        let by_path = || (facts.platform.format == Format::Elf).then(|| below_folder(needed, path));
        let relative = below_origin(needed).or((!needed.contains(['/', '\\'])).then_some(needed)).or_else(by_path);
        let Some((relative, name)) = relative.zip(needed.rsplit('/').next()) else { continue };
        if seen.iter().any(|known| known == name) {
            continue;
        }
        let Some(path) = folders.iter().map(|folder| folder.join(relative)).find(|path| path.is_file()) else {
            continue;
        };
        seen.push(name.to_owned());
        let image = Image::read(&path);
        if let Ok(image) = &image {
            collect(&path, &image.facts, seen, helpers);
        }
        helpers.push(Helper { name: name.to_owned(), path, image });
    }
}

/// A linked library's neighbours may lie beside the link or beside its target.
fn search_folders(path: &Path, facts: &Facts) -> Vec<PathBuf> {
    let target = path.is_symlink().then(|| fs::canonicalize(path).ok()).flatten();
    let origins = [Some(path), target.as_deref()].into_iter().flatten().filter_map(Path::parent);
    let below = || facts.linking.search_path.iter().filter_map(|folder| below_origin(folder)).chain([""]);
    origins.flat_map(|origin| below().map(|relative| origin.join(relative))).collect()
}

/// `needed` from the folder of `library` on, if it lies there, or else its file name.
fn below_folder<'a>(needed: &'a str, library: &Path) -> &'a str {
    let inside = library.parent().and_then(|folder| Path::new(needed).strip_prefix(folder).ok()?.to_str());
    inside.filter(|inside| !inside.starts_with('/')).unwrap_or(needed.rsplit('/').next().unwrap_or(needed))
}

fn below_origin(path: &str) -> Option<&str> {
    ORIGINS.iter().find_map(|origin| path.strip_prefix(origin)).map(|rest| rest.trim_start_matches('/'))
}
