"""Device code: the steps of one sentence. The random words mean what cython/rules.pxd says.

The threads of a warp execute together, so the loop is written to keep them on one path. An iteration sums one
shell, and a thread whose rewrite is still undecided sums its next shell while the others begin a new step.
A thread that draws a growth waits for the end of a short round, and all growths of the round run together.
"""

from csrlm.kernels.cuda.acceptance import (
    ACCEPTED,
    UNDECIDED,
    Rewrite,
    approximate_shell,
    approximate_threshold,
    bracket_threshold,
    evaluate_exact,
)
from csrlm.kernels.cuda.arguments import (
    THREADS_PER_BLOCK,
    THRESHOLD_REQUESTED,
    PackedSentences,
    Pointer,
    Replicas,
    Rules,
    ShellTables,
    Stage,
)
from csrlm.kernels.cuda.bit_planes import (
    Block,
    Buffer,
    distribute_letters,
    find_block,
    pack_letters,
    read_letter,
    split_letter,
    toggle_letter,
    view_packed,
)
from csrlm.kernels.cuda.intrinsics import (
    device_function,
    float32,
    int32,
    int64,
    offset_pointer,
    uint32,
    uint64,
)
from csrlm.kernels.cuda.tables import SINGLE_PRECISION_ERROR

RngState = tuple[int, int, int, int]
Arguments = tuple[PackedSentences, Replicas, Rules, ShellTables, Stage]


@device_function
def peek_word(rng: RngState) -> int:
    """Returns the next output of SFC64. A step consumes it only once complete, so it can be restarted."""
    return uint64(rng[0] + rng[1] + rng[3])


@device_function
def advance_rng(rng: RngState) -> RngState:
    _, b, c, counter = rng
    rotated = c << uint64(24) | c >> uint64(40)
    return b ^ b >> uint64(11), c * uint64(9), rotated + peek_word(rng), counter + uint64(1)


@device_function
def extract_bounded_int(word: int, bound: int) -> tuple[int, int]:
    """Returns the high and the low 64 bits of `word` × `bound`, for a bound below 2^31."""
    low = uint64(uint32(word)) * uint64(uint32(bound))
    high = (word >> uint64(32)) * uint64(uint32(bound)) + (low >> uint64(32))
    return int32(high >> uint64(32)), high << uint64(32) | uint64(uint32(low))


@device_function
def draw_children(rng: RngState, parent: int, K: int, copy_threshold: int) -> tuple[RngState, int, int]:
    if copy_threshold >> uint64(63):
        return rng, parent, parent
    first, remainder = extract_bounded_int(peek_word(rng), K)
    second, _ = extract_bounded_int(remainder, K)
    rng = advance_rng(rng)
    if copy_threshold:
        first = parent if peek_word(rng) >> uint64(1) < copy_threshold else first
        rng = advance_rng(rng)
        second = parent if peek_word(rng) >> uint64(1) < copy_threshold else second
        rng = advance_rng(rng)
    return rng, first, second


@device_function
def compute_side_range(rules: Rules, r: float, length: int) -> int:
    site_count = rules.fixed_range if rules.fixed_range >= 0 else int64(length * r * (1 + 1e-15))
    return int32(min(site_count, length - 1))


