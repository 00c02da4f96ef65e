//! The `shell` seam.
