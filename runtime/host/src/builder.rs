//! A runtime's options.

use crate::catalog::Trust;
use crate::configuration::{LayerSource, Sources};
use crate::{BootError, Deadlines, Runtime};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use tenon_compose::LayerKind;
use tenon_sdk::{Context, Plugin};

type Setup = Box<dyn FnOnce(&Context) -> tenon_sdk::Result<()>>;
type FindLibrary = dyn Fn(&Path) -> Result<PathBuf, String> + Send + Sync;
type IsKnownId = dyn Fn(&str) -> bool + Send + Sync;

/// Says what a [`Runtime`] loads and how. Nothing is read before [`start`](Self::start).
///
/// ```
/// let runtime = tenon_runtime::Runtime::builder().folder("plugins").optional_patch_file("cordis.patch.yml").start()?;
/// runtime.status().plugins.iter().for_each(|plugin| println!("{} is {}", plugin.id, plugin.state));
/// # Ok::<(), tenon_runtime::BootError>(())
/// ```
#[must_use]
pub struct Builder {
    pub(crate) options: Options,
    pub(crate) setup: Vec<Setup>,
}

#[derive(Default)]
pub(crate) struct Options {
    pub folders: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    pub linked: BTreeMap<&'static str, Plugin>,
    pub sources: Sources,
    pub trust: Trust,
    pub home: Option<PathBuf>,
    pub copies_in: Option<PathBuf>,
    pub library_of_crate: Option<Box<FindLibrary>>,
    pub in_other_profile: Option<Box<IsKnownId>>,
    pub on_status_change: Option<Box<dyn Fn() + Send + Sync>>,
    pub deadlines: Deadlines,
    pub children: tenon_process::Options,
    pub crashes: Option<crate::crash::Records>,
    pub manual: bool,
    pub strict: bool,
    pub forgiving: bool,
    pub absent: Vec<PathBuf>,
    pub unwatched: bool,
    pub polled: bool,
}

/// Later changes of the working directory must not move what is watched.
fn anchored(path: impl AsRef<Path>) -> PathBuf {
    std::path::absolute(&path).unwrap_or_else(|_| path.as_ref().to_owned())
}

impl Builder {
    pub(crate) fn new() -> Self {
        let trust = Trust { option: ".trust_folder(\"DIR\")".into(), ..Trust::default() };
        Self { options: Options { trust, ..Options::default() }, setup: Vec::new() }
    }

