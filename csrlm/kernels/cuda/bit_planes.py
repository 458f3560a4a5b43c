"""Device code: a sentence as bit planes, in blocks with a gap after each.

Plane p holds bit p of every letter, 32 sites to a word, with the first site in the lowest bit. The words
of all planes for the same sites are adjacent. A block has one padding word before its sites and at least one
after them. Bits outside the sentence are undefined, so readers mask them.

Arithmetic widens to 64 bits; the casts to int32 and uint32 keep it in 32-bit registers.
"""

from typing import NamedTuple

from csrlm.kernels.cuda.arguments import PackedSentences, Pointer
from csrlm.kernels.cuda.intrinsics import (
    device_function,
    device_tuple,
    float32,
    int32,
    int64,
    offset_pointer,
    uint32,
    uint64,
)


@device_tuple
class Buffer(NamedTuple):
    """One thread's sentence. `plane_count`, `stride` and `has_blocks` are compile-time constants."""

    words: Pointer
    stride: int  # between this thread's words; above 1 where the threads' words are interleaved
    plane_count: int
    has_blocks: bool  # if not, there is one block, and the fields below are unused
    block_starts: Pointer  # the first site of each block, and then the length
    block_count: int
    block_words: int  # for each plane, with the padding


@device_tuple
class Block(NamedTuple):
    number: int
    start: int
    end: int


@device_function
def shift_pair(low: int, high: int, shift: int) -> int:
    """Returns the 32 bits from bit `shift` on of the 64-bit number with these halves."""
    return uint32((uint64(high) << uint64(32) | uint64(low)) >> uint64(uint32(shift)))


@device_function
def get_low_mask(bit_count: int) -> int:
    """Returns a word with the lowest `bit_count` bits set; `bit_count` is from 0 to 32."""
    return shift_pair(uint32(0xFFFFFFFF), uint32(0), int32(32 - bit_count))


@device_function
def get_address(buffer: Buffer, block_number: int, word_index: int, plane: int) -> int:
    word = int32(int32(block_number * buffer.block_words) + word_index + 1)
    return int32((word * buffer.plane_count + plane) * buffer.stride)


@device_function
def find_block(buffer: Buffer, site: int, length: int) -> Block:
    """Returns the block of `site`. Growth is uniform, so a proportional guess is rarely off."""
    if not buffer.has_blocks:
        return Block(int32(0), int32(0), int32(length))
    guess = int32(float32(site) * (float32(buffer.block_count) / float32(length)))
    number = int32(min(guess, int32(buffer.block_count - 1)))
    while True:
        start = buffer.block_starts[number]
        end = buffer.block_starts[int32(number + 1)]
        if start <= site < end:
            return Block(number, start, end)
        number = int32(number + (1 if site >= end else -1))


@device_function
def load_plane(buffer: Buffer, block: Block, site: int, plane: int) -> int:
    """Returns the 32 sites from `site` on. The first of them that exists must be in `block`."""
    offset = int32(site - block.start)
    low = buffer.words[get_address(buffer, block.number, int32(offset >> 5), plane)]
    high = buffer.words[get_address(buffer, block.number, int32((offset >> 5) + 1), plane)]
    bits, site_count = shift_pair(low, high, int32(offset & 31)), int32(block.end - site)
    if buffer.has_blocks and site_count < 32 and block.number + 1 < buffer.block_count:
        following = buffer.words[get_address(buffer, int32(block.number + 1), int32(0), plane)]
        bits = uint32(bits & get_low_mask(site_count) | following << uint32(site_count))
    return bits


@device_function
def select_block(buffer: Buffer, hint: Block, site: int, length: int) -> Block:
    """Returns the block for `load_plane` at `site`, which may be up to 32 before the sentence."""
    site = int32(max(site, int32(0)))
    if buffer.has_blocks and not hint.start <= site < hint.end:
        return find_block(buffer, site, length)
    return hint


@device_function
def read_letter(buffer: Buffer, block: Block, site: int) -> int:
    offset, letter = int32(site - block.start), int32(0)
    for plane in range(buffer.plane_count):
        word = buffer.words[get_address(buffer, block.number, int32(offset >> 5), plane)]
        letter = int32(letter | int32(shift_pair(word, uint32(0), int32(offset & 31)) & uint32(1)) << plane)
    return letter


@device_function
def toggle_letter(buffer: Buffer, block: Block, site: int, difference: int) -> None:
    """Replaces the letter at `site` by its exclusive or with `difference`."""
    offset = int32(site - block.start)
    for plane in range(buffer.plane_count):
        address = get_address(buffer, block.number, int32(offset >> 5), plane)
        buffer.words[address] = uint32(
            buffer.words[address] ^ uint32((difference >> plane & 1) << (offset & 31))
        )


@device_function
def split_letter(buffer: Buffer, block: Block, site: int, first_child: int, second_child: int) -> None:
    """Replaces the letter at `site` by two. The block must have room."""
    offset, last_index = int32(site - block.start), int32((block.end - block.start) >> 5)
    first_index, bit = int32(offset >> 5), int32(offset & 31)
    for plane in range(buffer.plane_count):
        address = get_address(buffer, block.number, first_index, plane)
        word = int64(buffer.words[address])
        children = int64(first_child >> plane & 1 | (second_child >> plane & 1) << 1)
        grown = word & int64(get_low_mask(bit)) | (word >> (bit + 1) << 2 | children) << bit
        buffer.words[address], previous = uint32(grown), uint32(grown >> 1)
        for index in range(int32(first_index + 1), int32(last_index + 1)):
            address = get_address(buffer, block.number, index, plane)
            current = buffer.words[address]
            buffer.words[address], previous = shift_pair(previous, current, int32(31)), current
    if buffer.has_blocks:
        for number in range(int32(block.number + 1), int32(buffer.block_count + 1)):
            buffer.block_starts[number] += int32(1)


@device_function
def view_packed(packed: PackedSentences, row: int, plane_count: int) -> tuple[Buffer, Block]:
    """Returns a sentence as it is kept between launches: in one block."""
    words, zero = offset_pointer(packed.words, row * packed.row_size), int32(0)
    return Buffer(words, 1, plane_count, False, words, int32(1), zero), Block(zero, zero, zero)


@device_function
def distribute_letters(buffer: Buffer, packed: Buffer, length: int) -> None:
    """Fills the blocks of `buffer` equally."""
    word_count = (length + 31) >> 5
    for number in range(buffer.block_count):
        start, end = (
            word_count * number // buffer.block_count,
            word_count * (number + 1) // buffer.block_count,
        )
        for index in range(-1, buffer.block_words - 1):
            for plane in range(buffer.plane_count):
                word = (
                    packed.words[get_address(packed, 0, start + index, plane)]
                    if index < end - start
                    else uint32(0)
                )
                buffer.words[get_address(buffer, number, index, plane)] = word
        if buffer.has_blocks:
            buffer.block_starts[number] = int32(32 * start)
    if buffer.has_blocks:
        buffer.block_starts[buffer.block_count] = length


@device_function
def pack_letters(buffer: Buffer, packed: Buffer, length: int) -> None:
    """The inverse of `distribute_letters`."""
    block = find_block(buffer, int32(0), length)
    for index in range((length + 31) >> 5):
        site = int32(32 * index)
        block = select_block(buffer, block, site, length)
        for plane in range(buffer.plane_count):
            packed.words[get_address(packed, 0, index, plane)] = load_plane(buffer, block, site, plane)
