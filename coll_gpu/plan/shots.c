#include "coll_gpu/plan/shots.h"

#include "coll_gpu/util.h"

#include <string.h>

/* The areas of all blocks on a GPU should stay in its cache. */
#define LARGEST_HALF 65536
/* Whole tiles where there is room; and no less, so that a short call has one block. */
#define WINDOW_UNIT 2048
#define SLICE_UNIT 256

#define MOVE_SLOTS (sizeof(coll_gpu_batch_move_t) / sizeof(uint64_t))

/* What a rank has so far in the round. */
typedef struct load {
    int slots;  /* of its batch, at most */
    int places; /* in a half of its channel, each for one window */
} load_t;

typedef struct lowering {
    const coll_gpu_plan_t *plan;
    const coll_gpu_group_t *group;
    coll_gpu_plan_t *lowered;
    load_t *load; /* by rank */
    bool packets; /* then a rank reads even its own sources from a channel */
} lowering_t;

/* A move, or a slice of one. */
typedef struct part {
    const coll_gpu_move_t *move;
    const coll_gpu_ref_t *target;
    uint64_t offset;
    uint64_t bytes;
} part_t;

static void add(const lowering_t *lowering, const part_t *part, coll_gpu_ref_t ref, bool writes)
{
    if (ref.side == COLL_GPU_STAGING) {
        ref.offset = writes ? COLL_GPU_OUTBOUND : COLL_GPU_INBOUND;
    } else {
        ref.offset = part->offset;
    }
    coll_gpu_plan_add_ref(lowering->lowered, ref, writes);
}

static void end(const lowering_t *lowering, const part_t *part, int stage, coll_gpu_shape_t shape)
{
    lowering->lowered->open.stage = (uint8_t)stage;
    coll_gpu_plan_end_move(lowering->lowered, shape, part->bytes);
}

/*
 * Finds a place on each GPU for what the writer has for the readers there, and has the writer's
 * open move write to them. Returns the one on this rank's GPU, if there is one.
 */
static coll_gpu_ref_t share(const lowering_t *lowering, const part_t *part, int writer,
                            const coll_gpu_ref_t *reader, int readers)
{
    const int *gpu_of = lowering->plan->gpu_of;
    coll_gpu_ref_t near = {0};
    uint32_t served = 0;

    for (int i = 0; i < readers; i++) {
        int gpu = gpu_of[reader[i].rank];

        if ((reader[i].rank == writer && !lowering->packets) || (served >> gpu & 1) != 0) {
            continue;
        }
        served |= UINT32_C(1) << gpu;

        int owner = gpu == gpu_of[writer] ? writer : reader[i].rank;
        coll_gpu_ref_t place = {owner, COLL_GPU_STAGING, lowering->load[owner].places++, 0};
        if (writer == lowering->group->rank) {
            add(lowering, part, place, true);
        }
        near = gpu == gpu_of[lowering->group->rank] ? place : near;
    }
    return near;
}

/* The first shot. `found` gets where this rank, if it is a reader, then finds each source. */
static void push_sources(const lowering_t *lowering, const part_t *part,
                         const coll_gpu_ref_t *reader, int readers, coll_gpu_ref_t *found)
{
    const coll_gpu_ref_t *source = part->target - part->move->sources;

    for (int i = 0; i < part->move->sources; i++) {
        bool own = source[i].rank == lowering->group->rank;

        if (own) {
            add(lowering, part, source[i], false);
        }
        found[i] = share(lowering, part, source[i].rank, reader, readers);
        if (own) {
            end(lowering, part, 0, COLL_GPU_FAN);
            found[i] = lowering->packets ? found[i] : source[i];
        }
    }
}

static void lower_whole(const lowering_t *lowering, const part_t *part)
{
    const coll_gpu_move_t *move = part->move;
    coll_gpu_ref_t found[COLL_GPU_CHANNEL_RANKS];

    push_sources(lowering, part, part->target, move->targets, found);
    for (int i = 0; i < move->targets; i++) {
        int last = move->shape == COLL_GPU_CHAIN ? i : move->sources - 1;

        if (part->target[i].rank != lowering->group->rank) {
            continue;
        }
        for (int source = lowering->plan->reduces ? 0 : last; source <= last; source++) {
            add(lowering, part, found[source], false);
        }
        add(lowering, part, part->target[i], true);
        end(lowering, part, 1, COLL_GPU_FAN);
    }
}

