//! Keeps the C library from holding on to memory that we have freed.

/// Returns the memory that is free to the system, which glibc does by itself only for the top of its heap.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: the call takes an integer, and locks the heap itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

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
