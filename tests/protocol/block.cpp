#include "tests/protocol/block.h"

#include "coll_gpu/kernels/shots.cuh"

#include <cstdlib>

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
    uint64_t peeked;
    block_access_fn *access;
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
        const bool moves = is_sought(MOVE_DATA) && access != nullptr;

        for (uint32_t lane = 0; moves && lane < WARP; lane++) {
            action(Memory{access}, Share{1, 0, lane});
        }
    }

    uint64_t recall(uint64_t flag) const
    {
        if (is_sought(PEEK)) {
            add(flag, 0);
        }
        return peeked;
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
    uint32_t acquire(uint32_t count, Flag flag, uint64_t value, Judge) const
    {
        const bool sought = is_sought(AWAIT);

        for (uint32_t i = 0; sought && i < count; i++) {
            add(flag(i), value);
        }
        return *skips >= 0 ? 0 : LATE;
    }

    /* Only a wait that is judged comes to these. */
    uint64_t peek(uint64_t) const
    {
        abort();
    }

    coll_gpu_watch_t read_watch(uint64_t) const
    {
        abort();
    }

    uint32_t load_host(uint64_t) const
    {
        abort();
    }

    void store_host(uint64_t, uint32_t) const
    {
        abort();
    }
};

} // namespace
} // namespace coll_gpu

operation_t block_operation(const coll_gpu_batch_t *batch, uint64_t peeked, int done,
                            block_access_fn *access)
{
    using namespace coll_gpu;
    operation_t found{};

    run_shots<Shallow<Sum<float>>>(*batch, 0, Block{peeked, access, &done, &found});
    return found;
}

bool block_has_reached(uint64_t flag, uint64_t value)
{
    return coll_gpu::has_reached(flag, value);
}
