//! Keeps the C library from holding on to memory that we have freed.

/// Call it before any thread starts.
///
/// glibc gives each thread an arena, and what is freed in one is not reused in another. The tracker's task moves
/// from thread to thread, so each arena would grow to its peak.
pub fn use_one_arena() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes two integers, and no other thread is allocating.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
