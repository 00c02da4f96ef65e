//! The `command` seam.