@device_function
def create_buffer(
    thread: int, words: Pointer, stage: Stage, length: int, plane_count: int, has_blocks: bool
) -> Buffer:
    if has_blocks:
        block_count = int32((length + stage.block_fill - 1) // stage.block_fill)
        first_word, stride = thread * stage.max_block_count * stage.block_words * plane_count, 1
    else:  # each thread of a warp then has its own bank of the shared memory
        block_count, first_word, stride = int32(1), thread & THREADS_PER_BLOCK - 1, THREADS_PER_BLOCK
    block_starts = offset_pointer(stage.block_starts, thread * (stage.max_block_count + 1))
    words = offset_pointer(words, first_word)
    return Buffer(words, stride, plane_count, has_blocks, block_starts, block_count, int32(stage.block_words))


@device_function
def decide_exactly(
    thread: int,
    buffer: Buffer,
    block: Block,
    length: int,
    rewrite: Rewrite,
    rng: RngState,
    arguments: Arguments,
) -> int:
    """Returns UNDECIDED, and asks the host for the threshold, if the logarithm's last bits could matter."""
    _, replicas, rules, tables, stage = arguments
    rule_variate = peek_word(rng) * uint64(length * (rules.K - 1)) >> uint64(1)
    context_size = compute_side_range(rules, rules.r_minus, length) + compute_side_range(
        rules, rules.r_plus, length
    )
    low, high = bracket_threshold(
        rule_variate, replicas.rewrite_thresholds[thread], replicas.temperatures[thread], context_size,
        stage.log_tolerance,
    )  # fmt: skip
    if replicas.host_threshold_counters[thread] == rng[3] and replicas.host_thresholds[thread] > 0:
        low = high = replicas.host_thresholds[thread]
    decision = evaluate_exact(buffer, block, length, rewrite, tables.cumulative, low, high)
    if decision == UNDECIDED:
        replicas.host_thresholds[thread], replicas.host_threshold_counters[thread] = (
            THRESHOLD_REQUESTED,
            rng[3],
        )
    return decision


@device_function
def advance_sentence(
    thread: int, words: Pointer, plane_count: int, has_blocks: bool, arguments: Arguments
) -> None:
    """Takes steps until `stop_length`, `iteration_limit`, a full block, or a step that needs the host."""
    packed, replicas, rules, tables, stage = arguments
    length = replicas.lengths[thread]
    if length >= stage.stop_length:
        return
    buffer = create_buffer(thread, words, stage, length, plane_count, has_blocks)
    distribute_letters(buffer, view_packed(packed, thread, plane_count)[0], length)
    states, K, zero = replicas.rng_states, int32(2 if plane_count == 1 else rules.K), int32(0)
    rng = states[4 * thread], states[4 * thread + 1], states[4 * thread + 2], states[4 * thread + 3]
    rewrite_threshold, log2_scale = replicas.rewrite_thresholds[thread], replicas.log2_scales[thread]
    inverse_threshold = float32(1 / max(float(rewrite_threshold), 1.0))
    log_error, round_length = log2_scale * float32(SINGLE_PRECISION_ERROR), replicas.round_lengths[thread]

    left_range = compute_side_range(rules, rules.r_minus, length)
    right_range = compute_side_range(rules, rules.r_plus, length)
    block, rewrite = Block(zero, zero, zero), Rewrite(zero, zero, zero, zero, zero)
    shell, margin, remaining_iterations = zero, float32(0), int32(stage.iteration_limit)
    while remaining_iterations > 0 or shell:
        is_growth, round_end = False, int32(remaining_iterations - round_length)
        while remaining_iterations > round_end and shell < int32(stage.shell_count):
            remaining_iterations = int32(remaining_iterations - 1)
            if not shell:
                site, remainder = extract_bounded_int(peek_word(rng), length)
                proposal, remainder = extract_bounded_int(remainder, int32(K - 1))
                block = find_block(buffer, site, length)
                old_letter = read_letter(buffer, block, site)
                new_letter = int32(K - 1 if proposal == old_letter else proposal)
                right_count = int32(min(int32(length - site), int32(right_range + 1)))
                rewrite = Rewrite(site, old_letter, new_letter, int32(min(site, left_range)), right_count)
                if remainder >> uint64(1) >= rewrite_threshold:
                    is_growth = True
                    break
                margin = approximate_threshold(remainder >> uint64(1), inverse_threshold, log2_scale)
            error_bound = stage.error_bounds[shell] + log_error
            margin = float32(margin - approximate_shell(buffer, block, length, rewrite, shell, tables))
            shell = int32(shell + 1)
            if abs(margin) > error_bound:
                rng, shell = advance_rng(rng), zero
                if margin > 0:
                    toggle_letter(buffer, block, rewrite.site, int32(rewrite.old_letter ^ rewrite.new_letter))
        remaining_iterations = round_end  # so that all threads of a warp end the launch together
        if is_growth:
            rng, first, second = draw_children(advance_rng(rng), rewrite.old_letter, K, rules.copy_threshold)
            split_letter(buffer, block, rewrite.site, first, second)
            length = int32(length + 1)
            if length == stage.stop_length or block.end - block.start + 1 == 32 * (stage.block_words - 2):
                break
            left_range = compute_side_range(rules, rules.r_minus, length)
            right_range = compute_side_range(rules, rules.r_plus, length)
        elif shell == stage.shell_count:
            decision = decide_exactly(thread, buffer, block, length, rewrite, rng, arguments)
            if decision == UNDECIDED:
                break
            if decision == ACCEPTED:
                toggle_letter(buffer, block, rewrite.site, int32(rewrite.old_letter ^ rewrite.new_letter))
            rng, shell = advance_rng(rng), zero

    pack_letters(buffer, view_packed(packed, thread, plane_count)[0], length)
    replicas.lengths[thread] = length
    states[4 * thread], states[4 * thread + 1], states[4 * thread + 2], states[4 * thread + 3] = rng


@device_function
def advance_in_shared_memory(
    thread: int, shared_words: Pointer, plane_count: int, arguments: Arguments
) -> None:
    advance_sentence(thread, shared_words, plane_count, False, arguments)


@device_function
def advance_in_global_memory(
    thread: int, shared_words: Pointer, plane_count: int, arguments: Arguments
) -> None:
    advance_sentence(thread, arguments[4].words, plane_count, True, arguments)
