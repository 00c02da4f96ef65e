//! Plugins that are linked into the host give a name, `#N`, in place of each contract and config schema.

use std::sync::{Arc, OnceLock};
use tenon_kernel::Contract;

type SpellOut = fn(&str) -> Option<Arc<str>>;

static SPELL_OUT: OnceLock<SpellOut> = OnceLock::new();

/// Says where the texts come from that the linked plugins name.
pub fn find_linked_schemas_with(spell_out: SpellOut) {
    SPELL_OUT.get_or_init(|| spell_out);
}

/// The text that `given` names, if it is a name.
pub(crate) fn spell_out(given: &str) -> Option<Arc<str>> {
    SPELL_OUT.get()?(given)
}

pub(crate) fn contract(given: &str, rebindable: bool) -> Arc<Contract> {
    Arc::new(Contract::new(given.to_owned(), rebindable).or_named(spell_out))
}
