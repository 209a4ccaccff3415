#include "world.h"

static uint64_t units_of(int call)
{
    return 1 + scenario->calls[call].more_units;
}

static uint64_t first_stored(int call)
{
    return units_of(call) - coll_gpu_min(units_of(call), CELLS);
}

/* Of the sum over some ranks. It is never 0. */
static uint64_t value_of(int call, unsigned senders, uint64_t unit)
{
    return (uint64_t)(call + 1) << 32 | (unit + 1) * senders;
}

static unsigned senders_of(int call)
{
    action_t action = scenario->calls[call].action;

    return action == BCAST ? RANK(0) : action == SPREAD ? RANK(HUB) : RANK(scenario->ranks) - 1;
}

static uint64_t source_of(int call, int rank)
{
    return address_of(call, rank,
                      scenario->calls[call].action == BCAST ? COLL_GPU_RECV : COLL_GPU_SEND);
}

static int rank_at(uint64_t address)
{
    return (int)(address >> 52 & 15);
}

static int place_at(uint64_t address)
{
    return (int)(address >> 48 & 15);
}

static uint64_t unit_at(uint64_t address)
{
    return (uint32_t)address / UNIT;
}

static bool is_pointer(uint64_t address)
{
    return address < address_of(0, 0, 0);
}

/* NULL if the unit has none. */
static uint64_t *cell_at(int call, uint64_t address)
{
    if (is_pointer(address)) {
        return (uint64_t *)(uintptr_t)address;
    }
    gpu_t *gpu = &shared->gpu[rank_at(address)];
    int place = place_at(address);
    uint64_t unit = unit_at(address);

    require(unit < (place >= BANK ? BANK_UNITS : units_of(call)), "an address is out of bounds");
    if (place >= BANK) {
        return &gpu->bank[place - BANK][unit];
    }
    buffer_t *buffer = &gpu->buffer[call % 2][place];
    require((int)(address >> 56 & 15) == call, "a descriptor is another call's");
    require(buffer->in_call, "a buffer is touched after its call has ended");
    return unit >= first_stored(call) ? &buffer->cell[unit - first_stored(call)] : NULL;
}

uint64_t payload_read(int call, uint64_t address)
{
    const uint64_t *cell = cell_at(call, address);

    return cell != NULL ? *cell : value_of(call, RANK(rank_at(address)), unit_at(address));
}

void payload_write(int call, uint64_t address, uint64_t value)
{
    uint64_t *cell = cell_at(call, address);

    if (cell == NULL) {
        return;
    }
    *cell = value;
    if (shared->in_prelude && first_stored(call) > 0 && place_at(address) < BANK &&
        address - (uint32_t)address != source_of(call, rank_at(address))) {
        shared->in_prelude = false;
    }
}

void payload_lend(int call, int rank)
{
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        shared->gpu[rank].buffer[call % 2][i].in_call = true;
    }
}

void payload_fill(int call, int rank)
{
    for (uint64_t unit = first_stored(call);
         unit < units_of(call) && (senders_of(call) & RANK(rank)); unit++) {
        payload_write(call, source_of(call, rank) + unit * UNIT, value_of(call, RANK(rank), unit));
    }
}

void payload_take_back(int call, int rank, bool succeeded)
{
    bool receives = scenario->calls[call].action != REDUCE || rank == 0;

    for (uint64_t unit = first_stored(call); succeeded && unit < units_of(call); unit++) {
        require(payload_read(call, address_of(call, rank, COLL_GPU_RECV) + unit * UNIT) ==
                    (receives ? value_of(call, senders_of(call), unit) : 0),
                "a result is wrong");
    }
    for (int i = 0; i < COLL_GPU_BUFFERS; i++) {
        /* Not by memset, which a compiler may expand where ThreadSanitizer does not see it. */
        volatile buffer_t *buffer = &shared->gpu[rank].buffer[call % 2][i];

        buffer->in_call = false;
        for (int cell = 0; cell < CELLS; cell++) {
            buffer->cell[cell] = 0;
        }
    }
}

