//! Labels in file names and directory names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::RawLabels;
use super::statistics::{
    count_values, holds_for_most, is_counter, is_hexadecimal, is_metadata, is_number,
};
use super::table::has_image_extension;
use crate::error::AuditError;

/// What file managers append to the name of a copy, in their most used languages.
const COPY_WORDS: [&str; 12] = [
    "copy",
    "kopie",
    "copie",
    "copia",
    "cópia",
    "kopia",
    "kopya",
    "копия",
    "副本",
    "のコピー",
    "コピー",
    "복사본",
];
/// With this many distinct names, directories can be answers rather than batches or splits.
const MIN_ANSWER_DIRECTORY_COUNT: usize = 20;
/// Beside answer-like directories, a hexadecimal name of this length is a shortened hash.
const MIN_SHORT_HASH_LENGTH: usize = 8;
/// How many suffixes a name can have, as in `answer-2024-01-31-7`.
const MAX_SUFFIX_COUNT: usize = 4;

/// Detects which part of the paths is the answer.
pub(super) fn infer_labels(root: &Path, images: &[PathBuf]) -> Result<RawLabels, AuditError> {
    let from_names = infer_from_file_names(images);
    let from_directories = read_directory_names(root, images);
    let directories = as_slices(&from_directories.answers);
    let distinct: Vec<&str> = count_values(directories.iter().copied()).into_keys().collect();
    if distinct.len() < MIN_ANSWER_DIRECTORY_COUNT || is_metadata(&distinct) {
        return from_names;
    }
    let Ok(from_names) = from_names else { return Ok(from_directories) };
    let names = as_slices(&from_names.answers);
    if holds_for_most(&names, |name| is_hexadecimal(name, MIN_SHORT_HASH_LENGTH)) {
        return Ok(from_directories);
    }
    // Directories that repeat the start of the file names are shards, or the same answers.
    let differing: Vec<usize> = (0..images.len())
        .filter(|&index| {
            !names[index].to_lowercase().starts_with(&directories[index].to_lowercase())
        })
        .collect();
    if 2 * differing.len() < images.len() {
        return Ok(from_names);
    }
    let index = differing[0];
    let readings = [(directories[index], "directory"), (names[index], "first")];
    Err(create_ambiguity_error(&images[index], readings))
}

pub(super) fn read_first_fields(images: &[PathBuf]) -> RawLabels {
    map_stems(images, |stem| stem.split('_').next())
}

pub(super) fn read_last_fields(images: &[PathBuf]) -> RawLabels {
    // `12-answer`, but not the expression `12-3`.
    let is_counted = is_metadata(&as_slices(&read_prefixes(images).answers));
    map_stems(images, |stem| match stem.rsplit_once('_') {
        None if is_counted => stem.rsplit(is_separator).next(),
        fields => Some(fields.map_or(stem, |(_, last)| last)),
    })
}

pub(super) fn read_prefixes(images: &[PathBuf]) -> RawLabels {
    map_stems(images, |stem| stem.split(is_separator).next())
}

pub(super) fn read_directory_names(root: &Path, images: &[PathBuf]) -> RawLabels {
    let read_name = |path: &PathBuf| {
        let name = path.parent().filter(|&parent| parent != root).and_then(Path::file_name);
        name.unwrap_or_default().to_string_lossy().into_owned()
    };
    let answers = images.iter().map(read_name).collect();
    RawLabels { answers, origin: "directory names".into(), ..RawLabels::default() }
}

fn infer_from_file_names(images: &[PathBuf]) -> Result<RawLabels, AuditError> {
    let [mut labels, last_fields, prefixes] =
        [read_first_fields, read_last_fields, read_prefixes].map(|read| read(images));
    let [first, last, prefix] = [&labels, &last_fields, &prefixes].map(|l| as_slices(&l.answers));
    let index = images.len() / 2;
    // The first group of a UUID looks like an answer.
    let is_first_metadata = is_metadata(&prefix) || holds_for_most(&first, is_uuid);
    let is_last_metadata = is_metadata(&last);
    if is_first_metadata && is_last_metadata {
        return Err(AuditError::NamesAreNotAnswers(images[index].clone()));
    }
    let has_numeric_id = holds_for_most(&first, is_number)
        && 2 * last.iter().filter(|field| is_number(field)).count() < last.len();
    if is_first_metadata || has_numeric_id && !is_last_metadata {
        let readings = [(last[index], "last"), (first[index], "first")];
        return Err(create_ambiguity_error(&images[index], readings));
    }
    let mut names = first;
    for _ in 0..MAX_SUFFIX_COUNT {
        names = remove_suffixes(&names).map_err(|index| {
            let readings = [(prefix[index], "prefix"), (&labels.answers[index], "first")];
            create_ambiguity_error(&images[index], readings)
        })?;
    }
    labels.answers = names.into_iter().map(String::from).collect();
    Ok(labels)
}

