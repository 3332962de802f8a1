//! The hooks on an open file. Each passes its call on unchanged, and returns the real answer.
//!
//! SQLite calls them with the pointers that its VFS interface promises, and never calls one file's
//! methods from two threads at once. Each `unsafe` block relies on that.

use std::ffi::{c_char, c_int, c_void};
use std::sync::OnceLock;

use super::ffi::{self, File, IoMethods};
use super::recorder;
use super::storage::FileState;
use super::thread::{self, Thread};
use crate::event::ConnectionId;
use crate::format::record::Activity;

/// The file control by which a new connection tells its file its id, in a [`Handshake`]. A VFS on
/// top passes it down.
pub(super) const HANDSHAKE: c_int = 0x5245_4301;

#[repr(C)]
pub(super) struct Handshake {
    pub connection: ConnectionId,
    /// The file answers with the name of its VFS.
    pub vfs_name: *const c_char,
}

/// The hooks' own state, which follows the real file in the same allocation.
struct Hooks {
    methods: IoMethods,
    real: IoMethods,
    vfs_name: *const c_char,
    state: FileState,
}

static HOOKS_OFFSET: OnceLock<usize> = OnceLock::new();

/// The room for a file with its hooks. Every VFS that is shadowed must have files of one size.
pub(super) fn bytes_with_hooks(real_bytes: c_int) -> Option<c_int> {
    let offset = (real_bytes as usize).next_multiple_of(align_of::<Hooks>());
    (*HOOKS_OFFSET.get_or_init(|| offset) == offset)
        .then_some((offset + size_of::<Hooks>()) as c_int)
}

fn hooks_of(file: *mut File) -> *mut Hooks {
    file.wrapping_byte_add(HOOKS_OFFSET.get().copied().unwrap_or_default()).cast()
}

/// # Safety
/// `file` is open, and has the room that [`bytes_with_hooks`] gave.
pub(super) unsafe fn hook(file: *mut File, state: FileState, vfs_name: *const c_char) {
    // SAFETY: as the caller promises. The VFS for Unix has all fields in every version of its methods.
    unsafe {
        let real = *(*file).methods;
        let mut methods = real;
        methods.close = close;
        methods.read = read;
        methods.write = write;
        methods.sync = sync;
        methods.lock = lock;
        methods.unlock = unlock;
        methods.control = control;
        methods.shm_lock = real.shm_lock.and(Some(shm_lock));
        let hooks = hooks_of(file);
        hooks.write(Hooks { methods, real, vfs_name, state });
        (*file).methods = &raw const (*hooks).methods;
    }
}

/// # Safety
/// `file` is hooked and open, and the result is used only within one of its methods.
unsafe fn parts<'a>(file: *mut File) -> (&'a IoMethods, &'a mut FileState) {
    let hooks = hooks_of(file);
    // SAFETY: as the caller promises.
    unsafe { (&(*hooks).real, &mut (*hooks).state) }
}

/// Makes the call, and then tells the thread when it began.
#[inline]
fn timed(call: impl FnOnce() -> c_int, note: impl FnOnce(&mut Thread, u64)) -> c_int {
    let start_ns = recorder::active().map(|recorder| recorder.now_ns());
    let code = call();
    start_ns.and_then(|start_ns| thread::with(|thread| note(thread, start_ns)));
    code
}

unsafe extern "C" fn close(file: *mut File) -> c_int {
    // SAFETY: see the module's comment. SQLite does not use a file after closing it.
    unsafe {
        let code = ((*hooks_of(file)).real.close)(file);
        hooks_of(file).drop_in_place();
        code
    }
}

unsafe extern "C" fn read(file: *mut File, to: *mut c_void, bytes: c_int, at: i64) -> c_int {
    // SAFETY: see the module's comment.
    let call = || unsafe { (parts(file).0.read)(file, to, bytes, at) };
    timed(call, |thread, start_ns| thread.on_transfer(start_ns, false))
}

