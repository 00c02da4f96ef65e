//! The `sandbox` seam.
