//! Reading files and text into layers. This is the only module that touches the disk.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, fs};

use crate::error::{Error, ErrorKind, Result};
use crate::node::Node;
use crate::syntax::{Patch, RowSpec, Syntax};
use crate::yaml::{self, Budget};
use crate::{Position, limits};

/// What a layer's list holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayerKind {
    /// Rows, as in `cordis.yml`.
    Rows,
    /// Patches, as in a bundle, a profile's `cordis.patch.yml` or a `--patch` file.
    Patches,
    /// Patches that all profiles share, and which therefore may match nothing in this one.
    HomePatches,
}

/// A parsed layer with the files that it includes. Clones are cheap, and never see later changes on disk.
#[derive(Clone)]
pub struct Layer {
    pub(crate) kind: LayerKind,
    label: Arc<str>,
    pub(crate) path: Option<PathBuf>,
    pub(crate) rows: Arc<[RowSpec]>,
    pub(crate) patches: Arc<[Patch]>,
    reader: Reader,
    spent: Arc<Mutex<Budget>>,
}

impl Layer {
    /// Reads files that only composing shows to be a part of this layer. They count towards its limits.
    pub(crate) fn read_more<T>(&self, read: impl FnOnce(&mut Session<'_>) -> Result<T>) -> Result<T> {
        let mut spent = self.spent.lock().unwrap_or_else(PoisonError::into_inner);
        let mut session = Session { budget: *spent, ..Session::new(&self.reader) };
        read(&mut session).inspect(|_| *spent = session.budget)
    }
}

impl fmt::Debug for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({})", self.kind, self.label)
    }
}

type Vet = dyn Fn(&Path) -> std::result::Result<(), String> + Send + Sync;

enum Found {
    Nothing,
    Unread,
    Bytes(u64),
}

/// Parses layers, and remembers which files that took. Clones share that memory.
#[derive(Clone, Default)]
pub struct Reader {
    pub(crate) user_home: Option<PathBuf>,
    vet: Option<Arc<Vet>>,
    assumed: BTreeMap<PathBuf, Arc<[u8]>>,
    files: Arc<Mutex<BTreeMap<PathBuf, Found>>>,
}

impl Reader {
    /// Sets what `~` stands for. Without it, `~` is an error.
    pub fn with_user_home(self, folder: impl Into<PathBuf>) -> Self {
        Self { user_home: Some(folder.into()), ..self }
    }

    /// Asks `vet` before reading any file that exists, includes too. Its error is shown as the reason for refusing.
    pub fn with_vet(self, vet: impl Fn(&Path) -> std::result::Result<(), String> + Send + Sync + 'static) -> Self {
        Self { vet: Some(Arc::new(vet)), ..self }
    }

    /// Takes the file at this absolute path to hold `bytes`, whatever is on disk.
    pub fn with_contents(mut self, path: impl Into<PathBuf>, bytes: &[u8]) -> Self {
        self.assumed.insert(path.into(), bytes.into());
        self
    }

    /// Every file read or wanted so far, also by reads that failed: what to watch until a bad edit is mended.
    pub fn files(&self) -> Vec<PathBuf> {
        self.wanted().keys().cloned().collect()
    }

    /// Whether this file did not exist when it was wanted.
    pub fn missed(&self, path: &Path) -> bool {
        matches!(self.wanted().get(path), Some(Found::Nothing))
    }

    /// The length that each file had when it was read, from which a caller can tell that it was being saved.
    pub fn lengths(&self) -> BTreeMap<PathBuf, u64> {
        let length = |found: &Found| if let Found::Bytes(length) = found { Some(*length) } else { None };
        self.wanted().iter().filter_map(|(path, found)| Some((path.clone(), length(found)?))).collect()
    }

    /// Reads a file that must exist.
    pub fn file(&self, kind: LayerKind, path: &Path) -> Result<Layer> {
        self.file_layer(kind, path, false)
    }

    /// Reads a file, taking a missing one as empty.
    pub fn optional_file(&self, kind: LayerKind, path: &Path) -> Result<Layer> {
        self.file_layer(kind, path, true)
    }

    /// Parses text. Relative paths in it resolve against `folder`, and are errors if there is none.
    pub fn text(&self, kind: LayerKind, label: &str, text: &str, folder: Option<&Path>) -> Result<Layer> {
        let mut session = Session::new(self);
        let root = session.parse(label, folder, text.as_bytes())?;
        session.layer(kind, &root, None)
    }

