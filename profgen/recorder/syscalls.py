"""Hides an interrupt from the system call that it came upon.

Only running threads are interrupted, but one may be running in the kernel. Most calls then restart
by themselves. The others fail with EINTR or transfer less than they would have.
"""

from __future__ import annotations

import errno
import os
import socket
import stat
from collections.abc import Iterator, Sequence

from profgen.recorder import procfs
from profgen.recorder.machines import Call, Machine, signed
from profgen.recorder.ptrace import AT_SYSCALL, INTERRUPTED, SYSCALL, Task, Tracee, signal_bit

# EINTR, and the kernel's own codes for a call that it means to restart.
INTERRUPTIONS = (-errno.EINTR, -512, -513, -514, -516)
LONGEST_TRANSFER = 0x7FFFF000
LONGEST_VECTOR = 1024
MEMORY_DEVICES = 1  # the major number of /dev/zero and /dev/urandom
STREAM_PROTOCOLS = (b"TCP", b"MPTCP", b"UNIX-STREAM")

# The call that transfers one piece of what these calls transfer.
PIECEWISE = {"readv": "read", "writev": "write", "recvmsg": "recvfrom", "sendmsg": "sendto"}

Piece = tuple[int, int]
"""Address and size."""


def repair(machine: Machine, tracee: Tracee, registers: list[int], call: Call) -> Task[bool]:
    """True if the thread now goes on after the call, rather than making it again."""
    if tracee.signal and signal_bit(tracee.signal) & procfs.status(tracee.tid).caught:
        return False  # the program's own signal has come first
    instruction = registers[machine.PC] - len(machine.CALL_INSTRUCTION)
    if call.result == -errno.EINTR and call.name != "close":  # which has closed all the same
        status = procfs.status(tracee.tid)
        if not status.pending & status.caught & ~status.blocked:
            again = machine.calling(registers, instruction, call.number, call.arguments)
            tracee.set_registers(again)
    elif call.result > 0 and (pieces := _missing_pieces(tracee.tid, call)):
        tracee.in_call = True
        registers[machine.CALL_RESULT] += yield from _transfer(
            machine, tracee, registers, instruction, call, pieces
        )
        tracee.set_registers(registers)
    return call.result not in INTERRUPTIONS


def _transfer(
    machine: Machine,
    tracee: Tracee,
    registers: list[int],
    instruction: int,
    call: Call,
    pieces: list[Piece],
) -> Task[int]:
    """Transfers the pieces, up to an error or a signal of the program's. Gives the bytes done."""
    number = machine.CALLS[PIECEWISE.get(call.name, call.name)]
    done = 0
    for address, size in pieces:
        while size:
            arguments = _piece_arguments(call, address, size)
            tracee.set_registers(machine.calling(registers, instruction, number, arguments))
            if tracee.must_leave or not (yield from _enter_call(tracee)):
                return done
            tracee.resume(SYSCALL)
            yield
            result = signed(tracee.registers()[machine.CALL_RESULT])
            if result > 0:
                done, address, size = done + result, address + result, size - result
            elif result not in INTERRUPTIONS:
                return done
    return done


def _enter_call(tracee: Tracee) -> Task[bool]:
    """Runs to the start of a system call, unless a handler or a job-control stop comes first."""
    while True:
        tracee.resume(SYSCALL)
        yield
        if tracee.stop == AT_SYSCALL:
            return True
        if tracee.signal:
            if signal_bit(tracee.signal) & procfs.status(tracee.tid).caught:
                return False
        elif tracee.stop != INTERRUPTED or tracee.must_leave:
            return False


def _piece_arguments(call: Call, address: int, size: int) -> Sequence[int]:
    first, second, third, *_ = call.arguments
    if call.name == "getrandom":
        return address, size, third
    if call.name == "sendfile":
        return first, second, third, size
    flags = _socket_flags(call)
    if call.name.startswith("send"):
        flags |= socket.MSG_NOSIGNAL  # a call that has sent something raises no SIGPIPE
    return first, address, size, flags, 0, 0


def _socket_flags(call: Call) -> int:
    position = {"sendto": 3, "recvfrom": 3, "sendmsg": 2, "recvmsg": 2}.get(call.name)
    return call.arguments[position] if position else 0


def _missing_pieces(tid: int, call: Call) -> list[Piece]:
    """What the call would have transferred as well, had it been left alone."""
    pieces = []
    position = 0
    for address, size in _requested_pieces(tid, call):
        size = min(size, LONGEST_TRANSFER - position)
        done = max(call.result - position, 0)
        if done < size:
            pieces.append((address + done, size - done))
        position += size
    return pieces if pieces and _transfers_everything(tid, call) else []


def _requested_pieces(tid: int, call: Call) -> Iterator[Piece]:
    arguments = call.arguments
    if call.name in ("read", "write", "sendto", "recvfrom"):
        yield arguments[1], arguments[2]
    elif call.name == "getrandom":
        yield arguments[0], arguments[1]
    elif call.name == "sendfile":
        yield 0, arguments[3]
    elif call.name in PIECEWISE:
        with procfs.Memory(tid) as memory:
            is_message = call.name.endswith("msg")
            vector = memory.words(arguments[1] + 16, 2) if is_message else arguments[1:3]
            words = memory.words(vector[0], 2 * min(vector[1], LONGEST_VECTOR)) if vector else []
        yield from zip(words[::2], words[1::2], strict=True)


def _transfers_everything(tid: int, call: Call) -> bool:
    """Whether only a signal, an error or the end of the data makes this call return early."""
    if call.name == "getrandom":
        return True
    descriptor = call.arguments[0] & 0xFFFFFFFF
    path = f"/proc/{tid}/fd/{descriptor}"
    file = os.stat(path)
    if call.name in ("read", "readv"):
        return stat.S_ISCHR(file.st_mode) and os.major(file.st_rdev) == MEMORY_DEVICES
    flags = _socket_flags(call)
    open_flags = int(procfs.fields(tid, f"fdinfo/{descriptor}")[b"flags"], 8)
    if open_flags & os.O_NONBLOCK or flags & (socket.MSG_DONTWAIT | socket.MSG_PEEK):
        return False
    if call.name in ("recvfrom", "recvmsg"):
        protocol = os.getxattr(path, "system.sockprotoname")
        return bool(flags & socket.MSG_WAITALL) and protocol.startswith(STREAM_PROTOCOLS)
    if call.name == "sendfile":
        return not stat.S_ISFIFO(file.st_mode)
    return not stat.S_ISREG(file.st_mode)  # only a fatal signal ends a write to a file
