//! Remembers the footage of confirmed challenges, so that one recording earns one token.
//!
//! Each transition is stored as a SimHash (Charikar, 2002): the signs of 256 random projections of
//! its descriptor. The projections are the key; they are secret, and last as long as the process.
//! The Hamming distance of two hashes estimates the angle between their descriptors.

mod track;

use std::collections::{HashMap, HashSet, VecDeque};
use std::f32::consts::PI;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use rand::{CryptoRng, RngExt};

pub use self::track::MotionTrack;
use self::track::{DESCRIPTOR_LENGTH, MotionDescriptor};

const HASH_BITS: usize = 256;
/// The index finds a hash if one band of bits is equal. Shorter bands find more distorted copies,
/// and more unrelated hashes to compare.
const BAND_BITS: usize = 14;
const BAND_COUNT: usize = HASH_BITS / BAND_BITS;
/// The hashes kept per challenge, at its largest movements, and the minimum time between them.
const MAX_ANCHOR_COUNT: usize = 24;
const ANCHOR_SPACING_SECONDS: f32 = 0.4;
/// A lookup hashes the track this often, so that one hash lines up with each stored one.
const QUERY_INTERVAL_SECONDS: f32 = 1.0 / 24.0;
/// Matching hashes must agree on the time offset between the two challenges to within this.
const OFFSET_TOLERANCE_SECONDS: f32 = 0.09;
/// A pair of hashes scores its cosine similarity above this, which unrelated motion seldom reaches.
const BASE_SIMILARITY: f32 = 0.4;
/// The total score that makes a match: per anchor of the new challenge, and at least. An altered
/// copy scores about 0.35 per anchor. Lower values match people who repeat a gesture exactly.
const MATCH_SCORE_PER_ANCHOR: f32 = 0.13;
const MIN_MATCH_SCORE: f32 = 0.75;
/// An upper bound on a record's memory, with its index entries.
const BYTES_PER_RECORD: usize = 4096;

type SimHash = [u64; HASH_BITS / 64];

/// Keyed hashes of the motion in recently confirmed challenges. Threads share one.
pub struct FootageMemory {
    /// `DESCRIPTOR_LENGTH` rows, with a column for each bit.
    projections: Vec<[f32; HASH_BITS]>,
    capacity: usize,
    table: Mutex<FootageTable>,
}

#[derive(Default)]
struct FootageTable {
    /// Oldest first.
    records: VecDeque<FootageRecord>,
    /// The id of the oldest record. Ids are consecutive, and wrap around.
    first_id: u16,
    /// For each band's value, the record id and the anchor index of its hashes, oldest first.
    index: HashMap<u32, VecDeque<(u16, u8)>>,
}

struct FootageRecord {
    inserted_at: Instant,
    anchors: Vec<TimedHash>,
}

#[derive(Clone, Copy)]
struct TimedHash {
    seconds: f32,
    hash: SimHash,
}

impl FootageMemory {
    /// How long footage is remembered.
    pub const RETENTION: Duration = Duration::from_hours(1);
    /// The largest memory, in megabytes, whose records have distinct ids.
    pub const MAX_MEGABYTES: u32 = ((BYTES_PER_RECORD << u16::BITS) >> 20) as u32;

    /// An empty memory with a key from `rng`. Beyond `megabytes`, the oldest records are evicted.
    pub fn new(megabytes: u32, rng: &mut impl CryptoRng) -> Self {
        let sample_row = |_| std::array::from_fn(|_| rng.random_range(-1.0..1.0));
        Self {
            projections: (0..DESCRIPTOR_LENGTH).map(sample_row).collect(),
            capacity: ((megabytes.min(Self::MAX_MEGABYTES) as usize) << 20) / BYTES_PER_RECORD,
            table: Mutex::default(),
        }
    }

    /// Remembers `track` and returns true, unless it matches footage that is already remembered.
    pub fn insert_if_new(&self, track: &MotionTrack, now: Instant) -> bool {
        let descriptors = track.compute_descriptors(QUERY_INTERVAL_SECONDS);
        let hashes: Vec<_> =
            descriptors.iter().map(|descriptor| self.hash_descriptor(descriptor)).collect();
        let mirrored: Vec<_> = descriptors
            .iter()
            .map(|descriptor| self.hash_descriptor(&descriptor.to_mirrored()))
            .collect();
        let anchors = select_anchors(&descriptors, &hashes);
        let min_score = MIN_MATCH_SCORE.max(MATCH_SCORE_PER_ANCHOR * anchors.len() as f32);
        self.remove_expired(now);
        let mut table = self.lock_table();
        if table.has_match(&hashes, min_score) || table.has_match(&mirrored, min_score) {
            return false;
        }
        if table.records.len() >= self.capacity {
            table.remove_oldest();
        }
        table.push_record(FootageRecord { inserted_at: now, anchors });
        true
    }

    /// Deletes the records that are older than [`RETENTION`](Self::RETENTION).
    pub fn remove_expired(&self, now: Instant) {
        let mut table = self.lock_table();
        while table
            .records
            .front()
            .is_some_and(|record| now - record.inserted_at >= Self::RETENTION)
        {
            table.remove_oldest();
        }
    }

