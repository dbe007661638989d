//! Draws distinct indices and sorted offsets, on the host.

use std::collections::HashMap;

use fastrand::Rng;
use kernmark_plugin_api::{Contents, Structure, Tensor};

use crate::error::{Result, bail_input};

/// Mistakes gather at the ends of a range. So a draw of at least this many indices or lengths includes the ends.
const MIN_COUNT_FOR_ENDS: u64 = 4;

/// The tensor's whole extent, as it lies in memory.
pub fn draw(tensor: &Tensor, structure: Structure, seed: u64) -> Result<Vec<u8>> {
    let Contents::Integers(first, last) = tensor.contents else { bail_input!("`{}` has no range", tensor.name) };
    let span = last.abs_diff(first);
    let layout = &tensor.layout;
    let count = match structure {
        Structure::Distinct => layout.count(),
        _ => layout.sizes.last().copied().unwrap_or(1),
    };
    let width = tensor.data_type.bytes() as usize;
    let mut bytes = vec![0; tensor.bytes() as usize];
    let mut random = Rng::with_seed(seed);
    let mut places = layout.offsets();
    for _ in 0..layout.count().checked_div(count).unwrap_or(0) {
        let numbers = match structure {
            Structure::Distinct => distinct(&mut random, count, span).map(|all| with_ends(all, span)),
            Structure::DistinctInRows => distinct(&mut random, count, span),
            Structure::Offsets { shortest, longest } => offsets(&mut random, count - 1, span, shortest, longest),
            _ => None,
        };
        let Some(numbers) = numbers else { bail_input!("no contents of `{}` have its structure", tensor.name) };
        for (number, place) in numbers.into_iter().zip(&mut places) {
            let element = first.wrapping_add_unsigned(number).to_le_bytes();
            bytes[place as usize * width..][..width].copy_from_slice(&element[..width]);
        }
    }
    Ok(bytes)
}

/// Numbers from 0 to `last`, by the first steps of a Fisher-Yates shuffle. Only changed places are stored.
fn distinct(random: &mut Rng, count: u64, last: u64) -> Option<Vec<u64>> {
    if count - 1 > last {
        return None;
    }
    let mut moved = HashMap::new();
    let step = |place| {
        let other = random.u64(place..=last);
        let own = moved.remove(&place).unwrap_or(place);
        if other == place { own } else { moved.insert(other, own).unwrap_or(other) }
    };
    Some((0..count).map(step).collect())
}

/// Lowers the smallest of some distinct numbers to 0, and raises the largest to `last`.
fn with_ends(mut numbers: Vec<u64>, last: u64) -> Vec<u64> {
    if numbers.len() as u64 >= MIN_COUNT_FOR_ENDS {
        if let Some(smallest) = numbers.iter_mut().min() {
            *smallest = 0;
        }
        if let Some(largest) = numbers.iter_mut().max() {
            *largest = last;
        }
    }
    numbers
}

/// The boundaries of segments that cover 0 to `span`.
fn offsets(random: &mut Rng, segments: u64, span: u64, shortest: u64, longest: u64) -> Option<Vec<u64>> {
    let mut left = span.checked_sub(shortest.checked_mul(segments)?)?;
    let room = if segments == 0 { 0 } else { longest.checked_sub(shortest)? };
    if left > room.saturating_mul(segments) {
        return None;
    }
    // These are the amounts by which the segments exceed the shortest.
    let mut excesses = Vec::new();
    if segments >= MIN_COUNT_FOR_ENDS {
        if left <= room.saturating_mul(segments - 1) {
            excesses.push(0);
        }
        // A longest segment that took nearly everything would leave all the others alike.
        if room <= left / 2 {
            excesses.push(room);
            left -= room;
        }
    }
    excesses.extend(share_out(random, left, segments as usize - excesses.len(), room));
    random.shuffle(&mut excesses);
    let mut offsets = vec![0];
    for excess in excesses {
        offsets.push(offsets[offsets.len() - 1] + shortest + excess);
    }
    Some(offsets)
}

/// Cuts an amount at random places. What a share has over the limit goes to the other shares, in the same way.
fn share_out(random: &mut Rng, mut amount: u64, count: usize, limit: u64) -> Vec<u64> {
    let mut shares = vec![0; count];
    while amount > 0 {
        let open: Vec<_> = shares.iter_mut().filter(|share| **share < limit).collect();
        let mut cuts: Vec<_> = (1..open.len()).map(|_| random.u64(0..=amount)).chain([0, amount]).collect();
        cuts.sort_unstable();
        for (share, ends) in open.into_iter().zip(cuts.windows(2)) {
            let part = (ends[1] - ends[0]).min(limit - *share);
            *share += part;
            amount -= part;
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn indices_are_distinct_and_reach_both_ends(seed: u64, count in 4..40u64, spare in 0..40u64) {
            let last = count - 1 + spare;
            let numbers = with_ends(distinct(&mut Rng::with_seed(seed), count, last).unwrap(), last);
            let set = BTreeSet::from_iter(numbers);
            prop_assert_eq!((set.len() as u64, set.first(), set.last()), (count, Some(&0), Some(&last)));
        }

        #[test]
        fn offsets_cover_their_span_if_they_can(
            seed: u64, segments in 0..12u64, span in 0..100u64, shortest in 0..4u64, room in 0..20u64,
        ) {
            let longest = shortest + room;
            let drawn = offsets(&mut Rng::with_seed(seed), segments, span, shortest, longest);
            prop_assert_eq!(drawn.is_some(), (segments * shortest..=segments * longest).contains(&span));
            if let Some(drawn) = drawn {
                prop_assert_eq!((drawn.len() as u64, drawn[0], drawn[segments as usize]), (segments + 1, 0, span));
                prop_assert!(drawn.windows(2).all(|ends| (shortest..=longest).contains(&(ends[1] - ends[0]))));
            }
        }
    }

    #[test]
    fn every_permutation_is_drawn() {
        let drawn: BTreeSet<_> = (0..400).map(|seed| distinct(&mut Rng::with_seed(seed), 4, 3)).collect();
        assert_eq!(drawn.len(), 24);
    }
}
