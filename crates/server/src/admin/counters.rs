//! One site's hourly counters, summed over a period of the dashboard.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

use gaptcha_store::{Site, Store, StoreError, Timestamp};

use super::layout::DisplayCount;

pub(super) static REPORT_PERIODS: [ReportPeriod; 3] = [
    ReportPeriod { name: "day", title: "24 hours", column_count: 24, hours_per_column: 1 },
    ReportPeriod { name: "week", title: "7 days", column_count: 28, hours_per_column: 6 },
    ReportPeriod { name: "month", title: "30 days", column_count: 30, hours_per_column: 24 },
];

pub(super) struct ReportPeriod {
    /// The query string that selects it.
    pub name: &'static str,
    pub title: &'static str,
    pub column_count: u32,
    pub hours_per_column: u32,
}

/// The count of each event, named `KIND:DETAIL`, in each column of a period.
#[derive(Default)]
pub(super) struct SiteCounters(BTreeMap<String, Vec<u64>>);

impl ReportPeriod {
    /// The Unix hours of the period whose last column contains `now`.
    pub(super) fn compute_hours(&self, now: Timestamp) -> Range<u32> {
        let end = (now.unix_hour() + 1).next_multiple_of(self.hours_per_column);
        end - self.column_count * self.hours_per_column..end
    }
}

impl SiteCounters {
    /// Loads the counters of each of `sites`, in the same order.
    pub(super) async fn load_all(
        store: &Store,
        sites: &[&Arc<Site>],
        period: &ReportPeriod,
        now: Timestamp,
    ) -> Result<Vec<Self>, StoreError> {
        let sitekeys: Vec<_> = sites.iter().map(|site| site.key.as_str()).collect();
        let hours = period.compute_hours(now);
        let mut by_sitekey = HashMap::<_, Self>::new();
        for counter in store.get_counters(&sitekeys, hours.clone()).await? {
            let events = &mut by_sitekey.entry(counter.sitekey).or_default().0;
            let create_columns = || vec![0; period.column_count as usize];
            let column = (counter.hour - hours.start) / period.hours_per_column;
            events.entry(counter.event).or_insert_with(create_columns)[column as usize] +=
                u64::from(counter.count);
        }
        Ok(sitekeys.iter().map(|&key| by_sitekey.remove(key).unwrap_or_default()).collect())
    }

    /// The total of the event `selector`, or of a whole kind if `selector` ends in a colon.
    pub(super) fn sum_events(&self, selector: &str) -> DisplayCount {
        DisplayCount(self.select_events(selector).flat_map(|(_, columns)| columns).sum())
    }

    /// As [`Self::sum_events`], for one column.
    pub(super) fn sum_column(&self, selector: &str, column: u32) -> u64 {
        self.select_events(selector).map(|(_, columns)| columns[column as usize]).sum()
    }

    /// Each detail of `kind`, which ends in a colon, with its total.
    pub(super) fn sum_by_detail(&self, kind: &str) -> impl Iterator<Item = (&str, u64)> {
        self.select_events(kind).map(|(detail, columns)| (detail, columns.iter().sum()))
    }

    fn select_events(&self, selector: &str) -> impl Iterator<Item = (&str, &[u64])> {
        self.0.iter().filter_map(move |(event, columns)| {
            let rest = event.strip_prefix(selector)?;
            (rest.is_empty() || selector.ends_with(':')).then_some((rest, &columns[..]))
        })
    }
}

#[cfg(test)]
impl SiteCounters {
    pub(super) fn from_totals(totals: &[(&str, u64)]) -> Self {
        Self(totals.iter().map(|&(event, count)| (event.into(), vec![count])).collect())
    }
}