    fn lock_table(&self) -> MutexGuard<'_, FootageTable> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn hash_descriptor(&self, descriptor: &MotionDescriptor) -> TimedHash {
        let mut sums = [0.0; HASH_BITS];
        for (value, row) in descriptor.values.as_flattened().iter().zip(&self.projections) {
            sums.iter_mut().zip(row).for_each(|(sum, weight)| *sum += value * weight);
        }
        let pack_word = |word: usize| {
            sums[64 * word..][..64].iter().rfold(0, |bits, &sum| bits << 1 | u64::from(sum > 0.0))
        };
        TimedHash { seconds: descriptor.start_seconds, hash: std::array::from_fn(pack_word) }
    }
}

/// The key must not reach a log.
impl fmt::Debug for FootageMemory {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("FootageMemory")
            .field("capacity", &self.capacity)
            .finish_non_exhaustive()
    }
}

impl FootageTable {
    /// Whether one record, at one time offset, scores `min_score` against `queries`.
    fn has_match(&self, queries: &[TimedHash], min_score: f32) -> bool {
        let mut tried = HashSet::new();
        queries.iter().any(|query| {
            let mut candidates =
                iter_band_keys(&query.hash).filter_map(|key| self.index.get(&key)).flatten();
            candidates.any(|&(id, anchor_index)| {
                let anchors = &self.records[usize::from(id.wrapping_sub(self.first_id))].anchors;
                let anchor = &anchors[usize::from(anchor_index)];
                let offset = query.seconds - anchor.seconds;
                // A match has an anchor that scores at least the mean.
                score_pair(query, anchor) >= MATCH_SCORE_PER_ANCHOR
                    && tried.insert((id, (offset / QUERY_INTERVAL_SECONDS).round() as i32))
                    && score_offset(anchors, queries, offset) >= min_score
            })
        })
    }

    fn push_record(&mut self, record: FootageRecord) {
        let id = self.first_id.wrapping_add(self.records.len() as u16);
        for (anchor_index, anchor) in (0..).zip(&record.anchors) {
            iter_band_keys(&anchor.hash)
                .for_each(|key| self.index.entry(key).or_default().push_back((id, anchor_index)));
        }
        self.records.push_back(record);
    }

    fn remove_oldest(&mut self) {
        let Some(record) = self.records.pop_front() else { return };
        self.first_id = self.first_id.wrapping_add(1);
        for key in record.anchors.iter().flat_map(|anchor| iter_band_keys(&anchor.hash)) {
            if self
                .index
                .get_mut(&key)
                .is_some_and(|entries| entries.pop_front().is_some() && entries.is_empty())
            {
                self.index.remove(&key);
            }
        }
    }
}

fn select_anchors(descriptors: &[MotionDescriptor], hashes: &[TimedHash]) -> Vec<TimedHash> {
    let mut candidates: Vec<_> = descriptors.iter().zip(hashes).collect();
    candidates.sort_by(|a, b| b.0.activity.total_cmp(&a.0.activity));
    let mut anchors: Vec<TimedHash> = Vec::with_capacity(MAX_ANCHOR_COUNT);
    for (_, candidate) in candidates {
        let is_spaced = anchors
            .iter()
            .all(|anchor| (anchor.seconds - candidate.seconds).abs() >= ANCHOR_SPACING_SECONDS);
        if is_spaced && anchors.len() < MAX_ANCHOR_COUNT {
            anchors.push(*candidate);
        }
    }
    anchors
}

fn iter_band_keys(hash: &SimHash) -> impl Iterator<Item = u32> {
    (0..BAND_COUNT).map(|band| {
        let (word, shift) = (band * BAND_BITS / 64, band * BAND_BITS % 64);
        let pair = u128::from(hash[word]) | u128::from(hash[(word + 1) % hash.len()]) << 64;
        (band as u32) << BAND_BITS | (pair >> shift) as u32 & ((1 << BAND_BITS) - 1)
    })
}

/// The sum of each anchor's best score among the `queries` that lie `offset` seconds after it.
fn score_offset(anchors: &[TimedHash], queries: &[TimedHash], offset: f32) -> f32 {
    let score_anchor = |anchor: &TimedHash| {
        let get_error = |query: &TimedHash| query.seconds - anchor.seconds - offset;
        let first = queries.partition_point(|query| get_error(query) < -OFFSET_TOLERANCE_SECONDS);
        let nearby = queries[first..]
            .iter()
            .take_while(|query| get_error(query) <= OFFSET_TOLERANCE_SECONDS);
        nearby.map(|query| score_pair(query, anchor)).fold(0.0, f32::max)
    };
    anchors.iter().map(score_anchor).sum()
}

fn score_pair(a: &TimedHash, b: &TimedHash) -> f32 {
    let distance: u32 = a.hash.iter().zip(b.hash).map(|(a, b)| (a ^ b).count_ones()).sum();
    (PI * distance as f32 / HASH_BITS as f32).cos() - BASE_SIMILARITY
}
