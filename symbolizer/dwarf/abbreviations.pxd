# Abbreviation tables (7.5.3), compiled into steps that read or skip one entry.

from libc.stdint cimport int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport bsearch, qsort
from libc.string cimport memset

from profgen.base.cursor cimport Cursor, damaged, read_sleb, read_uint, read_uleb, remaining, skip
from symbolizer.dwarf.forms cimport (
    FORM_IMPLICIT_CONST, VARIABLE_SIZE, Encoding, Value, fixed_size, read_value
)
from profgen.base.rows cimport append_row, first_row, row_count


cdef enum:
    MAX_ATTRIBUTES = 255

# Where an entry keeps each attribute that matters here.
cdef enum Slot:
    IGNORED
    NAME
    LINKAGE_NAME
    LOW_PC
    HIGH_PC
    ENTRY_PC
    RANGES
    ABSTRACT_ORIGIN
    SPECIFICATION
    DECL_FILE
    DECL_LINE
    CALL_LINE
    DISCRIMINATOR
    STMT_LIST
    COMP_DIR
    DWO_NAME
    DWO_ID
    STR_OFFSETS_BASE
    ADDR_BASE
    RNGLISTS_BASE
    GNU_RANGES_BASE
    SLOT_COUNT


cdef struct Entry:
    Value values[<int>SLOT_COUNT]


cdef struct Step:
    int32_t constant
    uint16_t form
    int8_t size
    uint8_t slot


cdef struct Abbreviation:
    uint64_t code
    uint32_t first_step
    uint32_t tag
    int32_t size  # of all attributes together, or VARIABLE_SIZE
    uint8_t step_count
    uint8_t has_children
    uint8_t has_addresses


cdef struct Table:
    Abbreviation* abbreviations
    uint64_t count
    Step* steps
    Encoding encoding


cdef inline Slot slot_of(uint64_t attribute) noexcept:
    if attribute == 0x03: return NAME
    if attribute == 0x10: return STMT_LIST
    if attribute == 0x11: return LOW_PC
    if attribute == 0x12: return HIGH_PC
    if attribute == 0x1B: return COMP_DIR
    if attribute == 0x31: return ABSTRACT_ORIGIN
    if attribute == 0x3A: return DECL_FILE
    if attribute == 0x3B: return DECL_LINE
    if attribute == 0x47: return SPECIFICATION
    if attribute == 0x52: return ENTRY_PC
    if attribute == 0x55: return RANGES
    if attribute == 0x59: return CALL_LINE
    if attribute == 0x72: return STR_OFFSETS_BASE
    if attribute == 0x74: return RNGLISTS_BASE
    # Each pair is the standard attribute and the vendor's that came before it.
    if attribute in (0x6E, 0x2007): return LINKAGE_NAME
    if attribute in (0x73, 0x2133): return ADDR_BASE
    if attribute in (0x76, 0x2130): return DWO_NAME
    if attribute == 0x2131: return DWO_ID
    if attribute == 0x2132: return GNU_RANGES_BASE
    if attribute == 0x2136: return DISCRIMINATOR
    return IGNORED


cdef inline int compare_codes(const void* left, const void* right) noexcept nogil:
    cdef uint64_t a = (<const uint64_t*>left)[0], b = (<const uint64_t*>right)[0]
    return (a > b) - (a < b)


cdef inline int compile_steps(
    Cursor* cursor, Encoding encoding, Abbreviation* abbreviation, bytearray steps
) except -1:
    cdef Step step
    cdef uint64_t attribute, form
    abbreviation.first_step = row_count(steps, sizeof(Step))
    while True:
        attribute = read_uleb(cursor)
        form = read_uleb(cursor)
        if attribute == 0 and form == 0:
            return 0
        if abbreviation.step_count == MAX_ATTRIBUTES or form > 0xFFFF:
            raise damaged(f"malformed abbreviation at offset {cursor.position:#x}")
        step.constant = <int32_t>read_sleb(cursor) if form == FORM_IMPLICIT_CONST else 0
        step.form = form
        step.size = fixed_size(form, encoding)
        step.slot = slot_of(attribute)
        append_row(steps, &step, sizeof(Step))
        abbreviation.step_count += 1
        abbreviation.has_addresses |= step.slot == LOW_PC or step.slot == RANGES
        if step.size == VARIABLE_SIZE or abbreviation.size == VARIABLE_SIZE:
            abbreviation.size = VARIABLE_SIZE
        else:
            abbreviation.size += step.size


cdef inline tuple compile_table(Cursor cursor, Encoding encoding):
    """The storage behind a Table: abbreviations by ascending code, and their steps."""
    cdef bytearray abbreviations = bytearray(), steps = bytearray()
    cdef Abbreviation abbreviation
    while remaining(&cursor):
        memset(&abbreviation, 0, sizeof(Abbreviation))
        abbreviation.code = read_uleb(&cursor)
        if abbreviation.code == 0:
            break
        abbreviation.tag = <uint32_t>read_uleb(&cursor)
        abbreviation.has_children = read_uint(&cursor, 1) != 0
        compile_steps(&cursor, encoding, &abbreviation, steps)
        append_row(abbreviations, &abbreviation, sizeof(Abbreviation))
    qsort(
        first_row(abbreviations), row_count(abbreviations, sizeof(Abbreviation)),
        sizeof(Abbreviation), compare_codes,
    )
    return abbreviations, steps


cdef inline Table table_over(bytearray abbreviations, bytearray steps, Encoding encoding) noexcept:
    """The caller keeps the storage alive."""
    return Table(
        <Abbreviation*>first_row(abbreviations), row_count(abbreviations, sizeof(Abbreviation)),
        <Step*>first_row(steps), encoding,
    )


cdef inline Abbreviation* find_abbreviation(Table* table, uint64_t code) except NULL:
    # Producers number from 1 without gaps, though the standard does not ask for it.
    if code - 1 < table.count and table.abbreviations[code - 1].code == code:
        return &table.abbreviations[code - 1]
    cdef void* found = bsearch(
        &code, table.abbreviations, table.count, sizeof(Abbreviation), compare_codes
    )
    if found == NULL:
        raise damaged(f"an entry uses abbreviation {code}, which its unit lacks")
    return <Abbreviation*>found


cdef inline int skip_entry(Cursor* cursor, Table* table, Abbreviation* abbreviation) except -1:
    if abbreviation.size != VARIABLE_SIZE:
        return skip(cursor, abbreviation.size)
    cdef Step* steps = table.steps + abbreviation.first_step
    cdef Value unused
    cdef int index
    for index in range(abbreviation.step_count):
        if steps[index].size == VARIABLE_SIZE:
            read_value(cursor, steps[index].form, table.encoding, &unused)
        else:
            skip(cursor, steps[index].size)
    return 0


cdef inline int read_entry(
    Cursor* cursor, Table* table, Abbreviation* abbreviation, Entry* entry
) except -1:
    cdef Step* steps = table.steps + abbreviation.first_step
    cdef Value* value
    cdef int index
    memset(entry, 0, sizeof(Entry))
    for index in range(abbreviation.step_count):
        value = &entry.values[steps[index].slot]
        read_value(cursor, steps[index].form, table.encoding, value)
        if steps[index].form == FORM_IMPLICIT_CONST:
            value.number = <uint64_t>steps[index].constant
    return 0
