//! Stands in for libc's file calls, so that a test can watch, hold or fail those in its folder.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_long, c_uint, c_void};
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syscall {
    Open { for_writing: bool },
    Write,
    Sync,
    WriteOut { bytes: i64 },
    ReadCached,
}

/// Gets the call and the file's name, and returns an `errno` to fail with.
type Rule = Arc<dyn Fn(Syscall, &str) -> Option<c_int> + Send + Sync>;

/// Makes `ReadCached` return 0, as Linux 5.9 does for a cold page.
pub const NO_BYTES: c_int = 0;

static RULES: RwLock<Vec<(PathBuf, Rule)>> = RwLock::new(Vec::new());

/// The rule holds until this is dropped.
#[must_use]
pub struct Faults(Rule);

impl Faults {
    pub fn new(
        folder: PathBuf,
        rule: impl Fn(Syscall, &str) -> Option<c_int> + Send + Sync + 'static,
    ) -> Self {
        let rule: Rule = Arc::new(rule);
        RULES.write().unwrap().push((folder.canonicalize().unwrap(), rule.clone()));
        Self(rule)
    }
}

impl Drop for Faults {
    fn drop(&mut self) {
        RULES.write().unwrap().retain(|(_, rule)| !Arc::ptr_eq(rule, &self.0));
    }
}

/// Fails writes with `ENOSPC` once the files in `folder` have so many bytes, whoever wrote them.
/// As on a real disk, a file can still be overwritten.
pub fn small_volume(folder: &Path, bytes: u64) -> Faults {
    let its_folder = folder.to_owned();
    Faults::new(folder.to_owned(), move |call, name| {
        let size = |path: PathBuf| path.metadata().map_or(0, |file| file.len());
        let used =
            || its_folder.read_dir().unwrap().flatten().map(|file| size(file.path())).sum::<u64>();
        let grows = call == Syscall::Write && END_OF_WRITE.get() > size(its_folder.join(name));
        (grows && used() >= bytes).then_some(libc::ENOSPC)
    })
}

thread_local! {
    /// Where in its file the present write ends.
    static END_OF_WRITE: Cell<u64> = const { Cell::new(0) };
}

fn note_write(bytes: usize, at: i64) -> Syscall {
    END_OF_WRITE.set(at as u64 + bytes as u64);
    Syscall::Write
}

fn intercept(call: Syscall, path: &Path, real: impl FnOnce() -> c_long) -> c_long {
    if let Syscall::WriteOut { .. } = call {
        // A slow device, so that the steps stay small, whichever test has run before.
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    let rule = RULES.read().unwrap().iter().find(|it| path.parent() == Some(&it.0)).cloned();
    match rule.and_then(|(_, rule)| rule(call, path.file_name()?.to_str()?)) {
        None => real(),
        Some(NO_BYTES) => 0,
        Some(errno) => {
            // SAFETY: it points to this thread's `errno`.
            unsafe { *libc::__errno_location() = errno };
            -1
        }
    }
}

/// Defines a libc function whose first argument is a descriptor.
macro_rules! replace {
    ($name:ident($($argument:ident: $type:ty),*), $call:expr, $number:ident($($passed:expr),*)) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(file: c_int, $($argument: $type),*) -> c_long {
            let path = std::fs::read_link(format!("/proc/self/fd/{file}")).unwrap_or_default();
            // SAFETY: these are the caller's own arguments.
            let real = || unsafe { libc::syscall(libc::$number, file, $($passed),*) };
            intercept($call, &path, real)
        }
    };
}

replace! { fsync(), Syscall::Sync, SYS_fsync() }
replace! { fdatasync(), Syscall::Sync, SYS_fdatasync() }
replace! {
    pwrite64(from: *const c_void, bytes: usize, at: i64),
    note_write(bytes, at), SYS_pwrite64(from, bytes, at)
}
replace! {
    sync_file_range(at: i64, bytes: i64, flags: c_uint),
    Syscall::WriteOut { bytes }, SYS_sync_file_range(at, bytes, flags)
}
// Without its flags: a page is cold only if the test says so, on any file system.
replace! {
    preadv2(to: *const c_void, parts: c_int, at: i64, _flags: c_int),
    Syscall::ReadCached, SYS_preadv(to, parts, at, 0_i64)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_uint) -> c_long {
    // SAFETY: these are the caller's own arguments.
    unsafe {
        let call = Syscall::Open { for_writing: flags & libc::O_ACCMODE != libc::O_RDONLY };
        let real = || libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode);
        intercept(call, Path::new(&*CStr::from_ptr(path).to_string_lossy()), real)
    }
}
