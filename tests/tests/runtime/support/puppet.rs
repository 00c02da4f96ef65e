//! Writes a script and its declarations into a copy of the puppet's library.

use super::*;
use fixture_puppet_api::{Script, with_service};
use object::{Object, ObjectSection};
use std::path::Path;
use std::sync::LazyLock;
use tenon_sdk::Service;
use tenon_tests::Library;

#[derive(Clone, Debug)]
pub struct Puppet {
    script: Script,
    declarations: Vec<String>,
}

/// The build `a2` of the plugin `a`.
pub fn puppet(label: &str) -> Puppet {
    Puppet { script: Script { label: label.into(), ..Script::default() }, declarations: Vec::new() }
}

impl Puppet {
    pub fn name(&self) -> &str {
        self.script.label.trim_end_matches(|c: char| c.is_ascii_digit())
    }

    pub fn label(&self) -> &str {
        &self.script.label
    }

    /// Adds steps to its `apply`.
    pub fn does(mut self, steps: impl Into<Steps>) -> Self {
        self.script.steps.0.extend(steps.into().0);
        self
    }

    /// Adds a line to its manifest.
    pub fn declaring(mut self, line: &str) -> Self {
        self.declarations.push(line.into());
        self
    }

    /// Notes `up`, and `down` when it is disposed.
    pub fn noting(self) -> Self {
        self.does([note("up"), undo("down")])
    }

    pub fn injects(self, name: Name) -> Self {
        self.declaring(&format!("inject={}", with_service!(name, S => S::NAME)))
    }

    pub fn may_provide(self, name: Name) -> Self {
        self.declaring(&format!("provide={}", with_service!(name, S => S::NAME)))
    }

    pub fn provides(self, name: Name) -> Self {
        self.may_provide(name).does([Provide(name)])
    }

    pub fn provides_kit(self) -> Self {
        self.declaring("provide=kit").does([ProvideKit])
    }

    pub fn may_intercept(self) -> Self {
        self.declaring("intercept=wrapped")
    }

    /// Wraps the waterfall's result in its label.
    pub fn gate(self) -> Self {
        self.may_intercept().does([listen(Waterfall, steps![Who])])
    }

    pub fn keeps(mut self, keeps: Keeps) -> Self {
        self.script.keeps = keeps;
        if keeps == Keeps::Nothing { self } else { self.declaring("state=true") }
    }

    pub fn exclusive(self) -> Self {
        self.declaring("exclusive=true")
    }

    pub fn turned(mut self) -> Self {
        self.script.turned = true;
        self
    }

    pub fn build(&self, scratch: &Path) -> Library {
        static STRIPPED: LazyLock<Library> = LazyLock::new(|| crate::common::stripped(&Library::of("fixture-puppet")));
        self.build_from(&STRIPPED, scratch)
    }

    pub fn build_from(&self, compiled: &Library, scratch: &Path) -> Library {
        let file = object::File::parse(compiled.bytes()).unwrap();
        let (start, length) = file.section_by_name(".tenon").unwrap().file_range().unwrap();
        let mut bytes = compiled.bytes().to_vec();
        let section = &mut bytes[start as usize..][..length as usize];

        let script = serde_json::to_string(&Script { scratch: scratch.into(), ..self.script.clone() }).unwrap();
        let own = [format!("name={}", self.name()), format!("script={script}")];
        let is_kept = |line: &&str| !["name=", "script=", "provide="].iter().any(|key| line.starts_with(key));
        let kept = str::from_utf8(section).unwrap().lines().filter(is_kept).map(str::to_owned);
        let manifest = Vec::from_iter(kept.chain(own).chain(self.declarations.clone())).join("\n");
        section.fill(b'\n');
        section[..manifest.len()].copy_from_slice(manifest.as_bytes());
        Library::from_bytes(bytes)
    }
}
