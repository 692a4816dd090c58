from profgen.base.arrays import U64
from symbolizer.code.code_map import CodeMap

class Sites:
    def __init__(self, code: CodeMap, function_starts: U64) -> None: ...
