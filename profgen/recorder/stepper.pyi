def advance(tid: int, request: int, trap_code: int, patience_ns: int) -> int | None:
    """Resumes a tracee with a ptrace request, and gives the address of its next SIGTRAP.

    None if the thread stops for anything but a trap with that `si_code`, or not within
    `patience_ns` (under a second): the caller must then wait for it. SIGCHLD must be blocked.
    """
