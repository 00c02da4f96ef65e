//! What a file tells of how it can be swapped: whether two builds may run at once, and whether an old one may be unmapped.
//!
//! Only ELF files tell. What a library does once it runs is added by its [`Footprint`](crate::Footprint).

use crate::error::{ErrorKind, Fault, LoadError};
use crate::file::{Image, LibraryFile};
use crate::helper::Helper;

/// Libraries of the system that keep no pointer past a call, except through the functions listed below.
const FORGETFUL: &[&str] = &[
    "libatomic",
    "libbz2",
    "libc",
    "libc++",
    "libc++abi",
    "libcrypt",
    "libdl",
    "libgcc_s",
    "liblz4",
    "libm",
    "libmvec",
    "libpthread",
    "libresolv",
    "librt",
    "libstdc++",
    "libunwind",
    "libutil",
    "libz",
];
/// Other libraries of the system that neither lock a file nor listen on a port of their own accord.
const UNPOSSESSIVE: &[&str] = &["libcrypto", "libcurl", "libgomp", "liblzma", "libomp", "libssl", "libzstd"];

/// What a library answers for when it fills in `release`. The Rust SDK does.
const EXCUSED_BY_RELEASE: &[(&str, &[&str])] = &[
    ("start a thread", &["pthread_create", "thrd_create"]),
    ("install a signal handler", &["sigaction", "signal", "__sysv_signal", "sysv_signal", "bsd_signal", "sigset"]),
    ("leave a destructor with a thread", &["pthread_key_create", "__pthread_key_create", "tss_create"]),
    ("call any function of the process", &["dlsym", "dlvsym"]),
];
/// The other functions of the C and C++ libraries that keep a pointer. One that ends in `*` is a prefix.
const KEEPS_POINTER: &[(&str, &[&str])] = &[
    ("start a thread", &["clone", "_ZNSt6thread15_M_start_thread*"]),
    ("be called back later", &["timer_create", "mq_notify", "getaddrinfo_a", "aio_read*", "aio_write*", "lio_listio*"]),
    ("leave a handler", &["on_exit", "register_printf_*", "_ZSt13set_terminate*", "_ZSt15set_new_handler*"]),
    (
        "leave its memory with the C library",
        &[
            "putenv",
            "initstate",
            "setstate",
            "fmemopen",
            "open_memstream",
            "openlog",
            "setvbuf",
            "setbuf",
            "setbuffer",
            "fopencookie",
        ],
    ),
    (
        "leave an object with the C++ library",
        &[
            "_ZNSt6locale6global*",
            "_ZNSt6locale5_Impl16_M_install_facet*",
            "_ZNSt8ios_base17register_callback*",
            "_ZNSt3pmr20set_default_resource*",
            "_ZNSt9basic_iosIcSt11char_traitsIcEE5rdbufEP*",
        ],
    ),
];

/// The first rows of both lists.
const STARTS_THREADS: &[(&str, &[&str])] = &[EXCUSED_BY_RELEASE[0], KEEPS_POINTER[0], KEEPS_POINTER[1]];

/// Text that only these stores have in them. Each may take its first lock long after it was loaded.
const STORES: &[(&str, &str)] =
    &[("SQLite", "SQLite format 3"), ("LMDB", "MDB_KEYEXIST"), ("LevelDB or RocksDB", "leveldb.BytewiseComparator")];
/// Each with text that is in it, and the cargo feature that keeps it out of static thread-local storage.
const ALLOCATORS: &[(&str, &str, &str)] =
    &[("mimalloc", "mimalloc: ", "local_dynamic_tls"), ("jemalloc", "<jemalloc>", "disable_initial_exec_tls")];
/// glibc sets about 1,600 bytes aside for all the libraries that a process opens, so this allows a hundred builds.
const MAX_STATIC_TLS: u64 = 16;

