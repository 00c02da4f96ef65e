//! The `http` seam.
