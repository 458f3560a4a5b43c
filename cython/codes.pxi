# The two representations of letters in memory, as codes.
#
# At K = 2 without a coupling matrix, a code is a bit, equal to the letter, and an address is 8 times that of
# a byte plus a bit index. Otherwise a code is a byte: 1 to K - 1, and 255 for the last letter. The 0 of
# unused memory then equals no code, and so adds nothing to ΔE.

from libc.stdint cimport int64_t, uint16_t, uint64_t, uint8_t
from libc.string cimport memcpy

from rules cimport propose_letter
from simd cimport load_bits, shift_bits_outward, shift_bytes_outward

ctypedef uint64_t Address

# The SIMD primitives and the weight tables assume these numbers of sites on each side.
cdef enum:
    BYTE_WINDOW_RADIUS = 31
    BIT_WINDOW_RADIUS = 56
    BIT_APPROXIMATE_RADIUS = 28  # the part of that window which the approximate test sums
    FIRST_SHELL_WIDTH = 256  # shell 1 adjoins the window

cdef enum:
    LAST_LETTER_CODE = 255  # every bit is set, so a comparison's mask can select it


cdef struct BinaryAlphabet:
    char unused


cdef struct GeneralAlphabet:
    char unused


# A tag type: a function with an `Alphabet *` parameter, always NULL, is compiled for each representation.
ctypedef fused Alphabet:
    BinaryAlphabet
    GeneralAlphabet


cdef inline int64_t get_window_radius(bint is_binary) noexcept nogil:
    return BIT_WINDOW_RADIUS if is_binary else BYTE_WINDOW_RADIUS


cdef inline int64_t get_approximate_radius(bint is_binary) noexcept nogil:
    return BIT_APPROXIMATE_RADIUS if is_binary else BYTE_WINDOW_RADIUS


cdef inline Address get_address(const void *pointer, bint is_binary) noexcept nogil:
    return <Address>pointer << 3 * is_binary


cdef inline uint8_t *get_pointer(Address address, bint is_binary) noexcept nogil:
    return <uint8_t *>(address >> 3 * is_binary)


cdef inline uint8_t encode_letter(uint8_t letter, uint8_t K, bint is_binary) noexcept nogil:
    return letter if is_binary else (letter + 1) | -<uint8_t>(<uint8_t>(letter + 1) == K)


cdef inline uint8_t decode_letter(uint8_t code, uint8_t K, bint is_binary) noexcept nogil:
    return code if is_binary else min(code, K) - 1


cdef inline uint8_t propose_code(uint64_t proposal_index, uint8_t old_code, bint is_binary) noexcept nogil:
    return old_code ^ 1 if is_binary else propose_letter(proposal_index + 1, old_code, LAST_LETTER_CODE)


cdef inline uint8_t read_code(Address address, bint is_binary) noexcept nogil:
    return get_pointer(address, True)[0] >> (address & 7) & 1 if is_binary else get_pointer(address, False)[0]


cdef inline void write_code_if(
    bint condition, Address address, uint8_t new_code, bint is_binary
) noexcept nogil:
    """Store `new_code`, which differs from the old one. It uses no branch, which would be unpredictable."""
    cdef uint8_t *pointer = get_pointer(address, is_binary)
    pointer[0] ^= condition << (address & 7) if is_binary else (pointer[0] ^ new_code) & -<uint8_t>condition


cdef inline bint insert_codes(
    Address address, int64_t prefix_length, int64_t suffix_length, uint8_t left_code, uint8_t right_code,
    bint is_binary,
) noexcept nogil:
    """Replace the code at `address` by two. The shorter side moves; return True if that is the prefix."""
    cdef bint shifts_left = prefix_length < suffix_length
    cdef uint8_t *pointer = get_pointer(address - shifts_left, is_binary)
    cdef uint16_t changes, two_bytes
    if is_binary:
        changes = 3 * read_code(address, True) ^ (left_code + 2 * right_code)  # from two copies of the parent
        shift_bits_outward(address, min(prefix_length, suffix_length), shifts_left)
        memcpy(&two_bytes, pointer, 2)
        two_bytes ^= changes << ((address - shifts_left) & 7)
        memcpy(pointer, &two_bytes, 2)
    else:
        shift_bytes_outward(pointer + shifts_left, min(prefix_length, suffix_length), 1 - 2 * shifts_left)
        pointer[0], pointer[1] = left_code, right_code
    return shifts_left


cdef void pack_bits(const uint8_t *letters, int64_t count, int bit, uint8_t *out) noexcept nogil:
    """Store one `bit` of each letter. The rest of the last byte becomes zero."""
    cdef int64_t index
    cdef uint64_t word
    for index in range(count // 8):
        memcpy(&word, letters + 8 * index, 8)
        # Byte k becomes bit k.
        out[index] = (word >> bit & 0x0101010101010101ULL) * 0x0102040810204080ULL >> 56
    out[count // 8] = 0
    for index in range(count & -8, count):
        out[index // 8] |= (letters[index] >> bit & 1) << index % 8


cdef void encode_letters(
    const uint8_t *letters, int64_t count, uint8_t K, Address address, bint is_binary
) noexcept nogil:
    """For bits, `address` must begin a byte."""
    cdef int64_t index
    if is_binary:
        pack_bits(letters, count, 0, get_pointer(address, True))
        return
    for index in range(count):
        get_pointer(address, False)[index] = encode_letter(letters[index], K, False)


cdef void decode_letters(
    Address address, int64_t count, uint8_t K, uint8_t *letters, bint is_binary
) noexcept nogil:
    cdef int64_t index
    cdef uint64_t word
    if not is_binary:
        for index in range(count):
            letters[index] = decode_letter(read_code(address + index, False), K, False)
        return
    for index in range(count // 8):
        word = (load_bits(address + 8 * index) & 255) * 0x0101010101010101ULL & 0x8040201008040201ULL
        word = (word + 0x7f7f7f7f7f7f7f7fULL) >> 7 & 0x0101010101010101ULL  # bit k has become byte k
        memcpy(letters + 8 * index, &word, 8)
    for index in range(count & -8, count):
        letters[index] = read_code(address + index, True)
