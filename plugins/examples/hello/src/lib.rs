//! The smallest plugin: it logs a line.

#[cfg(test)]
mod tests;

use tenon_sdk::prelude::*;

#[tenon_sdk::plugin(name = "hello")]
fn apply() -> Result<()> {
    info!("Hello from a plugin!");
    Ok(())
}