/// Removes the last field of each name where it is a counter or an identifier. Fails with the
/// index of an example if it could as well be a part of the answer.
fn remove_suffixes<'a>(names: &[&'a str]) -> Result<Vec<&'a str>, usize> {
    let splits: Vec<Option<(&str, &str)>> = names.iter().map(|name| split_suffix(name)).collect();
    let (bases, suffixes): (Vec<&str>, Vec<&str>) = splits.iter().flatten().copied().unzip();
    let remove_where = |is_suffix: &dyn Fn(&str, &str, &str) -> bool| {
        let remove = |(name, split): (&&'a str, &Option<(&'a str, &str)>)| {
            split.filter(|(base, suffix)| is_suffix(name, base, suffix)).map_or(*name, |s| s.0)
        };
        Ok(names.iter().zip(&splits).map(remove).collect())
    };
    let is_serial =
        |suffix: &str| is_number(suffix) || is_hexadecimal(suffix, MIN_SHORT_HASH_LENGTH);
    let is_common = 10 * suffixes.len() >= 9 * names.len();
    if is_common && is_metadata(&suffixes) {
        return remove_where(&|_, _, _| true);
    }
    if is_arithmetic(names) {
        return Ok(names.to_vec());
    }
    if is_common && holds_for_most(&suffixes, is_serial) {
        // An answer's digit group has one width. A counter grows, and a hash is long.
        let widths: BTreeSet<usize> = suffixes.iter().map(|suffix| suffix.len()).collect();
        let is_unpadded = widths.len() > 1 && !holds_for_most(&bases, is_number);
        let is_hash = widths.first().is_some_and(|&width| width >= MIN_SHORT_HASH_LENGTH);
        if is_unpadded || is_hash || is_counter(&suffixes) {
            return remove_where(&|_, _, suffix| is_serial(suffix));
        }
        return Err(splits.iter().position(Option::is_some).unwrap_or_default());
    }
    // Only some names have a numeric suffix. It is a counter unless other answers contain its
    // separator too and the whole name is as long as they are.
    let others = names.iter().zip(&splits).filter(|(_, s)| !s.is_some_and(|s| is_serial(s.1)));
    let others: Vec<&str> = others.map(|(name, _)| *name).collect();
    let lengths: BTreeSet<usize> = others.iter().map(|name| name.chars().count()).collect();
    let alphabet = count_values(others.iter().flat_map(|name| name.chars()));
    remove_where(&|name, base, suffix| {
        let is_in_alphabet = |character| 50 * alphabet.get(&character).unwrap_or(&0) > others.len();
        let fits = name[base.len()..].chars().take(1).all(is_in_alphabet)
            && lengths.contains(&name.chars().count());
        is_serial(suffix) && !fits
    })
}

/// Whether most names are expressions such as `3+4`, and not all of them read `3-4`.
fn is_arithmetic(names: &[&str]) -> bool {
    let is_operator = |character: char| "+*x×÷=".contains(character);
    let is_expression = |name: &str| {
        name.starts_with(|character: char| character.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_digit() || is_operator(c) || "- ?".contains(c))
    };
    holds_for_most(names, is_expression)
        && 10 * names.iter().filter(|name| name.contains(is_operator)).count() >= names.len()
}

/// Splits `base-suffix` at its last run of separators.
fn split_suffix(name: &str) -> Option<(&str, &str)> {
    let (base, suffix) = name.rsplit_once(is_separator)?;
    let base = base.trim_end_matches(is_separator);
    (!base.is_empty() && !suffix.is_empty()).then_some((base, suffix))
}

fn is_uuid(name: &str) -> bool {
    is_hexadecimal(name, 32) && name.matches('-').count() >= 3
}

fn is_separator(character: char) -> bool {
    character.is_ascii_punctuation() || character.is_whitespace() || "–—".contains(character)
}

