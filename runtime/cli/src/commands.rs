//! A module for each command, with its `Args` and its `run`.

pub mod call;
pub mod check;
pub mod dev;
pub mod inspect;
pub mod new;
pub mod plugin;
pub mod run;
pub mod status;
