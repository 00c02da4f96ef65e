//! A wanted row as the kernel's row. This is where code gets mapped.

use crate::catalog::{Build, Trust, parallel};
use crate::mapper::{self, LibraryPlugin, Mapper};
use crate::mount::{Mount, Mounted};
use crate::wanted::{Code, Wanted, Wants};
use serde_json::Value;
use std::collections::HashMap;
use std::sync::{Arc, Weak};
use tenon_bridge::{ForeignPlugin, call_service_json, kernel_manifest};
use tenon_compose::{Environment, ErrorKind};
use tenon_kernel::{BoxFuture, Config, Context, Failure, Fault, FaultKind, Manifest, Plugin, Row, Stage};
use tenon_loader::LibraryFile;

/// Changes each row just before the kernel gets it.
pub(crate) type Wrap = Box<dyn Fn(Row) -> Row + Send>;

pub(crate) struct RowMaker {
    pub mapper: Arc<Mapper>,
    trust: Trust,
    environment: Arc<Environment>,
    /// By the address of their manifest, since names need not be unique.
    linked: HashMap<usize, Arc<ForeignPlugin>>,
    /// The files that child processes run.
    isolated: Vec<Weak<LibraryFile>>,
    wrap: Option<Wrap>,
}

impl RowMaker {
    pub fn new(wants: &Wants, mapper: Arc<Mapper>, wrap: Option<Wrap>) -> Self {
        Self {
            mapper,
            trust: wants.options.trust.clone(),
            environment: wants.environment.clone(),
            linked: HashMap::new(),
            isolated: Vec::new(),
            wrap,
        }
    }

    /// A row that the application mounts from code.
    pub fn mounted(&mut self, Mount { id, code, config, realms, inject, optional }: Mount) -> Result<Row, Failure> {
        let config = Config::Json(config.map_err(|error| Failure::new(Stage::Config, error.to_string()))?.into());
        let plugin: Arc<dyn Plugin> = match code {
            Mounted::Linked(plugin) => self.linked(plugin)?,
            Mounted::Library(library) => library.plugin,
            Mounted::Process(path) => self.mapper.isolate(Arc::new(self.trust.read(&path)?))?,
        };
        Ok(Row { id: id.into(), plugin, config, realms: Arc::new(realms), inject, optional })
    }

    fn linked(&mut self, plugin: tenon_sdk::Plugin) -> Result<Arc<ForeignPlugin>, Failure> {
        let address = plugin.manifest().as_ptr() as usize;
        if let Some(known) = self.linked.get(&address) {
            return Ok(known.clone());
        }
        let described = Arc::new(mapper::linked(plugin)?);
        self.linked.insert(address, described.clone());
        Ok(described)
    }

    /// The running build is now known by another file.
    pub fn moved(&self, from: &Code, to: &Code) {
        if let (Code::File(from), Code::File(to)) = (from, to) {
            to.take_over_image_of(from);
        }
    }

    /// Maps the libraries of all the rows at once.
    pub fn rows(&mut self, all: &[Wanted]) -> Vec<Row> {
        let builds = Vec::from_iter(all.iter().filter_map(Self::build_to_map));
        let (mapper, trust) = (&self.mapper, &self.trust);
        let mut mapped = parallel::map(&builds, |build| build.plugin(mapper, trust)).into_iter();
        all.iter().map(|wanted| self.row(wanted, Self::build_to_map(wanted).and_then(|_| mapped.next()))).collect()
    }

    fn build_to_map(wanted: &Wanted) -> Option<&Build> {
        match &wanted.code {
            Code::File(build) if !wanted.row.process => Some(build),
            _ => None,
        }
    }

    /// A row that cannot be made is still a row: it fails its check, and so closes the waterfalls that it declares.
    fn row(&mut self, wanted: &Wanted, mapped: Option<Result<Arc<LibraryPlugin>, Failure>>) -> Row {
        let settings = &wanted.row;
        let made = self.config(settings).and_then(|config| match mapped {
            Some(mapped) => Ok((mapped? as Arc<dyn Plugin>, config)),
            None => Ok((self.unmapped_plugin(wanted)?, config)),
        });
        let (plugin, config) =
            made.unwrap_or_else(|failure| (Broken::standing_for(wanted, failure), Config::Json("null".into())));
        let row = Row {
            config,
            realms: Arc::new(settings.isolate.clone()),
            inject: settings.inject.iter().cloned().collect(),
            optional: settings.optional,
            ..Row::new(&settings.id, plugin)
        };
        self.wrap.iter().fold(row, |row, wrap| wrap(row))
    }

