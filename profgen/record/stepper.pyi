def step(tid: int, memory: int, patience_ns: int) -> tuple[int, bytes] | None:
    """Steps a stopped tracee. Gives the address reached and up to 15 bytes of the code there.

    None if the thread stops for another reason, or not within `patience_ns` (under a second): the
    caller must then wait for it. `memory` is its open /proc/TID/mem. SIGCHLD must be blocked.
    """
