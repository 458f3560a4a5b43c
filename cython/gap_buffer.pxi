# The storage of a sentence: blocks of letters, each with a gap on both sides, so that an insertion
# moves at most half of one block.
# Gaps contain 0. Lengths and strides count codes, which are bits or bytes.

from libc.stdint cimport int32_t, int64_t, uint16_t, uint8_t
from libc.stdlib cimport calloc, free
from libc.string cimport memmove, memset
from posix.stdlib cimport posix_memalign

from rules cimport Rules
from simd cimport unlikely

cdef extern from "<sys/mman.h>" nogil:
    """
    #ifdef MADV_HUGEPAGE
    #define advise_huge_pages(address, size) madvise(address, size, MADV_HUGEPAGE)
    #else
    #define advise_huge_pages(address, size)
    #endif
    """
    void advise_huge_pages(void *address, size_t size)

cdef enum:
    HUGE_PAGE_BYTES = 2 << 20
    MIN_GAP_BYTES = 320  # the SIMD primitives may access this many bytes beyond each end of a block
    SITES_PER_CACHE_ENTRY = 256
    PREFIX_GROUP_SIZE = 16  # update_prefix_sums() also changes the unused rest of the last group
    UNUSED_BLOCK_START = 1 << 30  # above any site


cdef struct GapBuffer:
    int64_t length, nonterminal_count, block_count
    uint8_t K
    bint is_binary
    Address *block_start  # [block]: the address of its first letter, inside its row of `memory`
    int32_t *first_site  # [block]: the number of letters before it; element block_count is `length`
    int32_t *first_nonterminal  # [block]: the same for nonterminals; aliases first_site without terminals
    uint16_t *nonterminal_offsets  # [block, block_stride]: ascending in each block; NULL without terminals
    int32_t *nonterminal_sites  # [nonterminal]: scratch input of distribute_letters()
    # [word >> cache_shift]: the block last selected by a random word with these high bits. May be stale.
    int32_t *block_lookup_cache
    int cache_shift
    uint8_t *memory  # [block, block_stride]
    int64_t block_stride  # including both gaps
    int64_t block_capacity  # the maximum block length after distribute_letters(); insertions may exceed it


cdef struct BlockPosition:
    int64_t block, offset


cdef inline int64_t get_min_gap(bint is_binary) noexcept nogil:
    return MIN_GAP_BYTES << 3 * is_binary


cdef inline Address get_row_start(const GapBuffer *sentence, int64_t block, bint is_binary) noexcept nogil:
    return get_address(sentence.memory, is_binary) + block * sentence.block_stride


cdef int allocate_buffer(
    GapBuffer *sentence, const Rules *rules, int64_t max_length, int64_t block_capacity
) except -1 nogil:
    """Allocate the arrays of a zero-initialized GapBuffer. Call free_buffer() even if this raises.

    If `max_length` <= `block_capacity`, the gaps of the single block are never exhausted.
    """
    cdef int64_t block_count = (max_length + block_capacity - 1) // block_capacity, alignment, byte_count
    cdef bint is_binary = rules.is_binary, has_terminals = not rules.growth_threshold >> 63
    cdef int64_t codes_per_byte = 8 if is_binary else 1
    cdef int64_t row_bytes = 2 * MIN_GAP_BYTES + 4 + (
        2 * max_length if block_count == 1 else block_capacity + block_capacity // (2 if is_binary else 8)
    ) // codes_per_byte
    # With an odd number of cache lines per block, the blocks map to different cache sets.
    row_bytes = (row_bytes + 63) // 128 * 128 + 64
    sentence.K, sentence.is_binary = rules.K, is_binary
    sentence.block_capacity, sentence.block_stride = block_capacity, row_bytes * codes_per_byte
    sentence.cache_shift = 63
    while block_count > 1 and <int64_t>SITES_PER_CACHE_ENTRY << (64 - sentence.cache_shift) < max_length:
        sentence.cache_shift -= 1
    # Huge pages avoid the TLB misses of random access to megabytes.
    alignment = HUGE_PAGE_BYTES if block_count * row_bytes > HUGE_PAGE_BYTES // 4 else 64
    byte_count = (block_count * row_bytes + alignment - 1) // alignment * alignment
    if posix_memalign(<void **>&sentence.memory, alignment, byte_count) == 0:
        if alignment == HUGE_PAGE_BYTES:
            advise_huge_pages(sentence.memory, byte_count)
        memset(sentence.memory, 0, byte_count)
    sentence.block_start = <Address *>calloc(block_count, sizeof(Address))
    sentence.block_lookup_cache = <int32_t *>calloc(<size_t>1 << (64 - sentence.cache_shift), sizeof(int32_t))
    sentence.first_site = sentence.first_nonterminal = <int32_t *>calloc(
        2 * (block_count + PREFIX_GROUP_SIZE), sizeof(int32_t)
    )
    if has_terminals and sentence.first_site:
        sentence.first_nonterminal = sentence.first_site + block_count + PREFIX_GROUP_SIZE
        sentence.nonterminal_offsets = <uint16_t *>calloc(
            block_count * sentence.block_stride, sizeof(uint16_t)
        )
        sentence.nonterminal_sites = <int32_t *>calloc(max_length, sizeof(int32_t))
    if not (
        sentence.memory and sentence.block_start and sentence.block_lookup_cache and sentence.first_site
        and (not has_terminals or sentence.nonterminal_offsets and sentence.nonterminal_sites)
    ):
        with gil:
            raise MemoryError()
    return 0


