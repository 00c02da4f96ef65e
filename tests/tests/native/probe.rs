//! Builds plugins around `probe.h`.

pub use crate::support::*;
use std::fs;
use std::path::Path;
use std::process::Command;
pub use tenon_runtime::{Event, Runtime};
pub use tenon_tests::{Library, PATIENCE, wait_until};

const HEADERS: [&str; 9] =
    ["arpa/inet.h", "dlfcn.h", "errno.h", "fcntl.h", "pthread.h", "signal.h", "sys/file.h", "sys/socket.h", "unistd.h"];

/// The source of a plugin, in pieces.
#[derive(Clone, Default)]
pub struct Probe {
    name: Option<&'static str>,
    is_cpp: bool,
    definitions: String,
    start: String,
    stop: String,
    answer: String,
    flags: Vec<String>,
}

pub fn answering(expression: impl ToString) -> Probe {
    Probe { answer: expression.to_string(), ..Probe::default() }
}

impl Probe {
    pub fn named(self, name: &'static str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn cpp(self) -> Self {
        Self { is_cpp: true, ..self }
    }

    pub fn defining(self, definitions: &str) -> Self {
        Self { definitions: self.definitions + definitions + "\n", ..self }
    }

    pub fn starting(self, statements: &str) -> Self {
        Self { start: self.start + statements, ..self }
    }

    pub fn stopping(self, statements: &str) -> Self {
        Self { stop: self.stop + statements, ..self }
    }

    pub fn failing(self) -> Self {
        self.starting("return 1;")
    }

    pub fn with(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split(' ').map(String::from));
        self
    }

    pub fn build(&self, site: &Site) -> Library {
        let Self { definitions, start, stop, answer, .. } = self;
        let includes = String::from_iter(HEADERS.map(|header| format!("#include <{header}>\n")));
        let source = format!(
            "#define NAME {:?}\n{includes}#include \"probe.h\"\n{definitions}
             int start(const TenonHandle *context) {{ {start} return 0; }}
             void stop(void) {{ {stop} }}
             int answer(void) {{ return {answer}; }}",
            self.name.unwrap_or("probe")
        );
        compile(site, if self.is_cpp { "c++" } else { "cc" }, &source, &self.flags)
    }

    pub fn put(&self, site: &Site) {
        site.put(self.name.unwrap_or("probe"), &self.build(site));
    }

    /// Puts it there, and waits until the swap is over.
    #[track_caller]
    pub fn swap_in(&self, site: &Site, runtime: &Runtime) {
        self.put(site);
        accept(runtime);
        assert!(runtime.settle(PATIENCE));
    }
}

/// Compiles in the plugin folder, so that `flags` may name libraries there.
pub fn compile(site: &Site, compiler: &str, source: &str, flags: &[impl AsRef<std::ffi::OsStr>]) -> Library {
    let (input, output) = (site.path("source.c"), site.path("output.so"));
    fs::write(&input, source).unwrap();
    let includes = ["plugin-sdk/abi/include", "tests/tests/native"].map(|it| tenon_tests::checkout().join(it));
    run(Command::new(compiler)
        .current_dir(site.plugins())
        .args(["-shared", "-fPIC", "-w"])
        .args(includes.iter().flat_map(|folder| [Path::new("-I"), folder]))
        .args([&input, Path::new("-o"), &output])
        .args(flags));
    Library::from_bytes(fs::read(output).unwrap())
}

/// Renames a library into place under any name.
pub fn place(library: &Library, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path.with_extension("partial"), library.bytes()).unwrap();
    fs::rename(path.with_extension("partial"), path).unwrap();
}

#[track_caller]
pub fn ask(runtime: &Runtime, plugin: &str) -> i64 {
    call(runtime, &format!("{plugin}.answer"), "{}").as_i64().unwrap()
}

pub fn boot(site: &Site) -> Runtime {
    site.builder().unwatched().strict().start().unwrap()
}

pub fn stops_first(runtime: &Runtime) -> Option<String> {
    runtime.status().plugin("probe").unwrap().stops_first.clone()
}

/// Whether the C++ compiler is missing, in which case the test says that it was skipped.
pub fn lacks_cpp() -> bool {
    let is_missing = Command::new("c++").arg("--version").output().is_err();
    if is_missing {
        tenon_tests::skip("there is no C++ compiler");
    }
    is_missing
}