static void lower_slice(const lowering_t *lowering, const part_t *part, int maker)
{
    const coll_gpu_move_t *move = part->move;
    int rank = lowering->group->rank;
    int alike = move->shape == COLL_GPU_CHAIN ? 1 : move->targets; /* that get the same result */
    coll_gpu_ref_t found[COLL_GPU_CHANNEL_RANKS];

    push_sources(lowering, part, &(coll_gpu_ref_t){.rank = maker}, 1, found);
    for (int i = 0; maker == rank && i < move->sources; i++) {
        add(lowering, part, found[i], false);
    }
    for (int first = 0; first < move->targets; first += alike) {
        coll_gpu_ref_t result = share(lowering, part, maker, part->target + first, alike);

        for (int i = first; i < first + alike; i++) {
            if (part->target[i].rank == rank && maker == rank) {
                add(lowering, part, part->target[i], true);
            } else if (part->target[i].rank == rank) {
                add(lowering, part, result, false);
                add(lowering, part, part->target[i], true);
                end(lowering, part, 2, COLL_GPU_FAN);
            }
        }
    }
    if (maker == rank) {
        end(lowering, part, 1, move->shape);
    }
}

static bool is_strided(const coll_gpu_plan_t *plan, coll_gpu_ref_t ref)
{
    return !plan->reduces &&
           !coll_gpu_pattern_is_contiguous(
               &coll_gpu_buffer_layout_block(plan->layout[ref.rank], ref.side, ref.block)->pattern);
}

static int slots_of_operand(bool strided)
{
    return strided ? COLL_GPU_STRIDED_SLOTS : 1;
}

static int room_for_moves(const coll_gpu_group_t *group)
{
    return COLL_GPU_BATCH_SLOTS -
           group->count * (int)(sizeof(coll_gpu_channel_t) / sizeof(uint64_t));
}

/*
 * Slices share out the arithmetic, or the traffic on a source's link. Returns the most slots that
 * they take of a rank's batch; or 0 if the move is to stay whole.
 */
static int slots_in_slices(const lowering_t *lowering, const coll_gpu_move_t *move)
{
    const coll_gpu_group_t *group = lowering->group;
    bool strided = false;

    if (!move->sliced || (move->sources == 1 && group->gpus <= 2)) {
        return 0;
    }
    for (int i = 0; i < move->sources + move->targets; i++) {
        strided |= is_strided(lowering->plan, lowering->plan->ref[move->first_ref + i]);
    }
    /* For each slice, a copy in and a copy out, of which a mere copy has one. Then its own move. */
    int each = slots_of_operand(strided);
    int copies = lowering->plan->reduces ? 2 : 1;
    int slots = group->count * (copies * ((int)MOVE_SLOTS + each + 1) + 3) + 2 * each;

    return slots <= room_for_moves(group) ? slots : 0;
}

/* Returns whether every rank's batch has room for the move too. */
static bool reserve_slots(const lowering_t *lowering, const coll_gpu_move_t *move, int sliced)
{
    const coll_gpu_group_t *group = lowering->group;
    int most = 0;

    for (int i = 0; sliced && i < group->count; i++) {
        most = (int)coll_gpu_max(most, lowering->load[group->member[i]].slots += sliced);
    }
    for (int i = 0; !sliced && i < move->sources + move->targets; i++) {
        coll_gpu_ref_t ref = lowering->plan->ref[move->first_ref + i];
        size_t others =
            i < move->sources ? coll_gpu_min(move->targets, group->gpus) : (size_t)move->sources;
        bool strided = is_strided(lowering->plan, ref);
        bool copies_own = false;

        /* A target may be a copy of its rank's own source, and then both have one format. */
        for (int k = 0; i >= move->sources && k < move->sources; k++) {
            coll_gpu_ref_t source = lowering->plan->ref[move->first_ref + k];

            copies_own |= source.rank == ref.rank && !lowering->plan->reduces;
            strided |= source.rank == ref.rank && is_strided(lowering->plan, source);
        }
        int slots = (int)(MOVE_SLOTS + others) + slots_of_operand(strided);

        most = (int)coll_gpu_max(most, lowering->load[ref.rank].slots +=
                                       slots + (copies_own ? slots_of_operand(strided) : 0));
    }
    return most <= room_for_moves(group);
}

/* Returns the longest part. */
static uint64_t lower_move(const lowering_t *lowering, const coll_gpu_move_t *move, bool sliced)
{
    const coll_gpu_group_t *group = lowering->group;
    part_t part = {move, &lowering->plan->ref[move->first_ref + move->sources], 0, move->bytes};
    uint64_t slice = coll_gpu_round_up(coll_gpu_divide_up(move->bytes, group->count), SLICE_UNIT);

    if (!sliced) {
        lower_whole(lowering, &part);
        return move->bytes;
    }
    for (int i = 0; part.offset < move->bytes; i++, part.offset += slice) {
        part.bytes = coll_gpu_min(slice, move->bytes - part.offset);
        lower_slice(lowering, &part, group->member[i]);
    }
    return slice;
}

