#include "calls.h"

#include <string.h>

/* A rank's words: a space for each call, and the first row's areas. */
enum {
    SPACE_WORDS = 3 * LONGEST / BLOCK_STRIDE,
    PACKET_WORDS = COLL_GPU_PACKETS_BYTES / COLL_GPU_CHANNEL_BLOCKS / BLOCK_STRIDE,
    AREA_WORDS = COLL_GPU_CHANNEL_BYTES / COLL_GPU_CHANNEL_BLOCKS / BLOCK_STRIDE,
    FIRST_PACKET = MOST_CALLS * SPACE_WORDS,
    FIRST_OF_AREA = FIRST_PACKET + PACKET_WORDS,
    RANK_WORDS = FIRST_OF_AREA + AREA_WORDS,
    WORDS = RANKS * RANK_WORDS,
    FLOATS = COLL_GPU_PACKET_DATA / sizeof(float) /* of a word, that any call moves */
};

typedef struct data {
    float word[WORDS][COLL_GPU_WIDEST / sizeof(float)];
} data_t;

/* What a step does to one version. */
typedef struct effect {
    uint32_t version;
    bool waits;
    uint64_t touched[WORDS / 64 + 1], written[WORDS / 64 + 1];
} effect_t;

coll_gpu_batch_t batches[MOST_CALLS][RANKS];

static int count;
static model_t models[MOST_CALLS];
static bool falls_back[MOST_CALLS];

static ARRAY(data_t) versions;
static ARRAY(effect_t) effects;
static table_t version_numbers, effect_numbers;

/* The step that is moving data. */
static struct {
    int call, rank;
    data_t data;
    effect_t effect;
} mover;

static uint32_t number_of(const data_t *data)
{
    uint32_t *number = table_find(&version_numbers, hash_of(data, sizeof *data));

    if (*number == 0) {
        *number = 1 + APPEND(versions, *data);
    }
    return *number - 1;
}

int owner_of(uint64_t address)
{
    EXPECT(channel_of(0) <= address && address < channel_of(RANKS));
    return (int)(address >> 32) - 1;
}

/* Sums of three of these are exact. */
static float first_value(size_t word, int i)
{
    return (float)(1 + random_at(word, i) % 1000000);
}

void calls_open(uint64_t stale_packet)
{
    const uint64_t packet[] = {0, stale_packet};

    for (size_t word = 0; word < WORDS; word++) {
        for (int i = 0; i < FLOATS; i++) {
            mover.data.word[word][i] = first_value(word, i);
        }
        if (word % RANK_WORDS - FIRST_PACKET < PACKET_WORDS) {
            memcpy(mover.data.word[word], packet, sizeof packet);
        }
    }
    number_of(&mover.data);
}

void calls_close(void)
{
    while (count > 0) {
        model_release(&models[--count]);
    }
    versions.count = effects.count = 0;
    table_clear(&version_numbers);
    table_clear(&effect_numbers);
}

static void describe(const call_t *call, const int *gpu)
{
    const subject_t *subject = subjects;

    while (subject->family != call->family || subject->uneven != call->varying) {
        subject++;
    }
    for (algorithm = subject->collective->algorithms; algorithm->bin != call->bin;) {
        algorithm++;
    }
    model =
        (model_t){*subject, RANKS, .in_place = call->in_place, .partitions = 1 + gpu[RANKS - 1]};
    for (int from = 0; from < RANKS; from++) {
        model.partition_of[from] = gpu[from];
        for (int to = 0; to < RANKS; to++) {
            model.bytes[from][to] =
                !call->varying || (from == 0 && to == 1) ? (uint64_t)call->bytes : BLOCK_STRIDE;
        }
    }
    model_describe(&model);
    EXPECT(model.space <= (uint64_t)SPACE_WORDS * BLOCK_STRIDE);
}

void calls_add(const call_t *call, const int *gpu, const coll_gpu_channel_t *channel)
{
    describe(call, gpu);
    EXPECT(group_open(COLL_GPU_CHANNEL_BLOCKS) == RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        members[rank].group.takes_packets = call->packets;
        members[rank].group.varying = call->varying;
    }
    EXPECT(!group_lower());
    for (int rank = 0; rank < RANKS; rank++) {
        coll_gpu_shots_t *shots = &batches[count][rank].shots;

        batches[count][rank] = *group_encode(&members[rank], channel);
        EXPECT(call->varying ? shots->windows > 1 : shots->window <= WINDOW);
        EXPECT(shots->last_stage == (call->bin == COLL_GPU_LARGE ? 2 : 1));
        EXPECT(shots->packets == call->packets);
        shots->rows = 1;
        shots->windows = call->varying && rank == 2 ? 1 : shots->windows;
    }
    group_close();
    falls_back[count] = call->refusers != 0;
    models[count++] = model;
}

