//! Tests on a whole column of strings that tell answers from counters, identifiers and constants.

use std::collections::{BTreeMap, BTreeSet};

/// A hexadecimal string of this length is a hash or a UUID: no CAPTCHA asks for one.
pub(super) const MIN_IDENTIFIER_LENGTH: usize = 16;

/// Returns the most frequent value, the greatest among equals, and its count.
pub(crate) fn find_mode<T: Ord>(values: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    count_values(values).into_iter().max_by_key(|&(_, count)| count)
}

pub(super) fn count_values<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts
}

/// Whether `predicate` holds for at least 90% of `values`.
pub(super) fn holds_for_most(values: &[&str], predicate: impl Fn(&str) -> bool) -> bool {
    10 * values.iter().filter(|value| predicate(value)).count() >= 9 * values.len()
}

/// Whether `values` are counters, identifiers or one constant, and therefore not answers.
pub(super) fn is_metadata(values: &[&str]) -> bool {
    is_counter(values)
        || holds_for_most(values, |value| is_hexadecimal(value, MIN_IDENTIFIER_LENGTH))
        || holds_for_most(values, is_timestamp)
        || find_mode(values).is_some_and(|(_, count)| 2 * count > values.len())
}

/// Whether `values` are consecutive numbers, each after any prefix. Random numbers that filled
/// their range this densely would repeat.
pub(super) fn is_counter(values: &[&str]) -> bool {
    let parse_number = |value: &&str| {
        let digits = value.trim_start_matches(|character: char| !character.is_ascii_digit());
        digits.replace('-', "").parse().ok()
    };
    let numbers: BTreeSet<u64> = values.iter().filter_map(parse_number).collect();
    let consecutive = numbers.iter().filter(|&&number| numbers.contains(&number.wrapping_add(1)));
    4 * consecutive.count() >= 3 * values.len()
}

pub(super) fn is_number(value: &str) -> bool {
    !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn is_hexadecimal(value: &str, min_length: usize) -> bool {
    value.len() >= min_length && value.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// Unix time between the years 2001 and 2033, in seconds or milliseconds.
fn is_timestamp(value: &str) -> bool {
    is_number(value) && matches!(value.len(), 10 | 13) && value.starts_with('1')
}
