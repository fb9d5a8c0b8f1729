//! Randomness without state: every value is a hash of a seed and a key, so any instant can be computed alone.

/// The lowest and the highest value of a drawn parameter.
pub type Range = (f64, f64);

#[derive(Clone, Copy, Debug, Default)]
pub struct Noise(u64);

impl Noise {
    pub fn new(seed: u64) -> Noise {
        Noise(seed).at(0)
    }

    /// An independent source for `key`, by the SplitMix64 mixing function.
    #[inline]
    pub fn at(self, key: i64) -> Noise {
        let mut bits = self.0.wrapping_add((key as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Noise(bits ^ (bits >> 31))
    }

    /// An independent source for `name`. Named draws stay the same when others are added.
    pub fn of(self, name: &str) -> Noise {
        name.bytes().fold(self.at(-1), |noise, byte| noise.at(byte.into()))
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// Uniform from 0 up to 1.
    #[inline]
    pub fn unit(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Uniform from -1 up to 1.
    #[inline]
    pub fn signed(self) -> f64 {
        2.0 * self.unit() - 1.0
    }

    /// Close to normal, with mean 0 and deviation 1, but never beyond 3.5.
    #[inline]
    pub fn bell(self) -> f64 {
        let sum: u32 = (0..4).map(|part| u32::from((self.0 >> (16 * part)) as u16)).sum();
        (f64::from(sum) / 65_535.0 - 2.0) * 1.732
    }

    pub fn within(self, (low, high): Range) -> f64 {
        low + (high - low) * self.unit()
    }

    /// Uniform in the logarithm, for ranges that span orders of magnitude.
    pub fn log_within(self, (low, high): Range) -> f64 {
        low * (high / low).powf(self.unit())
    }

    pub fn chance(self, probability: f64) -> bool {
        self.unit() < probability
    }

    pub fn below(self, count: usize) -> usize {
        (self.unit() * count as f64) as usize
    }

    pub fn pick<T: Copy>(self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A continuous curve between -1 and 1 that turns at every whole `x`, for `x` of 0 and more.
    #[inline]
    pub fn wander(self, x: f64) -> f64 {
        let whole = x as i64;
        let (from, to) = (self.at(whole).signed(), self.at(whole + 1).signed());
        from + (to - from) * (x - whole as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bell_has_mean_zero_and_deviation_one() {
        let values: Vec<f64> = (0..20_000).map(|key| Noise::new(7).at(key).bell()).collect();
        let mean = values.iter().sum::<f64>() / 20_000.0;
        let variance = values.iter().map(|value| value * value).sum::<f64>() / 20_000.0;
        assert!(mean.abs() < 0.02 && (variance - 1.0).abs() < 0.03, "{mean} {variance}");
    }
}