static size_t word_at(int rank, size_t first, size_t words, uint64_t offset)
{
    EXPECT(offset / BLOCK_STRIDE < words);
    return (size_t)rank * RANK_WORDS + first + offset / BLOCK_STRIDE;
}

static size_t word_in_space(int call, int rank, uint64_t offset)
{
    return word_at(rank, (size_t)call * SPACE_WORDS, models[call].space / BLOCK_STRIDE, offset);
}

static void *access_word(uint64_t address, size_t bytes, bool writes)
{
    uint32_t offset = (uint32_t)address;
    size_t word = 0;

    EXPECT(offset % BLOCK_STRIDE + bytes <= COLL_GPU_WIDEST);
    if (address < channel_of(0)) {
        word = word_in_space(mover.call, mover.rank, address - GROUP_SPACE);
    } else if (offset < COLL_GPU_FLAGS_BYTES) {
        word = word_at(owner_of(address), FIRST_PACKET, PACKET_WORDS,
                       offset - COLL_GPU_PACKETS_OFFSET);
    } else {
        word = word_at(owner_of(address), FIRST_OF_AREA, AREA_WORDS, offset - COLL_GPU_FLAGS_BYTES);
    }
    mover.effect.touched[word / 64] |= UINT64_C(1) << word % 64;
    mover.effect.written[word / 64] |= (uint64_t)writes << word % 64;
    return (char *)mover.data.word[word] + offset % BLOCK_STRIDE;
}

static bool conflict(const effect_t *a, const effect_t *b)
{
    uint64_t common = 0;

    for (size_t i = 0; i < COLL_GPU_LENGTH(a->touched); i++) {
        common |= (a->touched[i] & b->written[i]) | (a->written[i] & b->touched[i]);
    }
    return common != 0;
}

bool calls_move(int call, int rank, replay_t replay, movers_t *movers, uint32_t *version)
{
    const uint64_t key[] = {
        *version,      call,        rank,       batches[call][rank].shots.resumes,
        replay.peeked, replay.done, replay.more};
    uint32_t *number = table_find(&effect_numbers, hash_of(key, sizeof key));

    if (*number == 0) {
        mover.call = call;
        mover.rank = rank;
        mover.data = versions.at[*version];
        mover.effect = (effect_t){0};
        replay.access = access_word;
        mover.effect.waits = block_operation(&batches[call][rank], replay).lacks_packets;
        mover.effect.version = mover.effect.waits ? *version : number_of(&mover.data);
        *number = 1 + APPEND(effects, mover.effect);
    }

    const effect_t *effect = &effects.at[*number - 1];
    if (effect->waits) {
        return false;
    }
    for (int i = 0; i < movers->count; i++) {
        holds(!conflict(&effects.at[movers->effect[i]], effect), RACE);
    }
    movers->effect[movers->count++] = *number - 1;
    *version = effect->version;
    return true;
}

static float right_value(int call, int rank, uint64_t offset, int i)
{
    const model_t *subject = &models[call];
    const coll_gpu_buffer_layout_t *layout = subject->layout[rank];

    for (int block = 0; !falls_back[call] && block < layout->side[COLL_GPU_TARGET].blocks;
         block++) {
        uint64_t within = offset - coll_gpu_buffer_layout_address(layout, COLL_GPU_TARGET, block);
        origin_t origin = model_origin(subject, rank, block);
        float sum = 0;

        if (within >= coll_gpu_buffer_layout_size(layout, COLL_GPU_TARGET, block)) {
            continue;
        }
        for (int from = origin.first; from < origin.end; from++) {
            uint64_t source = coll_gpu_buffer_layout_address(subject->layout[from], COLL_GPU_SOURCE,
                                                             origin.block);

            sum += first_value(word_in_space(call, from, source + within), i);
        }
        return sum;
    }
    return first_value(word_in_space(call, rank, offset), i);
}

bool calls_is_right(int call, uint32_t version)
{
    bool right = true;

    for (int rank = 0; rank < RANKS; rank++) {
        for (uint64_t offset = 0; right && offset < models[call].space; offset += BLOCK_STRIDE) {
            for (int i = 0; i < FLOATS; i++) {
                right &= versions.at[version].word[word_in_space(call, rank, offset)][i] ==
                         right_value(call, rank, offset, i);
            }
        }
    }
    return right;
}
