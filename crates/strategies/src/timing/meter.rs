//! Divides a stretch of one thread's time: on the CPU, asleep, or waiting for a core.

use std::cell::Cell;
use std::ops::Range;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use super::{Cause, RESOLUTION, Stages};

/// A thread that also slept is taken to have lost at most this much to each preemption.
const MAX_PREEMPTION: Duration = Duration::from_millis(10);
const MAX_ROUGH_USES: u8 = 16;

thread_local! {
    static LAST_READING: Cell<Option<Reading>> = const { Cell::new(None) };
    /// How often the thread has slept on purpose, and for how long.
    static KNOWN_SLEEPS: Cell<(u32, Stages)> = const { Cell::new((0, Stages::NONE)) };
}

/// Tells the meters of this thread that it is about to sleep, and why.
pub fn note_sleep(cause: Cause, time: Duration) {
    let (count, mut stages) = KNOWN_SLEEPS.get();
    stages[cause] += time;
    KNOWN_SLEEPS.set((count.wrapping_add(1), stages));
}

/// A stretch of one thread's time, divided among its causes.
pub struct Span {
    pub time: Range<Instant>,
    pub stages: Stages,
}

impl Span {
    pub fn length(&self) -> Duration {
        self.time.end - self.time.start
    }

    /// Returns the cause to charge to the calls that waited during this span. A holder that lacked
    /// a core, or was itself locked out by a write, has only passed that wait on.
    pub fn blocking_cause(&self, is_write: bool) -> Cause {
        let is_most = |cause| self.length() >= RESOLUTION && self.stages[cause] > self.length() / 2;
        if is_most(Cause::Cpu) {
            Cause::Cpu
        } else if is_write || is_most(Cause::Write) {
            Cause::Write
        } else {
            Cause::Reads
        }
    }
}

/// A meter must finish on the thread on which it started.
pub struct Meter {
    pub started: Instant,
    before: Reading,
    known_sleeps: (u32, Stages),
}

impl Meter {
    pub fn start() -> Self {
        let started = Instant::now();
        // A reading takes two system calls. A recent reading will do.
        let recent = LAST_READING.get().filter(|reading| started - reading.at < RESOLUTION);
        Self::since(recent, started)
    }

    /// Starts from an older reading. This suits calls at a high rate, which are spread over too
    /// many threads to find a recent reading. The thread has mostly been idle since its last
    /// reading, so a lack of cores still shows.
    pub fn start_roughly() -> Self {
        let reused = LAST_READING.get().filter(|reading| reading.uses < MAX_ROUGH_USES);
        let reused = reused.map(|reading| Reading { uses: reading.uses + 1, ..reading });
        LAST_READING.set(reused);
        Self::since(reused, Instant::now())
    }

    fn since(reading: Option<Reading>, started: Instant) -> Self {
        let before = reading.unwrap_or_else(|| Reading::take(started));
        Self { started, before, known_sleeps: KNOWN_SLEEPS.get() }
    }

    pub fn finish(self) -> Span {
        let time = self.started..Instant::now();
        let length = time.end - time.start;
        if length < RESOLUTION {
            return Span { time, stages: Stages::of(Cause::Sql, length) };
        }
        let after = Reading::take(time.end);
        let (sleeps, slept) = KNOWN_SLEEPS.get();
        let mut stages = Stages::NONE;
        for (cause, total) in slept.iter() {
            stages[cause] = (total - self.known_sleeps.1[cause]).min(length - stages.total());
        }
        stages[Cause::Sql] = after.cpu.saturating_sub(self.before.cpu).min(length - stages.total());
        let unexplained = length - stages.total();
        stages += match self.before.events.zip(after.events) {
            Some((before, after)) => {
                after.since(before, sleeps.wrapping_sub(self.known_sleeps.0)).divide(unexplained)
            }
            None => Stages::of(Cause::Other, unexplained),
        };
        Span { time, stages }
    }
}

/// The thread's CPU time and the kernel's counters at one moment.
#[derive(Clone, Copy)]
struct Reading {
    at: Instant,
    /// How many meters [`Meter::start_roughly`] has started from this reading.
    uses: u8,
    cpu: Duration,
    /// The events are `None` where the system does not count them for each thread.
    events: Option<Events>,
}

impl Reading {
    fn take(at: Instant) -> Self {
        let cpu = clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default();
        let reading = Self { at, uses: 0, cpu, events: Events::of_this_thread() };
        LAST_READING.set(Some(reading));
        reading
    }
}

#[derive(Clone, Copy)]
struct Events {
    sleeps: u32,
    preemptions: u32,
    /// The blocks that the thread read from a device, or dirtied for one.
    blocks: u32,
}

impl Events {
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code)]
    fn of_this_thread() -> Option<Self> {
        // SAFETY: the struct holds only integers, and the call writes nothing but that struct.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            (libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0).then_some(usage)
        }?;
        Some(Self {
            sleeps: usage.ru_nvcsw as u32,
            preemptions: usage.ru_nivcsw as u32,
            blocks: (usage.ru_inblock + usage.ru_oublock + usage.ru_majflt) as u32,
        })
    }

    #[cfg(not(target_os = "linux"))]
    fn of_this_thread() -> Option<Self> {
        None
    }

    fn since(self, before: Self, known_sleeps: u32) -> Self {
        Self {
            sleeps: self.sleeps.wrapping_sub(before.sleeps).saturating_sub(known_sleeps),
            preemptions: self.preemptions.wrapping_sub(before.preemptions),
            blocks: self.blocks.wrapping_sub(before.blocks),
        }
    }

    /// A thread that never slept can only have waited for a core. For one that slept and was
    /// preempted too, the kernel gives counts and no times, so that division is an estimate.
    fn divide(self, off_cpu: Duration) -> Stages {
        if self.sleeps == 0 {
            return Stages::of(Cause::Cpu, off_cpu);
        }
        let preemptions = f64::from(self.preemptions);
        let sleeps = f64::from(self.sleeps);
        let (preempted, sleep) = match self.blocks {
            0 => (off_cpu, Cause::Other),
            _ => (off_cpu.mul_f64(preemptions / (preemptions + sleeps)), Cause::Disk),
        };
        let mut stages = Stages::of(Cause::Cpu, preempted.min(MAX_PREEMPTION * self.preemptions));
        stages.fill(sleep, off_cpu);
        stages
    }
}