cdef void free_buffer(GapBuffer *sentence) noexcept nogil:
    free(sentence.memory)
    free(sentence.block_start)
    free(sentence.block_lookup_cache)
    free(sentence.first_site)
    free(sentence.nonterminal_offsets)
    free(sentence.nonterminal_sites)


cdef inline int64_t get_block_length(const GapBuffer *sentence, int64_t block) noexcept nogil:
    return sentence.first_site[block + 1] - sentence.first_site[block]


cdef inline bint is_interior(
    const GapBuffer *sentence, BlockPosition position, int64_t radius
) noexcept nogil:
    """Return whether the block has `radius` sites on each side. A cached block may no longer exist."""
    cdef int64_t block_length = get_block_length(sentence, position.block)
    return (position.offset >= radius) & (position.offset + radius < block_length)


cdef void copy_letters(const GapBuffer *sentence, uint8_t *letters) noexcept nogil:
    """Decode the sentence into the contiguous array `letters`."""
    cdef int64_t block
    for block in range(sentence.block_count):
        decode_letters(
            sentence.block_start[block], get_block_length(sentence, block), sentence.K,
            letters + sentence.first_site[block], sentence.is_binary,
        )


cdef void distribute_letters(GapBuffer *sentence, const uint8_t *letters, int64_t length) noexcept nogil:
    """Encode `letters` into blocks of equal length, each centered between its gaps.

    With terminals, `nonterminal_count` and `nonterminal_sites` must already describe `letters`.
    """
    cdef int64_t block, first_site, block_length, nonterminal_index = 0
    cdef bint is_binary = sentence.is_binary
    for block in range(sentence.block_count):
        memset(
            get_pointer(sentence.block_start[block], is_binary), 0,
            (get_block_length(sentence, block) >> 3 * is_binary) + 2,
        )
    # Invalidates cached blocks that are removed.
    for block in range(1, sentence.block_count + PREFIX_GROUP_SIZE):
        sentence.first_site[block] = sentence.first_nonterminal[block] = UNUSED_BLOCK_START
    sentence.length, sentence.block_count = (
        length, (length + sentence.block_capacity - 1) // sentence.block_capacity
    )
    for block in range(sentence.block_count):
        first_site = sentence.first_site[block]
        sentence.first_site[block + 1] = length * (block + 1) // sentence.block_count
        block_length = get_block_length(sentence, block)
        sentence.block_start[block] = get_row_start(sentence, block, is_binary) + (
            (sentence.block_stride - block_length) // 2 & (-8 if is_binary else -1)
        )
        encode_letters(letters + first_site, block_length, sentence.K, sentence.block_start[block], is_binary)
        if sentence.nonterminal_offsets:
            while (
                nonterminal_index < sentence.nonterminal_count
                and sentence.nonterminal_sites[nonterminal_index] < first_site + block_length
            ):
                sentence.nonterminal_offsets[
                    block * sentence.block_stride + nonterminal_index - sentence.first_nonterminal[block]
                ] = sentence.nonterminal_sites[nonterminal_index] - first_site
                nonterminal_index += 1
            sentence.first_nonterminal[block + 1] = nonterminal_index


cdef void load_letters(
    GapBuffer *sentence, const uint8_t *letters, int64_t length, const uint8_t *is_terminal
) noexcept nogil:
    """Replace the sentence by `letters`. `is_terminal` is NULL if all are nonterminals."""
    cdef int64_t site
    sentence.nonterminal_count = 0 if sentence.nonterminal_offsets else length
    if sentence.nonterminal_offsets:
        for site in range(length):
            sentence.nonterminal_sites[sentence.nonterminal_count] = site
            sentence.nonterminal_count += not (is_terminal and is_terminal[site])
    distribute_letters(sentence, letters, length)


cdef void list_nonterminal_sites(GapBuffer *sentence) noexcept nogil:
    cdef int64_t block, index
    for block in range(sentence.block_count):
        for index in range(sentence.first_nonterminal[block], sentence.first_nonterminal[block + 1]):
            sentence.nonterminal_sites[index] = sentence.first_site[block] + sentence.nonterminal_offsets[
                block * sentence.block_stride + index - sentence.first_nonterminal[block]
            ]


cdef void copy_terminal_flags(GapBuffer *sentence, uint8_t *is_terminal) noexcept nogil:
    cdef int64_t index
    list_nonterminal_sites(sentence)
    memset(is_terminal, True, sentence.length)
    for index in range(sentence.nonterminal_count):
        is_terminal[sentence.nonterminal_sites[index]] = False


