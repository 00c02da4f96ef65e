//! `tenon plugin add`.

use super::source::{Source, for_display};
use super::{Change, added, fetch};
use crate::cargo::Crate;
use crate::receipt::Receipt;
use crate::{builds, files, home};
use anyhow::{Context, Result, anyhow, ensure};
use std::path::{Path, PathBuf};
use std::{fs, io};
use tenon_loader::{LibraryFile, Signature, signature_path};

#[derive(clap::Args)]
pub struct Args {
    /// A library or its URL; a crate's folder, whose later builds are followed; a git URL or github:OWNER/REPO[#REV]
    source: String,
    /// Build a git repository in cargo's dev profile, not for release
    #[arg(long)]
    debug: bool,
}

/// A plugin's folder, complete but not yet in the profile.
pub(super) struct Staged {
    pub folder: PathBuf,
    pub receipt: Receipt,
    pub built_here: bool,
}

/// A plugin's folder in the profile.
pub(super) struct Placed {
    pub folder: PathBuf,
    /// Where the folder that it replaced is now, and where it was.
    replaced: Option<(PathBuf, PathBuf)>,
    scratch: PathBuf,
}

impl Placed {
    pub fn undo(&self) -> io::Result<()> {
        match &self.replaced {
            Some((aside, old)) => install(aside, old, Some(&self.folder)).map(drop),
            None => fs::rename(&self.folder, &self.scratch),
        }
    }
}

pub(super) fn run(change: &Change, args: &Args) -> Result<()> {
    let staged = stage(change, args)?;
    let plugin = staged.receipt.plugin.clone();
    let verb = if place(change, staged)?.replaced.is_some() { "updated" } else { "added" };
    change.announce(format!("{verb} {plugin} in the profile {}", change.profile.name))
}

/// Checks that the profile would boot with it, and moves it in.
pub(super) fn place(change: &Change, Staged { folder, receipt, built_here }: Staged) -> Result<Placed> {
    let (profile, plugin) = (&change.profile, &receipt.plugin);
    let old = added(profile)?.into_iter().find(|(_, old)| old.plugin == *plugin).map(|(folder, _)| folder);
    let place = if built_here { profile.built() } else { profile.plugins() }.join(plugin.replace('/', "+"));
    ensure!(old.as_ref() == Some(&place) || !place.exists(), "{} is in the way; move it", place.display());

    let changed = old.iter().fold(change.builder().folder(&folder), |builder, old| builder.assume_absent(old));
    let changed = if built_here { changed.built_here(&folder) } else { changed };
    // What is wrong with a file is mended where it came from.
    let shown =
        Some(Path::new(&receipt.source)).filter(|source| source.is_file()).and_then(Path::parent).unwrap_or(&place);
    let as_shown =
        |error: anyhow::Error| anyhow!(error.to_string().replace(&*folder.to_string_lossy(), &shown.to_string_lossy()));
    change.check(changed, Some(plugin)).map_err(as_shown)?;

    receipt.write(&folder)?;
    profile.create()?;
    home::create_private(&profile.built())?;
    let aside =
        install(&folder, &place, old.as_deref()).with_context(|| format!("cannot write {}", place.display()))?;
    Ok(Placed { folder: place, replaced: aside.zip(old), scratch: folder })
}

fn stage(change: &Change, args: &Args) -> Result<Staged> {
    let make = |built_here, name| {
        let folder = change.scratch(built_here).join(name);
        home::create_private(&folder).map(|()| folder)
    };
    let copy = |library: &Path, source: String, built_here| {
        let folder = make(built_here, "plugin")?;
        let copied = LibraryFile::read(library).map_err(Into::into).and_then(|file| {
            // Once they are in the home, nothing tells who could have written them.
            file.helpers().iter().try_for_each(|helper| change.profile.check_trusted(helper.path()))?;
            copy_library(&file, &folder)
        });
        let plugin = copied.with_context(|| format!("cannot add {source}"))?;
        Ok(Staged { folder, receipt: Receipt::new(&plugin, source, Vec::new()), built_here })
    };
    match Source::parse(&args.source)? {
        Source::Path(path) => {
            change.profile.check_trusted(&path)?;
            if !path.is_dir() {
                return copy(&path, path.display().to_string(), false);
            }
            let source = Crate::at(&path)?;
            source.layout()?;
            let (receipt, folder) = (builds::receipt_for(&source, &source.build(&[])?)?, make(true, "plugin")?);
            builds::copy_if_newer(&change.profile, &folder, &receipt)?;
            Ok(Staged { folder, receipt, built_here: true })
        }
        Source::Url(url) => copy(&fetch::download(&url, &make(false, "download")?)?, for_display(&url), false),
        Source::Git { url, revision } => {
            // Outside the home, which may lie in a cargo workspace or a repository of the user's.
            let scratch = tempfile::tempdir()?;
            let checkout = scratch.path().join("repository");
            home::create_private(&checkout)?;
            fetch::clone(&url, revision.as_deref(), &checkout)?;
            let source = Crate::at(&checkout).and_then(|source| source.layout().map(|_| source));
            let source = source.with_context(|| format!("the root of {} is no plugin's crate", for_display(&url)))?;
            let library = source.build(if args.debug { &[] } else { &["--release"] })?;
            copy(&library, for_display(&url) + &revision.map(|at| format!("#{at}")).unwrap_or_default(), true)
        }
    }
}

/// Copies a library with its helpers, and gives its plugin's name.
fn copy_library(file: &LibraryFile, folder: &Path) -> Result<String> {
    file.check_loadable()?;
    let helpers = file.helpers().iter().filter_map(|helper| Some((helper.path(), helper.bytes().ok()?)));
    for (path, bytes) in helpers.chain([(file.path(), file.bytes())]) {
        let mut copy = folder.join(path.file_name().context("it is no file")?);
        // Under another name it would not be looked at.
        if path == file.path() && !tenon_loader::is_library_name(&copy) {
            copy.as_mut_os_string().push(std::env::consts::DLL_SUFFIX);
        }
        copy_signed(path, bytes, &copy)?;
    }
    Ok(file.manifest().name.clone())
}

/// Writes the `bytes` that were read at `original` to `copy`, with the signature that lies beside it.
pub(super) fn copy_signed(original: &Path, bytes: &[u8], copy: &Path) -> Result<()> {
    files::replace(copy, bytes)?;
    Signature::of(original).map_or(Ok(()), |found| files::replace(&signature_path(copy), found.text().as_bytes()))
}

/// Gives the place, beside `staged`, where the `old` folder ends up.
fn install(staged: &Path, place: &Path, old: Option<&Path>) -> io::Result<Option<PathBuf>> {
    let Some(old) = old else { return fs::rename(staged, place).map(|()| None) };
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::fs::{CWD, RenameFlags, renameat_with};
        if old == place && renameat_with(CWD, staged, CWD, place, RenameFlags::EXCHANGE).is_ok() {
            return Ok(Some(staged.to_owned()));
        }
    }
    let aside = staged.with_extension(if staged.extension().is_some() { "new" } else { "old" });
    fs::rename(old, &aside)?;
    fs::rename(staged, place).inspect_err(|_| drop(fs::rename(&aside, old)))?;
    Ok(Some(aside))
}
