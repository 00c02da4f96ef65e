//! Which libraries make up one build. A plugin and its helpers share their record locks, and find each other by name.

use super::super::segments::{Segments, for_each_library};
use parking_lot::Mutex;
use std::ffi::{CStr, CString};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

/// The hooks know of it for as long as it is kept.
pub(in crate::map) struct Family {
    members: Vec<PathBuf>,
    /// Each helper's name, its original, and the path of its copy.
    helpers: Vec<(String, PathBuf, CString)>,
}

static FAMILIES: Mutex<Vec<Weak<Family>>> = Mutex::new(Vec::new());

impl Family {
    pub fn register(members: Vec<PathBuf>, helpers: &[(String, PathBuf, PathBuf)]) -> Arc<Self> {
        let helpers = helpers.iter().filter_map(|(name, original, copy)| {
            Some((name.clone(), original.clone(), CString::new(copy.as_os_str().as_encoded_bytes()).ok()?))
        });
        let family = Arc::new(Self { members, helpers: helpers.collect() });
        if !family.helpers.is_empty() {
            let mut families = FAMILIES.lock();
            families.retain(|known| known.strong_count() > 0);
            families.push(Arc::downgrade(&family));
        }
        family
    }

    /// The copy of the helper that `dlopen` is asked for.
    pub(super) fn copy_of(&self, asked: &str) -> Option<&CStr> {
        let helper = self.helpers.iter().find(|(name, original, _)| name == asked || original == Path::new(asked));
        helper.map(|(.., copy)| copy.as_c_str())
    }
}

/// The addresses of the library around `caller`, and its family if it has helpers or is one.
pub(super) fn around(caller: usize) -> (Range<usize>, Option<Arc<Family>>) {
    let (mut image, mut path) = (caller..caller + 1, Vec::new());
    for_each_library(|library| {
        if library.extent().contains(&caller) {
            (image, path) = (library.extent(), library.path.to_vec());
        }
    });
    let is_member = |member: &PathBuf| member.as_os_str().as_encoded_bytes() == path;
    let family = FAMILIES.lock().iter().filter_map(Weak::upgrade).find(|it| it.members.iter().any(is_member));
    (image, family)
}

/// The addresses of the whole build around `caller`.
pub(super) fn images_around(caller: usize) -> Vec<Range<usize>> {
    match around(caller) {
        (_, Some(family)) => Segments::of(&Vec::from_iter(family.members.iter().map(PathBuf::as_path))).images,
        (image, None) => vec![image],
    }
}
