//! A service's definition is a crate of its own, so that its providers and consumers know nothing of each other.

/// Greets people.
#[tenon_sdk::service(name = "greeter")]
pub trait GreeterService {
    /// A greeting for `name`.
    fn greet(&self, name: &str) -> String;
}