fn map_stems(images: &[PathBuf], select_field: impl Fn(&str) -> Option<&str>) -> RawLabels {
    let read_name = |path: &PathBuf| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let stems = std::iter::successors(Some(&*stem), |stem| remove_copy_marker(stem));
        select_field(stems.last().unwrap_or_default()).unwrap_or_default().to_owned()
    };
    let answers = images.iter().map(read_name).collect();
    RawLabels { answers, origin: "file names".into(), ..RawLabels::default() }
}

/// Removes one of: a second extension, `(2)`, `(another copy)`, ` - Copy`, ` copy 2`, `Copy of `.
fn remove_copy_marker(stem: &str) -> Option<&str> {
    let strip_copy_word = |text: &'_ str| {
        let length = COPY_WORDS.iter().find_map(|word| {
            let (base, end) = text.split_at_checked(text.len().checked_sub(word.len())?)?;
            let is_separated =
                base.ends_with(is_separator) || word.len() > 2 * word.chars().count();
            (end.to_lowercase() == *word && is_separated).then_some(base.len())
        })?;
        Some(text[..length].trim_end_matches([' ', '-', '–', '—', '_', '.']).len())
    };
    let bracketed = stem.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    let base = match bracketed {
        _ if has_image_extension(stem) => stem.rsplit_once('.')?.0,
        Some((base, note)) if is_number(note) || strip_copy_word(&format!(" {note}")).is_some() => {
            base.trim_end()
        }
        _ => {
            let unnumbered = stem.rsplit_once(' ').filter(|(_, number)| is_number(number));
            let length = strip_copy_word(unnumbered.map_or(stem, |(base, _)| base));
            length.map(|length| &stem[..length]).or_else(|| stem.strip_prefix("Copy of "))?
        }
    };
    (!base.is_empty()).then_some(base)
}

fn as_slices(strings: &[String]) -> Vec<&str> {
    strings.iter().map(String::as_str).collect()
}

