/*
 * How a row of a concurrent kernel keeps in step with the other ranks' rows, through the flags of
 * plan/channel.h. Compiles for the host too.
 *
 * `Block` has these. All its threads must call the first three.
 *   release(count, fenced, action)   after all earlier accesses, calls action(i, put) for each i
 *                                    below the count. That may call put(flag, value).
 *   acquire(count, flag, value, judge)
 *       waits until each flag(i) has reached the value, or for COLL_GPU_PATIENCE_NS; and then asks
 *       judge(i, its value). It waits again if that says AGAIN, and returns the gravest answer.
 *   note(flag, value), recall(flag)  a word that only a later launch reads
 *   peek(flag)                       its value
 *   read_watch(address)
 *   load_host(address), store_host(address, value)   of a 32-bit word that the CPUs share
 */
#ifndef COLL_GPU_FLAGS_CUH
#define COLL_GPU_FLAGS_CUH

#include "coll_gpu/kernels/combine.cuh"
#include "coll_gpu/plan/channel.h"

namespace coll_gpu
{
/* What a wait has found, by rising gravity. */
constexpr uint32_t MORE = COLL_GPU_MORE_SHOTS, LATE = 2, FAILED = 4, AGAIN = 8;

/* Reads of host memory queue up, and would keep the rows from seeing their flags. */
constexpr uint32_t WAITS_PER_LOOK = 100;

COLL_GPU_INLINE bool has_reached(uint64_t flag, uint64_t value)
{
    return int64_t(flag - value) >= 0;
}

template <class Block, bool PACKETS = false>
struct Flags {

    const coll_gpu_batch_t &batch;
    const Block &block;
    uint32_t row;
    uint64_t before = 0; /* shots of earlier calls, if it is enqueued */

    COLL_GPU_INLINE bool enqueued() const
    {
        return PACKETS || batch.shots.enqueued;
    }

    COLL_GPU_INLINE const coll_gpu_channel_t &channel(uint32_t member) const
    {
        return reinterpret_cast<const coll_gpu_channel_t *>(
            &batch.slot[batch.shots.channels])[member];
    }

    COLL_GPU_INLINE uint64_t in_row(uint32_t member, size_t offset) const
    {
        return channel(member).address + row * COLL_GPU_FLAG_ROW_BYTES + offset;
    }

    COLL_GPU_INLINE uint64_t flag(uint32_t reader, uint32_t writer, uint32_t shot) const
    {
        const uint32_t set = enqueued() ? uint32_t(before + shot) % 2 : 0;

        return in_row(reader, (set * COLL_GPU_CHANNEL_RANKS + writer) * sizeof(uint64_t));
    }

    COLL_GPU_INLINE uint64_t value(uint32_t reader, uint32_t shot) const
    {
        return enqueued() ? (before + shot) << 32 : channel(reader).epoch + shot;
    }

    /* The word that tells a later launch how far the row has come. */
    COLL_GPU_INLINE uint64_t record() const
    {
        const uint32_t own = batch.shots.own;

        return enqueued() ? in_row(own, offsetof(coll_gpu_row_t, shots)) : flag(own, own, 0);
    }

    /* Finds how many shots of this call are done. False if an earlier call has failed. */
    COLL_GPU_INLINE bool begin(uint32_t &shot)
    {
        shot = 0;
        if (enqueued()) {
            before = block.recall(record());
            return before != COLL_GPU_BROKEN;
        }
        if (batch.shots.resumes) {
            shot = uint32_t(block.recall(record()) - value(batch.shots.own, 0));
        }
        return true;
    }

    COLL_GPU_INLINE void raise(uint32_t shot, bool more) const
    {
        block.release(batch.shots.ranks, !PACKETS, [&](uint32_t reader, auto put) {
            const uint32_t note = enqueued() ? channel(reader).enqueued.signature | more : 0;

            put(flag(reader, batch.shots.own, shot), value(reader, shot) | note);
        });
    }

    /* A blocking call's record is past its last shot, so that a resumed row finds itself done. */
    COLL_GPU_INLINE void end(uint32_t shot) const
    {
        block.note(record(), enqueued() ? before + shot : value(batch.shots.own, shot + 1));
    }

    /* The first error stands, as nearly as a GPU with no atomics on the host can tell. */
    COLL_GPU_OUTLINE static uint32_t fail(Block block, uint64_t address, coll_gpu_fault_t fault,
                                          uint32_t rank)
    {
        const coll_gpu_watch_t watch = block.read_watch(address);

        if (block.load_host(watch.abort) == 0) {
            block.store_host(watch.fault, rank << 8 | fault);
            block.store_host(watch.abort, fault == COLL_GPU_PEER_DIFFERS ? watch.mismatch_error
                                                                         : watch.other_error);
        }
        return FAILED;
    }

    /* A peer leaves only after its last flag, so that is looked at once more. */
    COLL_GPU_OUTLINE static uint32_t judge_delay(Block block, uint64_t address, uint32_t rank,
                                                 uint64_t flag, uint64_t value, uint64_t waits)
    {
        const coll_gpu_watch_t watch = block.read_watch(address);

        if (block.load_host(watch.abort) != 0) {
            return FAILED;
        }
        if (block.load_host(watch.liveness + rank * watch.stride) == 0 &&
            !has_reached(block.peek(flag), value)) {
            return fail(block, address, COLL_GPU_PEER_HAS_LEFT, rank);
        }
        return watch.timeout_ns != 0 && waits * COLL_GPU_PATIENCE_NS > watch.timeout_ns
                   ? fail(block, address, COLL_GPU_PEER_IS_OVERDUE, rank)
                   : AGAIN;
    }

    /* A blocking call gives up when it is LATE. An enqueued one waits on, until it has FAILED. */
    COLL_GPU_INLINE uint32_t await(uint32_t shot) const
    {
        const auto from = [&](uint32_t writer) { return flag(batch.shots.own, writer, shot); };
        const uint64_t awaited = value(batch.shots.own, shot);
        uint64_t waits = 0;

        const auto judge = [&](uint32_t writer, uint64_t word) {
            const auto &peer = channel(writer).enqueued;

            if (!enqueued()) {
                return has_reached(word, awaited) ? 0 : LATE;
            }
            if (!has_reached(word, awaited)) {
                return ++waits % WAITS_PER_LOOK != 0 ? AGAIN
                                                     : judge_delay(block, batch.flag, peer.rank,
                                                                   from(writer), awaited, waits);
            }
            return (word & ~uint64_t(MORE)) == (awaited | peer.signature)
                       ? uint32_t(word) & MORE
                       : fail(block, batch.flag, COLL_GPU_PEER_DIFFERS, peer.rank);
        };
        const uint32_t found = block.acquire(batch.shots.ranks, from, awaited, judge);
        if (found == FAILED) {
            block.note(record(), COLL_GPU_BROKEN);
        }
        return found;
    }
};

} // namespace coll_gpu

#endif
