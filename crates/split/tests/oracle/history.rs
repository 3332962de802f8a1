//! Random histories.

use rand_pcg::Pcg64Mcg;
use rand_pcg::rand_core::{Rng, SeedableRng};

use crate::actor::{DATABASES, Request};

pub const OUTSIDER: usize = 2;
pub const KINDS_OF_STEP: usize = 12;
const STEPS: usize = 120;
/// Room for the WAL of plain SQLite, and not for twice that.
const SMALL_VOLUME_BYTES: u64 = 7 << 20;

/// The first number is that of the process.
#[derive(Debug)]
pub enum Step {
    Read(usize, Request),
    Write(usize, Request),
    ChangeSchema(usize, Request),
    /// Many commits that overwrite one large row.
    Churn(usize, Request),
    HoldRead(Request),
    Disconnect(Request),
    Close(usize, Request),
    Exit(usize),
    Kill(usize),
    /// All three write at once. One may be killed after so many acknowledgements.
    Race {
        kill: Option<(usize, usize)>,
    },
    /// Both users of the library start together, with one more migration.
    Deploy,
    /// All exit, and each file is read without its WAL.
    CopyFiles,
}

pub struct History {
    pub volume_bytes: Option<u64>,
    pub steps: Vec<Step>,
}

impl History {
    pub fn new(seed: u64) -> Self {
        let mut random = Pcg64Mcg::seed_from_u64(seed);
        let mut below = |bound: usize| random.next_u32() as usize % bound;
        let is_small = seed % 4 == 3;
        // Each history leaves some kinds of step out, so that a common fault hides no rare one.
        let changes_schema = below(2) == 0;
        let restarts = below(2) == 0;
        let mut columns = [2; DATABASES];
        let mut steps = Vec::new();
        for id in 0..STEPS {
            let db = below(DATABASES);
            let user = below(2);
            let anyone = below(3);
            let values = vec![id.to_string(); columns[db]].join(", ");
            let step = match below(100) {
                0..22 => Step::Read(anyone, Request::Read(db)),
                22..62 => Step::Write(
                    anyone,
                    Request::Write(db, format!("INSERT INTO t VALUES ({values})")),
                ),
                62..68 if changes_schema => {
                    columns[db] += 1;
                    Step::ChangeSchema(
                        anyone,
                        Request::Maintain(db, format!("ALTER TABLE t ADD c{id}")),
                    )
                }
                68..76 => Step::HoldRead(Request::HoldRead(db)),
                76..88 => Step::Disconnect(Request::Close(db)),
                88..90 => Step::Close(user, Request::Close(db)),
                90..92 if restarts => Step::Exit(anyone),
                92..94 if restarts => Step::Kill(anyone),
                94..96 if !is_small => {
                    Step::Race { kill: (below(2) == 0).then(|| (anyone, below(30))) }
                }
                96 if restarts => Step::Deploy,
                97 if restarts => Step::CopyFiles,
                98..100 if is_small => {
                    // A reader that holds on would fill the volume under plain SQLite too.
                    steps.push(Step::Disconnect(Request::Close(0)));
                    Step::Churn(user, Request::Churn)
                }
                _ => Step::Write(
                    user,
                    Request::Write(db, format!("DELETE FROM t WHERE id % 7 = {}", id % 7)),
                ),
            };
            steps.push(step);
        }
        steps.push(Step::CopyFiles);
        Self { volume_bytes: is_small.then_some(SMALL_VOLUME_BYTES), steps }
    }
}
