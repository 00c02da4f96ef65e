//! The `jobs` seam.