    fn with(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Runs the libraries in this folder and its direct subfolders, and follows them. It need not exist yet.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.folders.push(anchored(folder)))
    }

    /// Runs this library and follows it. It hides a plugin of the same name in a folder.
    pub fn library(self, file: impl AsRef<Path>) -> Self {
        self.with(|options| options.libraries.push(anchored(file)))
    }

    /// Runs a plugin that is linked into the application. A library of the same name replaces it for as long as it is there.
    pub fn plugin(self, plugin: Plugin) -> Self {
        let (label, text) = (format!("linked plugin {}", plugin.name()), format!("- name: {:?}", plugin.name()));
        self.link(plugin)
            .with(|options| options.sources.bundles.push(LayerSource::Text { kind: LayerKind::Rows, label, text }))
    }

    /// Lets rows name a plugin that is linked into the application. It runs only if one does.
    pub fn link(self, plugin: Plugin) -> Self {
        self.with(|options| _ = options.linked.insert(plugin.name(), plugin))
    }

    /// Runs `setup` before any plugin starts, to provide the services that they need at boot.
    pub fn setup(mut self, setup: impl FnOnce(&Context) -> tenon_sdk::Result<()> + 'static) -> Self {
        self.setup.push(Box::new(setup));
        self
    }

    /// Adds a file of rows, such as `cordis.yml`, and follows it.
    pub fn config_file(self, file: impl AsRef<Path>) -> Self {
        let source = LayerSource::File { kind: LayerKind::Rows, path: anchored(file), optional: false };
        self.with(|options| options.sources.bundles.push(source))
    }

    /// Adds YAML patches that come before the libraries' rows. `label` names them in errors and dumps.
    pub fn bundle(self, label: &str, yaml: &str) -> Self {
        let source = LayerSource::Text { kind: LayerKind::Patches, label: label.into(), text: yaml.into() };
        self.with(|options| options.sources.bundles.push(source))
    }

    /// Adds YAML patches that come after the libraries' rows and all earlier patches.
    pub fn patch(self, label: &str, yaml: &str) -> Self {
        let source = LayerSource::Text { kind: LayerKind::Patches, label: label.into(), text: yaml.into() };
        self.with(|options| options.sources.patches.push(source))
    }

    /// Adds a file of patches, which must exist, and follows it.
    pub fn patch_file(self, file: impl AsRef<Path>) -> Self {
        self.patches_from(LayerKind::Patches, file, false)
    }

    /// Adds a file of patches that need not exist, and follows it.
    pub fn optional_patch_file(self, file: impl AsRef<Path>) -> Self {
        self.patches_from(LayerKind::Patches, file, true)
    }

    /// Adds an optional file of patches that several configurations share. A patch in it may match nothing here if
    /// `is_known` says that another configuration has its id.
    pub fn shared_patch_file(
        self,
        file: impl AsRef<Path>,
        is_known: impl Fn(&str) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.patches_from(LayerKind::HomePatches, file, true)
            .with(|options| options.in_other_profile = Some(Box::new(is_known)))
    }

    fn patches_from(self, kind: LayerKind, file: impl AsRef<Path>, optional: bool) -> Self {
        self.with(|options| options.sources.patches.push(LayerSource::File { kind, path: anchored(file), optional }))
    }

    /// Sets what `~` stands for in configuration files.
    pub fn user_home(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.sources.user_home = Some(anchored(folder)))
    }

    /// Sets the home path that `!!js` expressions see.
    pub fn home(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.home = Some(anchored(folder)))
    }

    /// Lets a row name a crate's folder. `library_of` gives the file that holds its latest build.
    pub fn crates(self, library_of: impl Fn(&Path) -> Result<PathBuf, String> + Send + Sync + 'static) -> Self {
        let built_here = self.options.trust.built_here.clone();
        let library_of =
            move |folder: &Path| library_of(folder).inspect(|file| _ = built_here.lock().insert(file.clone()));
        self.with(|options| options.library_of_crate = Some(Box::new(library_of)))
    }

    /// Allows code and configuration from a folder that other users can write to.
    pub fn trust_folder(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.trust.vouched.push(anchored(folder)))
    }

    /// Trusts a key. Once there is one, a library loads only if a trusted key has signed it and its helpers.
    pub fn trusted_key(self, key: crate::PublicKey) -> Self {
        self.with(|options| options.trust.keys.push(key))
    }

    /// Trusts the `.pub` files that are in this folder when a library is read. It need not exist yet.
    pub fn trusted_keys_in(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.trust.key_folders.push(anchored(folder)))
    }

    /// Asks no signature of this file, or of those in this folder. Nor do the libraries of [`crates`](Self::crates) need one.
    pub fn built_here(self, path: impl AsRef<Path>) -> Self {
        self.with(|options| _ = options.trust.built_here.lock().insert(anchored(path)))
    }

    /// Sets how a refusal tells the application's users to vouch for a folder, such as `--trust-folder DIR`.
    pub fn trust_option(self, option: &str) -> Self {
        self.with(|options| options.trust.option = option.into())
    }

    /// Sets where the private copies of mapped libraries go; by default the system's temporary folder.
    pub fn copies_in(self, folder: impl AsRef<Path>) -> Self {
        self.with(|options| options.copies_in = Some(anchored(folder)))
    }

    /// Calls `notify` whenever the [status](Runtime::status) may have changed. It must not block or use the runtime.
    pub fn on_status_change(self, notify: impl Fn() + Send + Sync + 'static) -> Self {
        self.with(|options| options.on_status_change = Some(Box::new(notify)))
    }

    /// Sets how long plugins get.
    pub fn deadlines(self, deadlines: Deadlines) -> Self {
        self.with(|options| options.deadlines = deadlines)
    }

    /// Sets the program that runs the rows with `process: true`. Without one, they fail.
    pub fn child_program(self, program: crate::ChildProgram) -> Self {
        self.with(|options| options.children.program = Some(program))
    }

    /// Sets how long a child process may keep the host waiting before it counts as hung; by default 30 seconds.
    pub fn hang_deadline(self, deadline: std::time::Duration) -> Self {
        self.with(|options| options.children.hang_deadline = deadline)
    }

    /// On Linux, installs signal handlers that name the library which crashes this process, and record its build in
    /// `folder`. Such a build is refused until [`forget_crashes`](crate::forget_crashes). `remedy` tells the
    /// application's users how to get that done, with `NAME` for the plugin's name.
    pub fn record_crashes(self, folder: impl AsRef<Path>, remedy: &str) -> Self {
        let records = crate::crash::Records { folder: anchored(folder), remedy: remedy.into() };
        self.with(|options| options.crashes = Some(records))
    }

    /// Changes to files take effect only in [`Runtime::commit`], as between a game's frames.
    pub fn manual_commit(self) -> Self {
        self.with(|options| options.manual = true)
    }

    /// Any file that fails stops the boot, as it should in a run that nobody watches.
    pub fn strict(self) -> Self {
        self.with(|options| options.strict = true)
    }

    /// A patch that matches no row is only a warning, as it has to be for a tool that is about to add that row.
    pub fn forgiving(self) -> Self {
        self.with(|options| options.forgiving = true)
    }

    /// Takes a configuration file to hold `contents`, to [`check`](Self::check) an edit before it is made.
    pub fn assume_file(self, file: impl AsRef<Path>, contents: &[u8]) -> Self {
        self.with(|options| options.sources.assumed.push((anchored(file), contents.to_owned())))
    }

    /// Takes this library, or those in this folder, to be gone, to [`check`](Self::check) a removal before it is made.
    pub fn assume_absent(self, path: impl AsRef<Path>) -> Self {
        self.with(|options| options.absent.push(anchored(path)))
    }

    /// Files are read at the start and in [`Runtime::rescan`], and not followed.
    pub fn unwatched(self) -> Self {
        self.with(|options| options.unwatched = true)
    }

    /// Looks at the files twice a second, and relies on no event. On Linux a network or shared file system is polled
    /// without this.
    pub fn poll(self) -> Self {
        self.with(|options| options.polled = true)
    }

    /// Starts the plugins. It fails if one that the configuration names, or one that is `required`, does not start.
    pub fn start(self) -> Result<Runtime, BootError> {
        Runtime::boot(self, None)
    }

    /// Says whether [`start`](Self::start) would succeed, and in which order the rows would load. Libraries are mapped
    /// and their configs checked, but no plugin is applied.
    pub fn check(self) -> Result<Vec<String>, BootError> {
        crate::check::dry_run(self)
    }

    /// The composed rows as YAML. It runs no plugin's code and evaluates no expression.
    pub fn dump_config(self) -> Result<String, BootError> {
        crate::preview::dump(self.options)
    }

    /// The composed rows, each group before its children. It runs no plugin's code and evaluates only `disabled`.
    pub fn rows(self) -> Result<Vec<crate::RowInfo>, BootError> {
        crate::preview::rows(self.options)
    }
}