/* It waits for no peer, which allows more orders than the stock component does. */
void payload_run_on_host(int call, int rank, uint64_t source, uint64_t target)
{
    uint64_t own = address_of(call, rank, COLL_GPU_RECV);
    bool sends = senders_of(call) & RANK(rank);

    for (uint64_t unit = 0; unit < units_of(call); unit++) {
        require(!sends ||
                    payload_read(call, source + unit * UNIT) == value_of(call, RANK(rank), unit),
                "a source has no data");
        require((sends && own == source_of(call, rank)) ||
                    payload_read(call, own + unit * UNIT) == 0,
                "a target is written in a call that falls back");
        payload_write(call, target + unit * UNIT, value_of(call, senders_of(call), unit));
    }
}

static void run_move(int call, const uint64_t *address, int sources, int operands, uint64_t offset)
{
    uint32_t sum = 0;

    for (int i = 0; i < sources; i++) {
        uint64_t value = payload_read(call, address[i] + offset);

        require(value >> 32 == (uint64_t)call + 1,
                place_at(address[i]) >= BANK ? "a bank is another call's" : "a source has no data");
        sum += (uint32_t)value;
    }
    for (int i = sources; i < operands; i++) {
        payload_write(call, address[i] + offset, (uint64_t)(call + 1) << 32 | sum);
    }
}

/* All ranks have such a kernel. Returns false if it has paused. */
static bool run_shot(const kernel_t *kernel)
{
    const coll_gpu_channel_t *channel = kernel->channel;
    int own = kernel->shots.own;
    int call = kernel->call;
    uint64_t address[MOST_RANKS + 1];
    int sources = 0;

    if (!kernel->shots.resumes && (senders_of(call) & RANK(own))) {
        run_move(call, (uint64_t[]){source_of(call, own), channel[own].address}, 1, 2, 0);
    }
    for (int rank = 0; !kernel->shots.resumes && rank < scenario->ranks; rank++) {
        if (rank != own) {
            release(&shared->gpu[rank].raised[own], channel[rank].epoch + 1);
        }
    }
    for (int rank = 0; rank < scenario->ranks; rank++) {
        if (rank != own && acquire(&shared->gpu[own].raised[rank]) <= channel[own].epoch) {
            return false;
        }
        if (senders_of(call) & RANK(rank)) {
            address[sources++] = channel[rank].address;
        }
    }
    address[sources] = address_of(call, own, COLL_GPU_RECV);
    run_move(call, address, sources, sources + 1, 0);
    return true;
}

void gpu_step(gpu_t *gpu)
{
    uint64_t next = peek(&gpu->ended);
    const kernel_t *kernel = &gpu->queue[next % QUEUE];

    if (acquire(&gpu->queued) == next) {
        return;
    }
    gpu->started = next + 1; /* so that a kernel is a move even if it changes no cell */
    require(kernel->flag == NULL || peek(kernel->flag) != kernel->sequence, "not one executor");
    bool paused = kernel->shots.ranks > 0 && !run_shot(kernel);
    if (kernel->moves == 0 && kernel->flag == NULL) {
        payload_fill(kernel->call, (int)(gpu - shared->gpu));
    }
    for (int i = 0; i < kernel->moves; i++) {
        for (int unit = 0; unit < kernel->move[i].units; unit++) {
            run_move(kernel->call, kernel->move[i].address, kernel->move[i].sources,
                     kernel->move[i].operands, (uint64_t)unit * UNIT);
        }
    }
    if (kernel->flag != NULL) {
        release(kernel->flag, kernel->sequence | (paused ? COLL_GPU_PAUSED : 0));
    }
    __atomic_store_n(&gpu->ended, next + 1, __ATOMIC_RELEASE); /* in the same move */
}
