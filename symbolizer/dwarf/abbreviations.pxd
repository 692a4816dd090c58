# Abbreviation tables (7.5.3), compiled so that an entry can be read, or passed, quickly.

from libc.stdint cimport UINT32_MAX, int8_t, int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport bsearch, qsort
from libc.string cimport memset

from profgen.base.containers cimport Vector, append, append_zeroed
from profgen.base.cursor cimport Cursor, damaged, read_sleb, read_uint, read_uleb, remaining, skip
from symbolizer.dwarf.forms cimport (
    FORM_EXPRLOC, FORM_IMPLICIT_CONST, VARIABLE_SIZE, Encoding, Value, fixed_size, read_value
)


cdef enum:
    MAX_ATTRIBUTES = 255
    TAG_INLINED_SUBROUTINE = 0x1D
    TAG_SUBPROGRAM = 0x2E
    TAG_VARIABLE = 0x34
    AT_DECLARATION = 0x3C
    SHORT_CODES = 0x4000  # those that take one or two bytes

# What an abbreviation says about its entries.
cdef enum:
    VARIES_IN_SIZE = 1
    IS_SUBPROGRAM = 2  # other than a mere declaration
    IS_FUNCTION = 4  # a subprogram with addresses
    IS_INLINED = 8
    IS_PROTOTYPE = 16  # a mere declaration of a subprogram
    IS_ANNOTATED_VARIABLE = 32  # a variable with children

# Where an entry keeps each attribute that matters here.
cdef enum Field:
    IGNORED
    NAME
    LINKAGE_NAME
    LOW_PC
    HIGH_PC
    RANGES
    ABSTRACT_ORIGIN
    SPECIFICATION
    DECL_FILE
    DECL_LINE
    CALL_LINE
    CALL_COLUMN
    DISCRIMINATOR
    # These are read from root entries only.
    ENTRY_PC
    STMT_LIST
    COMP_DIR
    PRODUCER
    DWO_NAME
    DWO_ID
    STR_OFFSETS_BASE
    ADDR_BASE
    RNGLISTS_BASE
    GNU_RANGES_BASE
    # And these from annotated variables and their children.
    LOCATION
    CONST_VALUE
    FIELD_COUNT


cdef struct Entry:
    Value values[<int>FIELD_COUNT]


# An attribute that is kept or that varies in size, with the ignored bytes before it.
cdef struct Attribute:
    int32_t constant
    uint16_t gap
    uint16_t form
    int8_t size
    uint8_t field


cdef struct Abbreviation:
    uint32_t code
    uint32_t first_attribute
    uint16_t size  # of the whole entry after its code, unless that varies
    uint16_t tail  # ignored bytes after the last Attribute
    uint8_t attribute_count
    uint8_t traits
    int8_t depth_change  # 1 with children; -1 for code 0, which ends them


cdef struct AbbreviationTable:
    Abbreviation* abbreviations  # by ascending code, from 0
    uint64_t count
    uint64_t direct_count  # codes below this are their own index
    Attribute* attributes
    Encoding encoding


cdef inline Field field_of(uint64_t attribute) noexcept nogil:
    if attribute == 0x02: return LOCATION
    elif attribute == 0x03: return NAME
    elif attribute == 0x10: return STMT_LIST
    elif attribute == 0x11: return LOW_PC
    elif attribute == 0x12: return HIGH_PC
    elif attribute == 0x1B: return COMP_DIR
    elif attribute == 0x1C: return CONST_VALUE
    elif attribute == 0x25: return PRODUCER
    elif attribute == 0x31: return ABSTRACT_ORIGIN
    elif attribute == 0x3A: return DECL_FILE
    elif attribute == 0x3B: return DECL_LINE
    elif attribute == 0x47: return SPECIFICATION
    elif attribute == 0x52: return ENTRY_PC
    elif attribute == 0x55: return RANGES
    elif attribute == 0x57: return CALL_COLUMN
    elif attribute == 0x59: return CALL_LINE
    elif attribute == 0x72: return STR_OFFSETS_BASE
    elif attribute == 0x74: return RNGLISTS_BASE
    # Each pair is the standard attribute and the vendor's that came before it.
    elif attribute in (0x6E, 0x2007): return LINKAGE_NAME
    elif attribute in (0x73, 0x2133): return ADDR_BASE
    elif attribute in (0x76, 0x2130): return DWO_NAME
    elif attribute == 0x2131: return DWO_ID
    elif attribute == 0x2132: return GNU_RANGES_BASE
    elif attribute == 0x2136: return DISCRIMINATOR
    return IGNORED


cdef inline int compare_codes(const void* left, const void* right) noexcept nogil:
    cdef uint32_t a = (<const uint32_t*>left)[0], b = (<const uint32_t*>right)[0]
    return (a > b) - (a < b)


cdef inline int malformed(uint64_t position) except -1 with gil:
    raise damaged(f"malformed abbreviation at offset {position:#x}")