/// Why a build is not to be unmapped, as a clause that calls it "it".
#[derive(Clone, Default)]
pub(crate) struct Anchors {
    /// If it has let go of its own threads and handlers through `release`.
    pub released: Option<String>,
    pub otherwise: Option<String>,
    /// Its code may go on running on a thread after its instances have stopped.
    pub may_have_threads: bool,
}

impl LibraryFile {
    /// Why two builds of it must not run at once, as far as the file shows.
    pub fn stops_first(&self) -> Option<String> {
        if let Some(store) = self.own_images().find_map(bundled_store) {
            return Some(format!("it contains {store}, which locks its files"));
        }
        let unknown = self.system_libraries().find(|name| !UNPOSSESSIVE.contains(&stem(name)))?;
        Some(format!("it uses {unknown}, which may hold a lock or a port for it"))
    }

    /// Why an old build of it will not be unmapped, as far as the file shows.
    pub fn stays_mapped(&self) -> Option<String> {
        let Anchors { released, otherwise, .. } = self.anchors();
        let is_of_rust_sdk = self.manifest().entry.starts_with("tenon_plugin_");
        let reason = if is_of_rust_sdk { released } else { otherwise };
        reason.or(self.image.facts.pin.map(String::from))
    }

    /// Refuses a plugin that one process could load only a few times. A child process loads its plugin once.
    pub fn check_reloadable(&self) -> Result<(), LoadError> {
        let bytes = self.image.facts.linking.static_tls;
        if bytes <= MAX_STATIC_TLS {
            return Ok(());
        }
        let cause = format!(
            "it takes {bytes} bytes of static thread-local storage, of which a process has enough for a few builds at most"
        );
        Err(Fault::new(ErrorKind::StaticTls, cause, self.static_tls_fix()).of(self.path()))
    }

    pub(crate) fn static_tls_fix(&self) -> String {
        match ALLOCATORS.iter().find(|(_, text, _)| self.image.has_constant(text)) {
            Some((name, _, feature)) => {
                format!("turn on the cargo feature `{feature}` of its {name} crate, and rebuild")
            }
            None => {
                "rebuild it and its helpers without `-ftls-model=initial-exec`, or give its row `process: true`".into()
            }
        }
    }

    /// Whether all builds share one copy of a helper for good, since static thread-local storage is too scarce for one each.
    pub(crate) fn is_resident(&self, helper: &Helper) -> bool {
        let Ok(image) = &helper.image else { return false };
        image.facts.linking.static_tls > 0 && image.facts.needed.iter().all(|name| self.helper_for(name).is_none())
    }

    pub(crate) fn anchors(&self) -> Anchors {
        let by_others = self.system_libraries().next().map(|name| format!("{name} may keep a pointer into it"));
        let by_helpers = || {
            self.own_helpers().find_map(|(helper, image)| {
                let deed = first_deed(image, KEEPS_POINTER).or_else(|| first_deed(image, EXCUSED_BY_RELEASE))?;
                Some(format!("its helper {} {deed}", helper.name()))
            })
        };
        let by_itself = |deeds| first_deed(&self.image, deeds).map(|deed| format!("it {deed}"));
        let released =
            by_others.or_else(by_helpers).or_else(|| by_itself(KEEPS_POINTER)).or_else(|| self.use_of_the_host());
        let starts_threads = |image| first_deed(image, STARTS_THREADS).is_some();
        Anchors {
            otherwise: released.clone().or_else(|| by_itself(EXCUSED_BY_RELEASE)),
            released,
            may_have_threads: self.system_libraries().next().is_some() || self.own_images().any(starts_threads),
        }
    }

    fn own_helpers(&self) -> impl Iterator<Item = (&Helper, &Image)> {
        let own = self.helpers().iter().filter(|helper| !self.is_resident(helper));
        own.filter_map(|helper| Some((helper, helper.image.as_ref().ok()?)))
    }

    /// The plugin and the helpers that are unmapped with it.
    pub(crate) fn own_images(&self) -> impl Iterator<Item = &Image> {
        [&self.image].into_iter().chain(self.own_helpers().map(|(_, image)| image))
    }

