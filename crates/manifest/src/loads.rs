//! The IDs of a table's recent loads.
//!
//! Forgetting an ID too soon lets a job load its rows twice. A wrong clock must never cause that,
//! whether it gave the time of the load itself or of another commit.

use std::sync::Arc;

use rpds::{RedBlackTreeMapSync as Map, RedBlackTreeSetSync as Set};

/// How long an ID is remembered: a week.
const RETENTION_MICROS: i64 = 7 * 24 * 3600 * 1_000_000;

/// An ID is removed only once this many later loads agree that its week is over.
const LATER_LOADS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Loads {
    times: Map<Arc<str>, LoadTime>,
    /// The IDs, ordered by the times of their own commits.
    oldest_first: Set<(i64, Arc<str>)>,
}

/// When a load was committed, in microseconds. The two times differ if some clock was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoadTime {
    /// The time of the load's own commit.
    pub(crate) own: i64,
    /// The latest time of any commit up to and including the load's.
    pub(crate) latest: i64,
}

impl LoadTime {
    /// Whether either time is within the retention. `latest` counts because `own` may come from a
    /// slow clock. A `latest` far in the future came from a fast clock, and is ignored.
    fn is_recent(self, now_micros: i64) -> bool {
        now_micros.saturating_sub(self.own) <= RETENTION_MICROS
            || now_micros.abs_diff(self.latest) <= RETENTION_MICROS as u64
    }
}

impl Loads {
    pub(crate) fn contains(&self, id: &str, now_micros: i64) -> bool {
        self.times.get(id).is_some_and(|time| time.is_recent(now_micros))
    }

    /// The IDs that a restore of this version brings back. An ID qualifies if it is recent now, or
    /// was recent at the time of the newest load. So a wrong clock at the restore cannot lose an
    /// ID.
    pub(crate) fn to_restore(&self, now_micros: i64) -> impl Iterator<Item = &Arc<str>> {
        let last = self.oldest_first.last().map_or(now_micros, |(own, _)| *own);
        let is_recent = move |time: &LoadTime| time.is_recent(now_micros) || time.is_recent(last);
        self.times.iter().filter(move |(_, time)| is_recent(time)).map(|(id, _)| id)
    }

    /// Whether `self` has a load, however old, that `other` lacks.
    pub(crate) fn exceeds(&self, other: &Loads) -> bool {
        self.times.iter().any(|(id, time)| other.times.get(id) != Some(time))
    }

    /// Whether this ID is stored, however old it is.
    pub(crate) fn holds(&self, id: &str) -> bool {
        self.times.contains_key(id)
    }

    /// Adds an ID. Also removes expired IDs, so that the number of IDs follows the rate of loads.
    pub(crate) fn insert(&mut self, id: Arc<str>, time: LoadTime) {
        while let Some(id) = self.first_expired(time.own) {
            self.remove(&id);
        }
        self.set(id, time);
    }

    pub(crate) fn remove(&mut self, id: &Arc<str>) {
        if let Some(time) = self.times.get(id) {
            self.oldest_first.remove_mut(&(time.own, id.clone()));
            self.times.remove_mut(id);
        }
    }

    /// The entries for a checkpoint, oldest first. An ID whose two times differ has an entry for
    /// each time.
    pub(crate) fn save(&self) -> impl Iterator<Item = (i64, Arc<str>)> {
        self.oldest_first.iter().flat_map(|(own, id)| {
            let latest = Some(self.times[id].latest).filter(|latest| latest != own);
            [*own].into_iter().chain(latest).map(|time| (time, id.clone()))
        })
    }

    /// Loads one entry of a checkpoint. Entries come in the order of [`save`](Self::save).
    pub(crate) fn load(&mut self, id: Arc<str>, time_micros: i64) {
        let own = self.times.get(&id).map_or(time_micros, |time| time.own);
        self.set(id, LoadTime { own, latest: time_micros });
    }

    fn set(&mut self, id: Arc<str>, time: LoadTime) {
        self.remove(&id);
        self.times.insert_mut(id.clone(), time);
        self.oldest_first.insert_mut((time.own, id));
        debug_assert!(self.times.size() == self.oldest_first.size(), "both indexes hold each ID");
    }

    fn first_expired(&self, now_micros: i64) -> Option<Arc<str>> {
        let (own, id) =
            self.oldest_first.first().filter(|(_, id)| !self.contains(id, now_micros))?;
        let (agreed, _) = self.oldest_first.iter().nth_back(LATER_LOADS - 1)?;
        (agreed.saturating_sub(*own) > RETENTION_MICROS).then(|| id.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_of_ids_follows_the_rate_of_loads() {
        let mut loads = Loads::default();
        for hour in 0..5000 {
            let own = hour * 3_600_000_000;
            loads.insert(hour.to_string().into(), LoadTime { own, latest: own });
        }
        assert_eq!(loads.times.size(), 7 * 24 + 1 + LATER_LOADS);
    }
}