static uint64_t half_of(uint64_t bytes, const coll_gpu_group_t *group)
{
    return bytes / (uint64_t)group->blocks / 2 / SLICE_UNIT * SLICE_UNIT;
}

/* If it has one place in a channel. */
static bool may_be_packets(const coll_gpu_plan_t *plan, const coll_gpu_group_t *group)
{
    uint64_t longest = half_of(COLL_GPU_PACKETS_BYTES, group) / 2 * (uint64_t)group->blocks;
    bool may = group->takes_packets && !group->varying;

    for (size_t i = 0; may && i < plan->moves; i++) {
        may = !plan->move[i].sliced && plan->move[i].bytes <= longest;
    }
    return may;
}

/* One window for each row, of a power of two. Returns false if the call is too long for that. */
static bool cut_packets(const coll_gpu_group_t *group, uint64_t longest, uint64_t places,
                        coll_gpu_shots_t *shots)
{
    shots->half = (uint32_t)half_of(COLL_GPU_PACKETS_BYTES, group);
    shots->window = COLL_GPU_WARP * COLL_GPU_PACKET_DATA;
    while ((uint64_t)shots->window * group->blocks < longest) {
        shots->window *= 2;
    }
    shots->windows = (uint32_t)coll_gpu_divide_up(longest, shots->window);
    shots->rows = (uint8_t)shots->windows;
    return 2 * places * shots->window <= shots->half;
}

static void cut_windows(const coll_gpu_group_t *group, uint64_t longest, uint64_t places,
                        coll_gpu_shots_t *shots)
{
    shots->half = (uint32_t)coll_gpu_min(
        half_of(COLL_GPU_CHANNEL_BYTES - COLL_GPU_FLAGS_BYTES, group), LARGEST_HALF);

    uint64_t room = shots->half / places;
    uint64_t unit = room >= WINDOW_UNIT ? WINDOW_UNIT : COLL_GPU_WIDEST;
    room = 1UL << (63 - __builtin_clzl(room));
    uint64_t spread =
        coll_gpu_min(coll_gpu_round_up(coll_gpu_divide_up(longest, group->blocks), WINDOW_UNIT),
                     coll_gpu_round_up(longest, COLL_GPU_WIDEST));
    shots->window = (uint32_t)coll_gpu_min(room / unit * unit, group->varying ? room : spread);
    shots->windows = (uint32_t)coll_gpu_divide_up(longest, shots->window);
    shots->rows = (uint8_t)coll_gpu_min(group->varying ? UINT8_MAX : shots->windows, group->blocks);
}

static bool lower_round(const coll_gpu_plan_t *plan, coll_gpu_group_t *group,
                        coll_gpu_plan_t *lowered, bool packets, coll_gpu_shots_t *shots)
{
    load_t load[plan->size];
    lowering_t lowering = {plan, group, lowered, memset(load, 0, sizeof load), packets};
    uint64_t longest = coll_gpu_max(group->longest, 1);
    uint64_t places = 1;

    *shots =
        (coll_gpu_shots_t){.last_stage = 1, .packets = packets, .ranks = (uint8_t)group->count};
    coll_gpu_plan_clear(lowered);
    while (group->member[shots->own] != group->rank) {
        shots->own++;
    }
    lowered->layout = plan->layout;
    for (size_t first = group->next_move; group->next_move < plan->moves; group->next_move++) {
        const coll_gpu_move_t *move = &plan->move[group->next_move];
        int sliced = slots_in_slices(&lowering, move);

        if ((!reserve_slots(&lowering, move, sliced) || move->fenced) && group->next_move > first) {
            break;
        }
        shots->last_stage = sliced ? 2 : shots->last_stage;
        longest = coll_gpu_max(longest, lower_move(&lowering, move, sliced > 0));
    }
    for (int i = 0; i < group->count; i++) {
        places = coll_gpu_max(places, load[group->member[i]].places);
    }
    if (packets) {
        return cut_packets(group, longest, places, shots);
    }
    cut_windows(group, longest, places, shots);
    return true;
}

void coll_gpu_lower_shots(const coll_gpu_plan_t *plan, coll_gpu_group_t *group,
                          coll_gpu_plan_t *lowered, coll_gpu_shots_t *shots)
{
    size_t first = group->next_move;

    if (!may_be_packets(plan, group) || !lower_round(plan, group, lowered, true, shots)) {
        group->next_move = first;
        lower_round(plan, group, lowered, false, shots);
    }
    for (coll_gpu_ref_t *ref = lowered->ref; ref < lowered->ref + lowered->refs; ref++) {
        if (ref->side == COLL_GPU_STAGING) {
            uint64_t place = (uint64_t)ref->block * shots->window;

            ref->offset +=
                shots->packets ? COLL_GPU_PACKETS_OFFSET + 2 * place : COLL_GPU_FLAGS_BYTES + place;
        }
    }
}
