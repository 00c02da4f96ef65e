//! The service's definition. Its consumers depend on this crate, and not on its provider.

/// Keeps a running total. Other plugins take `Tally` as a parameter of `apply`.
#[tenon_sdk::service(name = "my-plugin")]
pub trait TallyService {
    /// Adds `amount`, and returns the new total.
    fn add(&self, amount: i64) -> i64;
}
