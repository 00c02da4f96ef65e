use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;
use tenon_runtime::{Builder, Event, Problem, Runtime, block_on};
use tenon_tests::{Library, PATIENCE, checkout};

/// A plugin folder, and room beside it.
pub struct Site(TempDir);

impl Site {
    pub fn new() -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        fs::create_dir(site.plugins()).unwrap();
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn plugins(&self) -> PathBuf {
        self.path("plugins")
    }

    pub fn put(&self, stem: &str, library: &Library) -> PathBuf {
        library.drop_into(self.plugins(), stem)
    }

    pub fn builder(&self) -> Builder {
        Runtime::builder().folder(self.plugins()).copies_in(self.path("copies"))
    }

    /// How many of the libraries that were loaded from here are mapped, as the kernel sees it.
    pub fn mapped(&self, runtime: &Runtime) -> usize {
        assert!(runtime.settle(PATIENCE));
        let (maps, copies) = (fs::read_to_string("/proc/self/maps").unwrap(), self.path("copies"));
        let files = maps.lines().filter_map(|line| Some(line.split_once(copies.to_str()?)?.1));
        std::collections::BTreeSet::from_iter(files).len()
    }

    /// Compiles C in the plugin folder, so that `flags` may name libraries there.
    pub fn compile(&self, source: &str, flags: &[&str]) -> Library {
        let (input, output) = (self.path("source.c"), self.path("output.so"));
        fs::write(&input, source).unwrap();
        run(Command::new("cc")
            .current_dir(self.plugins())
            .args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-I"])
            .args([&checkout().join("plugin-sdk/abi/include"), &input, Path::new("-o"), &output])
            .args(flags));
        Library::from_bytes(fs::read(output).unwrap())
    }

    /// The plugin `acme`, whose service answers every call with `answer`, and which does not start if that is `fail`.
    pub fn acme(&self, version: &str, answer: &str) -> Library {
        self.compile(&acme_source(version, answer), &[])
    }
}

pub fn acme_source(version: &str, answer: &str) -> String {
    format!("#define VERSION {version:?}\n#define ANSWER {answer:?}\n{}", include_str!("acme.c"))
}

pub fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn try_call(runtime: &Runtime, target: &str, args: &str) -> Result<Value, String> {
    let (service, method) = target.split_once('.').unwrap();
    let mut items = Vec::new();
    let on_item = |item| {
        items.push(item);
        true
    };
    let result = block_on(runtime.call_json(service, method, args, on_item)).map_err(|error| format!("{error:#}"))?;
    Ok(serde_json::from_str(&result.unwrap_or_else(|| format!("[{}]", items.join(",")))).unwrap())
}

#[track_caller]
pub fn call(runtime: &Runtime, target: &str, args: &str) -> Value {
    try_call(runtime, target, args).unwrap()
}

/// Takes in the files, all of which must load.
#[track_caller]
pub fn accept(runtime: &Runtime) {
    runtime.rescan();
    assert_eq!(runtime.status().problems, []);
}

/// Takes in the files, one of which must be refused.
#[track_caller]
pub fn refuse(runtime: &Runtime) -> Problem {
    let events = runtime.rescan();
    let problems = runtime.status().problems;
    assert_eq!(problems.len(), 1, "{:#?}", Vec::from_iter(events.iter().map(Event::to_string)));
    problems[0].clone()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} is not all in: {text}");
}
