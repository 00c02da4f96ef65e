//! Plugins that were built apart from their host: in C, by other compilers, against other versions, and signed.

mod c;
mod compilers;
mod contracts;
mod embedded;
mod evolution;
mod layers;
mod signatures;
mod support;
