//! Whose settings count for a pull request and its merge.
