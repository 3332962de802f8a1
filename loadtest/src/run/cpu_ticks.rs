//! How this machine's CPUs spent their time.

/// Clock ticks since boot, summed over some CPUs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTicks {
    pub total: u64,
    pub idle: u64,
    /// Programs ran, in their own code or in system calls. Interrupts are not counted.
    pub in_programs: u64,
    /// The host ran something else while this virtual machine had work.
    pub stolen: u64,
}

impl CpuTicks {
    /// Returns `None` where the system does not tell.
    pub fn of(cpus: &[usize]) -> Option<Self> {
        Self::parse(&std::fs::read_to_string("/proc/stat").ok()?, cpus)
    }

    /// procfs is no use here: it drops the CPU numbers, and its positions shift past one that is offline.
    fn parse(stat: &str, cpus: &[usize]) -> Option<Self> {
        let mut sum = Self::default();
        for line in stat.lines() {
            let mut words = line.split_whitespace();
            let number = words.next().and_then(|name| name.strip_prefix("cpu")?.parse().ok());
            if number.is_some_and(|number| cpus.contains(&number)) {
                // user, nice, system, idle, iowait, irq, softirq, steal
                let ticks: Vec<u64> = words.take(8).map_while(|word| word.parse().ok()).collect();
                let [user, nice, system, idle, iowait, _, _, steal] = ticks[..] else {
                    return None;
                };
                sum.total += ticks.iter().sum::<u64>();
                sum.idle += idle + iowait;
                sum.in_programs += user + nice + system;
                sum.stolen += steal;
            }
        }
        (sum.total > 0).then_some(sum)
    }

    /// One kind's share of the ticks since `earlier`.
    pub fn pct_since(self, earlier: Self, kind: fn(Self) -> u64) -> Option<f64> {
        let total = self.total.checked_sub(earlier.total).filter(|&ticks| ticks > 0)?;
        Some(100.0 * kind(self).saturating_sub(kind(earlier)) as f64 / total as f64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steal_is_a_share_of_the_cores_in_use() {
        let stat = |steal: u64| {
            let text = format!(
                "cpu  9 9 9 9 9 9 9 9 0 0\ncpu0 1 0 0 0 0 0 0 99 0 0\n\
                 cpu2 {} 0 0 10 0 0 0 {steal} 7 0\nintr 5 5\n",
                5 * steal
            );
            CpuTicks::parse(&text, &[2]).unwrap()
        };
        let pct = stat(300).pct_since(stat(100), |ticks| ticks.stolen).unwrap();
        assert_eq!(format!("{pct:.1}"), "16.7");
        assert_eq!(stat(1).pct_since(stat(1), |ticks| ticks.stolen), None);
    }
}