unsafe extern "C" fn write(file: *mut File, from: *mut c_void, bytes: c_int, at: i64) -> c_int {
    // SAFETY: see the module's comment.
    let (real, state) = unsafe { parts(file) };
    // SAFETY: as above.
    let call = || unsafe { (real.write)(file, from, bytes, at) };
    timed(call, |thread, start_ns| thread.on_transfer(start_ns, state.connection != 0))
}

unsafe extern "C" fn sync(file: *mut File, flags: c_int) -> c_int {
    // SAFETY: see the module's comment.
    let (real, state) = unsafe { parts(file) };
    // SAFETY: as above.
    let call = || unsafe { (real.sync)(file, flags) };
    timed(call, |thread, start_ns| thread.on_sync(state, start_ns))
}

unsafe extern "C" fn lock(file: *mut File, level: c_int) -> c_int {
    // SAFETY: see the module's comment.
    let (real, state) = unsafe { parts(file) };
    // SAFETY: as above.
    let code = unsafe { (real.lock)(file, level) };
    thread::with(|thread| match code & 0xff {
        ffi::BUSY => thread.on_refusal(state, level),
        ffi::OK => {
            thread.on_lock(level);
            match level {
                ffi::LOCK_SHARED => thread.on_read_lock(state),
                ffi::LOCK_RESERVED => thread.on_write_lock(state, Activity::JournalWriteLock),
                _ => {}
            }
        }
        _ => {}
    });
    code
}

unsafe extern "C" fn unlock(file: *mut File, level: c_int) -> c_int {
    // SAFETY: see the module's comment.
    let (real, state) = unsafe { parts(file) };
    thread::with(|thread| thread.on_write_unlock(state));
    // SAFETY: as above.
    unsafe { (real.unlock)(file, level) }
}

unsafe extern "C" fn shm_lock(file: *mut File, first: c_int, count: c_int, flags: c_int) -> c_int {
    // SAFETY: see the module's comment.
    let (real, state) = unsafe { parts(file) };
    // SAFETY: as above. A file has this hook only if it has the real method.
    let call = || unsafe { real.shm_lock.unwrap_unchecked()(file, first, count, flags) };
    let exclusive = (flags & ffi::SHM_EXCLUSIVE != 0).then_some((first, count));
    if flags & ffi::SHM_UNLOCK != 0 {
        match exclusive {
            Some((ffi::WAL_WRITE_LOCK, 1)) => thread::with(|thread| thread.on_write_unlock(state)),
            Some((ffi::WAL_CHECKPOINT_LOCK, 1)) => {
                thread::with(|thread| thread.end_checkpoint(state))
            }
            _ => None,
        };
        return call();
    }
    let code = call();
    thread::with(|thread| match (exclusive, code & 0xff) {
        (None, ffi::OK) => thread.on_read_lock(state),
        (Some((ffi::WAL_WRITE_LOCK, 1)), ffi::BUSY) => thread.on_refusal(state, ffi::LOCK_RESERVED),
        (Some((ffi::WAL_WRITE_LOCK, 1)), ffi::OK) => {
            thread.on_lock(ffi::LOCK_RESERVED);
            thread.on_write_lock(state, Activity::WalWriteLock);
        }
        (Some((ffi::WAL_CHECKPOINT_LOCK, 1)), ffi::OK) => thread.begin_checkpoint(state),
        _ => {}
    });
    code
}

unsafe extern "C" fn control(file: *mut File, operation: c_int, data: *mut c_void) -> c_int {
    let hooks = hooks_of(file);
    // SAFETY: see the module's comment. Only this crate sends the operation, with a `Handshake`.
    unsafe {
        if operation != HANDSHAKE {
            return ((*hooks).real.control)(file, operation, data);
        }
        let handshake = &mut *data.cast::<Handshake>();
        (*hooks).state.connection = handshake.connection;
        handshake.vfs_name = (*hooks).vfs_name;
    }
    ffi::OK
}