cdef inline int compile_abbreviation(
    Cursor* cursor, Encoding encoding, Abbreviation* abbreviation, Vector attributes
) except -1 nogil:
    cdef uint64_t name, form, tag = read_uleb(cursor)
    cdef bint has_addresses = False, is_declaration = False
    cdef int32_t constant, size, count = 0
    cdef Field field
    abbreviation.depth_change = read_uint(cursor, 1) != 0
    abbreviation.first_attribute = attributes.size
    while True:
        name = read_uleb(cursor)
        form = read_uleb(cursor)
        if name == 0 and form == 0:
            break
        count += 1
        if count > MAX_ATTRIBUTES or form > 0xFFFF:
            malformed(cursor.position)
        constant = <int32_t>read_sleb(cursor) if form == FORM_IMPLICIT_CONST else 0
        field, size = field_of(name), fixed_size(form, encoding)
        has_addresses |= field == LOW_PC or field == RANGES
        is_declaration |= name == AT_DECLARATION
        if size == VARIABLE_SIZE:
            abbreviation.traits |= VARIES_IN_SIZE
        else:
            abbreviation.size += size
        if field == IGNORED and size != VARIABLE_SIZE:
            abbreviation.tail += size
        else:
            (<Attribute*>append(attributes))[0] = Attribute(
                constant, abbreviation.tail, form, size, field
            )
            abbreviation.attribute_count += 1
            abbreviation.tail = 0
    if tag == TAG_INLINED_SUBROUTINE:
        abbreviation.traits |= IS_INLINED
    elif tag == TAG_SUBPROGRAM and has_addresses:
        abbreviation.traits |= IS_SUBPROGRAM | IS_FUNCTION
    elif tag == TAG_SUBPROGRAM:
        abbreviation.traits |= IS_PROTOTYPE if is_declaration else IS_SUBPROGRAM
    elif tag == TAG_VARIABLE and abbreviation.depth_change:
        abbreviation.traits |= IS_ANNOTATED_VARIABLE
    return 0


cdef inline int compile_table(
    Cursor cursor, Vector abbreviations, Vector attributes, Encoding encoding
) except -1 nogil:
    """Fills the storage behind an AbbreviationTable."""
    cdef Abbreviation* abbreviation = <Abbreviation*>append_zeroed(abbreviations)
    cdef uint64_t code
    cdef bint is_sorted = True
    abbreviation.depth_change = -1
    while remaining(&cursor):
        code = read_uleb(&cursor)
        if code == 0:
            break
        if code > UINT32_MAX:
            malformed(cursor.position)
        is_sorted &= code > abbreviation.code
        abbreviation = <Abbreviation*>append_zeroed(abbreviations)
        abbreviation.code = code
        compile_abbreviation(&cursor, encoding, abbreviation, attributes)
    if not is_sorted:
        qsort(abbreviations.data, abbreviations.size, sizeof(Abbreviation), compare_codes)
    return 0


cdef inline AbbreviationTable table_over(
    Vector abbreviations, Vector attributes, Encoding encoding
) noexcept nogil:
    """The caller keeps the storage alive."""
    cdef Abbreviation* first = <Abbreviation*>abbreviations.data
    cdef uint64_t direct = 0
    # Producers number from 1 without gaps, though the standard does not ask for it.
    while direct < min(abbreviations.size, <uint64_t>SHORT_CODES) and first[direct].code == direct:
        direct += 1
    return AbbreviationTable(
        first, abbreviations.size, direct, <Attribute*>attributes.data, encoding
    )


cdef inline Abbreviation* read_abbreviation(
    Cursor* cursor, AbbreviationTable* table
) except NULL nogil:
    """Reads the code with which an entry begins."""
    cdef uint64_t code = read_uleb(cursor)
    if code < table.direct_count:
        return &table.abbreviations[code]
    cdef uint32_t key = <uint32_t>code
    cdef void* found = bsearch(
        &key, table.abbreviations, table.count, sizeof(Abbreviation), compare_codes
    )
    if found == NULL or key != code:
        with gil:
            raise damaged(f"an entry uses abbreviation {code}, which its unit lacks")
    return <Abbreviation*>found


cdef inline int read_attributes(
    Cursor* cursor, AbbreviationTable* table, Abbreviation* abbreviation, Entry* entry
) except -1 nogil:
    """The fields from ENTRY_PC on are not cleared first."""
    cdef Attribute* attribute = table.attributes + abbreviation.first_attribute
    cdef Value* value
    memset(entry, 0, <int>ENTRY_PC * sizeof(Value))
    for _ in range(abbreviation.attribute_count):
        value = &entry.values[attribute.field]
        skip(cursor, attribute.gap)
        if 0 < attribute.size <= 8:
            value[0] = Value(attribute.form, read_uint(cursor, attribute.size))
        elif attribute.form == FORM_IMPLICIT_CONST:
            value[0] = Value(attribute.form, <uint64_t>attribute.constant)
        else:
            read_value(cursor, attribute.form, table.encoding, value)
        attribute += 1
    return skip(cursor, abbreviation.tail)


cdef inline int skip_attributes(
    Cursor* cursor, AbbreviationTable* table, Abbreviation* abbreviation
) except -1 nogil:
    cdef Attribute* attribute = table.attributes + abbreviation.first_attribute
    cdef uint64_t pending = 0
    cdef Value unused
    for _ in range(abbreviation.attribute_count):
        pending += attribute.gap
        if attribute.size != VARIABLE_SIZE:
            pending += attribute.size
        else:
            skip(cursor, pending)
            pending = 0
            if attribute.form == FORM_EXPRLOC:
                skip(cursor, read_uleb(cursor))
            else:
                read_value(cursor, attribute.form, table.encoding, &unused)
        attribute += 1
    return skip(cursor, pending + abbreviation.tail)
