#include "tests/protocol/block.h"

#include "coll_gpu/kernels/packets.cuh"
#include "coll_gpu/kernels/shots.cuh"

namespace coll_gpu
{
namespace
{

struct Memory {
    block_access_fn *access;

    template <class T>
    T load(uint64_t address) const
    {
        T value;

        memcpy(&value, access(address, sizeof value, false), sizeof value);
        return value;
    }

    template <class T>
    void store(uint64_t address, T value) const
    {
        memcpy(access(address, sizeof value, true), &value, sizeof value);
    }

    void stream(uint64_t address, Word word) const
    {
        store(address, word);
    }
};

struct Block {
    replay_t replay;
    bool packets;
    int *skips; /* operations that are still to be passed over */
    operation_t *found;

    bool is_sought(operation_kind_t kind) const
    {
        const bool sought = (*skips)-- == 0;

        found->kind = sought ? kind : found->kind;
        return sought;
    }

    void add(uint64_t flag, uint64_t value) const
    {
        found->flag[found->flags] = flag;
        found->value[found->flags++] = value;
    }

    template <class Action>
    void each_thread(Action action) const
    {
        if (!is_sought(MOVE_DATA) || replay.access == nullptr) {
            return;
        }
        if (packets) {
            action(Memory{replay.access}, Share{2, 1, 0});
            return;
        }
        for (uint32_t lane = 0; lane < WARP; lane += BLOCK_STRIDE / sizeof(Word)) {
            action(Memory{replay.access}, Share{1, 0, lane});
        }
    }

    uint64_t recall(uint64_t flag) const
    {
        if (is_sought(PEEK)) {
            add(flag, 0);
        }
        return replay.peeked;
    }

    void note(uint64_t flag, uint64_t value) const
    {
        if (is_sought(NOTE)) {
            add(flag, value);
        }
    }

    template <class Action>
    void release(uint32_t count, bool, Action action) const
    {
        const bool sought = is_sought(RELEASE);

        for (uint32_t i = 0; sought && i < count; i++) {
            action(i, [&](uint64_t flag, uint64_t value) { add(flag, value); });
        }
    }

    template <class Flag, class Judge>
    uint32_t acquire(uint32_t count, Flag flag, uint64_t value, Judge judge) const
    {
        const int index = replay.done - *skips;
        const bool sought = is_sought(AWAIT);

        for (uint32_t i = 0; sought && i < count; i++) {
            const uint32_t answer = replay.read != nullptr ? judge(i, replay.read(flag(i))) : 0;

            add(flag(i), value);
            found->answer[i] = answer == 0       ? HAS_COME
                               : answer == MORE  ? ASKS_FOR_MORE
                               : answer == AGAIN ? NOT_YET
                                                 : HAS_FAILED;
        }
        return *skips >= 0 ? (replay.more >> index & 1) * MORE : LATE;
    }

    /* A wait changes nothing that a peer could see, so nothing is lost by taking it last. */
    template <class Wait, class Work>
    uint32_t beside(Wait wait, Work work) const
    {
        work();
        return wait();
    }

    void send(uint64_t address, Word packet) const
    {
        Memory{replay.access}.store(address, packet);
    }

    Word receive(uint64_t address) const
    {
        return Memory{replay.access}.load<Word>(address);
    }

    bool is_patient(uint64_t &) const
    {
        found->lacks_packets = true;
        return false;
    }

    uint64_t peek(uint64_t flag) const
    {
        return replay.read(flag);
    }

    coll_gpu_watch_t read_watch(uint64_t) const
    {
        return {};
    }

    /* Whoever looks finds the abort flag raised, which ends a wait for packets. */
    uint32_t load_host(uint64_t) const
    {
        return 1;
    }

    void store_host(uint64_t, uint32_t) const
    {
    }
};

} // namespace
} // namespace coll_gpu

operation_t block_operation(const coll_gpu_batch_t *batch, replay_t replay)
{
    using namespace coll_gpu;
    using Arithmetic = Shallow<Sum<float>>;
    operation_t found{};
    int skips = replay.done;
    const Block block{replay, batch->shots.packets != 0, &skips, &found};

    (block.packets ? run_packets<Arithmetic, Block> : run_shots<Arithmetic, Block>)(*batch, 0,
                                                                                    block);
    return found;
}

bool block_has_reached(uint64_t flag, uint64_t value)
{
    return coll_gpu::has_reached(flag, value);
}