    fn needed_by_all(&self) -> impl Iterator<Item = &str> {
        self.own_images().flat_map(|image| &image.facts.linking.needed).map(|needed| needed.name.as_str())
    }

    /// The libraries that outlive it, and that are not known to forget it.
    fn system_libraries(&self) -> impl Iterator<Item = &str> {
        let outliving = self.needed_by_all().filter(|name| self.helper_for(name).is_none_or(|it| self.is_resident(it)));
        outliving.filter(|name| !is_forgetful(name))
    }

    /// A symbol that none of its libraries has comes from the application, which may keep what it is given.
    fn use_of_the_host(&self) -> Option<String> {
        /// How the symbols start that forgetful libraries define without a version.
        const UNVERSIONED: &[(&str, &[&str])] = &[
            (
                "libz",
                &[
                    "adler32",
                    "compress",
                    "crc32",
                    "deflate",
                    "get_crc",
                    "gz",
                    "inflate",
                    "uncompress",
                    "zError",
                    "zlib",
                ],
            ),
            ("libbz2", &["BZ2_"]),
            ("liblz4", &["LZ4"]),
            ("libc++", &["_Z", "__cxa_", "__dynamic_cast", "__gxx_"]),
            ("libunwind", &["_U", "unw_"]),
        ];
        let needed = UNVERSIONED.iter().filter(|(library, _)| self.needed_by_all().any(|name| stem(name) == *library));
        let is_of_needed = |name: &str| needed.clone().flat_map(|(_, it)| *it).any(|prefix| name.starts_with(prefix));
        // musl has no versions.
        if self.glibc().is_none() && !cfg!(target_env = "gnu") {
            return None;
        }
        let imports = self.own_images().flat_map(|image| &image.facts.linking.imports);
        let mut names = imports.filter(|import| import.is_unattributed).map(|import| &import.name);
        let name = names.find(|name| !self.exports(name) && !is_of_needed(name))?;
        Some(format!("it calls `{name}` of the application, which may keep a pointer into it"))
    }

    /// Whether the plugin or one of its own helpers defines this symbol.
    pub(crate) fn exports(&self, name: &str) -> bool {
        self.own_images().any(|image| image.facts.linking.exports.iter().any(|export| export == name))
    }
}

/// `libssl` of `/usr/lib/libssl.so.3`.
fn stem(library: &str) -> &str {
    let name = library.rsplit('/').next().unwrap_or(library);
    name.split('.').next().unwrap_or(name)
}

fn is_system_loader(library: &str) -> bool {
    ["ld-linux", "ld-musl", "ld64"].iter().any(|prefix| stem(library).starts_with(prefix))
}

pub(crate) fn is_forgetful(library: &str) -> bool {
    FORGETFUL.contains(&stem(library)) || is_system_loader(library)
}

/// Such as "may start a thread (`pthread_create`)".
fn first_deed(image: &Image, deeds: &[(&str, &[&str])]) -> Option<String> {
    let matches = |pattern: &&str, name: &str| match pattern.strip_suffix('*') {
        Some(prefix) => name.starts_with(prefix),
        None => name == *pattern,
    };
    deeds.iter().find_map(|(deed, patterns)| {
        let mut names = image.facts.linking.imports.iter().map(|import| &import.name);
        let name = names.find(|name| patterns.iter().any(|pattern| matches(pattern, name)))?;
        Some(format!("may {deed} (`{name}`)"))
    })
}

fn bundled_store(image: &Image) -> Option<&'static str> {
    // Most plugins are spared the search.
    let imports = |prefixes: &[&str]| {
        image.facts.linking.imports.iter().any(|it| prefixes.iter().any(|prefix| it.name.starts_with(prefix)))
    };
    let may_be_store = imports(&["fcntl"]) && imports(&["fsync", "fdatasync", "ftruncate", "pread", "pwrite"]);
    STORES.iter().find(|(_, text)| may_be_store && image.has_constant(text)).map(|(name, _)| *name)
}
