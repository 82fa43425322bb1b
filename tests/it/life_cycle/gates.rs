//! What the gates do to pull requests and merges.
