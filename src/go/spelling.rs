//! "Did you mean": the template engine suggests names, and so do the modules above it.

/// The candidate that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates
        .into_iter()
        // Comparing takes the product of the two lengths, and no real name is so long.
        .filter(|candidate| name.len().max(candidate.len()) <= 1024)
        .map(|candidate| (strsim::damerau_levenshtein(name, candidate), candidate))
        .filter(|(distance, _)| *distance <= (name.len() / 3).clamp(1, 3))
        .min()
        .map(|(_, candidate)| candidate)
}
