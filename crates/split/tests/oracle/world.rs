//! One folder, and the three processes that use it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use sqlite_split::rusqlite::{self, Connection};
use tempfile::TempDir;

use crate::actor::{ACKNOWLEDGED, ANSWER, Answer, DATABASES, ROLE, Request, Role, contents};
use crate::history::{OUTSIDER, Step};

const WRITES_PER_RACER: usize = 36;

struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Process {
    fn start(role: &Role) -> Self {
        let test = std::thread::current().name().unwrap().to_owned();
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", &test, "--nocapture", "--include-ignored"])
            .env(ROLE, serde_json::to_string(role).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child }
    }

    fn send(&mut self, request: &Request) {
        let line = serde_json::to_string(request).unwrap();
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// Collects the acknowledged ids, and kills the process once there are `kill_after` of them.
    fn receive(&mut self, acknowledged: &mut Vec<usize>, kill_after: Option<usize>) -> Answer {
        for line in (&mut self.output).lines().map(Result::unwrap) {
            if let Some((_, answer)) = line.split_once(ANSWER) {
                return serde_json::from_str(answer).unwrap();
            }
            acknowledged
                .extend(line.split_once(ACKNOWLEDGED).map(|it| it.1.parse::<usize>().unwrap()));
            if kill_after.is_some_and(|count| acknowledged.len() > count) {
                self.child.kill().unwrap();
            }
        }
        kill_after.map(|_| String::new()).ok_or_else(|| "the process died".to_owned())
    }

    fn answer(&mut self) -> Answer {
        self.receive(&mut Vec::new(), None)
    }

    fn exit(&mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.child.wait().unwrap();
    }
}

pub struct World {
    processes: [Option<Process>; 3],
    uses_library: bool,
    volume_bytes: Option<u64>,
    version: usize,
    raced_ids: usize,
    /// The raced ids whose writes returned `Ok`.
    acknowledged: Vec<usize>,
    folder: TempDir,
}

impl World {
    pub fn new(uses_library: bool, volume_bytes: Option<u64>) -> Result<Self, String> {
        let mut world = Self {
            processes: Default::default(),
            uses_library,
            volume_bytes,
            version: 0,
            raced_ids: 0,
            acknowledged: Vec::new(),
            folder: TempDir::new().unwrap(),
        };
        world.open_all(&[0])?;
        Ok(world)
    }

    fn process(&mut self, number: usize) -> &mut Process {
        let role = Role {
            folder: self.folder.path().to_owned(),
            uses_library: self.uses_library && number != OUTSIDER,
            version: self.version,
            volume_bytes: self.volume_bytes,
        };
        self.processes[number].get_or_insert_with(|| Process::start(&role))
    }

    fn exit(&mut self, number: usize) {
        self.processes[number].take().iter_mut().for_each(Process::exit);
    }

    /// These processes open each database at the same moment.
    fn open_all(&mut self, numbers: &[usize]) -> Answer {
        for db in 0..DATABASES {
            numbers.iter().for_each(|&number| self.process(number).send(&Request::Open(db)));
            numbers.iter().try_for_each(|&number| self.process(number).answer().map(drop))?;
        }
        Ok(String::new())
    }

    fn ask(&mut self, number: usize, request: &Request) -> Answer {
        self.process(number).send(request);
        self.process(number).answer()
    }

    pub fn run(&mut self, step: &Step) -> Answer {
        match step {
            Step::Read(number, request)
            | Step::Write(number, request)
            | Step::ChangeSchema(number, request)
            | Step::Churn(number, request)
            | Step::Close(number, request) => return self.ask(*number, request),
            Step::HoldRead(request) | Step::Disconnect(request) => {
                return self.ask(OUTSIDER, request);
            }
            Step::Exit(number) => self.exit(*number),
            Step::Kill(number) => self.processes[*number] = None,
            Step::Race { kill } => self.race(*kill)?,
            Step::Deploy => {
                (0..OUTSIDER).for_each(|number| self.exit(number));
                self.version += 1;
                return self.open_all(&[0, 1]);
            }
            Step::CopyFiles => return self.copy_files(),
        }
        Ok(String::new())
    }

    fn race(&mut self, kill: Option<(usize, usize)>) -> Result<(), String> {
        for number in 0..3 {
            let ids = (self.raced_ids..).take(WRITES_PER_RACER).collect();
            self.raced_ids += WRITES_PER_RACER;
            self.process(number).send(&Request::Race(ids));
        }
        // The victim is heard first, so that the others are still writing when it dies.
        let first = kill.map_or(0, |(victim, _)| victim);
        for number in (first..first + 3).map(|number| number % 3) {
            let kill_after = kill.filter(|(victim, _)| *victim == number).map(|(_, count)| count);
            let mut acknowledged = Vec::new();
            self.process(number).receive(&mut acknowledged, kill_after)?;
            self.acknowledged.extend(acknowledged);
            self.processes[number].take_if(|_| kill_after.is_some());
        }
        Ok(())
    }

    /// The last to exit has used every database, so no WAL of a killed process may stay.
    fn copy_files(&mut self) -> Answer {
        self.open_all(&[0])?;
        (0..3).rev().for_each(|number| self.exit(number));
        let copies = TempDir::new().unwrap();
        let read_copy = |db: usize| {
            let copy = copies.path().join(db.to_string());
            std::fs::copy(self.folder.path().join(db.to_string()), &copy).unwrap();
            let connection = Connection::open(copy).unwrap();
            self.check(db, &connection)?;
            contents(&connection).map_err(|error| error.to_string())
        };
        (0..DATABASES).map(read_copy).collect()
    }

    pub fn check_integrity(mut self) -> Result<(), String> {
        self.processes = Default::default();
        let open = |db: usize| Connection::open(self.folder.path().join(db.to_string())).unwrap();
        (0..DATABASES).try_for_each(|db| self.check(db, &open(db)))
    }

    fn check(&self, db: usize, connection: &Connection) -> Result<(), String> {
        let find_fault = || -> rusqlite::Result<Option<String>> {
            let report: String =
                connection.query_row("PRAGMA integrity_check", [], |row| row.get(0))?;
            let mut select = connection.prepare("SELECT 1 FROM raced WHERE id = ?1")?;
            for &id in self.acknowledged.iter().filter(|&id| id % DATABASES == db) {
                if !select.exists([id as i64])? {
                    return Ok(Some(format!("the acknowledged write {id} is lost")));
                }
            }
            Ok(Some(report).filter(|report| report != "ok"))
        };
        find_fault().map_err(|error| error.to_string())?.map_or(Ok(()), Err)
    }
}