cdef void rebalance_blocks(GapBuffer *sentence, uint8_t *scratch) noexcept nogil:
    """Restore the gaps without changing the sentence. `scratch` needs `sentence.length` bytes."""
    copy_letters(sentence, scratch)
    if sentence.nonterminal_offsets:
        list_nonterminal_sites(sentence)
    distribute_letters(sentence, scratch, sentence.length)


cdef int64_t find_block(const int32_t *first_indices, int64_t block_count, int64_t index) noexcept nogil:
    """Return the last block with first_indices[block] <= `index`, by binary search."""
    cdef int64_t block = 0, half_count
    while block_count > 1:
        half_count = block_count // 2
        block += half_count if first_indices[block + half_count] <= index else 0
        block_count -= half_count
    return block


cdef inline BlockPosition locate_nonterminal(
    const GapBuffer *sentence, int64_t nonterminal_index, int64_t cache_index, bint is_multiblock,
    bint has_terminals,
) noexcept nogil:
    """Return the position of a nonterminal.

    `cache_index` is the high bits of the word that selected it. They are nearly proportional to
    `nonterminal_index` / `nonterminal_count`, so the cached block is usually still correct.
    """
    cdef BlockPosition position = BlockPosition(0, nonterminal_index)
    cdef int32_t *cached_block
    if is_multiblock:
        cached_block = sentence.block_lookup_cache + cache_index
        if unlikely(
            (nonterminal_index < sentence.first_nonterminal[cached_block[0]])
            | (nonterminal_index >= sentence.first_nonterminal[cached_block[0] + 1])
        ):
            cached_block[0] = find_block(sentence.first_nonterminal, sentence.block_count, nonterminal_index)
        position.block = cached_block[0]
        position.offset = nonterminal_index - sentence.first_nonterminal[position.block]
    if has_terminals:
        position.offset = sentence.nonterminal_offsets[
            position.block * sentence.block_stride + position.offset
        ]
    return position


cdef inline void update_prefix_sums(
    int32_t *prefix_sums, int64_t block, int64_t block_count, int32_t increment
) noexcept nogil:
    """Update `first_site` or `first_nonterminal` after the count in `block` changed by `increment`."""
    cdef int32_t index, changed_block = block
    # Whole groups from the start: the loop count is predictable, and each load matches an earlier store.
    for index in range((<int32_t>block_count + PREFIX_GROUP_SIZE) & -PREFIX_GROUP_SIZE):
        prefix_sums[index] += increment & -(index > changed_block)


cdef inline bint insert_children(
    GapBuffer *sentence, BlockPosition position, int64_t nonterminal_index, uint8_t left_code,
    uint8_t right_code, bint is_binary,
) noexcept nogil:
    """Replace a nonterminal by two. Return whether a gap is exhausted, which requires rebalance_blocks()."""
    cdef int64_t suffix_length = get_block_length(sentence, position.block) - position.offset - 1
    cdef int64_t index, left_gap
    cdef uint16_t *offsets
    sentence.block_start[position.block] -= insert_codes(
        sentence.block_start[position.block] + position.offset, position.offset, suffix_length, left_code,
        right_code, is_binary,
    )
    sentence.length += 1
    sentence.nonterminal_count += 1
    update_prefix_sums(sentence.first_site, position.block, sentence.block_count, 1)
    if sentence.nonterminal_offsets:
        offsets = (
            sentence.nonterminal_offsets + position.block * sentence.block_stride
            + nonterminal_index - sentence.first_nonterminal[position.block]
        )
        # The same insertion in `nonterminal_offsets`. The suffix now counts nonterminals, from the parent.
        suffix_length = sentence.first_nonterminal[position.block + 1] - nonterminal_index
        memmove(offsets + 1, offsets, suffix_length * sizeof(uint16_t))
        for index in range(1, suffix_length + 1):
            offsets[index] += 1
        update_prefix_sums(sentence.first_nonterminal, position.block, sentence.block_count, 1)
    left_gap = sentence.block_start[position.block] - get_row_start(sentence, position.block, is_binary)
    return min(
        left_gap, sentence.block_stride - left_gap - get_block_length(sentence, position.block)
    ) == get_min_gap(is_binary)


cdef void mark_terminal(GapBuffer *sentence, int64_t block, int64_t nonterminal_index) noexcept nogil:
    """Remove a nonterminal from `nonterminal_offsets`. Its letter stays in the sentence."""
    cdef uint16_t *offsets = (
        sentence.nonterminal_offsets + block * sentence.block_stride
        + nonterminal_index - sentence.first_nonterminal[block]
    )
    memmove(
        offsets, offsets + 1,
        (sentence.first_nonterminal[block + 1] - nonterminal_index - 1) * sizeof(uint16_t),
    )
    update_prefix_sums(sentence.first_nonterminal, block, sentence.block_count, -1)
    sentence.nonterminal_count -= 1
