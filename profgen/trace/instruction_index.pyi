import threading

from profgen.base.arrays import U64
from symbolizer.code.code_map import CodeMap

decoding_lock: threading.Lock

class InstructionIndex:
    def __init__(self, code: CodeMap, function_starts: U64, is_patched: bool) -> None: ...
