//! A row together with what it runs, and when two of those count as the same.

use crate::Stage;
use crate::catalog::Build;
use std::path::Path;
use std::sync::Arc;
use tenon_compose::Row;

/// What a row runs.
#[derive(Clone)]
pub(crate) enum Code {
    Linked(tenon_sdk::Plugin),
    File(Arc<Build>),
    /// Why there is nothing.
    Missing(String),
}

impl Code {
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) if one.is_same_code(other) => true,
            _ => self.is_same_reading(other),
        }
    }

    /// Whether neither is news to someone who has seen the other. A file that is written again is news.
    pub fn is_same_reading(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Linked(one), Self::Linked(other)) => one.name() == other.name(),
            (Self::File(one), Self::File(other)) => {
                let is_clash = |build: &Build| build.defect.as_ref().is_some_and(|defect| defect.stage == Stage::Order);
                Arc::ptr_eq(one, other)
                    || one.is_untouched_since(other)
                    || (is_clash(one) && one.defect == other.defect)
            }
            (Self::Missing(one), Self::Missing(other)) => one == other,
            _ => false,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        if let Self::File(build) = self { Some(&build.path) } else { None }
    }

    /// One of its embedded files, if it is a build of `plugin`.
    pub fn asset(&self, plugin: &str, name: &str) -> Option<&[u8]> {
        match self {
            Self::File(build) if build.name() == Some(plugin) => build.assets.get(name).map(Vec::as_slice),
            Self::Linked(linked) if linked.name() == plugin => linked.asset(name),
            _ => None,
        }
    }

    pub fn build(&self) -> String {
        match self {
            Self::File(build) => build.short_hash(),
            Self::Linked(_) => crate::mapper::LINKED.into(),
            Self::Missing(_) => String::new(),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Wanted {
    pub row: Arc<Row>,
    pub code: Code,
}

impl Wanted {
    /// Whether the rows are equal but for where their code comes from.
    pub fn has_same_settings(&self, other: &Self) -> bool {
        let (one, other) = (&self.row, &other.row);
        Arc::ptr_eq(one, other) || **one == Row { source: one.source.clone(), ..(**other).clone() }
    }
}