    fn unmapped_plugin(&mut self, wanted: &Wanted) -> Result<Arc<dyn Plugin>, Failure> {
        Ok(match &wanted.code {
            Code::Linked(_) if wanted.row.process => {
                let cause =
                    "only a library can run in a child process, and it is linked into the host; remove `process`";
                return Err(Failure::new(Stage::Load, cause));
            }
            Code::File(build) => self.isolated(build)?,
            Code::Linked(plugin) => self.linked(*plugin)?,
            Code::Missing(cause) => return Err(Failure::new(Stage::Read, cause.clone())),
        })
    }

    /// Bytes that a child is running serve a change of its row's config too, whatever has become of their file.
    fn isolated(&mut self, build: &Build) -> Result<Arc<dyn Plugin>, Failure> {
        self.isolated.retain(|file| file.strong_count() > 0);
        let is_it = |file: &Arc<LibraryFile>| build.defect.is_none() && Some(file.hash()) == build.hash;
        if let Some(file) = self.isolated.iter().filter_map(Weak::upgrade).find(is_it) {
            return self.mapper.isolate(file);
        }
        let file = Arc::new(build.verified_file(&self.trust)?);
        self.isolated.push(Arc::downgrade(&file));
        self.mapper.isolate(file)
    }

    fn config(&self, row: &tenon_compose::Row) -> Result<Config, Failure> {
        let failure = |error: tenon_compose::Error| {
            let place = error.diagnostic.label.as_ref().map(|(position, label)| format!(" at {position}: {label}"));
            Failure::new(Stage::Config, format!("{}{}", error.diagnostic.headline, place.unwrap_or_default()))
        };
        match row.config.evaluate(&self.environment, None) {
            Ok(json) => Ok(Config::Json(json.to_string().into())),
            Err(error) if matches!(error.kind, ErrorKind::NeedsService(_)) => {
                let (config, environment) = (row.config.clone(), self.environment.clone());
                Ok(Config::Computed(Arc::new(move |context| {
                    let field = |service: &str, field: &str| read_field(context, service, field);
                    config.evaluate(&environment, Some(&field)).map(|json| json.to_string()).map_err(failure)
                })))
            }
            Err(error) => Err(failure(error)),
        }
    }
}

/// A service's field is a method without arguments.
fn read_field(context: &Context, service: &str, field: &str) -> Result<Value, String> {
    let json = tenon_sdk::block_on(call_service_json(context, service, field, "null", |_| false))
        .map_err(|fault| fault.message)?;
    serde_json::from_str(&json.ok_or("it is a stream")?).map_err(|error| error.to_string())
}

struct Broken {
    manifest: Arc<Manifest>,
    failure: Failure,
}

impl Broken {
    fn standing_for(wanted: &Wanted, failure: Failure) -> Arc<dyn Plugin> {
        let declared = match &wanted.code {
            Code::File(build) => build.manifest.clone(),
            Code::Linked(plugin) => tenon_abi::manifest::Manifest::parse(plugin.manifest()).ok(),
            Code::Missing(_) => None,
        };
        let nameless = || Manifest { name: wanted.row.id.clone(), ..Manifest::default() };
        let manifest = declared.map_or_else(nameless, |declared| kernel_manifest(&declared, &wanted.code.build()));
        Arc::new(Self { manifest: Arc::new(manifest), failure })
    }
}

impl Plugin for Broken {
    fn manifest(&self) -> &Arc<Manifest> {
        &self.manifest
    }

    fn check<'a>(&'a self, _: &'a str, _: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(std::future::ready(Err(self.failure.clone())))
    }

    fn apply<'a>(&'a self, _: Context, _: &'a str, _: Option<&'a [u8]>) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(std::future::ready(Err(Fault::new(FaultKind::Failed, self.failure.message.clone()))))
    }
}
