//! The IDs of a table's recent loads.
//!
//! Forgetting one too soon lets a job load its rows twice. So no wrong clock may cause that, whether
//! it dates the load itself or another commit.

use std::sync::Arc;

use rpds::{RedBlackTreeMapSync as Map, RedBlackTreeSetSync as Set};

/// How long an ID is remembered: a week.
const RETENTION_MICROS: i64 = 7 * 24 * 3600 * 1_000_000;

/// An ID is removed only once this many later loads agree that its week is over.
const WITNESSES: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Loads {
    times: Map<Arc<str>, LoadTime>,
    /// By their own times.
    oldest_first: Set<(i64, Arc<str>)>,
}

/// When a load was committed, in microseconds. The two differ if some clock was wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoadTime {
    /// By the clock of its own commit.
    pub(crate) own: i64,
    /// The latest time of any commit up to it.
    pub(crate) latest: i64,
}

impl LoadTime {
    /// If `latest` is far in the future, it was a fast clock's. Otherwise `own` may be a slow one's.
    fn is_recent(self, now_micros: i64) -> bool {
        now_micros.saturating_sub(self.own) <= RETENTION_MICROS
            || now_micros.abs_diff(self.latest) <= RETENTION_MICROS as u64
    }
}

impl Loads {
    pub(crate) fn contains(&self, id: &str, now_micros: i64) -> bool {
        self.times.get(id).is_some_and(|time| time.is_recent(now_micros))
    }

    /// The IDs that a restore of this version brings back: those that are recent now, or were at the
    /// last of the loads. So the restorer's clock cannot lose one.
    pub(crate) fn to_restore(&self, now_micros: i64) -> impl Iterator<Item = &Arc<str>> {
        let last = self.oldest_first.last().map_or(now_micros, |(own, _)| *own);
        let is_recent = move |time: &LoadTime| time.is_recent(now_micros) || time.is_recent(last);
        self.times.iter().filter(move |(_, time)| is_recent(time)).map(|(id, _)| id)
    }

    /// Whether it holds a load, however old, that `other` does not.
    pub(crate) fn exceeds(&self, other: &Loads) -> bool {
        self.times.iter().any(|(id, time)| other.times.get(id) != Some(time))
    }

    /// Whether it holds this ID, however old.
    pub(crate) fn holds(&self, id: &str) -> bool {
        self.times.contains_key(id)
    }

    /// Also removes the IDs that have expired, so that their number follows the rate of loads.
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

    /// The entries of a checkpoint, oldest first. An ID whose two times differ has one for each.
    pub(crate) fn save(&self) -> impl Iterator<Item = (i64, Arc<str>)> {
        self.oldest_first.iter().flat_map(|(own, id)| {
            let latest = Some(self.times[id].latest).filter(|latest| latest != own);
            [*own].into_iter().chain(latest).map(|time| (time, id.clone()))
        })
    }

    /// Takes in the next entry that [`save`](Self::save) gave.
    pub(crate) fn load(&mut self, id: Arc<str>, time_micros: i64) {
        let own = self.times.get(&id).map_or(time_micros, |time| time.own);
        self.set(id, LoadTime { own, latest: time_micros });
    }

    fn set(&mut self, id: Arc<str>, time: LoadTime) {
        self.remove(&id);
        self.times.insert_mut(id.clone(), time);
        self.oldest_first.insert_mut((time.own, id));
    }

    fn first_expired(&self, now_micros: i64) -> Option<Arc<str>> {
        let (own, id) =
            self.oldest_first.first().filter(|(_, id)| !self.contains(id, now_micros))?;
        let (witnessed, _) = self.oldest_first.iter().nth_back(WITNESSES - 1)?;
        (witnessed.saturating_sub(*own) > RETENTION_MICROS).then(|| id.clone())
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
        assert_eq!(loads.times.size(), 7 * 24 + 1 + WITNESSES);
    }
}