    fn file_layer(&self, kind: LayerKind, path: &Path, may_be_missing: bool) -> Result<Layer> {
        let path = std::path::absolute(path).map_err(|error| unreadable(path, None, &error.to_string()))?;
        let bytes = self.read(&path, None, may_be_missing)?;
        let mut session = Session::new(self);
        session.chain.extend(bytes.is_some().then(|| identity(&path)));
        let root = session.parse(&path.to_string_lossy(), path.parent(), &bytes.unwrap_or_default())?;
        session.layer(kind, &root, Some(path))
    }

    fn read(&self, path: &Path, named_at: Option<&Position>, may_be_missing: bool) -> Result<Option<Vec<u8>>> {
        let metadata = fs::metadata(path);
        self.wanted().insert(path.to_owned(), if metadata.is_ok() { Found::Unread } else { Found::Nothing });
        if let Some(bytes) = self.assumed.get(path) {
            return Ok(Some(bytes.to_vec()));
        }
        let refuse = |reason: &str| unreadable(path, named_at, reason);
        match metadata {
            Err(error) if may_be_missing && error.kind() == io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(refuse(&error.to_string())),
            // Opening a pipe could block for ever.
            Ok(metadata) if !metadata.is_file() => return Err(refuse("it is not a regular file")),
            Ok(_) => {}
        }
        if let Some(vet) = &self.vet {
            vet(path).map_err(|reason| refuse(&reason))?;
        }
        let mut bytes = Vec::new();
        fs::File::open(path)
            .and_then(|file| file.take(limits::LAYER_BYTES as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&error.to_string()))?;
        self.wanted().insert(path.to_owned(), Found::Bytes(bytes.len() as u64));
        Ok(Some(bytes))
    }

    fn wanted(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Found>> {
        self.files.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The reading of one layer, which its includes share limits with.
pub(crate) struct Session<'a> {
    pub reader: &'a Reader,
    budget: Budget,
    /// The files being read, outermost first.
    chain: Vec<PathBuf>,
    depth: usize,
}

impl<'a> Session<'a> {
    fn new(reader: &'a Reader) -> Self {
        Self { reader, budget: Budget::default(), chain: Vec::new(), depth: 0 }
    }

    /// The rows in an included file, or `None` if it is missing and may be.
    pub fn include(&mut self, path: &Path, named_at: &Position, may_be_missing: bool) -> Result<Option<Vec<RowSpec>>> {
        let identity = identity(path);
        self.budget.includes += 1;
        let problem = if self.chain.contains(&identity) {
            Some("this file includes itself, directly or through others".to_owned())
        } else if self.depth >= limits::INCLUDE_DEPTH {
            Some(format!("includes may be nested {} deep", limits::INCLUDE_DEPTH))
        } else {
            (self.budget.includes > limits::INCLUDES).then(|| format!("a layer may have {} includes", limits::INCLUDES))
        };
        if let Some(problem) = problem {
            return Err(Error::at(named_at, format!("cannot include {}", path.display()), problem));
        }
        let Some(bytes) = self.reader.read(path, Some(named_at), may_be_missing)? else { return Ok(None) };
        let root = self.parse(&path.to_string_lossy(), path.parent(), &bytes)?;
        self.chain.push(identity);
        self.depth += 1;
        let rows = Syntax(self).rows(&root, "an included file");
        self.depth -= 1;
        self.chain.pop();
        rows.map(Some)
    }

    fn parse(&mut self, label: &str, folder: Option<&Path>, bytes: &[u8]) -> Result<Node> {
        let document = self.budget.decode(label, folder.map(Path::to_owned), bytes)?;
        yaml::parse(&document, &mut self.budget)
    }

    fn layer(mut self, kind: LayerKind, root: &Node, path: Option<PathBuf>) -> Result<Layer> {
        let (rows, patches) = match kind {
            LayerKind::Rows => (Syntax(&mut self).rows(root, "a file of rows")?, Vec::new()),
            _ => (Vec::new(), Syntax(&mut self).patches(root, "a file of patches")?),
        };
        let label = root.position.document.label.clone();
        let (reader, spent) = (self.reader.clone(), Arc::new(Mutex::new(self.budget)));
        Ok(Layer { kind, label, path, rows: rows.into(), patches: patches.into(), reader, spent })
    }
}

fn identity(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

fn unreadable(path: &Path, named_at: Option<&Position>, reason: &str) -> Error {
    Error::at(named_at, format!("cannot read {}", path.display()), reason).of_kind(ErrorKind::Unreadable)
}