fn create_ambiguity_error(path: &Path, readings: [(&str, &str); 2]) -> AuditError {
    let readings = readings.map(|(label, flag)| format!("{label:?} (pass `--answer {flag}`)"));
    AuditError::AmbiguousLabels { path: path.into(), readings }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;

    /// Expands each of `patterns` in turn into 300 paths. Returns the labels, or the error message.
    fn infer_from_patterns(patterns: &[&str]) -> Result<Vec<(String, String)>, String> {
        let mut rng = gaptcha_evaluation::create_seeded_rng(1);
        let (mut paths, mut answers) = (Vec::new(), Vec::new());
        for (count, pattern) in (0..300).zip(patterns.iter().cycle()) {
            let mut sample = |alphabet: &[u8], length| -> String {
                (0..length).map(|_| alphabet[rng.random_range(0..alphabet.len())] as char).collect()
            };
            let fields = [
                ("WORD", sample(b"GHKMNPXYZ2345679", 4)),
                ("DIGITS", sample(b"0123456789", 5)),
                ("DIGIT", sample(b"123456789", 1)),
                ("OPERAND", sample(b"123456789", 1)),
                ("RANDOM", sample(b"ghijklmnopqrstuvwxyz", 8)),
                ("HASH", sample(b"0123456789abcdef", 32)),
                ("SHORT", sample(b"0123456789abcdef", 8)),
                ("COUNT", count.to_string()),
                ("BATCH", (count / 10).to_string()),
                ("TIME", (1_700_000_000 + 37 * count).to_string()),
            ];
            let path = fields.iter().fold((*pattern).to_owned(), |p, (k, v)| p.replace(k, v));
            answers.push(path.split(['<', '>']).nth(1).unwrap_or_default().to_owned());
            paths.push(Path::new("root").join(path.replace(['<', '>'], "")));
        }
        let labels = infer_labels(Path::new("root"), &paths).map_err(|error| error.to_string())?;
        Ok(labels.answers.into_iter().zip(answers).collect())
    }

    fn assert_labels(patterns: &[&str]) {
        let pairs = infer_from_patterns(patterns).unwrap_or_else(|e| panic!("{patterns:?}: {e}"));
        for (actual, expected) in pairs {
            assert_eq!(actual, expected, "{patterns:?}");
        }
    }

    #[test]
    fn suffixes_are_removed_from_all_names_or_from_some() {
        let suffixes = [
            "_COUNT",
            "_COUNT_v2",
            "_HASH",
            "-COUNT",
            ".COUNT",
            " COUNT",
            "#COUNT",
            "--COUNT",
            " - COUNT",
            "-BATCH",
            "-TIME",
            "-SHORT",
            "-1",
            "-BATCH-COUNT",
            " (COUNT)",
            "(1)",
            "[2]",
            " - Copy",
            " - Copy (2)",
            " copy",
            " copy 2",
            "-copy",
            " (another copy)",
            " - Kopie",
            " — копия",
            " - 副本",
            "のコピー",
            ".jpg",
            ".JPG (1)",
            "-COUNT - Copy",
        ];
        for answer in ["<WORD>", "<DIGITS>"] {
            let plain = format!("{answer}.png");
            for suffix in suffixes.iter().filter(|s| answer == "<WORD>" || !s.contains("BATCH")) {
                let suffixed = format!("{answer}{suffix}.png");
                assert_labels(&[&suffixed]);
                assert_labels(&[&plain, &plain, &suffixed]);
            }
        }
        assert_labels(&[
            "<WORD>-COUNT.png",
            "<WORD>.COUNT.png",
            "<WORD>_COUNT.png",
            "Copy of <WORD>.png",
        ]);
    }

    #[test]
    fn separators_inside_answers_are_kept() {
        assert_labels(&["<WORD WORD>_COUNT.png"]);
        assert_labels(&["<WORD-RANDOM>-COUNT.png"]);
        assert_labels(&["<DIGIT+OPERAND>_COUNT.png"]);
        assert_labels(&["<DIGIT+OPERAND=>_COUNT.png", "<DIGIT-OPERAND=>_COUNT.png"]);
        assert_labels(&["<DIGIT+OPERAND>-COUNT.png", "<DIGIT-OPERAND>-COUNT.png"]);
        assert_labels(&["<WORD-DIGIT>.png", "<DIGIT-WORDx>.png", "<WORDab>.png", "<x-WORD>.png"]);
        assert_labels(&["<WORDcopy>.png"]);
    }

    #[test]
    fn directories_are_answers_only_beside_meaningless_file_names() {
        for pattern in
            ["<WORD>/HASH.png", "<WORD>/SHORT.png", "<DIGITS>/0.png", "a/<WORD>/img_COUNT.png"]
        {
            assert_labels(&[pattern]);
        }
        for pattern in
            ["WORD/<WORD>_1.png", "BATCH/<WORD>.png", "HASH/<WORD>.png", "DIGIT/<WORD>.png"]
        {
            assert_labels(&[pattern]);
        }
    }

    #[test]
    fn an_ambiguous_name_is_an_error_that_names_both_readings() {
        let cases = [
            ("COUNT_WORD.png", ["--answer last", "--answer first"]),
            ("COUNT-WORD.png", ["--answer last", "--answer first"]),
            ("COUNT_DIGITS.png", ["--answer last", "--answer first"]),
            ("DIGITS_WORD.png", ["--answer last", "--answer first"]),
            ("HASH_WORD.png", ["--answer last", "--answer first"]),
            ("captcha_WORD.png", ["--answer last", "--answer first"]),
            ("captcha-WORD.png", ["--answer last", "--answer first"]),
            ("WORD-DIGITS.png", ["--answer prefix", "--answer first"]),
            ("DIGIT-OPERAND_COUNT.png", ["--answer prefix", "--answer first"]),
            ("WORD/RANDOM.png", ["--answer directory", "--answer first"]),
            ("COUNT.png", ["--labels", "identifiers"]),
            ("img_COUNT.png", ["--labels", "identifiers"]),
            ("img-COUNT.png", ["--labels", "identifiers"]),
            ("TIME.png", ["--labels", "identifiers"]),
            ("HASH.png", ["--labels", "identifiers"]),
            ("SHORT-SHORT-SHORT-SHORT.png", ["--labels", "identifiers"]),
        ];
        for (pattern, expected) in cases {
            let message = infer_from_patterns(&[pattern]).expect_err(pattern);
            assert!(expected.iter().all(|part| message.contains(part)), "{pattern}: {message}");
        }
    }

    #[test]
    fn an_explicit_location_selects_its_field() {
        let create_paths = |format: fn(usize) -> String| -> Vec<PathBuf> {
            (0..100).map(|count| format(count).into()).collect()
        };
        let paths = create_paths(|count| format!("{count}-a_b-c (2).png"));
        assert_eq!(read_first_fields(&paths).answers[7], "7-a");
        assert_eq!(read_last_fields(&paths).answers[7], "b-c");
        assert_eq!(read_prefixes(&paths).answers[7], "7");
        assert_eq!(
            read_last_fields(&create_paths(|count| format!("{count}-ab.png"))).answers[7],
            "ab"
        );
    }
}
